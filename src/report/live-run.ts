// What the outputs need from a run that is counting. The tracer provides it.

import { withCommas } from '../base/text';
import type { Counts } from '../counts/counts';
import type { HitEvent } from '../counts/observations';
import type { Selection } from '../select/selection';
import type { Site, SourceFunction } from '../sites/model';

/** Reports a slow step, such as "Attaching probes". `done` and `total` are left out when they are not known. */
export type Progress = (step: string, done?: number, total?: number) => void;

export function progressText(step: string, done?: number, total?: number): string {
  return `${step}...${done !== undefined && total ? ` ${withCommas(done)} of ${withCommas(total)}` : ''}`;
}

export interface LiveRun {
  /** What the run began with; `add` and `remove` do not change it. */
  readonly selection: Selection;
  /** Resolves when the run should end (its duration, its command's exit, a signal), and rejects when it fails. */
  readonly ended: Promise<unknown>;
  /** Everything since counting began, added sites included. */
  counts(): Counts;
  /** Starts counting more sites, none of which is in the run. An error leaves the run as it was. */
  add(sites: readonly Site[], progress: Progress): Promise<void>;
  /** Takes out exactly the sites of one earlier `add`. */
  remove(sites: readonly Site[]): Promise<void>;
  /** How many sites a function has in all the images that were searched. */
  countSites(sourceFunction: SourceFunction): number;
  /** Under `--events`. The last events arrive before `stop` resolves. */
  onEvents(listener: (events: readonly HitEvent[]) => void): void;
  /** Stops counting and gives the final counts. */
  stop(): Promise<Counts>;
}
