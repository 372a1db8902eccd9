// The numbers that every debug section is built from, and the one by which an entry is known.

import { type Cursor, TWO_TO_32 } from '../base/cursor';

/**
 * An entry's offset in `.debug_info`, counting on through `.debug_types` and the files of split DWARF. In a
 * supplementary (dwz) file it is negated. No entry lies at 0.
 */
export type Reference = number;
export const NO_REFERENCE: Reference = 0;

const DWARF64_ESCAPE = 0xffffffff;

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
