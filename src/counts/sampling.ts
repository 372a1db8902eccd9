// What sampling adds to a result: the run's own figures, and the cost of a call.

import type { Note } from '../sites/model';

export const SAMPLING_EVENTS = ['cycles', 'cpu-clock'] as const;
export type SamplingEvent = (typeof SAMPLING_EVENTS)[number];

export interface SampleCounts {
  /** Taken while a CPU was busy with a task that passes the filters. Shares are of this. */
  readonly samples: number;
  /** Fell due and never came. They are not among `samples`. */
  readonly lost: number;
  /** Found the CPU idle. They are not among `samples`. */
  readonly idle: number;
  /** Of `samples`: those whose stack found the kernel's table full, and those whose stack lacks callers. */
  readonly untallied: number;
  readonly cutShort: number;
}

export interface Sampling extends SampleCounts {
  readonly event: SamplingEvent;
  /** A sample stands for 1/hz of a second of one CPU. */
  readonly hz: number;
}

/** All in samples, so that periods can be added and subtracted. */
export interface CostEvidence {
  /** In the counted copies and what they call, without the probes' own. */
  readonly samples: number;
  /** What the function's probes are estimated to have taken. */
  readonly probeSamples: number;
  /** Of `samples`, those that may yet be a probe's. */
  readonly maybeProbe: number;
  /** Not among `samples`, and maybe the function's: for want of callers in their stacks, and for other reasons. */
  readonly maybeCallees: number;
  readonly maybeMissed: number;
}

export interface CallCost extends CostEvidence {
  /** CPU time for one call, callees included, and its 95% bounds. Null when `note` says why it cannot be told. */
  readonly nanoseconds: number | null;
  readonly low: number | null;
  readonly high: number | null;
  /** Of all samples, from 0 to 1. */
  readonly share: number | null;
  /** Beside a figure, what that leaves out. */
  readonly note: Note | null;
}

export function sampleNanoseconds({ hz }: Pick<Sampling, 'hz'>): number {
  return 1e9 / hz;
}
