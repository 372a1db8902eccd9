/** Of a digit, among many rows and among few, where counting the digits' values would take longer than the rows. */
const [WIDE_BITS, NARROW_BITS] = [13, 7];
const MANY_ROWS = 4096;

/**
 * The indexes of rows in rising order of their keys, none of which may be negative; equal rows keep their order. Of several
 * columns of keys, the last counts most. A radix sort, which for a kernel's sites is several times as quick as the built-in one.
 */
export function stableOrder(...columns: Int32Array[]): Int32Array {
  let order: Int32Array = new Int32Array(columns[0].length);
  let spare: Int32Array = new Int32Array(order.length);
  for (let index = 0; index < order.length; index++) order[index] = index;
  const digitBits = order.length < MANY_ROWS ? NARROW_BITS : WIDE_BITS;
  for (const keys of columns) {
    const bits = usedBits(keys);
    for (let shift = 0; shift < 31 && bits >> shift !== 0; shift += digitBits) {
      distribute(keys, shift, 1 << digitBits, order, spare);
      [order, spare] = [spare, order];
    }
  }
  return order;
}

/** The values at these indexes. */
export function reordered(values: Int32Array, order: Int32Array): Int32Array {
  const result = new Int32Array(order.length);
  for (let at = 0; at < order.length; at++) result[at] = values[order[at]];
  return result;
}

function usedBits(keys: Int32Array): number {
  let bits = 0;
  for (let index = 0; index < keys.length; index++) bits |= keys[index];
  return bits;
}

function distribute(keys: Int32Array, shift: number, digits: number, from: Int32Array, to: Int32Array): void {
  const starts = new Int32Array(digits + 1);
  for (let index = 0; index < keys.length; index++) starts[((keys[index] >> shift) & (digits - 1)) + 1]++;
  for (let digit = 1; digit < digits; digit++) starts[digit] += starts[digit - 1];
  for (let at = 0; at < from.length; at++) to[starts[(keys[from[at]] >> shift) & (digits - 1)]++] = from[at];
}
