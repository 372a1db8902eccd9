// arm64, as the interface of an architecture has it.

import { NONE } from '../flow-graph';
import {
  type CodeSource,
  type DecodedBody,
  Flow,
  type InstructionSet,
  lowHalfOfBase,
  Obstacle,
  readInt32,
  readUpTo,
} from '../instruction-set';
import { COMMON_PATCH_TABLES } from '../patch-tables';
import {
  A64_BUG,
  A64_NOP,
  A64_SIZE,
  A64_SP,
  A64Decoder,
  A64Group,
  addressFrom,
  field,
  groupOf,
  hintOf,
  isAddImmediate,
  isAdrp,
  isBti,
  isLoad64,
  isRegisterMove,
  matches,
  rm,
  rn,
} from './decoder';
import { a64MovedBy, a64StackChangeOf, a64WritesOf, isA64Store } from './effects';
import { findA64JumpTables } from './jump-tables';
import {
  A64_KPROBE_KINDS,
  A64_UPROBE_KINDS,
  EXCLUSIVE_REACH,
  ExclusiveShadow,
  judgeA64Kprobe,
  judgeA64Uprobe,
  shadowAfter,
} from './probeable';
import { A64RunningCode } from './running-code';

const [R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT] = [1025, 1026];
const [AUTIASP, AUTIBSP] = [29, 31];

function markHazards({ graph, ranges, isProgram }: DecodedBody<A64Decoder>): void {
  const exclude = (address: number): void => {
    const node = graph.nodeAt(address);
    if (node !== NONE) graph.obstacle[node] ||= Obstacle.Instruction;
  };
  for (const { start, code } of ranges) {
    const shadow = new ExclusiveShadow();
    for (let at = 0; at + A64_SIZE <= code.length; at += A64_SIZE) {
      if (shadow.exclusion(!isProgram) !== null) exclude(start + at);
      shadow.pass(readInt32(code, at));
    }
    // The second of ftrace's two nops becomes its call, on which this architecture takes no kprobe.
    const first = isBti(readInt32(code, 0)) ? A64_SIZE : 0;
    if (!isProgram && readInt32(code, first) === A64_NOP && readInt32(code, first + A64_SIZE) === A64_NOP)
      exclude(start + first + A64_SIZE);
  }
}

/** A stub is `adrp x16, slot; ldr x17, [x16, slot]`, and so on, perhaps after a `bti`. */
function slotOfStub(image: CodeSource, stub: number): number | null {
  const code = readUpTo(image, stub, 3 * A64_SIZE);
  const at = isBti(readInt32(code, 0)) ? A64_SIZE : 0;
  const [page, load] = [readInt32(code, at), readInt32(code, at + A64_SIZE)];
  if (!isAdrp(page) || !isLoad64(load)) return null;
  return addressFrom(page, stub + at, lowHalfOfBase(image)) + field(load, 10, 12) * 8;
}

export const ARM64: InstructionSet<A64Decoder> = {
  shortestInstruction: A64_SIZE,
  longestInstruction: A64_SIZE,
  hasLinkRegister: true,
  isScheduledEarly: true,
  newDecoder: () => new A64Decoder(),

  writesOf: a64WritesOf,
  isStore: isA64Store,
  isRepeated: () => false,
  isBugTrap: ({ word }) => word === A64_BUG,
  isEpilogue: (instruction) =>
    a64StackChangeOf(instruction) > 1 || [AUTIASP, AUTIBSP].includes(hintOf(instruction.word)),
  isLoad: ({ word }) => isRegisterMove(word) || isLoad64(word) || isAdrp(word) || isAddImmediate(word),
  chainsTests: ({ word }) => matches(word, 0x3fe00410, 0x3a400000), // ccmp, ccmn
  stackChangeOf: a64StackChangeOf,
  // A signed pointer is no address until the instruction has checked it.
  targetOf: ({ word }) => (matches(word, 0x00000800, 0) ? [{ op: 'register', register: rn(word) }] : null),
  movedBy: a64MovedBy,
  copiedBy: ({ word }) =>
    isRegisterMove(word) && rm(word) !== A64_SP ? { register: rm(word), size: word < 0 ? 8 : 4 } : null,
  branches: null,

  kprobeKinds: A64_KPROBE_KINDS,
  uprobeKinds: A64_UPROBE_KINDS,
  judgeKprobe: judgeA64Kprobe,
  judgeUprobe: judgeA64Uprobe,
  isOrdinary(instruction) {
    if (instruction.flow !== Flow.Next || groupOf(instruction.word) === A64Group.BranchOrSystem) return false;
    const kind = judgeA64Uprobe(instruction);
    return kind === 'plain' || kind === 'memory';
  },
  markHazards,
  uprobeHazardAfter: (earlier) => shadowAfter(earlier(EXCLUSIVE_REACH * A64_SIZE), false),

  findJumpTables: findA64JumpTables,
  slotOfStub,
  slotRelocations: [R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT],
  thunks: (isProgram) => new Map(isProgram ? [] : [['_mcount', 'hook']]),

  patchTables: {
    ...COMMON_PATCH_TABLES,
    alternatives: {
      section: '.altinstructions',
      symbols: ['__alt_instructions', '__alt_instructions_end'],
      type: 'alt_instr',
      members: { instr_offset: 4, repl_offset: 4, instrlen: 1, replacementlen: 1 },
      names: {
        instr_offset: 'orig_offset',
        repl_offset: 'alt_offset',
        instrlen: 'orig_len',
        replacementlen: 'alt_len',
      },
      known: [{ size: 12, offsets: { instr_offset: 0, repl_offset: 4, instrlen: 10, replacementlen: 11 } }],
    },
  },
  // bti c; nop
  preludeNoOps: [Uint8Array.of(0x5f, 0x24, 0x03, 0xd5), Uint8Array.of(0x1f, 0x20, 0x03, 0xd5)],
  optimisedProbeBytes: null,
  // Two nops for ftrace's own use may come before the symbol. Where they do not, the function is longer than that.
  ftraceEntryBias: 2 * A64_SIZE,
  // Exception entry, and the hypervisor, which runs at another level.
  blacklistedText: ['irqentry', 'hyp', 'hyp_idmap'],
  systemCallPrefix: '__arm64_sys_',
  // The kernel steps over one with interrupts on, and arms it again when the step lands in their handler.
  repeatsBreakpoints: true,
  kernelCode: (read) => new A64RunningCode(read),
};
