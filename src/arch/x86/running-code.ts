// Reads the code of a running x86-64 kernel.

import { Flow, readInt32 } from '../instruction-set';
import type { AddressRange, FunctionParts, KernelCode, ProbeForm, ReadMemory } from '../running-code';
import type { Exclusion } from '../safe-list';
import { Decoder, MAX_INSTRUCTION_LENGTH } from './decoder';
import { EXCLUDED, isNeverMoved, judgeKprobe, type KprobeKind, OPTIMISED_PROBE_BYTES } from './probeable';

const INT3 = 0xcc;
const JMP32 = 0xe9;
/** How the trampoline of an optimised kprobe begins: `push %rsp; pushf`, which Linux 5.18 puts after `push $__KERNEL_DS`. */
const TRAMPOLINE_HEADS = [
  [0x54, 0x9c],
  [0x6a, 0x18, 0x54, 0x9c],
];

const ENDBR_BYTES = 4;
const CALL_BYTES = 5;
/** `endbr64`, and the two no-ops with which the kernel has overwritten it where nothing calls indirectly. */
const ENDBR_FORMS = ['f30f1efa', '660f1f00', '0f1f40d6'];
/** Until Linux 5.13, old AMD CPUs got the second. */
const NOP5_FORMS = ['0f1f440000', '6666666690'];
const NOP2 = '6690';
const UD2 = '0f0b';
/** What a static call to a function that only returns 0 is replaced by. */
const STATIC_RETURN_ZERO = '2e2e2e31c0';
const CALL = 'e8';
const JUMP = 'e9';
const SHORT_JUMP = 'eb';
const TRAP = 'cc';

export class RunningCode implements KernelCode {
  private readonly decoder = new Decoder();

  constructor(private readonly read: ReadMemory) {}

  judge(address: bigint): KprobeKind | Exclusion | 'not-an-instruction' | null {
    const bytes = this.read(address, MAX_INSTRUCTION_LENGTH);
    if (bytes[0] === INT3 || this.isUnderOptimisedProbe(address)) return null;
    return this.decoder.decode(bytes, 0, bytes.length) ? judgeKprobe(this.decoder) : 'not-an-instruction';
  }

  startsInstruction(functionStart: bigint, address: bigint): boolean | null {
    const distance = Number(address - functionStart);
    const bytes = this.read(functionStart, distance + MAX_INSTRUCTION_LENGTH);
    let at = 0;
    let mayBePadding = false;
    while (at < distance) {
      const isProbe = bytes[at] === INT3 ? !mayBePadding : this.isProbeJump(functionStart + BigInt(at), bytes, at);
      if (isProbe || !this.decoder.decode(bytes, at, bytes.length)) return null;
      const { flow, length } = this.decoder;
      mayBePadding = flow === Flow.Return || flow === Flow.Jump || flow === Flow.IndirectJump || flow === Flow.Trap;
      at += length;
    }
    return at === distance;
  }

  hazardAround(address: bigint, parts: FunctionParts, targets: ReadonlySet<bigint>): Exclusion | null {
    const covered = this.coveredBy(address);
    if (covered.length === 0) return null;
    const fromAfar = parts.others.flatMap((other) => this.farTargets(other, parts.own));
    if (!covered.some((each) => targets.has(each) || fromAfar.includes(each))) return null;
    const seen = this.plainTargets(parts.own);
    return covered.some((each) => seen.has(each)) ? null : EXCLUDED.beforeHiddenTarget;
  }

  /** The CPU runs the instruction where it is, with nothing changed. */
  breakpointHazard(): null {
    return null;
  }

  /** The kernel moves a probe on `endbr64` to the next instruction. */
  probedAddress(address: bigint): bigint {
    return this.startsWith(address, ...ENDBR_FORMS) ? address + BigInt(ENDBR_BYTES) : address;
  }

  pastFtraceCall(functionAddress: bigint): bigint | null {
    const first = this.probedAddress(functionAddress);
    return this.startsWith(first, ...NOP5_FORMS, CALL) ? first + BigInt(CALL_BYTES) : null;
  }

