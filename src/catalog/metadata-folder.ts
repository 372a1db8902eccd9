// A place that holds metadata files by name: a folder, or the sections of a carrier module.

import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { errnoOf, fileError, InlinetraceError } from '../base/error';
import { isElf } from '../elf/elf-file';
import { modinfoOf } from '../elf/notes';
import { carrierSection, UPSTREAM_CARRIER_MODULE } from '../host/carrier-names';
import { compressionOf } from '../host/compression';
import { withElf } from '../host/elf-source';
import { readBytes, readHead, stampOf } from '../host/files';
import { requireTrusted } from '../host/trust';

export interface MetadataFolder {
  /** For messages. */
  readonly place: string;
  readonly files: ReadonlySet<string>;
  /** What an error calls the file. */
  label(file: string): string;
  read(file: string): Uint8Array;
  /** Reads the start of the file. */
  peek?(file: string, length: number): Buffer;
}

const LEAST_SHARED_BYTES = 1 << 20;
/** By path, for as long as some image uses them. */
const sharedFiles = new Map<string, { readonly stamp: string | null; readonly bytes: WeakRef<Uint8Array> }>();

/** A kernel's files are some 20 MB, and each of an exporter's probes and each later module opens them again. */
function readShared(path: string): Uint8Array {
  const stamp = stampOf(path);
  const known = sharedFiles.get(path);
  const bytes = (known?.stamp === stamp ? known.bytes.deref() : undefined) ?? readBytes(path);
  if (bytes.length >= LEAST_SHARED_BYTES) sharedFiles.set(path, { stamp, bytes: new WeakRef(bytes) });
  return bytes;
}

/** Null if there is no such folder. `vet` throws for a path that must not be read. */
export function diskFolder(folder: string, vet: (path: string) => void = () => {}): MetadataFolder | null {
  let files: Set<string>;
  try {
    files = new Set(readdirSync(folder));
  } catch (error) {
    if (errnoOf(error) === 'ENOENT' || errnoOf(error) === 'ENOTDIR') return null;
    throw fileError(`read the folder ${folder}`, error);
  }
  return {
    place: folder,
    files,
    label: (file) => join(folder, file),
    read(file) {
      vet(join(folder, file));
      return readShared(join(folder, file));
    },
    peek(file, length) {
      vet(`${folder}/${file}`);
      return readHead(`${folder}/${file}`, length);
    },
  };
}

/** A folder that was found, not named. Null if it does not exist. */
export function trustedFolder(path: string): MetadataFolder | null {
  const folder = diskFolder(path, requireTrusted);
  if (folder !== null) requireTrusted(path);
  return folder;
}

/** The names of the images that have a file with that ending. */
export function imageNames(folder: MetadataFolder, ending: string): string[] {
  return [...folder.files].filter((file) => file.endsWith(ending)).map((file) => file.slice(0, -ending.length));
}

/** Whether the file is ELF, or compressed as a module may be. A pipe is neither, and is left unread. */
export function isElfFile(path: string): boolean {
  try {
    if (!statSync(path).isFile()) return false;
  } catch (error) {
    throw fileError(`read ${path}`, error);
  }
  const head = readHead(path, 8);
  return isElf(head) || compressionOf(head) !== null;
}

/** Our carrier, or Linux 7.4's `btf_vmlinux_inline`, read from its file. */
export function carrierFolder(path: string): MetadataFolder {
  const contents = withElf(path, (elf) => {
    const prefix = carrierSection('');
    const ours = elf.sections.filter((section) => section.name.startsWith(prefix));
    if (ours.length > 0) return new Map(ours.map((section) => [section.name.slice(prefix.length), elf.read(section)]));
    // Any other module's .BTF.inline is about that module, and stands on another parent.
    const upstream = modinfoOf(elf).get('name') === UPSTREAM_CARRIER_MODULE ? elf.section('.BTF.inline') : null;
    if (upstream !== null) return new Map([['vmlinux.BTF.inline', elf.read(upstream)]]);
    throw new InlinetraceError(
      'usage',
      `${path} is an ELF file, but no carrier module. Give a kernel with -k and a program with -x, ` +
        'or run btfgen --split on it and give --btf the folder.',
    );
  });
  return memoryFolder(path, contents);
}

export function memoryFolder(place: string, contents: ReadonlyMap<string, Uint8Array>): MetadataFolder {
  return {
    place,
    files: new Set(contents.keys()),
    label: (file) => `${place} (${file})`,
    read: (file) => contents.get(file) ?? new Uint8Array(0),
  };
}
