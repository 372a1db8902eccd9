// The seam for a kind of measurement beyond counting hits. The session calls these in the order in which they stand.

import type { PlannedRun, Profile, ProfileSite } from '../counts/profile';
import type { Selection } from '../select/selection';
import type { Site } from '../sites/model';
import type { BpfObject } from './addon';
import type { SiteAccount } from './ledger';
import type { Slots } from './slots';
import type { Target } from './target';

export interface Measure {
  /** Sites of its own making, such as a host's blocks. They are probed and guarded like any other, and not listed. */
  readonly helpers?: readonly Site[];
  /** Adds its fields to a dry run's plan. */
  annotatePlan?(planned: PlannedRun): PlannedRun;
  /** Before the BPF object is loaded. */
  configure?(object: BpfObject): void;
  /** When the probes are attached, before counting starts. */
  open?(
    program: { readonly object: BpfObject; readonly slots: Slots; readonly settings: Buffer },
    target: Target,
  ): void | Promise<void>;
  /** With all of the run's sites: after `open`, and whenever some were added or removed. */
  follow?(accounts: readonly SiteAccount[]): void;
  /** When counting has stopped and the probes are disarmed. */
  finish?(): void | Promise<void>;
  /** Also when `open` failed or never ran. */
  close?(): void | Promise<void>;
  /** Adds its fields to a reading, at any time after `open`: after `close` too. */
  annotate(profile: Profile, recordOf: (helper: Site) => ProfileSite | undefined): Profile;
}

export function sitesToCount({ functions }: Selection, measures: readonly Measure[]): Site[] {
  return [...functions.flatMap(({ sites }) => sites), ...measures.flatMap(({ helpers }) => helpers ?? [])];
}
