// A symbol table, read in place: a kernel has 190,000 symbols and few of them are ever looked at.

import { asInteger, Cursor, TWO_TO_32 } from '../base/cursor';
import { PositionFinder } from '../base/search';
import { type ElfFile, SHN_XINDEX, SHT_DYNSYM, SHT_SYMTAB, SHT_SYMTAB_SHNDX } from './elf-file';

export const STT_OBJECT = 1;
export const STT_FUNC = 2;
export const STB_LOCAL = 0;
export const STB_WEAK = 2;
export const SHN_UNDEF = 0;
/** What `sectionIndex` gives for absolute and common symbols. */
export const NO_SECTION = -1;

const SHN_LORESERVE = 0xff00;
const ENTRY_SIZE = 24;

/** The raw tables, which can be sent to a worker thread. */
export interface SymbolBytes {
  readonly file: string;
  readonly entries: Uint8Array;
  readonly names: Uint8Array;
  readonly extendedIndexes: Uint8Array;
}

/** `.symtab`, else `.dynsym`, else an empty table. */
export function readSymbolBytes(elf: ElfFile, shared = false): SymbolBytes {
  const ofType = (type: number) => elf.sections.find((section) => section.type === type);
  const table = ofType(SHT_SYMTAB) ?? ofType(SHT_DYNSYM);
  const names = table && elf.sections[table.link];
  const extended = ofType(SHT_SYMTAB_SHNDX);
  const none = new Uint8Array(0);
  return {
    file: elf.name,
    entries: table ? elf.read(table, shared) : none,
    names: names ? elf.read(names, shared) : none,
    extendedIndexes: extended ? elf.read(extended, shared) : none,
  };
}

const findersByTable = new WeakMap<SymbolBytes, PositionFinder>();

function hashOfName(names: Uint8Array, start: number): number {
  let hash = 0;
  for (let at = start; at < names.length && names[at] !== 0; at++) hash = ((hash << 5) + hash + names[at]) | 0;
  return hash;
}

export class SymbolTable {
  readonly count: number;
  private readonly entries: Cursor;
  private readonly words: DataView;
  private readonly names: Cursor;
  private readonly extendedIndexes: Cursor;

  constructor(private readonly bytes: SymbolBytes) {
    const { file } = bytes;
    this.count = Math.floor(bytes.entries.length / ENTRY_SIZE);
    this.entries = new Cursor(bytes.entries, { file, section: '.symtab' });
    this.words = new DataView(bytes.entries.buffer, bytes.entries.byteOffset, bytes.entries.length);
    this.names = new Cursor(bytes.names, { file, section: '.strtab' });
    this.extendedIndexes = new Cursor(bytes.extendedIndexes, { file, section: '.symtab_shndx' });
  }

  name(index: number): string {
    return this.nameCursor(index).string();
  }

  /** A cursor at the name, for those who read it without a string. */
  nameCursor(index: number): Cursor {
    return this.names.seek(this.nameOffset(index));
  }

  /** Compares without decoding. It says no to every name that is not ASCII. */
  beginsWith(index: number, text: string): boolean {
    const { bytes } = this.names;
    const start = this.nameOffset(index);
    let at = 0;
    while (at < text.length && bytes[start + at] === text.charCodeAt(at) && bytes[start + at] < 0x80) at++;
    return at === text.length;
  }

  /** Likewise. */
  isNamed(index: number, name: string): boolean {
    return this.beginsWith(index, name) && this.names.bytes[this.nameOffset(index) + name.length] === 0;
  }

  type(index: number): number {
    return this.entries.bytes[this.entryAt(index) + 4] & 0xf;
  }

  binding(index: number): number {
    return this.entries.bytes[this.entryAt(index) + 4] >> 4;
  }

  sectionIndex(index: number): number {
    const short = this.words.getInt16(this.entryAt(index) + 6, true) & 0xffff;
    if (short === SHN_XINDEX) return this.extendedIndexes.seek(index * 4).u32();
    return short >= SHN_LORESERVE ? NO_SECTION : short;
  }

  value(index: number): bigint {
    return this.words.getBigUint64(this.entryAt(index) + 8, true);
  }

  /** A cursor at the value, for those who read it without a bigint. */
  valueCursor(index: number): Cursor {
    return this.entries.seek(this.entryAt(index) + 8);
  }

  /** The distance of the value, read as signed, from `base`. */
  valueFrom(index: number, base: number): number {
    const at = this.entryAt(index) + 8;
    return asInteger(this.u32(at) + this.words.getInt32(at + 4, true) * TWO_TO_32 - base);
  }

  size(index: number): number {
    const at = this.entryAt(index) + 16;
    return asInteger(this.u32(at) + this.u32(at + 4) * TWO_TO_32);
  }

  /** The first defined symbol of that name, or -1. */
  find(name: string): number {
    return this.findAll(name).at(0) ?? -1;
  }

  /** The same for a single question, which is not worth an index. The name must be ASCII. */
  findOnce(name: string): number {
    for (let index = 1; index < this.count; index++)
      if (this.isNamed(index, name) && this.sectionIndex(index) !== SHN_UNDEF) return index;
    return -1;
  }

  /** The defined symbols of that name, in the table's order. */
  findAll(name: string): number[] {
    const positions = this.byHash().positionsOf(hashOfName(Buffer.from(name), 0));
    return positions.filter(
      (index) => index > 0 && this.sectionIndex(index) !== SHN_UNDEF && this.name(index) === name,
    );
  }

  private byHash(): PositionFinder {
    let finder = findersByTable.get(this.bytes);
    if (finder === undefined) {
      const hashes = new Int32Array(this.count);
      for (let index = 1; index < this.count; index++)
        hashes[index] = hashOfName(this.names.bytes, this.nameOffset(index));
      finder = new PositionFinder(hashes);
      findersByTable.set(this.bytes, finder);
    }
    return finder;
  }

  private nameOffset(index: number): number {
    return this.u32(this.entryAt(index));
  }

  /** V8's middle tier compiles only the signed reads of a `DataView`. */
  private u32(at: number): number {
    return this.words.getInt32(at, true) >>> 0;
  }

  private entryAt(index: number): number {
    if (!(index >= 0 && index < this.count)) throw this.entries.error(`there is no symbol ${index}`, 0);
    return index * ENTRY_SIZE;
  }
}
