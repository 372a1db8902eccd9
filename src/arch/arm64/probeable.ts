// The one list of the A64 instructions that may be probed: whatever is not named here is excluded. The reasons come from
// arch/arm64/kernel/probes/. A probe is a `brk`, and is never optimised into a jump, so it changes no other instruction.

import { Flow, readInt32 } from '../instruction-set';
import { EXCLUDED_ANYWHERE, type Exclusion, type Handling } from '../safe-list';
import { A64_SIZE, type A64Decoder, A64Group, field, groupOf, hintOf, isBti, matches } from './decoder';
import { Access, accessOf } from './effects';

/** A test fires a probe on each of these, in a real kernel. */
export const A64_KPROBE_KINDS = {
  /** Integer arithmetic and moves. */
  plain: 'copied',
  /** Loads, stores and prefetches, of one register or a pair. */
  memory: 'copied',
  /** Those that acquire or release, and the atomics of LSE. */
  atomic: 'copied',
  barrier: 'copied',
  /** `mrs` of the current task, or of the thread's or the CPU's data. */
  'thread-register': 'copied',
  nop: 'copied',
  /** `bti` and `paciasp`, with which functions begin. */
  landing: 'copied',
  /** `adr` and `adrp`. */
  address: 'emulated',
  call: 'emulated',
  jump: 'emulated',
  branch: 'emulated',
  'indirect-call': 'emulated',
  'indirect-jump': 'emulated',
  return: 'emulated',
} as const satisfies Record<string, Handling>;

/** A kernel that has both uprobes and guarded control stacks also keeps those right when it emulates a call. */
export const A64_UPROBE_KINDS = {
  ...A64_KPROBE_KINDS,
  /** Floating point and Advanced SIMD. */
  float: 'copied',
} as const satisfies Record<string, Handling>;

type Kind = keyof typeof A64_UPROBE_KINDS;

export const A64_EXCLUDED = {
  trap: { what: 'a trap', commit: null },
  ...EXCLUDED_ANYWHERE,
  literal: {
    what: 'a load from beside the code, which the kernel emulates without handling a fault',
    commit: 'acc450aa0709',
  },
  block: { what: 'a step of a block copy or fill, which must follow the step before it', commit: 'c56c599d9002' },
  exclusive: { what: 'an exclusive load or store, which the kernel refuses', commit: null },
  // The trap clears the exclusive monitor, so the store fails and the loop never ends. Only kprobes check for this.
  withinExclusive: {
    what: 'between an exclusive load and its store, which a probe would make fail for ever',
    commit: null,
  },
  // The kernel's test for an exclusive load also fits `ldar` and `casa`.
  afterAcquire: { what: 'shortly after an acquiring load, where the kernel refuses a kprobe', commit: null },
  authenticates: {
    what: "one that checks a pointer's signature, which the kernel will not run elsewhere",
    commit: null,
  },
  system: { what: 'one that reads or changes the state of the CPU, which the trap changes too', commit: null },
} as const satisfies Record<string, Exclusion>;

const [PACIASP, PACIBSP] = [25, 27];
/** The bits that name sp_el0, tpidr_el0, tpidr_el1 and tpidr_el2 in an `mrs`. */
const THREAD_REGISTERS = [0x4208, 0x5e82, 0x4684, 0x6682];

function judgeAccess(word: number): Kind | Exclusion {
  switch (accessOf(word)) {
    case Access.Single:
    case Access.Pair:
      return field(word, 26, 1) === 0 ? 'memory' : 'float';
    case Access.Structure:
      return 'float';
    case Access.Ordered:
    case Access.Atomic:
      return 'atomic';
    case Access.CompareAndSwap:
      // The kernel takes `casp` for an exclusive access.
      return field(word, 23, 1) === 1 ? 'atomic' : A64_EXCLUDED.exclusive;
    case Access.Exclusive:
      return A64_EXCLUDED.exclusive;
    case Access.Literal:
      return A64_EXCLUDED.literal;
    case Access.Block:
      return A64_EXCLUDED.block;
    case Access.Unprivileged:
      return A64_EXCLUDED.faulting;
    case Access.Authenticated:
      return A64_EXCLUDED.authenticates;
    default:
      return A64_EXCLUDED.unlisted;
  }
}

