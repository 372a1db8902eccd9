const DIGIT_BITS = 11;
const DIGITS = 1 << DIGIT_BITS;

/**
 * The indexes of `keys`, none of which may be negative, in rising order of key; equal keys keep their order.
 * A radix sort, which for a kernel's sites is several times as quick as the built-in one.
 */
export function stableOrder(keys: Int32Array): Int32Array {
  let order: Int32Array = new Int32Array(keys.length);
  let spare: Int32Array = new Int32Array(keys.length);
  for (let index = 0; index < keys.length; index++) order[index] = index;
  for (let shift = 0; shift < 31; shift += DIGIT_BITS) {
    distribute(keys, shift, order, spare);
    [order, spare] = [spare, order];
  }
  return order;
}

function distribute(keys: Int32Array, shift: number, from: Int32Array, to: Int32Array): void {
  const starts = new Int32Array(DIGITS + 1);
  for (let index = 0; index < keys.length; index++) starts[((keys[index] >> shift) & (DIGITS - 1)) + 1]++;
  for (let digit = 1; digit < DIGITS; digit++) starts[digit] += starts[digit - 1];
  for (let at = 0; at < from.length; at++) to[starts[(keys[from[at]] >> shift) & (DIGITS - 1)]++] = from[at];
}