  mayHoldProbe(address: bigint): boolean {
    return this.startsWith(address, CALL, JUMP, TRAP);
  }

  formOfProbe(address: bigint): ProbeForm {
    const bytes = this.hexAt(address);
    return bytes.startsWith(CALL) ? 'ftrace' : bytes.startsWith(JUMP) ? 'jump' : 'trap';
  }

  explainRefusal(address: bigint): 'bug-trap' | 'jump-label' | 'static-call' | 'instruction' | null {
    if (this.startsWith(address, UD2)) return 'bug-trap';
    if (this.startsWith(address, ...NOP5_FORMS, NOP2, JUMP, SHORT_JUMP)) return 'jump-label';
    if (this.startsWith(address, CALL, STATIC_RETURN_ZERO)) return 'static-call';
    return this.startsWith(address, TRAP) ? 'instruction' : null;
  }

  private startsWith(address: bigint, ...prefixes: string[]): boolean {
    const bytes = this.hexAt(address);
    return prefixes.some((prefix) => bytes.startsWith(prefix));
  }

  /** In hex; empty where nothing is mapped. */
  private hexAt(address: bigint): string {
    return Buffer.from(this.read(address, CALL_BYTES)).toString('hex');
  }

  /** The addresses after its own that a probe's jump may cover. */
  coveredBy(address: bigint): bigint[] {
    const { decoder } = this;
    const bytes = this.read(address, OPTIMISED_PROBE_BYTES + MAX_INSTRUCTION_LENGTH);
    let last = OPTIMISED_PROBE_BYTES - 1;
    for (let at = 0; at < last; at += decoder.length) {
      const isProbe = bytes[at] === INT3 || this.isProbeJump(address + BigInt(at), bytes, at);
      if (isProbe || !decoder.decode(bytes, at, bytes.length)) break;
      if (isNeverMoved(decoder) || (decoder.length >= OPTIMISED_PROBE_BYTES && at === 0)) last = at;
    }
    return Array.from({ length: last }, (_, index) => address + BigInt(index + 1));
  }

  /** Where the jumps of a function lead, as the kernel's probe optimiser finds them. */
  plainTargets({ start, end }: AddressRange): Set<bigint> {
    const { decoder } = this;
    const bytes = this.read(start, Number(end - start));
    const targets = new Set<bigint>();
    for (let at = 0; decoder.decode(bytes, at, bytes.length); at += decoder.length) {
      // A jump label is never a branch, and may be a nop again by the time the kernel looks.
      if (decoder.flow === Flow.Branch) targets.add(start + BigInt(at + decoder.length + decoder.distance));
    }
    return targets;
  }

  /** The addresses in `to` that code in `from` may jump to. It decodes nothing, so a probe on a jump does not hide it. */
  farTargets(from: AddressRange, to: AddressRange): bigint[] {
    const bytes = this.read(from.start, Number(from.end - from.start));
    const [low, high] = [Number(to.start - from.start), Number(to.end - from.start)];
    const targets: bigint[] = [];
    for (let end = 5; end <= bytes.length; end++) {
      const target = end + readInt32(bytes, end - 4);
      if (target >= low && target < high) targets.push(from.start + BigInt(target));
    }
    return targets;
  }

  private isUnderOptimisedProbe(address: bigint): boolean {
    for (let back = 0n; back < OPTIMISED_PROBE_BYTES; back++) {
      if (this.isProbeJump(address - back, this.read(address - back, OPTIMISED_PROBE_BYTES), 0)) return true;
    }
    return false;
  }

  private isProbeJump(address: bigint, bytes: Uint8Array, at: number): boolean {
    if (bytes[at] !== JMP32) return false;
    const head = this.read(address + BigInt(OPTIMISED_PROBE_BYTES + readInt32(bytes, at + 1)), 4);
    return TRAMPOLINE_HEADS.some((expected) => expected.every((byte, index) => head[index] === byte));
  }
}
