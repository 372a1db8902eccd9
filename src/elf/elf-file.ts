// The header, sections and segments of a 64-bit little-endian ELF file. Contents are read on demand.

import type { ByteSource } from '../base/byte-source';
import { Cursor } from '../base/cursor';
import { type ByteOrigin, InlinetraceError, malformed } from '../base/error';

export const ET_REL = 1;
export const ET_EXEC = 2;
export const ET_DYN = 3;
export const EM_X86_64 = 62;
export const EM_AARCH64 = 183;
export const SHT_SYMTAB = 2;
export const SHT_RELA = 4;
export const SHT_NOTE = 7;
export const SHT_NOBITS = 8;
export const SHT_DYNSYM = 11;
export const SHT_SYMTAB_SHNDX = 18;
export const SHF_ALLOC = 2;
export const SHF_EXECINSTR = 4;
export const SHF_TLS = 0x400;
export const SHF_COMPRESSED = 0x800;
export const SHN_XINDEX = 0xffff;

const HEADER_SIZE = 64;
const SECTION_HEADER_SIZE = 64;
const SEGMENT_HEADER_SIZE = 56;
/** The largest section that is held in memory; Node's buffers end at 4 GiB. */
export const MAX_SECTION_BYTES = 0xffff_ffff;

export interface ElfSection {
  readonly index: number;
  readonly name: string;
  readonly type: number;
  readonly flags: number;
  readonly address: bigint;
  readonly offset: number;
  readonly size: number;
  readonly link: number;
  readonly info: number;
}

export interface ElfSegment {
  readonly type: number;
  readonly flags: number;
  readonly offset: number;
  readonly address: bigint;
  readonly fileSize: number;
}

export function isElf(head: Uint8Array): boolean {
  return head[0] === 0x7f && head[1] === 0x45 && head[2] === 0x4c && head[3] === 0x46;
}

export class ElfFile {
  readonly type: number;
  readonly machine: number;
  readonly sections: readonly ElfSection[];
  private readonly header: Cursor;

  constructor(readonly source: ByteSource) {
    const head = this.readRange('ELF header', 0, Math.min(source.size, HEADER_SIZE));
    if (!isElf(head)) {
      throw new InlinetraceError(
        'malformed',
        `${source.name}: ELF header at offset 0x0: this is not an ELF file. ` +
          'For a kernel, give the uncompressed vmlinux with debug info, not vmlinuz or bzImage.',
      );
    }
    this.header = new Cursor(head, this.origin('ELF header'));
    this.header.skip(HEADER_SIZE);
    if (head[4] === 1)
      throw new InlinetraceError('unsupported', `${source.name} is 32-bit; only 64-bit ELF is supported.`);
    if (head[5] === 2) {
      throw new InlinetraceError('unsupported', `${source.name} is big-endian; only little-endian ELF is supported.`);
    }
    if (head[4] !== 2 || head[5] !== 1) throw this.header.error('unknown ELF class or byte order', 4);
    this.type = this.header.seek(16).u16();
    this.machine = this.header.u16();
    this.sections = this.readSections();
  }

  get name(): string {
    return this.source.name;
  }

  origin(section: string): ByteOrigin {
    return { file: this.source.name, section };
  }

  /** The first section of that name that has contents in the file. */
  section(name: string): ElfSection | null {
    return this.sections.find((section) => section.name === name && section.type !== SHT_NOBITS) ?? null;
  }

  /** The section's bytes as stored, which may be compressed. `shared` puts them where worker threads can see them. */
  read(section: ElfSection, shared = false): Buffer {
    return section.type === SHT_NOBITS
      ? Buffer.alloc(0)
      : this.readRange(section.name, section.offset, section.size, shared);
  }

  cursor(section: ElfSection): Cursor {
    return new Cursor(this.read(section), this.origin(section.name));
  }

  segments(): ElfSegment[] {
    const offset = this.header.seek(32).size64();
    const count = this.header.seek(56).u16();
    const table = new Cursor(
      this.readRange('program headers', offset, count * SEGMENT_HEADER_SIZE),
      this.origin('program headers'),
    );
    return Array.from({ length: count }, (_, index) => ({
      type: table.seek(index * SEGMENT_HEADER_SIZE).u32(),
      flags: table.u32(),
      offset: table.size64(),
      address: table.u64(),
      fileSize: table.seek(table.position + 8).size64(),
    }));
  }

  checkRange(what: string, offset: number, size: number): void {
    if (offset + size > this.source.size) {
      throw malformed(
        this.origin(what),
        offset,
        `${size} bytes are expected here, but the file is truncated to ${this.source.size}`,
      );
    }
  }

  readRange(what: string, offset: number, size: number, shared = false): Buffer {
    this.checkRange(what, offset, size);
    if (size > MAX_SECTION_BYTES) {
      throw new InlinetraceError('limit', `${this.name}: ${what} has ${size} bytes, and the limit is 4 GiB.`);
    }
    const bytes = shared ? Buffer.from(new SharedArrayBuffer(size)) : Buffer.allocUnsafeSlow(size);
    this.source.readInto(bytes, offset);
    return bytes;
  }

  close(): void {
    this.source.close();
  }

  private readSections(): ElfSection[] {
    const what = 'section headers';
    const offset = this.header.seek(40).size64();
    if (offset === 0) return [];
    if (this.header.seek(58).u16() !== SECTION_HEADER_SIZE)
      throw this.header.error('wrong size of section headers', 58);
    // Values too large for the ELF header are kept in section 0.
    const first = new Cursor(this.readRange(what, offset, SECTION_HEADER_SIZE), this.origin(what));
    const count = this.header.u16() || first.seek(32).size64();
    const shortIndex = this.header.u16();
    const namesIndex = shortIndex === SHN_XINDEX ? first.seek(40).u32() : shortIndex;
    if (namesIndex >= count) throw this.header.error('the table of section names does not exist', 62);

    const table = new Cursor(this.readRange(what, offset, count * SECTION_HEADER_SIZE), this.origin(what));
    table.seek(namesIndex * SECTION_HEADER_SIZE + 24);
    const names = new Cursor(this.readRange('.shstrtab', table.size64(), table.size64()), this.origin('.shstrtab'));
    return Array.from({ length: count }, (_, index) => ({
      index,
      name: names.seek(table.seek(index * SECTION_HEADER_SIZE).u32()).string(),
      type: table.u32(),
      flags: table.size64() % 0x8000_0000,
      address: table.u64(),
      offset: table.size64(),
      size: table.size64(),
      link: table.u32(),
      info: table.u32(),
    }));
  }
}
