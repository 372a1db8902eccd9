// Applies the list of safe instructions to a kernel's memory, where other kprobes may have overwritten some of them.

import { Flow, readInt32 } from '../instruction-set';
import type { Exclusion } from '../safe-list';
import { Decoder, MAX_INSTRUCTION_LENGTH } from './decoder';
import { isNeverMoved, judgeKprobe, type KprobeKind, OPTIMISED_PROBE_BYTES } from './probeable';

/** It gives fewer bytes than were asked for where the mapping ends. */
export type ReadMemory = (address: bigint, size: number) => Uint8Array;

export interface AddressRange {
  readonly start: bigint;
  readonly end: bigint;
}

const INT3 = 0xcc;
const JMP32 = 0xe9;
/** How the trampoline of an optimised kprobe begins: `push %rsp; pushf`, which Linux 5.18 puts after `push $__KERNEL_DS`. */
const TRAMPOLINE_HEADS = [
  [0x54, 0x9c],
  [0x6a, 0x18, 0x54, 0x9c],
];

export class RunningCode {
  private readonly decoder = new Decoder();

  constructor(private readonly read: ReadMemory) {}

  /** Null if another kprobe hides the instruction. */
  judge(address: bigint): KprobeKind | Exclusion | 'not-an-instruction' | null {
    const bytes = this.read(address, MAX_INSTRUCTION_LENGTH);
    if (bytes[0] === INT3 || this.isUnderOptimisedProbe(address)) return null;
    return this.decoder.decode(bytes, 0, bytes.length) ? judgeKprobe(this.decoder) : 'not-an-instruction';
  }

  /** Whether decoding from a function's start arrives at `address`. Null if a kprobe on the way makes that doubtful. */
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
