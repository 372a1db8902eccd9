// Where the System V ABI for x86-64 puts a function's arguments at its first instruction.

import type { Location } from '../../src/sites/location';
import type { Passing } from './passing';

/** rdi, rsi, rdx, rcx, r8 and r9, by DWARF number. */
const INTEGER_REGISTERS = [5, 4, 1, 2, 8, 9];
const VECTOR_REGISTERS = 8;
const STACK_POINTER = 7;
const WORD = 8;

export interface ArgumentPlace {
  /** Null where a probe cannot read it, as in a vector register. */
  readonly location: Location | null;
  readonly onStack: boolean;
}

function roundUp(value: number, multiple: number): number {
  return Math.ceil(value / multiple) * multiple;
}

/** Ends early at a parameter whose passing is not known, since all later places depend on it. */
export function argumentPlaces(
  parameters: readonly (Passing | null)[],
  hasResultPointer: boolean,
  byClang: boolean,
): ArgumentPlace[] {
  const places: ArgumentPlace[] = [];
  let integers = hasResultPointer ? 1 : 0;
  let vectors = 0;
  let stack = 0;
  for (const passing of parameters) {
    if (passing === null) break;
    const { size, alignment, words } = passing;
    const classes = words === 'memory' ? [] : words === 'reference' ? ['integer'] : words;
    const needed = classes.filter((word) => word === 'integer').length;
    const fits = integers + needed <= INTEGER_REGISTERS.length && vectors + classes.length - needed <= VECTOR_REGISTERS;
    if (words === 'memory' || !fits) {
      // Before version 18, clang split an __int128 between a register and the stack, and did not align it there.
      if (byClang && words !== 'memory' && alignment > WORD) break;
      stack = roundUp(stack, Math.max(alignment, WORD));
      // The return address lies below the arguments.
      const location = { kind: 'memory', register: STACK_POINTER, offset: BigInt(WORD + stack) } as const;
      places.push({ location: words === 'reference' ? null : location, onStack: true });
      stack += roundUp(size, WORD);
      continue;
    }
    const [low, high] = INTEGER_REGISTERS.slice(integers);
    let location: Location | null = null;
    if (words === 'reference') location = { kind: 'memory', register: low, offset: 0n };
    else if (needed === classes.length)
      location = needed === 1 ? { kind: 'register', register: low } : { kind: 'pair', low, high };
    places.push({ location, onStack: false });
    integers += needed;
    vectors += classes.length - needed;
  }
  return places;
}

/** rcx, rdx, r8 and r9: one for each of the first four arguments under `ms_abi`, of which GCC's DWARF says nothing. */
const MICROSOFT_REGISTERS = [2, 1, 8, 9];

export function isMicrosoftPlace(location: Location, position: number): boolean {
  if (location.kind === 'register') return location.register === MICROSOFT_REGISTERS[position];
  // Every argument has a home on the stack, also those that arrive in registers.
  return (
    location.kind === 'memory' &&
    location.register === STACK_POINTER &&
    location.offset === BigInt(WORD * (position + 1))
  );
}
