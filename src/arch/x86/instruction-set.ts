// x86-64, as the interface of an architecture has it.

import {
  type CodeSource,
  Flow,
  type InstructionSet,
  readInt32,
  readUpTo,
  type Thunk,
  WRITES_ALL,
} from '../instruction-set';
import { generalRegisterCount, registerName } from '../registers';
import { branchTest, CONDITION_FLAGS } from './conditions';
import { Decoder, MAX_INSTRUCTION_LENGTH } from './decoder';
import { isStore, WRITES_ANYTHING, WRITES_MEMORY, writesOf } from './effects';
import { markX86Hazards } from './hazards';
import { findJumpTables } from './jump-tables';
import { movedBy, operandSteps } from './operands';
import { X86_PATCH_TABLES } from './patch-tables';
import {
  isOrdinary,
  isRepeated,
  judgeKprobe,
  judgeUprobe,
  KPROBE_KINDS,
  OPTIMISED_PROBE_BYTES,
  UPROBE_KINDS,
} from './probeable';
import { RunningCode } from './running-code';
import { stackChangeOf } from './stack';

const PLT_ENTRY_SIZE = 16;
const [R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT] = [6, 7];

function slotOfStub(image: CodeSource, stub: number): number | null {
  const decoder = new Decoder();
  const code = readUpTo(image, stub, PLT_ENTRY_SIZE);
  for (let at = 0; decoder.decode(code, at, code.length); ) {
    at += decoder.length;
    if (decoder.flow === Flow.Next) continue;
    return decoder.modrm === 0x25 ? stub + at + readInt32(code, at - 4) : null; // jmp *slot(%rip)
  }
  return null;
}

function thunks(isProgram: boolean): Map<string, Thunk> {
  const byName = new Map<string, Thunk>([['__x86_return_thunk', 'return']]);
  if (!isProgram) byName.set('__fentry__', 'hook');
  for (let register = 0; register < generalRegisterCount('x86-64'); register++)
    byName.set(`__x86_indirect_thunk_${registerName('x86-64', register)}`, register);
  return byName;
}

export const X86: InstructionSet<Decoder> = {
  shortestInstruction: 1,
  longestInstruction: MAX_INSTRUCTION_LENGTH,
  hasLinkRegister: false,
  isScheduledEarly: false,
  newDecoder: () => new Decoder(),

  writesOf(instruction) {
    const bits = writesOf(instruction);
    if (bits === WRITES_ANYTHING) return WRITES_ALL;
    return { registers: bits & ~WRITES_MEMORY, memory: (bits & WRITES_MEMORY) !== 0 };
  },
  isStore,
  isRepeated,
  isBugTrap: ({ opcode }) => opcode === 0x10b, // ud2
  isEpilogue: ({ opcode }) => (opcode >= 0x58 && opcode < 0x60) || opcode === 0xc9, // pop, leave
  isLoad: ({ opcode, modrm }) => opcode === 0x8b || opcode === 0x8d || (opcode === 0x89 && modrm >= 0xc0),
  stackChangeOf,
  targetOf: operandSteps,
  movedBy,
  branches: { flags: CONDITION_FLAGS, testOf: branchTest },

  kprobeKinds: KPROBE_KINDS,
  uprobeKinds: UPROBE_KINDS,
  judgeKprobe,
  judgeUprobe,
  isOrdinary,
  markHazards: markX86Hazards,
  uprobeHazardAfter: () => null,

  findJumpTables,
  slotOfStub,
  slotRelocations: [R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT],
  thunks,

  patchTables: X86_PATCH_TABLES,
  // endbr64; a five-byte nop
  preludeNoOps: [Uint8Array.of(0xf3, 0x0f, 0x1e, 0xfa), Uint8Array.of(0x0f, 0x1f, 0x44, 0, 0)],
  optimisedProbeBytes: OPTIMISED_PROBE_BYTES,
  ftraceEntryBias: 0,
  blacklistedText: [],
  systemCallPrefix: '__x64_sys_',
  repeatsBreakpoints: false,
  kernelCode: (read) => new RunningCode(read),
};
