// Reads the code of a running arm64 kernel.

import { Flow } from '../instruction-set';
import type { FunctionParts, KernelCode, ProbeForm, ReadMemory } from '../running-code';
import type { Exclusion } from '../safe-list';
import { A64_BUG, A64_NOP, A64_SIZE, A64Decoder, isBti } from './decoder';
import { EXCLUSIVE_REACH, judgeA64Kprobe, shadowAfter } from './probeable';

const STEP = BigInt(A64_SIZE);
const KPROBE_TRAP = 0xd4200080 | 0; // brk #4
/** What the first of ftrace's two nops becomes. */
const SAVE_LINK = 0xaa1e03e9 | 0; // mov x9, x30

/**
 * The CPU does not pass a breakpoint by itself. Before commit d11a69873d9a the kernel did not step over one that has a
 * BPF program, and so took it for ever. Nothing but the release tells that.
 */
function stepsOverBreakpoints(release: string): boolean {
  const [major, minor, patch] = release.split('.').map((part) => Number.parseInt(part, 10));
  if (major > 6 || (major === 6 && minor >= 6)) return true;
  return (major === 6 && minor === 1 && patch >= 55) || (major === 5 && minor === 15 && patch >= 133);
}

export class A64RunningCode implements KernelCode {
  private readonly decoder = new A64Decoder();

  constructor(private readonly read: ReadMemory) {}

  /** The kernel itself refuses a kprobe within an exclusive sequence, and no probe can hide one's start from it. */
  judge(address: bigint): string | Exclusion | 'not-an-instruction' | null {
    if (address % STEP !== 0n || !this.decodeAt(address)) return 'not-an-instruction';
    return this.decoder.word === KPROBE_TRAP ? null : judgeA64Kprobe(this.decoder);
  }

  startsInstruction(_functionStart: bigint, address: bigint): boolean {
    return address % STEP === 0n;
  }

  hazardAround(address: bigint, { own }: FunctionParts): Exclusion | null {
    const size = Math.min(EXCLUSIVE_REACH * A64_SIZE, Number(address - own.start));
    return shadowAfter(this.read(address - BigInt(size), size), true);
  }

  /** A step over the instruction has the dangers of a probe's copy, and the kernel checks for none of them. */
  breakpointHazard(address: bigint, release: string): string | null {
    if (!stepsOverBreakpoints(release))
      return 'before Linux 6.6, one may hang an arm64 CPU (Linux commit d11a69873d9a)';
    const verdict = this.shadowAt(address, false) ?? this.judge(address);
    if (verdict === null || verdict === 'not-an-instruction') return 'the instruction cannot be read';
    return typeof verdict === 'string' ? null : `the instruction is ${verdict.what}`;
  }

  probedAddress(address: bigint): bigint {
    return address;
  }

  pastFtraceCall(functionAddress: bigint): bigint | null {
    const first = isBti(this.wordAt(functionAddress)) ? functionAddress + STEP : functionAddress;
    const word = this.wordAt(first);
    const isCall = this.wordAt(first + STEP) === A64_NOP || this.decoder.flow === Flow.Call;
    return isCall && (word === SAVE_LINK || word === KPROBE_TRAP) ? first + 2n * STEP : null;
  }

  mayHoldProbe(address: bigint): boolean {
    return this.wordAt(address) === KPROBE_TRAP;
  }

  formOfProbe(): ProbeForm {
    return 'trap';
  }

  explainRefusal(address: bigint): 'bug-trap' | 'jump-label' | 'instruction' | null {
    const isFtraceCall = this.wordAt(address - STEP) === SAVE_LINK;
    if (isFtraceCall || this.shadowAt(address, true) !== null) return 'instruction';
    const word = this.wordAt(address);
    if (word === A64_BUG) return 'bug-trap';
    return word === A64_NOP || this.decoder.flow === Flow.Jump ? 'jump-label' : null;
  }

  private shadowAt(address: bigint, isKprobe: boolean): Exclusion | null {
    // A module's first function has nothing mapped before it.
    const withinPage = Number(address & 0xfffn);
    const earlier = [EXCLUSIVE_REACH * A64_SIZE, withinPage]
      .map((size) => this.read(address - BigInt(size), size))
      .find((bytes) => bytes.length > 0);
    return shadowAfter(earlier ?? new Uint8Array(0), isKprobe);
  }

  private decodeAt(address: bigint): boolean {
    const bytes = this.read(address, A64_SIZE);
    return this.decoder.decode(bytes, 0, bytes.length);
  }

  /** 0 where nothing is mapped. It leaves the instruction in the decoder. */
  private wordAt(address: bigint): number {
    return this.decodeAt(address) ? this.decoder.word : 0;
  }
}
