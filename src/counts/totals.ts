// What a set of sites adds up to, and how far that sum can be trusted. Every output takes its figures from here.

import { partition, sumOf } from '../base/collections';
import { compareText } from '../base/text';
import { bearingOf } from '../sites/notes';
import { latencyOfParts, latencyOfSites } from './latency';
import type { Verdicts } from './observations';
import type {
  Accuracy,
  Bucket,
  Group,
  ListedFunction,
  ListedSite,
  Observed,
  Profile,
  ProfileFunction,
  ProfileSite,
  SiteTally,
  Stack,
} from './profile';

export interface Totals {
  readonly hits: number;
  readonly missedBySymbol: number;
  readonly accuracy: Accuracy;
  /** Sites that have a count. With `refused` and `unreachable`, these are all the sites. */
  readonly counted: number;
  readonly refused: number;
  readonly unreachable: number;
  /** When the first and the last of the counted sites began to count. */
  readonly firstStart: number;
  readonly lastStart: number;
}

const CLONE_SUFFIX = /\.[a-z_]+\.\d+/;

/**
 * A probe placed by name lands on the plain symbol: never on an inlined copy, nor on a clone such as `f.isra.0`, nor
 * where a breakpoint stands in because the kernel refuses it.
 */
export function isSeenBySymbol({ kind, symbol, probes, call }: ListedSite): boolean {
  if (call !== undefined) return !CLONE_SUFFIX.test(call.symbol ?? '');
  return kind === 'outline' && !CLONE_SUFFIX.test(symbol ?? '') && probes.every(({ via }) => via !== 'breakpoint');
}

/** Whether it holds the real calls of a function that the selected code makes, and not the function's own sites. */
export function isCallRow({ sites }: { readonly sites?: readonly { readonly call?: unknown }[] }): boolean {
  return sites?.[0]?.call !== undefined;
}

/** What is known against a function as a whole. A count that was once called approximate stays so. */
export type Doubts = Pick<ListedFunction, 'caveats' | 'gaps'> & { readonly accuracy?: Accuracy };

export const NO_DOUBTS: Doubts = { caveats: [], gaps: [] };

export function totalsOf(sites: readonly ProfileSite[], doubts: Doubts): Totals {
  let hits = 0;
  let missedBySymbol = 0;
  let counted = 0;
  let unreachable = 0;
  let firstStart = Number.POSITIVE_INFINITY;
  let lastStart = 0;
  let doubtful = doubts.caveats.length > 0 || doubts.accuracy === 'approximate';
  let incomplete = doubts.gaps.length > 0;
  for (const site of sites) {
    if (site.hits === null) {
      if (site.unreachable) unreachable++;
      continue;
    }
    counted++;
    hits += site.hits;
    if (!isSeenBySymbol(site)) missedBySymbol += site.hits;
    for (const caveat of site.caveats) {
      const bearing = bearingOf(caveat, site.hits);
      doubtful ||= bearing === 'unknown';
      incomplete ||= bearing === 'too-few';
    }
    incomplete ||= site.gaps.length > 0;
    firstStart = Math.min(firstStart, site.startedAt);
    lastStart = Math.max(lastStart, site.startedAt);
  }
  const refused = sites.length - counted - unreachable;
  firstStart = Math.min(firstStart, lastStart);
  // Sites that began at different times have no common time base: over the longest one, hits are missing.
  incomplete ||= refused > 0 || firstStart < lastStart;
  const accuracy = doubtful ? 'approximate' : incomplete ? 'lower-bound' : 'exact';
  return { hits, missedBySymbol, accuracy, counted, refused, unreachable, firstStart, lastStart };
}

/** The sites of a whole result, by what became of them. */
export function siteCensus(profile: Profile): { counted: number; refused: number; unreachable: number } {
  const census = { counted: 0, refused: 0, unreachable: 0 };
  // An indirect call is listed once for each target.
  const indirect = new Set<string>();
  for (const { sites } of profile.functions) {
    for (const site of sites) {
      if (site.hits !== null && site.call?.indirect) indirect.add(`${site.module} ${site.section} ${site.address}`);
      else if (site.hits !== null) census.counted++;
      else if (site.unreachable) census.unreachable++;
      else census.refused++;
    }
  }
  return { ...census, counted: census.counted + indirect.size };
}

