// Opens ELF files on disk, compressed ones (`.ko.xz`) included, and unpacks compressed sections.

import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { type ByteSource, memorySource } from '../base/byte-source';
import { fileError, InlinetraceError, malformed } from '../base/error';
import { ElfFile, type ElfSection, MAX_SECTION_BYTES, SHF_COMPRESSED } from '../elf/elf-file';
import { compressionOf, decompress } from './compression';

const ELFCOMPRESS_ZLIB = 1;
const ELFCOMPRESS_ZSTD = 2;
const MAX_READ = 1 << 30;

/** Reads through a descriptor that someone else owns. Threads share descriptors, so a worker can use it too. */
export function descriptorSource(name: string, descriptor: number, size: number): ByteSource {
  return {
    name,
    size,
    readInto(target, offset) {
      for (let done = 0; done < target.length; ) {
        let count: number;
        try {
          count = readSync(descriptor, target, done, Math.min(target.length - done, MAX_READ), offset + done);
        } catch (error) {
          throw fileError(`read ${name}`, error);
        }
        if (count === 0)
          throw new InlinetraceError('io', `${name} shrank while it was read. Try again once it is complete.`);
        done += count;
      }
    },
    close: () => {},
  };
}

const descriptors = new WeakMap<ByteSource, number>();

/** Null when the file was unpacked into memory. */
export function descriptorOf(elf: ElfFile): number | null {
  return descriptors.get(elf.source) ?? null;
}

function openSource(path: string): ByteSource {
  let descriptor: number;
  try {
    descriptor = openSync(path, 'r');
  } catch (error) {
    throw fileError(`open ${path}`, error);
  }
  const source: ByteSource = {
    ...descriptorSource(path, descriptor, fstatSync(descriptor).size),
    close() {
      if (descriptors.delete(source)) closeSync(descriptor);
    },
  };
  descriptors.set(source, descriptor);
  return source;
}

/** The caller closes it. */
export function openElf(path: string): ElfFile {
  const source = openSource(path);
  try {
    const head = Buffer.alloc(Math.min(source.size, 8));
    source.readInto(head, 0);
    const format = compressionOf(head);
    if (format === null) return new ElfFile(source);
    const packed = Buffer.allocUnsafeSlow(source.size);
    source.readInto(packed, 0);
    source.close();
    return new ElfFile(memorySource(path, decompress(format, packed, `${path}: compressed file`)));
  } catch (error) {
    source.close();
    throw error;
  }
}

/** Opens the file for as long as `use` runs. */
export function withElf<Result>(path: string, use: (elf: ElfFile) => Result): Result {
  const elf = openElf(path);
  try {
    return use(elf);
  } finally {
    elf.close();
  }
}

export function isCompressedSection(section: ElfSection): boolean {
  return (section.flags & SHF_COMPRESSED) !== 0 || section.name.startsWith('.zdebug_');
}

/** The section's contents, unpacked if need be. */
export function sectionContents(elf: ElfFile, section: ElfSection, shared = false): Buffer {
  if (!isCompressedSection(section)) return elf.read(section, shared);
  const cursor = elf.cursor(section);
  let type = ELFCOMPRESS_ZLIB;
  let size: number;
  if (section.flags & SHF_COMPRESSED) {
    type = cursor.u32();
    size = cursor.seek(8).size64();
    cursor.skip(8);
  } else {
    // The older GNU form: "ZLIB", then the size in big-endian order.
    size = Number(cursor.take(12).readBigUInt64BE(4));
  }
  if (type !== ELFCOMPRESS_ZLIB && type !== ELFCOMPRESS_ZSTD)
    throw cursor.error(`compression type ${type} is not known`, 0);
  if (size > MAX_SECTION_BYTES) throw cursor.error('the unpacked size is beyond the limit of 4 GiB', 8);
  const packed = cursor.take(cursor.end - cursor.position);
  const bytes = decompress(type === ELFCOMPRESS_ZLIB ? 'zlib' : 'zstd', packed, `${elf.name}: ${section.name}`, size);
  if (bytes.length !== size)
    throw malformed(cursor.origin, 8, `it unpacks to ${bytes.length} bytes instead of ${size}`);
  if (!shared) return bytes;
  const copy = Buffer.from(new SharedArrayBuffer(size));
  bytes.copy(copy);
  return copy;
}
