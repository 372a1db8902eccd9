// The instruction set and limits of the BPF interpreter. bpf/observe-layout.h says what each instruction does.

import { OPERATORS } from './term';

export const OPCODES = [
  'end',
  ...OPERATORS,
  'load',
  'task',
  'peek',
  'kept',
  'skip-if',
  'verdict',
  'begin',
  'store',
  'copy',
  'string',
  'comm',
  'stack',
  'user-stack',
  'recall',
  'tally',
  'send',
  'start-call',
  'end-call',
  'return',
  'quick-start',
  'quick-end',
] as const;
export type Opcode = (typeof OPCODES)[number];

/** What an `end-call` does with the call that is under way. */
export const ENDINGS = ['finish', 'give-up', 'hand-on', 'take-over'] as const;
export type EndingKind = (typeof ENDINGS)[number];

/** The counters of a `start-call`. */
export const CALL_COUNTERS = ['started', 'finished', 'given-up'] as const;

export const REGISTER_ZERO = 16;
export const REGISTER_UNKNOWN = REGISTER_ZERO + 1;
/** The run-time address of the probed instruction. */
export const REGISTER_PROBE = REGISTER_UNKNOWN + 1;
/** Set when a call finishes. */
export const REGISTER_DURATION = REGISTER_PROBE + 1;
export const REGISTER_FLAGS = REGISTER_DURATION + 1;
export const FIRST_FREE_REGISTER = REGISTER_FLAGS + 1;
/** Where the CPU's registers from 16 on are. */
export const UPPER_REGISTERS = 48;
export const REGISTERS = 64;

/** Where the interpreter has the CPU's register of that DWARF number. */
export function interpreterRegister(number: number): number {
  return number < REGISTER_ZERO ? number : UPPER_REGISTERS + number - REGISTER_ZERO;
}

export const INSTRUCTION_BYTES = 16;
export const RECORD_BYTES = 4096;
/** A record starts with its owner's number, then one bit for each field that is unknown. */
export const RECORD_HEADER_BYTES = 16;
/** The record that an entry keeps starts with `struct observe_call`. */
export const CALL_HEADER_BYTES = 48;
export const RECORD_FIELDS = 64;
export const STACK_BYTES = 127 * 8;
/** A stamp is the monotonic clock in units of 2^10 ns, rounded up and cut to 32 bits. */
export const STAMP_SHIFT = 10;
export const COMM_TEXT_BYTES = 16;

export interface Instruction {
  readonly opcode: Opcode;
  readonly target?: number;
  readonly left?: number;
  readonly right?: number;
  readonly offset?: number;
  readonly size?: number;
  readonly field?: number;
  readonly immediate?: bigint | number;
}

const OPCODE_NUMBERS: ReadonlyMap<Opcode, number> = new Map(OPCODES.map((opcode, number) => [opcode, number]));

export function encodeInstructions(instructions: readonly Instruction[], into: Buffer, firstIndex: number): void {
  let at = firstIndex * INSTRUCTION_BYTES;
  for (const instruction of instructions) {
    into[at] = OPCODE_NUMBERS.get(instruction.opcode) ?? 0;
    into[at + 1] = instruction.target ?? 0;
    into[at + 2] = instruction.left ?? REGISTER_ZERO;
    into[at + 3] = instruction.right ?? REGISTER_ZERO;
    into.writeUInt16LE(instruction.offset ?? 0, at + 4);
    into[at + 6] = instruction.size ?? 0;
    into[at + 7] = instruction.field ?? 0;
    into.writeBigUInt64LE(BigInt.asUintN(64, BigInt(instruction.immediate ?? 0)), at + 8);
    at += INSTRUCTION_BYTES;
  }
}
