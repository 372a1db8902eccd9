// The instruction set and limits of the BPF interpreter. bpf/observe-layout.h says what each instruction does.

import { CPU_REGISTERS, OPERATORS } from './term';

export const OPCODES = [
  'end',
  ...OPERATORS,
  'load',
  'task',
  'peek',
  'skip-if',
  'verdict',
  'begin',
  'store',
  'copy',
  'string',
  'comm',
  'stack',
  'tally',
  'send',
] as const;
export type Opcode = (typeof OPCODES)[number];

export const REGISTER_ZERO = CPU_REGISTERS;
export const REGISTER_UNKNOWN = REGISTER_ZERO + 1;
/** The run-time address of the probed instruction. */
export const REGISTER_PROBE = REGISTER_UNKNOWN + 1;
export const FIRST_FREE_REGISTER = REGISTER_PROBE + 1;
export const REGISTERS = 64;

export const INSTRUCTION_BYTES = 16;
export const RECORD_BYTES = 4096;
/** A record starts with its owner's number, then one bit for each field that is unknown. */
export const RECORD_HEADER_BYTES = 16;
export const RECORD_FIELDS = 64;
export const STACK_BYTES = 127 * 8;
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