function judgeSystem(word: number): Kind | Exclusion {
  const hint = hintOf(word);
  if (hint === 0) return 'nop';
  if (hint === PACIASP || hint === PACIBSP || isBti(word)) return 'landing';
  if (hint >= 0) return hint >> 2 === 7 ? A64_EXCLUDED.authenticates : A64_EXCLUDED.unlisted;
  if (matches(word, 0xfffff0df, 0xd503309f)) return 'barrier'; // dsb, dmb
  const readsThread = matches(word, 0xfff00000, 0xd5300000) && THREAD_REGISTERS.includes(field(word, 5, 15));
  return readsThread ? 'thread-register' : A64_EXCLUDED.system;
}

function judgeTransfer({ word, flow }: A64Decoder): Kind | Exclusion {
  if (flow === Flow.Trap) return A64_EXCLUDED.trap;
  if (flow === Flow.Call || flow === Flow.Jump) return flow === Flow.Call ? 'call' : 'jump';
  if (flow === Flow.Branch) return matches(word, 0xff000010, 0x54000010) ? A64_EXCLUDED.unlisted : 'branch'; // bc.cond
  if (field(word, 11, 1) === 1) return A64_EXCLUDED.authenticates;
  if (!matches(word, 0xff9ffc1f, 0xd61f0000)) return A64_EXCLUDED.system;
  return flow === Flow.Return ? 'return' : flow === Flow.IndirectCall ? 'indirect-call' : 'indirect-jump';
}

export function judgeA64Uprobe(instruction: A64Decoder): Kind | Exclusion {
  const { word } = instruction;
  if (instruction.flow !== Flow.Next) return judgeTransfer(instruction);
  switch (groupOf(word)) {
    case A64Group.Immediate:
      return field(word, 24, 2) === 0 ? 'address' : 'plain';
    case A64Group.Register:
      return matches(word, 0xffff0000, 0xdac10000) ? A64_EXCLUDED.authenticates : 'plain';
    case A64Group.LoadStore:
      return judgeAccess(word);
    case A64Group.Float:
      return 'float';
    case A64Group.BranchOrSystem:
      return judgeSystem(word);
    default:
      return A64_EXCLUDED.unlisted;
  }
}

export function judgeA64Kprobe(instruction: A64Decoder): keyof typeof A64_KPROBE_KINDS | Exclusion {
  const kind = judgeA64Uprobe(instruction);
  return kind === 'float' ? A64_EXCLUDED.unlisted : kind;
}

/** How many instructions the kernel looks back for an exclusive load. The architecture allows a sequence no more. */
export const EXCLUSIVE_REACH = 32;

/** Follows a function's instructions in address order, and knows which lie in the shadow of an earlier one. */
export class ExclusiveShadow {
  private exclusive = 0;
  private acquiring = 0;

  /** Why the next instruction takes no probe, or null. */
  exclusion(isKprobe: boolean): Exclusion | null {
    if (this.exclusive > 0) return A64_EXCLUDED.withinExclusive;
    return isKprobe && this.acquiring > 0 ? A64_EXCLUDED.afterAcquire : null;
  }

  pass(word: number): void {
    this.exclusive--;
    this.acquiring--;
    if (!matches(word, 0x3f000000, 0x08000000)) return;
    this.acquiring = field(word, 22, 1) * EXCLUSIVE_REACH;
    if (accessOf(word) === Access.Exclusive) this.exclusive = this.acquiring;
  }
}

/** Why the instruction that follows this code takes no probe, or null. */
export function shadowAfter(code: Uint8Array, isKprobe: boolean): Exclusion | null {
  const shadow = new ExclusiveShadow();
  for (let at = 0; at + A64_SIZE <= code.length; at += A64_SIZE) shadow.pass(readInt32(code, at));
  return shadow.exclusion(isKprobe);
}
