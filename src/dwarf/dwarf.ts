// The debug sections of one file, and the way from a reference to its unit.
//
// Addresses are handed out relative to `addressBase`. Read as signed numbers, the addresses of kernels and programs are
// all within 2^53, so the difference is exact.

import type { ByteSource } from '../base/byte-source';
import { Cursor, TWO_TO_32 } from '../base/cursor';
import { InlinetraceError, malformed } from '../base/error';
import { lastAtOrBelow } from '../base/search';
import { Unit } from './unit';

/** Without the `.debug_` prefix. `.debug_info` is apart, because it is read a unit at a time. */
export const DWARF_SECTIONS = [
  'abbrev',
  'str',
  'line_str',
  'str_offsets',
  'addr',
  'line',
  'ranges',
  'rnglists',
  'loc',
  'loclists',
  'frame',
] as const;
export type DwarfSection = (typeof DWARF_SECTIONS)[number];
export type DwarfBytes = Partial<Record<DwarfSection, Uint8Array>>;

/** An entry's offset in `.debug_info`, negated in a supplementary (dwz) file. No entry lies at 0. */
export type Reference = number;
export const NO_REFERENCE: Reference = 0;

const CACHED_UNIT_BYTES = 32 << 20;
const DWARF64_ESCAPE = 0xffffffff;

export interface DwarfInput {
  readonly sections: DwarfBytes;
  readonly info: ByteSource;
  /** From `findUnits`. */
  readonly unitStarts: Float64Array;
}

/** Reads the length that opens a unit or table. Returns the size of its offsets and where it ends. */
export function readInitialLength(cursor: Cursor): { offsetSize: number; end: number } {
  const short = cursor.u32();
  const length = short === DWARF64_ESCAPE ? cursor.size64() : short;
  return { offsetSize: short === DWARF64_ESCAPE ? 8 : 4, end: cursor.position + length };
}

export function readOffset(cursor: Cursor, offsetSize: number): number {
  return offsetSize === 4 ? cursor.u32() : cursor.size64();
}

export function readSigned64(cursor: Cursor): number {
  return cursor.u32() + cursor.i32() * TWO_TO_32;
}

/** Where each unit begins, and where the last one ends. */
export function findUnits(info: ByteSource): Float64Array {
  const origin = { file: info.name, section: '.debug_info' };
  if (info.size >= TWO_TO_32)
    throw new InlinetraceError('limit', `${info.name}: .debug_info is beyond the limit of 4 GiB.`);
  const starts = [0];
  const head = Buffer.alloc(12);
  for (let start = 0; start < info.size; ) {
    const bytes = head.subarray(0, Math.min(head.length, info.size - start));
    info.readInto(bytes, start);
    const { end } = readInitialLength(new Cursor(bytes, origin, start));
    if (end < 11 || start + end > info.size) throw malformed(origin, start, 'a unit has an impossible length');
    start += end;
    starts.push(start);
  }
  return Float64Array.from(starts);
}

export class Dwarf {
  readonly file: string;
  readonly cursors: Readonly<Record<DwarfSection, Cursor>>;
  readonly supplement: Dwarf | null;
  private readonly lineStrings = new Map<number, string>();
  private readonly cachedUnits = new Map<number, Unit>();
  private cachedBytes = 0;
  private scratch = Buffer.alloc(0);
  private scanned: Unit | null = null;

  constructor(
    private readonly input: DwarfInput,
    readonly addressBase: number,
    supplement: DwarfInput | null,
    /** -1 in a supplementary file. */
    readonly sign: 1 | -1 = 1,
  ) {
    this.file = input.info.name;
    const cursorOf = (name: DwarfSection): Cursor =>
      new Cursor(input.sections[name] ?? new Uint8Array(0), { file: this.file, section: `.debug_${name}` });
    this.cursors = Object.fromEntries(DWARF_SECTIONS.map((name) => [name, cursorOf(name)])) as Record<
      DwarfSection,
      Cursor
    >;
    this.supplement = supplement && new Dwarf(supplement, addressBase, null, -1);
  }

  get unitCount(): number {
    return this.input.unitStarts.length - 1;
  }

  /** Reads a unit into memory that the next call reuses, so that a pass over all units makes no garbage. */
  scanUnit(index: number): Unit {
    const size = this.unitSize(index);
    if (size > this.scratch.length) this.scratch = Buffer.allocUnsafeSlow(size + (size >> 1));
    this.scanned = null;
    this.scanned = this.readUnit(index, this.scratch.subarray(0, size));
    return this.scanned;
  }

  unitOf(reference: Reference): Unit {
    if (reference * this.sign < 0 && this.supplement !== null) return this.supplement.unitOf(reference);
    const offset = reference * this.sign;
    if (this.scanned?.holds(offset)) return this.scanned;
    const starts = this.input.unitStarts;
    const index = lastAtOrBelow(starts.length, (at) => starts[at], offset);
    if (index < 0 || index >= this.unitCount) {
      throw malformed({ file: this.file, section: '.debug_info' }, offset, 'a reference points outside the section');
    }
    return this.cachedUnits.get(index) ?? this.cacheUnit(index);
  }

  string(offset: number): string {
    return this.cursors.str.seek(offset).string();
  }

  /** Every unit names the same few thousand headers, so these are kept. */
  lineString(offset: number): string {
    let text = this.lineStrings.get(offset);
    if (text === undefined) {
      text = this.cursors.line_str.seek(offset).string();
      this.lineStrings.set(offset, text);
    }
    return text;
  }

  /** Reads an address and makes it relative. */
  address(cursor: Cursor): number {
    return readSigned64(cursor) - this.addressBase;
  }

  private unitSize(index: number): number {
    return this.input.unitStarts[index + 1] - this.input.unitStarts[index];
  }

  private readUnit(index: number, bytes: Buffer): Unit {
    const start = this.input.unitStarts[index];
    this.input.info.readInto(bytes, start);
    return new Unit(this, bytes, start);
  }

  private cacheUnit(index: number): Unit {
    for (const [oldest, unit] of this.cachedUnits) {
      if (this.cachedBytes <= CACHED_UNIT_BYTES) break;
      this.cachedUnits.delete(oldest);
      this.cachedBytes -= unit.bytes.length;
    }
    const unit = this.readUnit(index, Buffer.allocUnsafeSlow(this.unitSize(index)));
    this.cachedUnits.set(index, unit);
    this.cachedBytes += unit.bytes.length;
    return unit;
  }
}
