// The one list of the x86-64 instructions that may be probed. The kernel accepts probes on far more, and gets some of those
// wrong, so whatever is not named here is excluded. The planner and the check before attaching both go by this list.
//
// It judges an instruction as it is when it runs. The planner has only the file, and so it also keeps off whatever the
// kernel may patch: alternatives, and retpoline sites, which become a `prefixedTransfer` or an `indirectTransfer`.
// `faulting` and `beforeHiddenTarget` cannot be seen in the instruction, and are applied by those who read the tables.

import { Flow } from '../instruction-set';
import { EXCLUDED_ANYWHERE, type Exclusion, type Handling } from '../safe-list';
import { type Decoder, Prefix } from './decoder';

/**
 * The kernel soon replaces a kprobe's trap by a jump of this many bytes, unless it finds that the function jumps into
 * them. It looks at one symbol as it is at that moment, and so misses a cold part and a jump label that is off.
 */
export const OPTIMISED_PROBE_BYTES = 5;

/** A test fires a probe on each of these, in a real kernel. */
export const KPROBE_KINDS = {
  /** Integer moves, arithmetic, comparisons, pushes and pops. */
  plain: 'copied',
  locked: 'copied',
  nop: 'copied',
  /** The kernel moves the probe to the next instruction, which must be on the list itself. */
  endbr: 'copied',
  'rip-relative': 'fixed-up',
  /** Direct, and with no prefix, like `jump` and `branch`. */
  call: 'emulated',
  jump: 'emulated',
  branch: 'emulated',
  return: 'emulated',
} as const satisfies Record<string, Handling>;

export const UPROBE_KINDS = {
  plain: 'copied',
  /** SSE and x87. */
  float: 'copied',
  endbr: 'copied',
  return: 'copied',
  'indirect-jump': 'copied',
  'rip-relative': 'fixed-up',
  /** Of one byte. */
  nop: 'emulated',
  /** Of a register. */
  push: 'emulated',
  jump: 'emulated',
  branch: 'emulated',
} as const satisfies Record<string, Handling>;

export type KprobeKind = keyof typeof KPROBE_KINDS;
export type UprobeKind = keyof typeof UPROBE_KINDS;

export const EXCLUDED = {
  trap: { what: 'a trap', commit: 'e884edbb844f' },
  ...EXCLUDED_ANYWHERE,
  prefixedTransfer: {
    what: 'a call or jump with a prefix, and the kernel emulates such a call as if it had none',
    commit: 'a5f7a5bb3b7f',
  },
  indirectTransfer: {
    what: 'an indirect call or jump, and before Linux 6.7 such a call got a wrong return address',
    commit: 'f5d03da48d06',
  },
  signedBranch: { what: 'a jle or jg, which early Linux 5.15 emulates wrongly', commit: '8924779df820' },
  longNop: {
    what: 'a nop of several bytes, which Linux 6.18 may turn into a call that overwrites the red zone',
    commit: '554ba38456da',
  },
  userCall: { what: 'a call, which under a uprobe kills a program that has a shadow stack', commit: 'abf08854d224' },
  // The kernel goes by the opcode byte as if that stood alone: it takes vpor for a jump, and vcmpps for a return. The
  // fix ("uprobes/x86: Fix opcode validation and analysis for multi-byte, REX2, and VEX/EVEX/XOP…") has no commit yet.
  vector: { what: 'a vector instruction, which the kernel may mistake for another', commit: null },
  repeated: { what: 'a repeated string operation, which can hit its probe more than once', commit: null },
  beforeHiddenTarget: {
    what: 'just before a jump target that the kernel overlooks, and would overwrite when it optimises the probe',
    commit: null,
  },
} as const satisfies Record<string, Exclusion>;

const EVERY_OPERATION = 0xff;

function opcodeTable(...spans: (readonly [first: number, last: number])[]): Uint8Array {
  const table = new Uint8Array(0x2000);
  for (const [first, last] of spans) table.fill(EVERY_OPERATION, first, last + 1);
  return table;
}

/** For each opcode: a bit for each value of `operation` with which it is a plain integer instruction. */
const INTEGER = opcodeTable(
  [0x00, 0x3d], // add, or, adc, sbb, and, sub, xor, cmp
  [0x50, 0x5f], // push, pop
  [0x63, 0x63], // movsxd
  [0x68, 0x6b], // push, imul
  [0x80, 0x8b], // arithmetic with an immediate, test, xchg, mov
  [0x8d, 0x8d], // lea
  [0x91, 0x99], // xchg, cdqe, cqo
  [0xa0, 0xc1], // mov, a single string operation, test, shifts
  [0xc9, 0xc9], // leave
  [0xd0, 0xd3], // shifts
  [0xf6, 0xf7], // test, not, neg, mul, div
  [0x10d, 0x10d], // prefetchw
  [0x140, 0x14f], // cmov
  [0x190, 0x19f], // set
  [0x1a3, 0x1a5], // bt, shld
  [0x1ab, 0x1ad], // bts, shrd
  [0x1af, 0x1b1], // imul, cmpxchg
  [0x1b3, 0x1b3], // btr
  [0x1b6, 0x1b8], // movzx, popcnt
  [0x1ba, 0x1c1], // bt, btc, bsf, bsr, movsx, xadd
  [0x1c8, 0x1cf], // bswap
);
for (const opcode of [0x8f, 0xc6, 0xc7]) INTEGER[opcode] = 0x01; // pop, mov
INTEGER[0xfe] = 0x03; // inc, dec
INTEGER[0xff] = 0x43; // inc, dec, push
INTEGER[0x118] = 0x0f; // prefetch

