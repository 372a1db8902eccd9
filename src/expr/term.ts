// Terms: what an expression comes to at one probe once its types are gone. Every term is a 64-bit word, or unknown.

import type { Location, Step } from '../sites/location';

/** Comparisons are signed, except `below` and `above`. Division by 0 and a shift by more than 63 are unknown. */
export const OPERATORS = [
  'add',
  'sub',
  'mul',
  'div',
  'mod',
  'signed-div',
  'signed-mod',
  'and',
  'or',
  'xor',
  'shl',
  'shr',
  'sar',
  'eq',
  'ne',
  'lt',
  'le',
  'gt',
  'ge',
  'below',
  'above',
  /** Keeps as many low bits as the right operand says. */
  'sign-extend',
  /** The greatest power of two in the left operand, which is signed if the right one is 1. */
  'floor-power',
  /** `&&` and `||` on 0, 1 and unknown: one known operand may settle them. */
  'both',
  'either',
] as const;
export type Operator = (typeof OPERATORS)[number];

/** Every event has these. */
export const EVENT_VALUES = ['pid', 'tid', 'cpu', 'time'] as const;
export const TASK_VALUES = [...EVENT_VALUES, 'uid', 'pointer'] as const;

/** The most characters of a string that are compared or shown. */
export const MAX_TEXT_LENGTH = 200;
export const COMM_LENGTH = 15;

/**
 * Characters that end at a NUL, after `limit` of them, or after `length` of them, whichever comes first. A `counted`
 * text has exactly `length`, and may hold NULs.
 */
export type Text =
  { readonly address: Term; readonly limit: number; readonly length: Term | null; readonly counted?: boolean } | 'comm';

/** Null unless the text is counted. */
export function exactLength(text: Text): Term | null {
  return text !== 'comm' && text.counted ? text.length : null;
}

export type Term =
  | { readonly kind: 'unknown' }
  | { readonly kind: 'constant'; readonly value: bigint }
  | { readonly kind: 'register'; readonly register: number }
  /** The CPU's condition flags. */
  | { readonly kind: 'flags' }
  /** As the `address` step of a location. With `inKernel` it is the kernel's, at a module's site. */
  | { readonly kind: 'address'; readonly section: string | null; readonly offset: bigint; readonly inKernel?: boolean }
  | { readonly kind: 'task'; readonly value: (typeof TASK_VALUES)[number] }
  /** Known only at the exit of a timed call. Its result is in a register there. */
  | { readonly kind: 'outcome'; readonly value: 'duration' | { readonly register: number } }
  /** At the exit: a word that the entry has kept. */
  | { readonly kind: 'kept'; readonly index: number }
  | { readonly kind: 'load'; readonly address: Term; readonly size: number }
  | { readonly kind: 'text-equals'; readonly text: Text; readonly bytes: Buffer }
  /** The condition is 0, 1 or unknown. The side that is not chosen is not read, and may be unknown. */
  | { readonly kind: 'choice'; readonly condition: Term; readonly ifTrue: Term; readonly ifFalse: Term }
  | { readonly kind: 'operation'; readonly operator: Operator; readonly left: Term; readonly right: Term };

/** Where a value of any size is: in memory, or in up to two words whose bits past the value's size are junk. */
export type Place = { readonly address: Term } | { readonly low: Term; readonly high: Term };

export const UNKNOWN: Term = { kind: 'unknown' };

export function constant(value: bigint | number): Term {
  return { kind: 'constant', value: BigInt.asUintN(64, BigInt(value)) };
}

export function load(address: Term, size: number): Term {
  return address.kind === 'unknown' ? UNKNOWN : { kind: 'load', address, size };
}

const ZERO_IS_NEUTRAL: ReadonlySet<Operator> = new Set(['add', 'sub', 'or', 'xor', 'shl', 'shr', 'sar']);

/** Folds only what field offsets and conversions produce all the time; the interpreter alone defines the rest. */
export function operation(operator: Operator, left: Term, right: Term): Term {
  const unknowns = Number(left.kind === 'unknown') + Number(right.kind === 'unknown');
  if (unknowns > (operator === 'both' || operator === 'either' ? 1 : 0)) return UNKNOWN;
  if (right.kind !== 'constant') return { kind: 'operation', operator, left, right };
  if (right.value === 0n && ZERO_IS_NEUTRAL.has(operator)) return left;
  if (right.value === 1n && operator === 'mul') return left;
  if (left.kind === 'constant') {
    if (operator === 'add') return constant(left.value + right.value);
    if (operator === 'mul') return constant(left.value * right.value);
    if (operator === 'and') return constant(left.value & right.value);
    if (operator === 'sign-extend') return constant(BigInt.asIntN(Number(right.value), left.value));
  }
  if (operator === 'add' && left.kind === 'operation' && left.operator === 'add' && left.right.kind === 'constant') {
    return operation('add', left.left, constant(left.right.value + right.value));
  }
  return { kind: 'operation', operator, left, right };
}

