// What the timed calls of some sites add up to. Like every breakdown, it is derived from the sites' tallies.

import { partition, sumOf } from '../base/collections';
import type { Selection } from '../select/selection';
import type { Note, Site } from '../sites/model';
import { TIMING_DOUBT } from '../sites/timing/notes';
import type { TimingPlan } from '../sites/timing/plan';
import type { SiteTiming } from './observations';
import type { Bucket, Latency, Listing, ProfileSite, SiteTally } from './profile';

/** Below this many times the probes' own time, a mean is marked. */
const FEW_TIMES = 5;

export function listedTiming(plan: TimingPlan): SiteTiming {
  const { untimed, endings, result, instructions, callersInstructions, doubts } = plan;
  return {
    untimed,
    resultUnavailable: typeof result === 'number' ? null : result,
    exits: endings.filter(({ kind }) => kind === 'finish').length,
    instructions,
    callersInstructions,
    caveats: doubts,
    probeNanoseconds: null,
  };
}

/** `listing` is that of `selection`. */
export function withTimings(
  listing: Listing,
  selection: Selection,
  timingOf: (site: Site) => SiteTiming | null,
): Listing {
  const functions = listing.functions.map((entry, position) => ({
    ...entry,
    sites: entry.sites.map((site, index) => {
      const timing = timingOf(selection.functions[position].sites[index]);
      return timing === null ? site : { ...site, timing };
    }),
  }));
  return { ...listing, functions };
}

function histogramOf(tallies: readonly SiteTally[]): Bucket[] {
  const timed = tallies.flatMap(({ duration, hits }) => (duration === undefined ? [] : { ...duration, hits }));
  return [...partition(timed, ({ low }) => low).values()]
    .map((alike) => ({ low: alike[0].low, high: alike[0].high, hits: sumOf(alike, ({ hits }) => hits) }))
    .sort((left, right) => Number(left.low) - Number(right.low));
}

/** Some of one site's tallies, and what else the site has. */
export interface SiteShare {
  readonly site: ProfileSite;
  readonly tallies: readonly SiteTally[];
  /** Whether these are all, so that the hits which found no room belong here too. */
  readonly isWhole: boolean;
}

function figuresOf({ site, tallies, isWhole }: SiteShare) {
  const untallied = isWhole ? (site.untallied ?? 0) : 0;
  const hits = sumOf(tallies, (tally) => tally.hits) + untallied;
  const isTimed = site.timing?.untimed === null;
  const unfinished = sumOf(tallies, (tally) => (tally.unfinished ? tally.hits : 0));
  const nanoseconds = sumOf(tallies, (tally) => tally.duration?.nanoseconds ?? 0);
  return {
    calls: isTimed ? hits - unfinished : 0,
    unfinished,
    untimed: isTimed ? 0 : hits,
    withoutBucket: isTimed ? untallied : 0,
    nanoseconds: nanoseconds + (isWhole ? (site.untalliedNanoseconds ?? 0) : 0),
    timing: site.timing,
  };
}

export function latencyOf(shares: readonly SiteShare[]): Latency {
  const figures = shares.map(figuresOf);
  const total = (name: Exclude<keyof (typeof figures)[number], 'timing'>): number =>
    sumOf(figures, (each) => each[name]);
  const [calls, totalNanoseconds, withoutBucket] = [total('calls'), total('nanoseconds'), total('withoutBucket')];
  const meanNanoseconds = calls === 0 ? null : Math.round(totalNanoseconds / calls);
  const called = figures.filter((each) => each.calls > 0);
  const priced = called.filter(({ timing }) => typeof timing?.probeNanoseconds === 'number');
  const probeTime = sumOf(priced, (each) => each.calls * (each.timing?.probeNanoseconds ?? 0));
  const probeNanoseconds = priced.length === 0 ? null : Math.round(probeTime / sumOf(priced, (each) => each.calls));
  const isNearProbes = meanNanoseconds !== null && meanNanoseconds < FEW_TIMES * (probeNanoseconds ?? 0);
  const doubts = new Map<string, Note>();
  for (const { timing } of called.sort((left, right) => left.calls - right.calls))
    for (const note of timing?.caveats ?? []) doubts.set(note.code, note);
  return {
    calls,
    unfinished: total('unfinished'),
    untimed: total('untimed'),
    meanNanoseconds,
    totalNanoseconds,
    probeNanoseconds,
    caveats: [...(isNearProbes ? [TIMING_DOUBT.probeTime] : []), ...doubts.values()],
    histogram: [
      ...histogramOf(shares.flatMap(({ tallies }) => tallies)),
      ...(withoutBucket > 0 ? [{ low: null, high: null, hits: withoutBucket }] : []),
    ],
  };
}

export function latencyOfSites(sites: readonly ProfileSite[]): Latency {
  return latencyOf(sites.map((site) => ({ site, tallies: site.tallies ?? [], isWhole: true })));
}

/** Gives the latency of any part of the sites' tallies. */
export function latencyOfParts(sites: readonly ProfileSite[]): (tallies: readonly SiteTally[]) => Latency {
  const owners = new Map(sites.flatMap((site) => (site.tallies ?? []).map((tally) => [tally, site] as const)));
  return (part) =>
    latencyOf(
      [...partition(part, (tally) => owners.get(tally))].flatMap(([site, tallies]) =>
        site === undefined ? [] : { site, tallies, isWhole: false },
      ),
    );
}
