// What the outputs need from a run that is counting. src/run provides it.

import type { Progress } from '../base/progress';
import type { Selection } from '../select/selection';
import type { ImageSet } from '../sites/image-set';
import type { Site, SourceFunction } from '../sites/model';
import type { SampledCode } from './call-paths';
import type { HitEvent } from './observations';
import type { ListedSite, Profile } from './profile';

export interface PlacedEvent extends HitEvent {
  /** `time` in seconds since 1970. */
  readonly unixTime: number;
  readonly function: string;
  readonly site: ListedSite;
}

/** Returns false if it has no room for the events, which then count as lost. */
export type EventListener = (events: readonly PlacedEvent[]) => boolean;

export interface LiveRun {
  /** With the sites that were added since the start. */
  readonly selection: Selection;
  readonly images: ImageSet;
  /** Resolves when counting has stopped (its duration, its command's exit, a signal, `stop`); rejects on a failure. */
  readonly ended: Promise<unknown>;
  /** Whether an event is the record of a whole call, and not of a hit. */
  readonly pairsCalls: boolean;
  /** Everything since counting began. */
  read(): Profile;
  /** Starts counting more sites, none of which is in the run. An error leaves the run as it was. */
  add(sites: readonly Site[], progress: Progress): Promise<void>;
  /** Takes out exactly the sites of one earlier `add`. */
  remove(sites: readonly Site[]): Promise<void>;
  /** Under `top`: starts counting every copy of a sampled function, and gives the number of its sites. */
  count(code: SampledCode, progress: Progress): Promise<number>;
  /** False if it was not being counted. */
  stopCounting(code: SampledCode): Promise<boolean>;
  /** How many sites a function has in all the images that were searched. */
  countSites(sourceFunction: SourceFunction): number;
  /** Under `--events`. The last events arrive before `stop` resolves. */
  onEvents(listener: EventListener): void;
  /** Stops counting and gives the final counts. Rejects if the run has failed. */
  stop(): Promise<Profile>;
}