export function choice(condition: Term, ifTrue: Term, ifFalse: Term): Term {
  const isUnknown = condition.kind === 'unknown' || (ifTrue.kind === 'unknown' && ifFalse.kind === 'unknown');
  return isUnknown ? UNKNOWN : { kind: 'choice', condition, ifTrue, ifFalse };
}

export function plus(term: Term, offset: bigint | number): Term {
  return operation('add', term, constant(offset));
}

/** Keeps the low `bits` and fills the rest with the sign, or with zeros. */
export function extend(term: Term, bits: number, signed: boolean): Term {
  if (bits >= 64) return term;
  if (signed) return operation('sign-extend', term, constant(bits));
  if (term.kind === 'load' && term.size * 8 <= bits) return term;
  return operation('and', term, constant((1n << BigInt(bits)) - 1n));
}

/** The low `size` bytes in the opposite order. */
export function swapped(term: Term, size: number): Term {
  // A term is computed anew wherever it is used, so a port's bytes are put side by side twice, and the middle is taken.
  if (size === 2)
    return extend(
      operation('shr', operation('mul', extend(term, 16, false), constant(0x10001)), constant(8)),
      16,
      false,
    );
  const bytes = Array.from({ length: size }, (_, index) => {
    const byte = operation('and', operation('shr', term, constant(index * 8)), constant(0xff));
    return operation('shl', byte, constant((size - 1 - index) * 8));
  });
  return bytes.reduce((sum, byte) => operation('or', sum, byte));
}

function register(number: number): Term {
  return { kind: 'register', register: number };
}

function run(steps: readonly Step[]): Term[] {
  const stack: Term[] = [];
  const pop = (): Term => stack.pop() ?? UNKNOWN;
  for (const step of steps) {
    if (step.op === 'register') stack.push(register(step.register));
    else if (step.op === 'constant') stack.push(constant(step.value));
    else if (step.op === 'address') stack.push({ kind: 'address', section: step.section, offset: step.offset });
    else if (step.op === 'load') stack.push(load(pop(), step.size));
    else if (step.op === 'neg') stack.push(operation('mul', pop(), constant(-1)));
    else if (step.op === 'not') stack.push(operation('xor', pop(), constant(-1)));
    else {
      const right = pop();
      stack.push(operation(step.op, pop(), right));
    }
  }
  return stack;
}

export function termPlace(location: Location | null): Place {
  switch (location?.kind) {
    case undefined:
      return { low: UNKNOWN, high: UNKNOWN };
    case 'register':
      return { low: register(location.register), high: UNKNOWN };
    case 'pair':
      return { low: register(location.low), high: register(location.high) };
    case 'offset':
      return { low: plus(register(location.register), location.offset), high: UNKNOWN };
    case 'memory':
      return { address: plus(register(location.register), location.offset) };
    case 'constant':
      return { low: constant(location.value), high: constant(location.value >> 64n) };
    case 'address':
      return { low: { kind: 'address', section: null, offset: location.offset }, high: UNKNOWN };
    case 'expression': {
      const [low = UNKNOWN, high = UNKNOWN] = run(location.steps);
      return { low, high };
    }
  }
}

/** The `size` bytes that lie `offset` bytes into a place. */
export function placeAt(place: Place, offset: number, size: number): Place {
  if ('address' in place) return { address: plus(place.address, offset) };
  const word = (skip: number): Term =>
    size > skip ? bitsAt(place, (offset + skip) * 8, Math.min(size - skip, 8) * 8, false) : UNKNOWN;
  return { low: word(0), high: word(8) };
}

/** Up to 64 bits of a place, as a number. */
export function bitsAt(place: Place, offset: number, bits: number, signed: boolean): Term {
  const inMemory = 'address' in place;
  const shift = offset % (inMemory ? 8 : 64);
  const first = (offset - shift) / 8;
  const bytes = Math.ceil((shift + bits) / 8);
  const word = (at: number, size: number): Term =>
    inMemory ? load(plus(place.address, at), size) : ([place.low, place.high][at / 8] ?? UNKNOWN);
  let term = operation('shr', word(first, Math.min(bytes, 8)), constant(shift));
  if (bytes > 8) term = operation('or', term, operation('shl', word(first + 8, bytes - 8), constant(64 - shift)));
  return extend(term, bits, signed);
}
