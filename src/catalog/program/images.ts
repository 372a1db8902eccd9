// A program and its libraries as one set of images, and the file that each was opened for.

import { crc32 } from 'node:zlib';
import { InlinetraceError } from '../../base/error';
import { someOf } from '../../base/text';
import { type ElfFile, type ElfSection, SHF_EXECINSTR, SHT_NOBITS } from '../../elf/elf-file';
import { buildIdOf } from '../../elf/notes';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata, Note } from '../../sites/model';
import { MAX_BUILD_ID_DIGITS } from '../cache/keys';
import { namesFile, type ProgramFile } from './files';

const CHUNK_BYTES = 1 << 22;

export interface ImageFile extends ProgramFile {
  /** From `fingerprintOf`, when the metadata was chosen for it. */
  readonly fingerprint: string;
}

const files = new WeakMap<ImageMetadata, ImageFile>();

/** Null for metadata that was opened without its program. */
export function fileOfImage(image: ImageMetadata): ImageFile | null {
  return files.get(image) ?? null;
}

/** To be called before any site is decoded, since a site's key holds the image's name. */
export function bindImage(image: ImageMetadata, file: ImageFile): ImageMetadata {
  // The stored name is whatever the file was called when btfgen read it.
  Object.assign(image.info, { name: file.name });
  files.set(image, file);
  return image;
}

/** None in a separate debug file. */
export function codeSections(elf: ElfFile): ElfSection[] {
  return elf.sections.filter(
    ({ flags, type, size }) => (flags & SHF_EXECINSTR) !== 0 && type !== SHT_NOBITS && size > 0,
  );
}

function* chunksOf(elf: ElfFile, what: string, offset: number, size: number): Iterable<Buffer> {
  for (let done = 0; done < size; done += CHUNK_BYTES) {
    yield elf.readRange(what, offset + done, Math.min(CHUNK_BYTES, size - done));
  }
}

/**
 * Equal for files that one set of metadata describes. A build ID survives stripping, but also patching, and some
 * builds fix it, so a checksum of the code goes with it. Without one, only the same bytes are the same program.
 */
export function fingerprintOf(elf: ElfFile): string {
  const buildId = buildIdOf(elf);
  if (buildId === null) {
    const hash = (require('node:crypto') as typeof import('node:crypto')).createHash('sha256');
    for (const chunk of chunksOf(elf, 'contents', 0, elf.source.size)) hash.update(chunk);
    return `sha256-${hash.digest('hex')}`;
  }
  let checksum = 0;
  for (const { name, offset, size } of codeSections(elf)) {
    for (const chunk of chunksOf(elf, name, offset, size)) checksum = crc32(chunk, checksum);
  }
  return `${buildId.slice(0, MAX_BUILD_ID_DIGITS)}-${checksum.toString(16)}`;
}

export class ProgramImages implements ImageSet {
  /** `qualified` has what each `libname:` of the patterns was found to mean. */
  constructor(
    private readonly programs: readonly ImageMetadata[],
    private readonly qualified: ReadonlyMap<string, readonly ImageMetadata[]> = new Map(),
    private readonly remarks: readonly Note[] = [],
  ) {}

  searched(): readonly ImageMetadata[] {
    return this.programs;
  }

  named(qualifier: string): readonly ImageMetadata[] {
    const images = this.qualified.get(qualifier) ?? this.all().filter(({ info }) => namesFile(qualifier, info.name));
    if (images.length > 0) return images;
    const names = someOf(this.all().map(({ info }) => info.name));
    throw new InlinetraceError('not-found', `There is no '${qualifier}' here, only ${names}. Give its file with -x.`);
  }

  fileOf(name: string): string | null {
    const image = this.all().find(({ info }) => info.name === name);
    return (image && fileOfImage(image)?.access) ?? null;
  }

  dormant(): Iterable<ImageMetadata> {
    return [];
  }

  uncovered(): readonly string[] {
    return [];
  }

  notes(): readonly Note[] {
    return this.remarks;
  }

  private all(): ImageMetadata[] {
    return [...new Set([...this.programs, ...[...this.qualified.values()].flat()])];
  }
}
