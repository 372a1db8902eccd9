// A live run as the TUI sees it: with the calls that were attached from the keyboard, and counted from the last reset.

import { buildProfile } from '../counts/build';
import type { Counts } from '../counts/counts';
import type { HitEvent } from '../counts/observations';
import { profileSince } from '../counts/periods';
import type { Profile } from '../counts/profile';
import { partition } from '../counts/totals';
import { eventLine, placeEvent, sitesByKey } from '../report/events';
import type { LiveRun, Progress } from '../report/live-run';
import type { Selection } from '../select/selection';
import type { Frame, Note, Site } from '../sites/model';
import { INLINED_SEPARATOR } from './nodes';

const EVENTS_KEPT = 200;

/** Equal for a copy of a function and for the calls inlined directly into that copy, given the chain outside it. */
function copyKey(outerFrames: readonly Frame[]): string {
  return outerFrames.map((frame) => `${frame.function.key} ${frame.line}:${frame.column}`).join('\n');
}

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
  private selection: Selection;
  /** Every site that was ever attached: an event may arrive after its site was detached. */
  private readonly sites: Map<string, Site>;
  private baseline: Profile | null = null;
  private events: HitEvent[] = [];

  constructor(private readonly run: LiveRun) {
    this.selection = run.selection;
    this.sites = sitesByKey(run.selection);
    run.onEvents((batch) => {
      this.events = [...this.events, ...batch.slice(-EVENTS_KEPT)].slice(-EVENTS_KEPT);
    });
  }

  profile(counts: Counts = this.run.counts()): Profile {
    const profile = buildProfile(this.selection, counts);
    return this.baseline === null ? profile : profileSince(profile, this.baseline);
  }

  eventLines(): string[] {
    return this.events.map((event) => eventLine(placeEvent(event, this.sites)));
  }

  reset(): void {
    this.baseline = buildProfile(this.selection, this.run.counts());
    this.events = [];
  }

  /** Says how many calls are inlined into the row's sites, and how many of them were not yet attached. */
  async attach(
    rowId: string,
    siteIds: readonly string[],
    progress: Progress,
  ): Promise<{ found: number; added: number }> {
    const copies = siteIds.flatMap((id) => this.sites.get(id) ?? []);
    if (copies.length === 0) return { found: 0, added: 0 };
    const inlined = sitesInlinedInto(copies, copies.length === this.run.countSites(copies[0].function));
    const attached = sitesByKey(this.selection);
    const batch = inlined.filter((site) => !attached.has(site.key));
    if (batch.length > 0) {
      for (const site of batch) this.sites.set(site.key, site);
      await this.run.add(batch, progress);
      this.batches.set(rowId, batch);
      this.reselect();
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
      this.reselect();
      removed += batch.length;
    }
    return removed;
  }

  /** The copies of an enclosing function that are not counted hold these calls too. */
  private gapsAround(sites: readonly Site[]): Note[] {
    const enclosing = new Set(sites.flatMap(({ frames }) => frames?.map((frame) => frame.function.key) ?? []));
    const gaps = this.run.selection.functions.flatMap((entry) => (enclosing.has(entry.function.key) ? entry.gaps : []));
    return [...new Map(gaps.map((gap) => [gap.text, gap])).values()];
  }

  private reselect(): void {
    const functions = new Map(this.run.selection.functions.map((entry) => [entry.function.key, entry]));
    for (const [key, sites] of partition([...this.batches.values()].flat(), (site) => site.function.key)) {
      const known = functions.get(key);
      const sourceFunction = sites[0].function;
      const entry = known ?? {
        function: sourceFunction,
        totalSites: this.run.countSites(sourceFunction),
        chosenBy: 'inside' as const,
        caveats: [],
        gaps: this.gapsAround(sites),
      };
      functions.set(key, { ...entry, sites: [...(known?.sites ?? []), ...sites] });
    }
    this.selection = { ...this.run.selection, functions: [...functions.values()] };
  }
}
