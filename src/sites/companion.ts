// An image's optional files. Each is bound to the very `.sites` that it was made with, and so to the build ID. It is
// read from the same place, under the same rules of trust, and only when it is first needed.

import { InlinetraceError } from '../base/error';
import type { CompanionName } from './companion-names';
import type { ImageMetadata } from './model';
import { openEnvelope, sealEnvelope, startEnvelope, storedChecksum } from './sites-file/envelope';
import { StoredImage } from './sites-file/image';
import type { Message, MessageWriter } from './sites-file/wire';

const enum CompanionField {
  buildId = 3,
  sitesChecksum,
}

export interface CompanionFormat {
  readonly name: CompanionName;
  readonly version: number;
}

export interface CompanionKind<Contents> extends CompanionFormat {
  /** The message has been checked, and belongs to the image. */
  open(message: Message, image: StoredImage): Contents;
}

/** `addFields` may use the numbers from 16 on. */
export function encodeCompanion(
  { name, version }: CompanionFormat,
  owner: { readonly sites: Uint8Array; readonly buildId: string | null },
  addFields: (file: MessageWriter) => void,
): Buffer {
  const file = startEnvelope(name, version)
    .bytes(CompanionField.buildId, owner.buildId ?? '')
    .fixed32(CompanionField.sitesChecksum, storedChecksum(owner.sites));
  addFields(file);
  return sealEnvelope(file);
}

/** A file that could not be used is not read a second time. */
const opened = new WeakMap<ImageMetadata, Map<CompanionName, unknown>>();

function readCompanion<Contents>(image: StoredImage, kind: CompanionKind<Contents>): Contents | null {
  const found = image.beside(`.${kind.name}`);
  if (found === null) return null;
  const message = openEnvelope(found.bytes, found.file, kind.name, kind.version);
  if (message.payload(CompanionField.sitesChecksum).u32() === image.checksum) return kind.open(message, image);
  const sameBuild = message.string(CompanionField.buildId) === (image.info.buildId ?? '');
  throw new InlinetraceError(
    'mismatch',
    `${found.file} is from another ${sameBuild ? 'run of btfgen' : 'build'} than ${image.file}. ` +
      'Run btfgen again, and copy all that it writes.',
  );
}

/** Null if there is no such file. Throws if it is damaged, untrusted or another build's. */
export function companionOf<Contents>(image: ImageMetadata, kind: CompanionKind<Contents>): Contents | null {
  if (!(image instanceof StoredImage)) return null;
  const known = opened.get(image) ?? new Map<CompanionName, unknown>();
  opened.set(image, known);
  if (!known.has(kind.name)) {
    try {
      known.set(kind.name, readCompanion(image, kind));
    } catch (error) {
      known.set(kind.name, error);
    }
  }
  const contents = known.get(kind.name);
  if (contents instanceof Error) throw contents;
  return contents as Contents | null;
}

/** Frees the image's optional files, once whoever has them is done. They are read again if they are needed again. */
export function releaseCompanions(image: ImageMetadata): void {
  opened.delete(image);
}

/** `purpose` is the subject of the sentence: `--lines`, say. */
export function missingCompanionText(image: ImageMetadata, name: CompanionName, purpose: string): string {
  const file = `${image.info.name}.${name}`;
  return image instanceof StoredImage
    ? `${purpose} needs ${file}, and there is none beside ${image.file}. Run btfgen --split again, and copy all that it writes.`
    : `${purpose} needs ${file}, and there is only BTF. Run btfgen --split on the file with debug info, and give --btf the folder.`;
}

export function requireCompanion<Contents>(
  image: ImageMetadata,
  kind: CompanionKind<Contents>,
  purpose: string,
): Contents {
  const contents = companionOf(image, kind);
  if (contents !== null) return contents;
  throw new InlinetraceError('not-found', missingCompanionText(image, kind.name, purpose));
}
