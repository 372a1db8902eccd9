// The loader's side of bpf/sample.h: takes the stacks out of each CPU's table. Nothing here makes a system call.

import { TWO_TO_32 } from '../../base/cursor';
import type { BpfObject } from '../addon';
import type { RawUserStack } from '../addresses/user-stack';

export const SAMPLE_DEPTH = 127;
export const SAMPLE_WORDS = 65536;
export const SAMPLE_STACK = {
  samples: 0,
  missed: 4,
  first_seen: 8,
  pid: 16,
  kernel_depth: 20,
  user_depth: 21,
  is_idle_task: 22,
  comm: 24,
  stack_top: 40,
  size: 48,
} as const;
export const SAMPLE_TABLE = { used: 0, untallied: 4, missed: 8, buckets: 16, words: 16400, size: 542768 } as const;
export const SAMPLE_CPU = { side: 0, sequence: 4, size: 64 } as const;
export const SAMPLE_SETTINGS = { period: 0, is_clock: 8, unwalked_pid: 12, size: 16 } as const;

export interface RawStack extends RawUserStack {
  readonly samples: number;
  readonly missed: number;
  readonly comm: string;
  readonly isIdleTask: boolean;
  /** Innermost first. */
  readonly kernel: BigUint64Array;
}

export interface Drained {
  readonly stacks: RawStack[];
  /** Samples that found a table full, and the ticks missed before them. */
  untallied: number;
  missed: number;
}

export class SampleTables {
  private readonly cpus: Uint32Array;
  private readonly tables: Buffer;

  static configure(object: BpfObject, cpuCount: number): void {
    object.setMaxEntries('it_sample_cpus', cpuCount);
    object.setMaxEntries('it_samples', 2 * cpuCount);
  }

  constructor(
    object: BpfObject,
    private readonly cpuCount: number,
  ) {
    this.cpus = new Uint32Array(object.mmap('it_sample_cpus'));
    this.tables = Buffer.from(object.mmap('it_samples'));
  }

  /** Of the fullest table, from 0 to 1. */
  fullness(): number {
    let most = 0;
    for (let at = 0; at < this.tables.length; at += SAMPLE_TABLE.size) {
      most = Math.max(most, this.tables.readUInt32LE(at + SAMPLE_TABLE.used));
    }
    return most / SAMPLE_WORDS;
  }

  /** Everything since the last call. */
  drain(): Drained {
    const drained: Drained = { stacks: [], untallied: 0, missed: 0 };
    for (let cpu = 0; cpu < this.cpuCount; cpu++) {
      const [side, sequence] = [SAMPLE_CPU.side, SAMPLE_CPU.sequence].map(
        (field) => (cpu * SAMPLE_CPU.size + field) / 4,
      );
      const retired = Atomics.xor(this.cpus, side, 1);
      const seen = Atomics.load(this.cpus, sequence);
      // A sample that is under way may have chosen the retired table. It runs in an interrupt, and cannot be held up.
      while (seen % 2 === 1 && Atomics.load(this.cpus, sequence) === seen);
      const start = (cpu * 2 + retired) * SAMPLE_TABLE.size;
      this.empty(this.tables.subarray(start, start + SAMPLE_TABLE.size), drained);
    }
    return drained;
  }

  private empty(table: Buffer, into: Drained): void {
    const end = SAMPLE_TABLE.words + 8 * table.readUInt32LE(SAMPLE_TABLE.used);
    if (end === SAMPLE_TABLE.words) return;
    const wordAt = (at: number): number => table.readUInt32LE(at) + table.readUInt32LE(at + 4) * TWO_TO_32;
    for (let at = SAMPLE_TABLE.words; at < end; ) {
      const kernelDepth = table[at + SAMPLE_STACK.kernel_depth];
      const userDepth = table[at + SAMPLE_STACK.user_depth];
      const kernelAt = at + SAMPLE_STACK.size;
      const userAt = kernelAt + 8 * kernelDepth;
      const commAt = at + SAMPLE_STACK.comm;
      into.stacks.push({
        samples: table.readUInt32LE(at + SAMPLE_STACK.samples),
        missed: table.readUInt32LE(at + SAMPLE_STACK.missed),
        firstSeen: wordAt(at + SAMPLE_STACK.first_seen),
        pid: table.readUInt32LE(at + SAMPLE_STACK.pid),
        comm: table.toString('utf8', commAt, table.indexOf(0, commAt)),
        isIdleTask: table[at + SAMPLE_STACK.is_idle_task] !== 0,
        kernel: new BigUint64Array(table.buffer, table.byteOffset + kernelAt, kernelDepth).slice(),
        user: Array.from({ length: userDepth }, (_, index) => wordAt(userAt + 8 * index)),
        stackTop: wordAt(at + SAMPLE_STACK.stack_top),
      });
      at = userAt + 8 * userDepth;
    }
    into.untallied += table.readUInt32LE(SAMPLE_TABLE.untallied);
    into.missed += wordAt(SAMPLE_TABLE.missed);
    table.fill(0, 0, SAMPLE_TABLE.words);
  }
}
