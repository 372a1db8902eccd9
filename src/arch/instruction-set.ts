// The one interface of an architecture: all that btfgen and the tracer need to know about its machine code.
// x86/ and arm64/ implement it, and instruction-sets.ts chooses.

import type { IntList } from '../base/int-list';
import type { FlowGraph } from './flow-graph';
import type { PatchTables } from './patch-tables';
import type { KernelCode, ReadMemory } from './running-code';
import type { Exclusion, Handling } from './safe-list';

export const enum Flow {
  Next,
  Call,
  IndirectCall,
  Branch,
  Jump,
  IndirectJump,
  Return,
  /** `ud2`, `int3`, `brk` and their like. */
  Trap,
}

/** Holds the instruction that `decode` read last. One is reused for a whole image, and allocates nothing. */
export interface DecodedInstruction {
  readonly length: number;
  readonly flow: Flow;
  /** For a direct call, branch or jump: from the instruction's end to its target. */
  readonly distance: number;
  readonly isNop: boolean;
  /** False when the bytes from `start` up to `end` do not begin with a whole, valid instruction. */
  decode(bytes: Uint8Array, start: number, end: number): boolean;
}

export interface Writes {
  /** A bit for each general register, by its DWARF number. */
  readonly registers: number;
  readonly memory: boolean;
}

export const WRITES_ALL: Writes = { registers: -1, memory: true };
export const WRITES_NOTHING: Writes = { registers: 0, memory: false };

/** No instruction that compilers write moves the stack pointer by one byte. */
export const UNKNOWN_STACK_CHANGE = 1;

/** Addresses here are code offsets, which count from an image's base. */
export interface CodeRange {
  readonly start: number;
  readonly end: number;
  readonly code: Uint8Array;
}

/** The image around a function. */
export interface CodeSource {
  readonly base: bigint;
  sectionAt(offset: number): { readonly start: number; readonly size: number; readonly executable: boolean } | null;
  read(offset: number, size: number): Uint8Array | null;
}

/** The values of `FlowGraph.obstacle` while a function is planned. */
export const enum Obstacle {
  None,
  Instruction,
  JumpLabel,
  StaticCall,
  BugTrap,
}

/** A function whose graph has been built. */
export interface DecodedBody<Instruction> {
  readonly graph: FlowGraph;
  readonly ranges: readonly CodeRange[];
  readonly isProgram: boolean;
  /** The nodes that are not `isOrdinary`, and are no call, jump or return. */
  readonly unusual: IntList;
  /** Nodes that are reached by a jump which a scan of their symbol's bytes may not show. */
  readonly hiddenTargets: IntList;
  /** Whether such a scan always shows this edge. */
  isPlainJump(edge: number): boolean;
  rangeAt(address: number): CodeRange | undefined;
  /** Null where the kernel may replace it. */
  decodeAt(node: number): Instruction | null;
}

export interface JumpTable {
  /** The address of the jump that is taken to use it. */
  readonly jump: number;
  /** Nodes. */
  readonly targets: ReadonlySet<number>;
}

/** Some of the steps of a location in src/sites, which this layer may not import. An address is a code offset. */
export type OperandStep =
  | { readonly op: 'register'; readonly register: number }
  | { readonly op: 'constant'; readonly value: bigint }
  | { readonly op: 'address'; readonly section: null; readonly offset: bigint }
  | { readonly op: 'load'; readonly size: 8 }
  | { readonly op: 'add' | 'mul' };

export interface BranchConditions {
  /** The bits of the flags register that decide. */
  readonly flags: number;
  /** Whether the branch that begins `code` is taken with those flags. Null if more than they decide. */
  testOf(code: Uint8Array): ((flags: number) => boolean) | null;
}

/** What a symbol stands in for: a return, nothing, or a call through the register of that number. */
export type Thunk = 'return' | 'hook' | number;

/** Where a method takes `code` and `end`, the instruction ends at that index of those bytes. */
export interface InstructionSet<Instruction extends DecodedInstruction = DecodedInstruction> {
  /** In bytes. A probe's trap is as long as the shortest. */
  readonly shortestInstruction: number;
  readonly longestInstruction: number;
  /** Whether a call leaves its return address in a register, and not on the stack. */
  readonly hasLinkRegister: boolean;
  /** Whether GCC schedules instructions before it allocates registers (`-fschedule-insns`), and so across branches. */
  readonly isScheduledEarly: boolean;
  newDecoder(): Instruction;

