// The memory shared with the BPF program: the run's flag, and each slot's flags and per-CPU counters.
// Nothing here makes a system call.

import { TWO_TO_32 } from '../base/cursor';
import { InlinetraceError } from '../base/error';
import { withCommas } from '../base/text';
import type { BpfObject } from './addon';
import { CONTROL, COUNTER, PEEK_BYTES, SLOT } from './layout';

type ControlWord = Exclude<keyof typeof CONTROL, 'peeked' | 'size'>;

const NEAR_WRAP = 0xf000_0000;

export class Slots {
  private readonly control: Uint32Array;
  private readonly flags: Uint32Array;
  private readonly counters: Uint32Array;
  private readonly free: number[] = [];
  private unused = 0;

  static configure(object: BpfObject, capacity: number, cpuCount: number): void {
    object.setMaxEntries('it_slots', capacity);
    object.setMaxEntries('it_counters', capacity * cpuCount);
  }

  constructor(
    object: BpfObject,
    readonly capacity: number,
  ) {
    this.control = new Uint32Array(object.mmap('it_control'));
    this.flags = new Uint32Array(object.mmap('it_slots'));
    this.counters = new Uint32Array(object.mmap('it_counters'));
  }

  /** A slot's counters only ever grow, also when it is reused: take differences. */
  allocate(): number {
    const slot = this.unused < this.capacity ? this.unused++ : this.free.shift();
    if (slot !== undefined) return slot;
    throw new InlinetraceError(
      'limit',
      `This run has room for ${withCommas(this.capacity)} probes. Detach some, or start a new run with all of them.`,
    );
  }

  release(slot: number): void {
    this.setCounting(slot, false);
    this.free.push(slot);
  }

  setCounting(slot: number, counting: boolean): void {
    this.flags[(slot * SLOT.size + SLOT.counting) / 4] = Number(counting);
  }

  /** Of the uprobe link whose hits count in the slot; 0 for none. */
  setGeneration(slot: number, generation: number): void {
    this.flags[(slot * SLOT.size + SLOT.generation) / 4] = generation;
  }

  /** Counted hits that came with interrupts off. Only a run that samples keeps them. */
  masked(slot: number): number {
    return readWord(this.flags, (slot * SLOT.size + SLOT.masked_hits) / 4);
  }

  /** Hits that passed the filters while the slot and the run were on. */
  counted(slot: number): number {
    return this.sum(slot, COUNTER.counted);
  }

  /** Every hit that reached the program, counted or not. A canary is read this way. */
  seen(slot: number): number {
    return this.sum(slot, COUNTER.counted) + this.sum(slot, COUNTER.skipped);
  }

  seenByCpu(slot: number): number[] {
    const hits: number[] = [];
    for (let at = (slot * COUNTER.size) / 4; at < this.counters.length; at += (this.capacity * COUNTER.size) / 4) {
      hits.push(readWord(this.counters, at + COUNTER.counted / 4) + readWord(this.counters, at + COUNTER.skipped / 4));
    }
    return hits;
  }

  read(word: ControlWord): number {
    return readWord(this.control, CONTROL[word] / 4);
  }

  write(word: 'running' | 'launcher', value: number): void {
    this.control[CONTROL[word] / 4] = value;
  }

  /** A copy of what the peek program last read. */
  peeked(): Buffer {
    return Buffer.from(new Uint8Array(this.control.buffer, CONTROL.peeked, PEEK_BYTES));
  }

  private sum(slot: number, field: number): number {
    const stride = (this.capacity * COUNTER.size) / 4;
    let total = 0;
    for (let at = (slot * COUNTER.size + field) / 4; at < this.counters.length; at += stride) {
      total += readWord(this.counters, at);
    }
    return total;
  }
}

/** In halves, to spare a bigint for each CPU and slot. */
function readWord(words: Uint32Array, at: number): number {
  for (;;) {
    const low = words[at];
    const high = words[at + 1];
    // Only a low half that was about to wrap can have done so between the two reads.
    if (low < NEAR_WRAP || Atomics.load(words, at) >= low) return high * TWO_TO_32 + low;
  }
}
