// Symbolic values: what a DWARF expression computes, as steps for the tracer, with constants folded on the way.

import {
  type BinaryOperator,
  fitsLimits,
  type Location,
  type Step,
  type UnaryOperator,
} from '../../src/sites/location';

/** The result of `steps`, plus `addend`. Without steps it is a constant. */
export interface SymbolicValue {
  readonly steps: readonly Step[];
  readonly addend: bigint;
}

/** A part of an argument: a value itself, or the memory at it. */
export interface Piece {
  readonly value: SymbolicValue;
  readonly inMemory: boolean;
  readonly size: number;
}

const WORD = 8;
/** Stands for every size above two words. Such an argument is available only where it lies whole in memory. */
export const LARGE = 2 * WORD + 1;

const FOLD: Readonly<Record<BinaryOperator, (left: bigint, right: bigint) => bigint | boolean>> = {
  add: (left, right) => left + right,
  sub: (left, right) => left - right,
  mul: (left, right) => left * right,
  and: (left, right) => left & right,
  or: (left, right) => left | right,
  xor: (left, right) => left ^ right,
  shl: (left, right) => (right >= 0n && right < 64n ? left << right : 0n),
  shr: (left, right) => BigInt.asUintN(64, left) >> BigInt.asUintN(64, right),
  sar: (left, right) => left >> BigInt.asUintN(64, right),
  eq: (left, right) => left === right,
  ne: (left, right) => left !== right,
  lt: (left, right) => left < right,
  le: (left, right) => left <= right,
  gt: (left, right) => left > right,
  ge: (left, right) => left >= right,
};

export function constantValue(value: bigint): SymbolicValue {
  return { steps: [], addend: BigInt.asIntN(64, value) };
}

export function register(number: number, addend = 0n): SymbolicValue {
  return { steps: [{ op: 'register', register: number }], addend: BigInt.asIntN(64, addend) };
}

function stepsOf({ steps, addend }: SymbolicValue): readonly Step[] {
  if (steps.length === 0) return [{ op: 'constant', value: addend }];
  if (addend === 0n) return steps;
  const [first] = steps;
  if (steps.length === 1 && first.op === 'address')
    return [{ ...first, offset: BigInt.asIntN(64, first.offset + addend) }];
  return [...steps, { op: 'constant', value: addend }, { op: 'add' }];
}

export function offsetValue(value: SymbolicValue, addend: bigint): SymbolicValue {
  return { steps: value.steps, addend: BigInt.asIntN(64, value.addend + addend) };
}

export function unary(op: UnaryOperator, value: SymbolicValue): SymbolicValue {
  if (value.steps.length === 0) return constantValue(op === 'neg' ? -value.addend : ~value.addend);
  return { steps: [...stepsOf(value), { op }], addend: 0n };
}

export function binary(op: BinaryOperator, left: SymbolicValue, right: SymbolicValue): SymbolicValue {
  if (right.steps.length === 0) {
    if (left.steps.length === 0) return constantValue(BigInt(FOLD[op](left.addend, right.addend)));
    if (op === 'add' || op === 'sub') return offsetValue(left, op === 'add' ? right.addend : -right.addend);
  }
  if (op === 'add' && left.steps.length === 0) return offsetValue(right, left.addend);
  return { steps: [...stepsOf(left), ...stepsOf(right), { op }], addend: 0n };
}

export function loadedValue(address: SymbolicValue, size: number): SymbolicValue {
  return { steps: [...stepsOf(address), { op: 'load', size }], addend: 0n };
}

/** Keeps the low `size` bytes, and extends them again. */
export function narrowed(value: SymbolicValue, size: number, signed: boolean): SymbolicValue {
  if (size >= WORD) return value;
  if (!signed) return binary('and', value, constantValue((1n << BigInt(size * 8)) - 1n));
  const unused = constantValue(BigInt(64 - size * 8));
  return binary('sar', binary('shl', value, unused), unused);
}

/** Drops a last mask that the reader's own cut to `size` bytes makes needless. */
function unmasked(value: SymbolicValue, size: number): SymbolicValue {
  const { steps } = value;
  const mask = steps.at(-2);
  if (value.addend !== 0n || steps.at(-1)?.op !== 'and' || mask?.op !== 'constant') return value;
  return BigInt.asIntN(size * 8, mask.value) === -1n ? { steps: steps.slice(0, -2), addend: 0n } : value;
}

/** The register and offset, if that is all that these steps compute. */
function registerOffset(steps: readonly Step[], addend: bigint): { register: number; offset: bigint } | null {
  const [first, second, third] = steps;
  if (first?.op !== 'register') return null;
  if (steps.length === 1) return { register: first.register, offset: addend };
  const added = steps.length === 3 && second.op === 'constant' && third.op === 'add';
  return added ? { register: first.register, offset: BigInt.asIntN(64, second.value + addend) } : null;
}

function expression(words: readonly SymbolicValue[]): Location | null {
  const steps = words.flatMap(stepsOf);
  return fitsLimits(steps) ? { kind: 'expression', steps } : null;
}

function wordLocation(word: SymbolicValue, size: number, signed: boolean): Location | null {
  const value = unmasked(word, size);
  const { steps, addend } = value;
  if (steps.length === 0)
    return { kind: 'constant', value: (signed ? BigInt.asIntN : BigInt.asUintN)(size * 8, addend) };
  const direct = registerOffset(steps, addend);
  if (direct !== null)
    return direct.offset === 0n ? { kind: 'register', register: direct.register } : { kind: 'offset', ...direct };
  const last = steps[steps.length - 1];
  if (
    steps.length === 1 &&
    last.op === 'address' &&
    last.section === null &&
    size === WORD &&
    last.offset + addend >= 0n
  ) {
    return { kind: 'address', offset: BigInt.asIntN(64, last.offset + addend) };
  }
  const loaded =
    last.op === 'load' && last.size >= size && addend === 0n ? registerOffset(steps.slice(0, -1), 0n) : null;
  return loaded === null ? expression([value]) : { kind: 'memory', ...loaded };
}

/** Puts an argument of `size` bytes together. Null unless the pieces give all of it. */
export function assemble(pieces: readonly Piece[], size: number, signed: boolean): Location | null {
  const whole = pieces.length === 1 && pieces[0].inMemory && pieces[0].size >= size ? pieces[0].value : null;
  const place = whole && registerOffset(whole.steps, whole.addend);
  if (place && (size < LARGE || pieces[0].size === LARGE)) return { kind: 'memory', ...place };
  if (size >= LARGE) return null;

  const words: SymbolicValue[] = [];
  let filled = 0;
  for (const piece of pieces) {
    const end = Math.min(size, filled + piece.size);
    for (const start = filled; filled < end; ) {
      const shift = filled % WORD;
      const length = Math.min(end - filled, WORD - shift);
      if (!piece.inMemory && filled > start) return null;
      let part = piece.inMemory ? loadedValue(offsetValue(piece.value, BigInt(filled - start)), length) : piece.value;
      if (!piece.inMemory && filled + length < size) part = narrowed(part, length, false);
      if (shift === 0) words.push(part);
      else
        words.push(binary('or', words.pop() as SymbolicValue, binary('shl', part, constantValue(BigInt(shift * 8)))));
      filled += length;
    }
  }
  if (filled < size) return null;
  if (words.length === 1) return wordLocation(words[0], size, signed);
  const [low, high] = words.map(({ steps, addend }) => registerOffset(steps, addend));
  return low?.offset === 0n && high?.offset === 0n
    ? { kind: 'pair', low: low.register, high: high.register }
    : expression(words);
}