  /** For a call, that is what the ABI lets the callee change by the time it returns. It errs towards more. */
  writesOf(instruction: Instruction): Writes;
  /** A quick test for the common stores. It errs towards no. */
  isStore(instruction: Instruction): boolean;
  /** Whether it can be interrupted and started again, and then hits its probe again. */
  isRepeated(instruction: Instruction): boolean;
  /** Whether it is what the kernel's BUG() and WARN() compile to. */
  isBugTrap(instruction: Instruction): boolean;
  /** Whether it takes a stack frame down, as before a tail call and before no `switch`. */
  isEpilogue(instruction: Instruction): boolean;
  /** Whether it does no more than fill a register from another, from memory or with an address. */
  isLoad(instruction: Instruction): boolean;
  /** Whether it compares only if the test before it held, so that one branch serves both. */
  chainsTests?(instruction: Instruction): boolean;
  /** In bytes. A call is taken together with its return, and so moves nothing. */
  stackChangeOf(instruction: Instruction, code: Uint8Array, end: number): number;
  /** The target of an indirect call or jump that ends at `address`. */
  targetOf(instruction: Instruction, code: Uint8Array, end: number, address: number): OperandStep[] | null;
  /** The value, if it only copies 64 bits into a register. */
  movedBy(instruction: Instruction, code: Uint8Array, end: number, address: number): OperandStep[] | null;
  /** The register, and how many of its bytes, if it only copies one register into another. Without it, no argument is followed into a call. */
  copiedBy?(instruction: Instruction): { readonly register: number; readonly size: number } | null;
  /** How to read which way a branch goes. Null where a program's calls take probes, so that nothing needs it. */
  readonly branches: BranchConditions | null;

  /** The list of safe instructions, by kind. */
  readonly kprobeKinds: Readonly<Record<string, Handling>>;
  readonly uprobeKinds: Readonly<Record<string, Handling>>;
  judgeKprobe(instruction: Instruction): string | Exclusion;
  judgeUprobe(instruction: Instruction): string | Exclusion;
  /** True of most instructions: both kinds of probe run a copy of it safely, and it runs on into the next. */
  isOrdinary(instruction: Instruction): boolean;
  /** Gives an obstacle to the instructions on which a probe is unsafe, or is refused, because of those around them. */
  markHazards(body: DecodedBody<Instruction>): void;
  /** The same for one uprobe. `earlier` gives up to that many bytes of its function, which end where it is. */
  uprobeHazardAfter(earlier: (size: number) => Uint8Array): Exclusion | null;

  findJumpTables(image: CodeSource, graph: FlowGraph, ranges: readonly CodeRange[]): JumpTable[];
  /** The GOT slot that the PLT stub at `stub` jumps through. */
  slotOfStub(image: CodeSource, stub: number): number | null;
  /** The types of the relocations that fill such slots. */
  readonly slotRelocations: readonly number[];
  /** By symbol. */
  thunks(isProgram: boolean): Map<string, Thunk>;

  readonly patchTables: PatchTables;
  /** The encodings that may come before a function's own instructions: a branch target, and what ftrace overwrites. */
  readonly preludeNoOps: readonly Uint8Array[];
  /** The straight code that a kprobe needs ahead of it to become a jump. Null where none does. */
  readonly optimisedProbeBytes: number | null;
  /** What to add to an entry of ftrace's table to be within the function that it is for. */
  readonly ftraceEntryBias: number;
  /** The NAME of each `__NAME_text_start` that is blacklisted here, besides those that are everywhere. */
  readonly blacklistedText: readonly string[];
  /** Before a system call's name, in the symbol of its handler. */
  readonly systemCallPrefix: string;
  /** Whether a hardware breakpoint fires again after an interrupt that comes before its instruction has run. */
  readonly repeatsBreakpoints: boolean;
  kernelCode(read: ReadMemory): KernelCode;
}

export function readInt32(bytes: Uint8Array, at: number): number {
  return bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
}

/** Images span less than 2 GiB, so the low half of a pointer is enough to give its code offset. */
export function lowHalfOfBase(image: CodeSource): number {
  return Number(BigInt.asIntN(32, image.base));
}

/** Fewer bytes where the section ends sooner, and none where there is no section. */
export function readUpTo(image: CodeSource, start: number, size: number): Uint8Array {
  const section = image.sectionAt(start);
  return (section && image.read(start, Math.min(size, section.start + section.size - start))) ?? new Uint8Array(0);
}
