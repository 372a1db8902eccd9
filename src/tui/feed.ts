// A live run as the TUI sees it: with the calls that were attached from the keyboard, and counted from the last reset.

import { partition } from '../base/collections';
import type { Progress } from '../base/progress';
import type { LiveRun, PlacedEvent } from '../counts/live-run';
import { profileSince } from '../counts/periods';
import type { Profile } from '../counts/profile';
import { INLINED_SEPARATOR } from '../report/call-tree';
import { eventLine } from '../report/events';
import { copyKey, sitesByKey } from '../select/extend';
import type { Site } from '../sites/model';
import { Callees } from './callees';

const EVENTS_KEPT = 200;

/** The calls inlined directly into these copies of one function. */
export function sitesInlinedInto(copies: readonly Site[], areAllCopies: boolean): Site[] {
  return [...partition(copies, (site) => site.image.info.name).values()].flatMap((ofImage) => {
    const inlined = ofImage[0].image.sitesInside(ofImage[0].function, 1);
    if (areAllCopies) return inlined;
    const keys = new Set(ofImage.map((site) => copyKey(site.frames ?? [])));
    return inlined.filter((site) => keys.has(copyKey(site.frames?.slice(1) ?? [])));
  });
}

export class Feed {
  /** The sites attached from the keyboard, by the id of the row that they are inlined into. */
  readonly batches = new Map<string, readonly Site[]>();
  readonly callees: Callees;
  private baseline: Profile | null = null;
  private events: PlacedEvent[] = [];

  constructor(
    readonly run: LiveRun,
    readonly timeOfDay = false,
  ) {
    this.callees = new Callees(run);
    run.onEvents((batch) => {
      this.events = [...this.events, ...batch.slice(-EVENTS_KEPT)].slice(-EVENTS_KEPT);
      return true;
    });
  }

  profile(whole: Profile = this.run.read()): Profile {
    return this.baseline === null ? whole : profileSince(whole, this.baseline);
  }

  eventLines(): string[] {
    return this.events.map((event) => eventLine(event, this.timeOfDay));
  }

  reset(): void {
    this.baseline = this.run.read();
    this.events = [];
  }

  /** Says how many calls are inlined into the row's sites, and how many of them were not yet attached. */
  async attach(
    rowId: string,
    siteIds: readonly string[],
    progress: Progress,
  ): Promise<{ found: number; added: number }> {
    const attached = sitesByKey(this.run.selection);
    const copies = siteIds.flatMap((id) => attached.get(id) ?? []);
    if (copies.length === 0) return { found: 0, added: 0 };
    const inlined = sitesInlinedInto(copies, copies.length === this.run.countSites(copies[0].function));
    const batch = inlined.filter((site) => !attached.has(site.key));
    if (batch.length > 0) {
      await this.run.add(batch, progress);
      this.batches.set(rowId, batch);
    }
    return { found: inlined.length, added: batch.length };
  }

  /** Also detaches what was attached further down, and gives the number of sites. */
  async detach(rowId: string): Promise<number> {
    let removed = 0;
    for (const [id, batch] of [...this.batches].reverse()) {
      if (id !== rowId && !id.startsWith(rowId + INLINED_SEPARATOR)) continue;
      await this.run.remove(batch);
      this.batches.delete(id);
      removed += batch.length;
    }
    return removed;
  }
}
