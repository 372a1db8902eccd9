// Where an argument's value is at one address: the forms of LOC_PARAM, and small expressions for the rest.

import { generalRegisterCount } from '../arch/registers';

/** Both limits are part of the `.sites` format: the BPF program's evaluator is sized by them. */
export const MAX_EXPRESSION_STEPS = 16;
export const MAX_EXPRESSION_DEPTH = 4;

// `.sites` stores an operator as its place in these two lists, so their order cannot change.
export const UNARY_OPERATORS = ['neg', 'not'] as const;
/** On 64-bit words, with the left operand pushed first. `shr` is logical, `sar` arithmetic; comparisons are signed. */
export const BINARY_OPERATORS = [
  'add',
  'sub',
  'mul',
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
] as const;
export type UnaryOperator = (typeof UNARY_OPERATORS)[number];
export type BinaryOperator = (typeof BINARY_OPERATORS)[number];

/** One step of a stack machine. Registers have their DWARF numbers. */
export type Step =
  | { readonly op: 'register'; readonly register: number }
  | { readonly op: 'constant'; readonly value: bigint }
  /** Pushes a run-time address: that of `section` in a module, or of the image's `linkBase` when it is null, plus `offset`. */
  | { readonly op: 'address'; readonly section: string | null; readonly offset: bigint }
  /** Replaces an address by the 1 to 8 bytes there, zero-extended. */
  | { readonly op: 'load'; readonly size: number }
  | { readonly op: UnaryOperator | BinaryOperator };

/** Whoever reads a value cuts it to the parameter's size and takes the sign from its type. */
export type Location =
  | { readonly kind: 'register'; readonly register: number }
  | { readonly kind: 'pair'; readonly low: number; readonly high: number }
  /** The number register + offset; no memory is read. */
  | { readonly kind: 'offset'; readonly register: number; readonly offset: bigint }
  /** The memory at register + offset. */
  | { readonly kind: 'memory'; readonly register: number; readonly offset: bigint }
  | { readonly kind: 'constant'; readonly value: bigint }
  /** The run-time address of the image's `linkBase`, plus `offset`. */
  | { readonly kind: 'address'; readonly offset: bigint }
  /** Leaves one word on the stack, or two (low, then high) for a value of more than 8 bytes. */
  | { readonly kind: 'expression'; readonly steps: readonly Step[] };

/** How many words the steps leave on the stack; -1 if they underflow it or need more than the limits allow. */
export function resultWords(steps: readonly Step[]): number {
  let depth = 0;
  for (const { op } of steps) {
    if (op === 'register' || op === 'constant' || op === 'address') depth++;
    else if (op !== 'load' && op !== 'neg' && op !== 'not') depth--;
    if (depth < 1 || depth > MAX_EXPRESSION_DEPTH) return -1;
  }
  return steps.length <= MAX_EXPRESSION_STEPS ? depth : -1;
}

export function fitsLimits(steps: readonly Step[]): boolean {
  const words = resultWords(steps);
  return words === 1 || words === 2;
}

export function registersOf(location: Location): number[] {
  if (location.kind === 'pair') return [location.low, location.high];
  if (location.kind === 'expression')
    return location.steps.flatMap((step) => (step.op === 'register' ? step.register : []));
  return 'register' in location ? [location.register] : [];
}

/** Null if it needs a register that a probe cannot read. Other producers' BTF may name a vector register. */
export function readableOn(architecture: 'x86-64' | 'arm64', location: Location | null): Location | null {
  const count = generalRegisterCount(architecture);
  return location !== null && registersOf(location).every((register) => register < count) ? location : null;
}
