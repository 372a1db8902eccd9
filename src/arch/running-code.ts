// The running kernel's machine code, which differs from the file's and which the metadata does not hold. Other kprobes
// may have overwritten some of it.

import type { Exclusion } from './safe-list';

/** It gives fewer bytes than were asked for where the mapping ends. */
export type ReadMemory = (address: bigint, size: number) => Uint8Array;

export interface AddressRange {
  readonly start: bigint;
  readonly end: bigint;
}

export interface FunctionParts {
  readonly own: AddressRange;
  /** Its cold parts, or if it is one, the rest of its function. Namesakes are included. */
  readonly others: readonly AddressRange[];
}

/** How the kernel has put in an armed kprobe. The three differ severalfold in cost. */
export type ProbeForm = 'ftrace' | 'jump' | 'trap';

export interface KernelCode {
  /** A kind on the list of safe instructions, or why it is not. Null if another kprobe hides the instruction. */
  judge(address: bigint): string | Exclusion | 'not-an-instruction' | null;
  /** Whether decoding from a function's start arrives at `address`. Null if a kprobe on the way makes that doubtful. */
  startsInstruction(functionStart: bigint, address: bigint): boolean | null;
  /** Why a kprobe would harm the code around it. `targets` are where the kernel's tables lead. */
  hazardAround(address: bigint, parts: FunctionParts, targets: ReadonlySet<bigint>): Exclusion | null;
  /** Why a hardware breakpoint is not safe there, on this release of Linux. */
  breakpointHazard(address: bigint, release: string): string | null;
  /** Where the kernel puts a kprobe that is asked for at `address`. Asking for that keeps the address known. */
  probedAddress(address: bigint): bigint;
  /** The address after a function's ftrace call; null if it has none (notrace). */
  pastFtraceCall(functionAddress: bigint): bigint | null;
  /** False only if no armed kprobe is there. */
  mayHoldProbe(address: bigint): boolean;
  formOfProbe(address: bigint): ProbeForm;
  /** Why the kernel will have refused a kprobe on this instruction, if the code shows it. */
  explainRefusal(address: bigint): 'bug-trap' | 'jump-label' | 'static-call' | 'instruction' | null;
}
