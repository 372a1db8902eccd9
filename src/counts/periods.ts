// Arithmetic on the periods of one run. The tracer's counts only ever grow; intervals and the TUI's reset are
// differences between two of its profiles, and a saved stream of intervals is read back as their sum.

import { sumOf } from '../base/collections';
import type { Note } from '../sites/model';
import { combineCode, withCodeFigures } from './code/figures';
import type { Profile, ProfileSite, SiteTally } from './profile';
import { withSamplesCombined } from './sampled-periods';
import { marked, UNPLACED_LOSS, unmarked, withBalanceChecked, withNotesOfBoth, withNotesSince } from './site-records';
import { countedFunction } from './totals';

type Operation = (later: number, earlier: number) => number;

// A count with a negative weight can step back by one between two readings.
const subtract: Operation = (later, earlier) => Math.max(0, later - earlier);
const add: Operation = (later, earlier) => later + earlier;

function combineFields<Fields extends Readonly<Record<keyof Fields, number>>>(
  later: Fields,
  earlier: Fields | null | undefined,
  operation: Operation,
): Fields {
  const names = Object.keys(later) as (keyof Fields)[];
  return Object.fromEntries(names.map((name) => [name, operation(later[name], earlier?.[name] ?? 0)])) as Fields;
}

function combineTallies(later: readonly SiteTally[], earlier: readonly SiteTally[], operation: Operation): SiteTally[] {
  const identity = ({ key, bucket, stack, duration, unfinished }: SiteTally): string =>
    JSON.stringify([key, bucket, stack, duration?.low, unfinished]);
  const tallies = new Map(later.map((tally) => [identity(tally), tally]));
  for (const tally of earlier) {
    const id = identity(tally);
    const [other, { duration }] = [tallies.get(id), tally];
    const nanoseconds = operation(other?.duration?.nanoseconds ?? 0, duration?.nanoseconds ?? 0);
    const hits = operation(other?.hits ?? 0, tally.hits);
    tallies.set(id, { ...tally, hits, ...(duration && { duration: { ...duration, nanoseconds } }) });
  }
  return [...tallies.values()].filter((tally) => tally.hits > 0);
}

/** A forgotten group's hits move to `untallied`, so only the two together always grow. */
function combineTallied(later: ProfileSite, earlier: ProfileSite, operation: Operation): Partial<ProfileSite> {
  const tallies = combineTallies(later.tallies ?? [], earlier.tallies ?? [], operation);
  const rest = (field: 'untallied' | 'untalliedNanoseconds', amountOf: (tally: SiteTally) => number): number => {
    const whole = (site: ProfileSite): number => (site[field] ?? 0) + sumOf(site.tallies ?? [], amountOf);
    return subtract(operation(whole(later), whole(earlier)), sumOf(tallies, amountOf));
  };
  return {
    tallies,
    untallied: rest('untallied', ({ hits }) => hits),
    ...(later.untalliedNanoseconds !== undefined && {
      untalliedNanoseconds: rest('untalliedNanoseconds', ({ duration }) => duration?.nanoseconds ?? 0),
    }),
  };
}

function combineSites(later: ProfileSite, earlier: ProfileSite, startedAt: number, operation: Operation): ProfileSite {
  const isBlank = (site: ProfileSite): boolean => !site.verdicts && site.probes.every((probe) => !probe.hits);
  if (later.hits === null || (later.startedAt === startedAt && !earlier.hits && isBlank(earlier))) return later;
  const probes = later.probes.map((probe, index) => ({
    ...probe,
    hits: operation(probe.hits ?? 0, earlier.probes[index]?.hits ?? 0),
  }));
  // A step back shows in no interval's hits, so their sum would be too high. The probes' own counts only ever grow.
  const hits = probes.some(({ weight }) => weight < 0)
    ? Math.max(
        0,
        sumOf(probes, (probe) => probe.weight * probe.hits),
      )
    : operation(later.hits, earlier.hits ?? 0);
  return {
    ...later,
    startedAt,
    hits,
    probes,
    ...(later.verdicts && { verdicts: combineFields(later.verdicts, earlier.verdicts, operation) }),
    ...(later.tallies && combineTallied(later, earlier, operation)),
  };
}

function combine(
  later: Profile,
  earlier: Profile,
  operation: Operation,
  siteOf: (later: ProfileSite, earlier: ProfileSite | undefined) => ProfileSite,
): Profile {
  let byId: Map<string, ProfileSite> | undefined;
  // A site is nearly always where it was, and a live view looks for thousands of them every second.
  const find = (id: string, expected: ProfileSite | undefined): ProfileSite | undefined => {
    if (expected?.id === id) return expected;
    byId ??= new Map(earlier.functions.flatMap(({ sites }) => sites.map((site) => [site.id, site] as const)));
    return byId.get(id);
  };
  return withCodeFigures({
    ...later,
    ...(later.code && { code: combineCode(later.code, earlier.code, operation) }),
    duration: operation(later.duration, earlier.duration),
    lostHits: later.lostHits === null ? null : operation(later.lostHits, earlier.lostHits ?? 0),
    events: later.events && combineFields(later.events, earlier.events, operation),
    functions: later.functions.map((entry, position) => {
      const sites = entry.sites.map((site, index) =>
        siteOf(site, find(site.id, earlier.functions[position]?.sites[index])),
      );
      return countedFunction(entry, sites, later.observed);
    }),
  });
}

/** What was counted after `earlier`. Both count from the start of the run. */
export function profileSince(later: Profile, earlier: Profile): Profile {
  const hasLost = (later.lostHits ?? 0) > (earlier.lostHits ?? 0);
  const isLoss = ({ code, endedAt = Infinity }: Note): boolean =>
    code === UNPLACED_LOSS.code && endedAt > earlier.duration;
  const isUnplaced = hasLost && !later.functions.some(({ sites }) => sites.some(({ gaps }) => gaps.some(isLoss)));
  const withLosses = (site: ProfileSite): ProfileSite => {
    if (isUnplaced && site.hits !== null) return withBalanceChecked(marked(site, 'gaps', UNPLACED_LOSS));
    return hasLost ? site : unmarked(site, 'gaps', ({ text }) => text === UNPLACED_LOSS.text);
  };
  const difference = combine(later, earlier, subtract, (whole, before) => {
    const site = withLosses(whole);
    const startedAt = subtract(site.startedAt, earlier.duration);
    // A site that was detached and attached again has started from zero.
    const isSameCount = before !== undefined && before.startedAt === site.startedAt;
    return isSameCount
      ? withNotesSince(combineSites(site, before, startedAt, subtract), before)
      : { ...site, startedAt };
  });
  return { ...withSamplesCombined(difference, [later, earlier], subtract), start: earlier.duration };
}

/** Two consecutive intervals as one. */
export function joinIntervals(earlier: Profile, later: Profile): Profile {
  const sum = combine(later, earlier, add, (site, before) =>
    before === undefined
      ? { ...site, startedAt: site.startedAt + earlier.duration }
      : withNotesOfBoth(combineSites(site, before, before.startedAt, add), before),
  );
  return { ...withSamplesCombined(sum, [later, earlier], add), start: earlier.start };
}
