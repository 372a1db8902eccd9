// Compares the `--by` groups of two results, by their values.

import { sumOf } from '../base/collections';
import { compareText } from '../base/text';
import { latencyOf, latencyOfParts } from '../counts/latency';
import type { GroupKey, Latency, Profile, ProfileSite, SiteTally } from '../counts/profile';
import { byLargestChange, type Change, type Count, changeOf } from './diff-change';

export interface GroupChange extends Change<unknown> {
  /** Null for the hits that are in no group. */
  readonly key: GroupKey | null;
}

/** One side of a row of the comparison, with the sites that it covers. */
export interface GroupedSide {
  readonly count: Count;
  readonly sites: readonly ProfileSite[];
  readonly duration: number;
  /** Stand in for the sites' tallies, where a script has trimmed those away. */
  readonly groups?: readonly { readonly key: GroupKey; readonly hits: number }[] | undefined;
}

/** The expressions that both runs were grouped by; null unless they are the same ones, in any order. */
export function commonGrouping(before: Profile, after: Profile): readonly string[] | null {
  const [from, to] = [before, after].map(({ observed }) => new Set(observed?.by));
  return from.size > 0 && from.size === to.size && [...from].every((name) => to.has(name)) ? [...from] : null;
}

/** What the runs gathered and the comparison leaves out. */
export function groupWarnings(before: Profile, after: Profile): string[] {
  const warnings: string[] = [];
  const observed = [before.observed, after.observed];
  if (commonGrouping(before, after) === null && observed.some((side) => side?.by.length)) {
    const [from, to] = observed.map((side) => side?.by.join(', ') || 'nothing');
    warnings.push(`Groups are not compared, since one run was grouped by ${from} and the other by ${to}.`);
  }
  const [wasRaw, isRaw] = [before, after].map(({ notes }) => notes.some(({ code }) => code === 'network-order'));
  if (wasRaw !== isRaw && commonGrouping(before, after) !== null) {
    warnings.push(
      'One run kept a value in network byte order. If the other was saved from the TUI, their groups do not match: group by ntohs() or ntohl() in both.',
    );
  }
  if (observed.some((side) => side?.hist || side?.stacks)) warnings.push('Histograms and stacks are not compared.');
  return warnings;
}

interface Share {
  readonly key: GroupKey | null;
  hits: number;
  rate: number;
  readonly tallies: SiteTally[];
}

const UNGROUPED = '';

function sharesOf({ count, sites, duration, groups }: GroupedSide, by: readonly string[]): Map<string, Share> {
  const shares = new Map<string, Share>();
  const add = (from: GroupKey | null, hits: number, seconds: number): Share => {
    const key = from && Object.fromEntries(by.map((name) => [name, from[name] ?? null]));
    const identity = key === null ? UNGROUPED : JSON.stringify(key);
    const share = shares.get(identity) ?? { key, hits: 0, rate: 0, tallies: [] };
    share.hits += hits;
    share.rate += seconds > 0 ? hits / seconds : 0;
    shares.set(identity, share);
    return share;
  };
  if (groups !== undefined && !sites.some((site) => site.tallies))
    for (const { key, hits } of groups) add(key, hits, duration);
  for (const { tallies = [], startedAt } of sites)
    for (const tally of tallies) add(tally.key, tally.hits, duration - startedAt).tallies.push(tally);
  const rest = (count.hits ?? 0) - sumOf([...shares.values()], ({ hits }) => hits);
  if (rest > 0) add(null, rest, duration);
  return shares;
}

/** Null unless the side was timed. */
function latencyFinder(side: GroupedSide | null): ((share: Share | undefined) => Latency) | null {
  if (side?.count.latency === undefined) return null;
  const ofTallies = latencyOfParts(side.sites);
  const ofUngrouped = (): Latency => latencyOf(side.sites.map((site) => ({ site, tallies: [], isWhole: true })));
  return (share) => (share?.key === null ? ofUngrouped() : ofTallies(share?.tallies ?? []));
}

/** The largest change first. A value that a counted side never saw has no hits there; it is not absent. */
export function groupChanges(sides: readonly (GroupedSide | null)[], by: readonly string[]): GroupChange[] {
  const shares = sides.map((side) => (side === null ? new Map<string, Share>() : sharesOf(side, by)));
  const latencies = sides.map(latencyFinder);
  const keys = new Map(shares.flatMap((side) => [...side].map(([identity, { key }]) => [identity, key] as const)));
  return [...keys]
    .sort(([left], [right]) => compareText(left, right))
    .map(([identity, key]) => {
      const [before, after] = sides.map((side, index): Count | null => {
        if (side === null || side.count.hits === null) return side?.count ?? null;
        const { hits, rate } = shares[index].get(identity) ?? { hits: 0, rate: 0 };
        const latency = latencies[index]?.(shares[index].get(identity));
        // Hits that are in no group may belong to any.
        const mayLack = key !== null && shares[index].has(UNGROUPED) && side.count.accuracy === 'exact';
        return {
          hits,
          rate: side.count.rate === null ? null : rate,
          accuracy: mayLack ? 'lower-bound' : side.count.accuracy,
          ...(latency && { latency }),
        };
      });
      return { key, ...changeOf(before, after) };
    })
    .sort(byLargestChange);
}