const FLOAT = opcodeTable(
  [0xd8, 0xdf],
  [0x110, 0x117],
  [0x128, 0x12f],
  [0x150, 0x176],
  [0x17c, 0x17f],
  [0x1c2, 0x1c6],
  [0x1d0, 0x1fe],
  [0x200, 0x241],
  [0x308, 0x363],
);

const HARMLESS_PREFIXES = Prefix.OperandSize | Prefix.ThreadSegment;

/** A string instruction that repeats: it can be interrupted and started again, and then hits its probe again. */
export function isRepeated({ opcode, prefixes }: Decoder): boolean {
  return (prefixes & Prefix.Repeat) !== 0 && ((opcode >= 0xa4 && opcode <= 0xaf) || (opcode >= 0x6c && opcode <= 0x6f));
}

function isInteger({ opcode, modrm, prefixes }: Decoder, allowedPrefixes: number): boolean {
  // In popcnt, tzcnt and lzcnt, the repeat prefix is part of the opcode.
  const own = opcode === 0x1b8 || opcode === 0x1bc || opcode === 0x1bd ? Prefix.Repeat : 0;
  return (prefixes & ~(allowedPrefixes | own)) === 0 && ((INTEGER[opcode] >> ((modrm >> 3) & 7)) & 1) !== 0;
}

/** True of nine instructions in ten: both kinds of probe are safe on it, and it runs on into the next. */
export function isOrdinary(instruction: Decoder): boolean {
  return isInteger(instruction, HARMLESS_PREFIXES);
}

function isRipRelative({ modrm }: Decoder): boolean {
  return (modrm & 0xc7) === 5;
}

function isEndbr({ opcode, modrm, length, prefixes }: Decoder): boolean {
  return opcode === 0x11e && modrm === 0xfa && length === 4 && prefixes === Prefix.Repeat;
}

function judgeDirectTransfer({ flow, opcode, prefixes, rex }: Decoder): 'call' | 'jump' | 'branch' | Exclusion {
  if (prefixes !== 0 || rex !== 0) return EXCLUDED.prefixedTransfer;
  if (flow !== Flow.Branch) return flow === Flow.Call ? 'call' : 'jump';
  // `loop`, `jrcxz` and `xbegin` are branches too.
  return opcode >> 4 === 0x07 || opcode >> 4 === 0x18 ? 'branch' : EXCLUDED.unlisted;
}

export function judgeKprobe(instruction: Decoder): KprobeKind | Exclusion {
  const { flow, opcode, prefixes, length } = instruction;
  if ((prefixes & Prefix.Vector) !== 0) return EXCLUDED.vector;
  if (flow === Flow.Trap) return EXCLUDED.trap;
  if (flow === Flow.IndirectCall || flow === Flow.IndirectJump) return EXCLUDED.indirectTransfer;
  if (flow === Flow.Return) return opcode === 0xc3 && length === 1 ? 'return' : EXCLUDED.unlisted;
  if (flow !== Flow.Next) {
    const kind = judgeDirectTransfer(instruction);
    return kind === 'branch' && (opcode & 0xf) >= 0xe ? EXCLUDED.signedBranch : kind;
  }
  if (isRepeated(instruction)) return EXCLUDED.repeated;
  if (isEndbr(instruction)) return 'endbr';
  if (instruction.isNop) return 'nop';
  // With one CPU, the kernel turns each LOCK prefix into an idle one.
  if (!isInteger(instruction, HARMLESS_PREFIXES | Prefix.Lock | Prefix.IdleSegment)) return EXCLUDED.unlisted;
  return isRipRelative(instruction) ? 'rip-relative' : (prefixes & Prefix.Lock) !== 0 ? 'locked' : 'plain';
}

export function judgeUprobe(instruction: Decoder): UprobeKind | Exclusion {
  const { flow, opcode, prefixes, length } = instruction;
  if ((prefixes & Prefix.Vector) !== 0) return EXCLUDED.vector;
  if (flow === Flow.Trap) return EXCLUDED.trap;
  if (flow === Flow.Call || flow === Flow.IndirectCall) return EXCLUDED.userCall;
  if (flow === Flow.IndirectJump) {
    if (prefixes !== 0 || instruction.operation !== 4) return EXCLUDED.unlisted;
    return isRipRelative(instruction) ? 'rip-relative' : 'indirect-jump';
  }
  // Older compilers write `rep ret`.
  if (flow === Flow.Return) return opcode === 0xc3 && (prefixes & ~Prefix.Repeat) === 0 ? 'return' : EXCLUDED.unlisted;
  if (flow !== Flow.Next) {
    const kind = judgeDirectTransfer(instruction);
    return kind === 'jump' || kind === 'branch' ? kind : EXCLUDED.unlisted;
  }
  if (isRepeated(instruction)) return EXCLUDED.repeated;
  if (isEndbr(instruction)) return 'endbr';
  if (instruction.isNop) return length === 1 ? 'nop' : EXCLUDED.longNop;
  const isFloat = FLOAT[opcode] !== 0 && (prefixes & ~(HARMLESS_PREFIXES | Prefix.Repeat)) === 0;
  if (!isFloat && !isOrdinary(instruction)) return EXCLUDED.unlisted;
  if (isRipRelative(instruction)) return 'rip-relative';
  if ((opcode & ~7) === 0x50 && prefixes === 0) return 'push';
  return isFloat ? 'float' : 'plain';
}

/** Whether the kernel leaves a probe a trap rather than put its jump over this instruction. */
export function isNeverMoved({ flow }: Decoder): boolean {
  return flow === Flow.Call || flow === Flow.Jump || flow === Flow.Branch || flow === Flow.Trap;
}
