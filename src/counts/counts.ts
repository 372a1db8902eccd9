// What a run has counted so far: the tracer's output and the report's input.

import type { Note } from '../sites/model';
import type { Observations } from './observations';

export interface ProbeCount {
  readonly section: string;
  readonly address: bigint;
  readonly weight: number;
  readonly via: 'kprobe' | 'breakpoint' | 'uprobe';
  /** Executions, before the weight. */
  readonly hits: number;
}

export interface SiteCount {
  /** The probes really used, which may differ from the site's plan. */
  readonly probes: readonly ProbeCount[];
  /** Null when the site is refused or unreachable. */
  readonly hits: number | null;
  readonly refused: Note | null;
  /** Every doubt about this count, the site's own included. Any of them makes it approximate. */
  readonly caveats: readonly Note[];
  /** Known reasons why hits are missing (lost, cut short). Any of them makes the count a lower bound. */
  readonly gaps: readonly Note[];
  /** Seconds into the run at which counting began here: above 0 for sites attached later. */
  readonly startedAt: number;
}

export interface Counts {
  /** What is traced: the kernel's release, and the program if there is one. */
  readonly kernel: string;
  readonly program: string | null;
  /** Seconds of counting. */
  readonly duration: number;
  /** Seconds that each step took, by name. */
  readonly phases: Readonly<Record<string, number>>;
  /** Null when the kernel cannot tell. */
  readonly lostHits: number | null;
  /** Estimated cost of the probes; `percent` is of all CPUs' time. */
  readonly overhead: { readonly percent: number; readonly nanosecondsPerHit: number } | null;
  /** Which tasks were counted, in words ("pid 42"); empty for the whole system. */
  readonly filters: readonly string[];
  /** By `Site.key`. */
  readonly sites: ReadonlyMap<string, SiteCount>;
  /** Null for plain counting. */
  readonly observations: Observations | null;
  readonly notes: readonly Note[];
}