/** Hits a second, each site over its own time base. */
export function meanRate(sites: readonly ProfileSite[], duration: number): number {
  let rate = 0;
  for (const site of sites) {
    if (site.hits !== null && duration > site.startedAt) rate += site.hits / (duration - site.startedAt);
  }
  return rate;
}

/** Parts of the tallies, the one with the most hits first. */
function ranked(
  tallies: readonly SiteTally[],
  identityOf: (tally: SiteTally) => unknown,
): { members: SiteTally[]; hits: number }[] {
  return [...partition(tallies, (tally) => JSON.stringify(identityOf(tally)))]
    .map(([identity, members]) => ({ identity, members, hits: sumOf(members, (tally) => tally.hits) }))
    .sort((left, right) => right.hits - left.hits || compareText(left.identity, right.identity));
}

function histogramOf(tallies: readonly SiteTally[]): Bucket[] {
  const position = (bucket: Bucket): number => (bucket.low === null ? Number.POSITIVE_INFINITY : Number(bucket.low));
  return ranked(tallies, (tally) => tally.bucket)
    .map(({ members: [{ bucket }], hits }) => ({ low: bucket?.low ?? null, high: bucket?.high ?? null, hits }))
    .sort((left, right) => position(left) - position(right));
}

function groupsOf(sites: readonly ProfileSite[], tallies: readonly SiteTally[], observed: Observed): Group[] {
  const latencyOf = observed.latency ? latencyOfParts(sites) : null;
  return ranked(tallies, (tally) => tally.key).map(({ members, hits }) => ({
    key: members[0].key,
    hits,
    ...(observed.hist !== null && { histogram: histogramOf(members) }),
    ...(latencyOf && { latency: latencyOf(members) }),
  }));
}

export function stacksOf(tallies: readonly SiteTally[]): Stack[] {
  return ranked(tallies, (tally) => tally.stack).map(({ members, hits }) => ({ frames: members[0].stack, hits }));
}

export type Breakdown = Pick<ProfileFunction, 'verdicts' | 'groups' | 'histogram' | 'stacks' | 'untallied' | 'latency'>;

export function isTallied(observed: Observed | null): boolean {
  return (
    observed !== null && (observed.by.length > 0 || observed.hist !== null || observed.stacks || !!observed.latency)
  );
}

/** What `--by`, `--hist`, `--where` and `-K` found at these sites together. */
export function breakdownOf(sites: readonly ProfileSite[], observed: Observed | null): Breakdown {
  if (observed === null) return {};
  const tallies = sites.flatMap((site) => site.tallies ?? []);
  const verdict = (name: keyof Verdicts): number => sumOf(sites, (site) => site.verdicts?.[name] ?? 0);
  return {
    ...(observed.where !== null && {
      verdicts: { matched: verdict('matched'), rejected: verdict('rejected'), unjudged: verdict('unjudged') },
    }),
    ...(observed.by.length > 0 && { groups: groupsOf(sites, tallies, observed) }),
    ...(observed.hist !== null && { histogram: histogramOf(tallies) }),
    ...(observed.latency && { latency: latencyOfSites(sites) }),
    ...(observed.stacks && { stacks: stacksOf(tallies) }),
    ...(isTallied(observed) && { untallied: sumOf(sites, (site) => site.untallied ?? 0) }),
  };
}

/** A function with every figure derived from `sites`. */
export function countedFunction(
  listed: Omit<ListedFunction, 'sites'>,
  sites: readonly ProfileSite[],
  observed: Observed | null,
): ProfileFunction {
  const { name, declared, signature, chosenBy, scope, caveats, gaps } = listed;
  const { hits, accuracy, missedBySymbol } = totalsOf(sites, { caveats, gaps });
  const counted = { name, declared, signature, chosenBy, scope, hits, accuracy, missedBySymbol, caveats, gaps, sites };
  if (observed === null) return counted;
  const withLatency = (site: ProfileSite): ProfileSite =>
    site.hits === null ? site : { ...site, latency: latencyOfSites([site]) };
  return { ...counted, ...breakdownOf(sites, observed), ...(observed.latency && { sites: sites.map(withLatency) }) };
}
