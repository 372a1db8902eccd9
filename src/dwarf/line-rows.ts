// The rows of one line program, as columns that are reused from unit to unit.

export const IS_STMT = 1;
export const END_SEQUENCE = 2;
export const PROLOGUE_END = 4;

/** In the program's order: within a sequence, addresses never fall. Only the first `count` cells hold rows. */
export interface LineRows {
  count: number;
  /** Relative to the reader's address base. Sequences of discarded code are left out. */
  address: Int32Array;
  /** Counts the rows before this one at the same address (GCC's location views). */
  view: Int32Array;
  file: Int32Array;
  line: Int32Array;
  column: Int32Array;
  discriminator: Int32Array;
  flags: Uint8Array;
}
