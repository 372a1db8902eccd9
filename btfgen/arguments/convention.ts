// Where each architecture's calling convention puts a function's arguments at its first instruction.

import { argumentRegisters, stackPointer } from '../../src/arch/registers';
import type { Location } from '../../src/sites/location';
import type { Architecture } from '../../src/sites/model';
import type { Passing } from './passing';

const VECTOR_REGISTERS = 8;
const STACK_POINTER = stackPointer('x86-64');
const WORD = 8;

export interface ArgumentPlace {
  /** Null where a probe cannot read it, as in a vector register. */
  readonly location: Location | null;
  readonly onStack: boolean;
}

function roundUp(value: number, multiple: number): number {
  return Math.ceil(value / multiple) * multiple;
}

function systemVPlaces(
  parameters: readonly (Passing | null)[],
  hasResultPointer: boolean,
  byClang: boolean,
): ArgumentPlace[] {
  const registers = argumentRegisters('x86-64');
  const places: ArgumentPlace[] = [];
  let integers = hasResultPointer ? 1 : 0;
  let vectors = 0;
  let stack = 0;
  for (const passing of parameters) {
    if (passing === null) break;
    const { size, alignment, words } = passing;
    const classes = words === 'memory' ? [] : words === 'reference' ? ['integer'] : words;
    const needed = classes.filter((word) => word === 'integer').length;
    const fits = integers + needed <= registers.length && vectors + classes.length - needed <= VECTOR_REGISTERS;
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
    const [low, high] = registers.slice(integers);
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

/** AAPCS64, section 6.8.2. The result's pointer has a register of its own. */
function aapcsPlaces(parameters: readonly (Passing | null)[]): ArgumentPlace[] {
  const registers = argumentRegisters('arm64');
  const places: ArgumentPlace[] = [];
  let [integers, vectors, stack] = [0, 0, 0];
  for (const passing of parameters) {
    if (passing === null) break;
    if (!passing.hasInteger && passing.words !== 'reference') {
      // A larger one goes into vector registers only if all its members are of one type. A word takes at most two.
      vectors += passing.size > WORD ? VECTOR_REGISTERS + 1 : passing.size / 4;
      if (vectors > VECTOR_REGISTERS) break;
      places.push({ location: null, onStack: false });
      continue;
    }
    const isPointer = typeof passing.words === 'string';
    const needed = isPointer ? 1 : passing.words.length;
    const alignment = needed === 2 && passing.alignment > WORD ? 2 : 1;
    integers = roundUp(integers, alignment);
    if (integers + needed > registers.length) {
      integers = registers.length;
      stack = roundUp(stack, alignment * WORD);
      const location = { kind: 'memory', register: stackPointer('arm64'), offset: BigInt(stack) } as const;
      places.push({ location: isPointer ? null : location, onStack: true });
      stack += needed * WORD;
      continue;
    }
    const [low, high] = registers.slice(integers);
    const inRegisters: Location = needed === 1 ? { kind: 'register', register: low } : { kind: 'pair', low, high };
    places.push({ location: isPointer ? { kind: 'memory', register: low, offset: 0n } : inRegisters, onStack: false });
    integers += needed;
  }
  return places;
}

/** Ends early at a parameter whose passing is not known, since all later places depend on it. */
export function argumentPlaces(
  architecture: Architecture,
  parameters: readonly (Passing | null)[],
  hasResultPointer: boolean,
  byClang: boolean,
): ArgumentPlace[] {
  return architecture === 'arm64' ? aapcsPlaces(parameters) : systemVPlaces(parameters, hasResultPointer, byClang);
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
