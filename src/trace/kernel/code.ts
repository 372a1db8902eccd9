// The running kernel's machine code, which differs from the file's and which the metadata does not hold.

import { RunningCode } from '../../arch/x86/running-code';
import type { KernelMemory } from './memory';

const ENDBR_BYTES = 4;
const CALL_BYTES = 5;
/** `endbr64`, and the two no-ops with which the kernel has overwritten it where nothing calls indirectly. */
const ENDBR_FORMS = ['f30f1efa', '660f1f00', '0f1f40d6'];
const NOP5 = '0f1f440000';
const NOP2 = '6690';
const UD2 = '0f0b';
/** What a static call to a function that only returns 0 is replaced by. */
const STATIC_RETURN_ZERO = '2e2e2e31c0';
const CALL = 'e8';
const JUMP = 'e9';
const SHORT_JUMP = 'eb';
const INT3 = 'cc';

/** How the kernel has put in an armed kprobe. The three differ severalfold in cost. */
export type ProbeForm = 'ftrace' | 'jump' | 'trap';

export class KernelCode {
  constructor(private readonly memory: KernelMemory) {}

  /** Whether the instruction shows that it must not be probed. */
  isExcluded(address: bigint): boolean {
    const verdict = new RunningCode(this.memory.read).judge(address);
    return verdict !== null && typeof verdict !== 'string';
  }

  isMapped(address: bigint): boolean {
    return this.read(address) !== '';
  }

  /** The kernel moves a probe on `endbr64` to the next instruction. Doing so here keeps the address known. */
  pastEndbr(address: bigint): bigint {
    return this.startsWith(address, ...ENDBR_FORMS) ? address + BigInt(ENDBR_BYTES) : address;
  }

  /** The address after a function's ftrace call; null if it has none (notrace). */
  pastFtraceCall(functionAddress: bigint): bigint | null {
    const first = this.pastEndbr(functionAddress);
    return this.startsWith(first, NOP5, CALL) ? first + BigInt(CALL_BYTES) : null;
  }

  /** False only if no armed kprobe is there. */
  mayHoldProbe(address: bigint): boolean {
    return this.startsWith(address, CALL, JUMP, INT3);
  }

  formOfProbe(address: bigint): ProbeForm {
    const bytes = this.read(address);
    return bytes.startsWith(CALL) ? 'ftrace' : bytes.startsWith(JUMP) ? 'jump' : 'trap';
  }

  /** Why the kernel will have refused a kprobe on this instruction, if the instruction shows it. */
  explainRefusal(address: bigint): 'bug-trap' | 'jump-label' | 'static-call' | 'instruction' | null {
    if (this.startsWith(address, UD2)) return 'bug-trap';
    if (this.startsWith(address, NOP5, NOP2, JUMP, SHORT_JUMP)) return 'jump-label';
    if (this.startsWith(address, CALL, STATIC_RETURN_ZERO)) return 'static-call';
    return this.startsWith(address, INT3) ? 'instruction' : null;
  }

  private startsWith(address: bigint, ...prefixes: string[]): boolean {
    const bytes = this.read(address);
    return prefixes.some((prefix) => bytes.startsWith(prefix));
  }

  /** In hex; empty where nothing is mapped. */
  private read(address: bigint): string {
    return this.memory.read(address, CALL_BYTES).toString('hex');
  }
}
