// A place that holds metadata files by name: a folder, or the sections of a carrier module.

import { closeSync, openSync, readdirSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { errnoOf, fileError, InlinetraceError } from '../base/error';
import { isElf } from '../elf/elf-file';
import { modinfoOf } from '../elf/notes';
import { carrierSection, UPSTREAM_CARRIER_MODULE } from '../host/carrier-names';
import { compressionOf } from '../host/compression';
import { withElf } from '../host/elf-source';
import { readBytes } from '../host/files';

export interface MetadataFolder {
  /** For messages. */
  readonly place: string;
  readonly files: ReadonlySet<string>;
  /** What an error calls the file. */
  label(file: string): string;
  read(file: string): Uint8Array;
  /** Reads the start of the file into `buffer`, and returns the part that was filled. */
  peek?(file: string, buffer: Buffer): Buffer;
}

function readHead(path: string, buffer: Buffer): Buffer {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, 'r');
    return buffer.subarray(0, readSync(descriptor, buffer, 0, buffer.length, 0));
  } catch (error) {
    throw fileError(`read ${path}`, error);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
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
      return readBytes(join(folder, file));
    },
    peek(file, buffer) {
      vet(`${folder}/${file}`);
      return readHead(`${folder}/${file}`, buffer);
    },
  };
}

/** The names of the images that have a file with that ending. */
export function imageNames(store: MetadataFolder, ending: string): string[] {
  return [...store.files].filter((file) => file.endsWith(ending)).map((file) => file.slice(0, -ending.length));
}

/** Whether the file is ELF, or compressed as a module may be. A pipe is neither, and is left unread. */
export function isElfFile(path: string): boolean {
  try {
    if (!statSync(path).isFile()) return false;
  } catch (error) {
    throw fileError(`read ${path}`, error);
  }
  const head = readHead(path, Buffer.alloc(8));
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
  return {
    place: path,
    files: new Set(contents.keys()),
    label: (file) => `${path} (${file})`,
    read: (file) => contents.get(file) ?? new Uint8Array(0),
  };
}
