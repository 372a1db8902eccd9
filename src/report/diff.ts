// Compares two results by source function and call line. Addresses, hosts and exact line numbers all change from one
// build to the next, so none of them decides what is compared with what.

import { partition } from '../base/collections';
import { compareText } from '../base/text';
import { latencyOfSites } from '../counts/latency';
import { type Accuracy, type Profile, type ProfileFunction, type ProfileSite, SCHEMA } from '../counts/profile';
import { type Doubts, meanRate, NO_DOUBTS, totalsOf } from '../counts/totals';
import { byLargestChange, type Change, type Count, changeOf } from './diff-change';
import { commonGrouping, type GroupChange, groupChanges, groupWarnings } from './diff-groups';
import { comparedPerCall } from './diff-per';
import { hasInexactInstructions } from './lines-text';
import { isSubset, secondsText, tasksText } from './wording';

export interface CallChange extends Change<{ readonly file: string | null; readonly line: number | null }> {
  readonly kind: ProfileSite['kind'];
  /** The function that makes the call; null for out-of-line copies, whose callers are not known. */
  readonly caller: string | null;
  readonly groups?: readonly GroupChange[];
}

/** Of `--lines`. A count is null where it is unknown, or the result does not have the function. */
export interface InstructionChange {
  readonly before: ProfileFunction['instructions'] | null;
  readonly after: ProfileFunction['instructions'] | null;
  readonly change: { readonly self: number | null; readonly total: number | null };
  readonly accuracy: Exclude<Accuracy, 'lower-bound'>;
}

export interface FunctionChange extends Change<Pick<ProfileFunction, 'declared' | 'scope'>> {
  readonly name: string;
  readonly calls: readonly CallChange[];
  readonly groups?: readonly GroupChange[];
  readonly instructions?: InstructionChange;
}

export type RunFacts = Pick<Profile, 'kernel' | 'program' | 'duration' | 'filters' | 'lostHits'>;

export interface Comparison {
  readonly schema: typeof SCHEMA;
  readonly type: 'diff';
  readonly before: RunFacts;
  readonly after: RunFacts;
  /** Why the two may not be comparable. */
  readonly warnings: readonly string[];
  /** Only when both runs had the same `--by`. Every function and call then has `groups`. */
  readonly by?: readonly string[];
  /** With `--per`: the counts that all others are divided by. Every row then has `perCall`. */
  readonly per?: { readonly function: string; readonly before: Count; readonly after: Count };
  readonly functions: readonly FunctionChange[];
}

type Pair<Item> = readonly [Item | null, Item | null];

/** Finding the best shift takes time in the square of this; one function hardly calls another from so many lines. */
const MOST_LINES_SHIFTED = 200;

function pairParts<Item>(
  before: readonly Item[],
  after: readonly Item[],
  keyOf: (item: Item) => string,
): [Item[], Item[]][] {
  const [left, right] = [partition(before, keyOf), partition(after, keyOf)];
  return [...new Set([...left.keys(), ...right.keys()])].map((key) => [left.get(key) ?? [], right.get(key) ?? []]);
}

/** In order if there are as many of each; else nothing says which is which. */
function pairInOrder<Item>(before: readonly Item[], after: readonly Item[]): Pair<Item>[] {
  if (before.length === after.length) return before.map((item, index) => [item, after[index]]);
  return [...before.map((item): Pair<Item> => [item, null]), ...after.map((item): Pair<Item> => [null, item])];
}

function commonestShift(before: readonly number[], after: readonly number[]): number {
  if (Math.max(before.length, after.length) > MOST_LINES_SHIFTED) return 0;
  const votes = new Map([[0, 0]]);
  for (const from of before) for (const to of after) votes.set(to - from, (votes.get(to - from) ?? 0) + 1);
  return [...votes].sort(([a, aVotes], [b, bVotes]) => bVotes - aVotes || Math.abs(a) - Math.abs(b))[0][0];
}

/** Code above moves every line of a function alike. Lines that fit the commonest shift anchor those between them. */
function pairByLine<Item>(
  before: readonly Item[],
  after: readonly Item[],
  lineOf: (item: Item) => number,
): Pair<Item>[] {
  const [left, right] = [before, after].map((items) => items.toSorted((a, b) => lineOf(a) - lineOf(b)));
  const shift = commonestShift(left.map(lineOf), right.map(lineOf));
  const positions = new Map(right.map((item, position) => [lineOf(item), position]));
  const pairs: Pair<Item>[] = [];
  let [leftDone, rightDone] = [0, 0];
  left.forEach((item, index) => {
    const position = positions.get(lineOf(item) + shift) ?? -1;
    if (position < rightDone) return;
    pairs.push(...pairInOrder(left.slice(leftDone, index), right.slice(rightDone, position)), [item, right[position]]);
    [leftDone, rightDone] = [index + 1, position + 1];
  });
  return [...pairs, ...pairInOrder(left.slice(leftDone), right.slice(rightDone))];
}

function baseName(file: string | null | undefined): string {
  return file?.slice(file.lastIndexOf('/') + 1) ?? '';
}

/**
 * Namesakes pair up by their file. Failing that, one on each side is the same function if its file has only changed
 * its folder or is not known; in two different files they are unrelated statics as likely as not.
 */
function pairFunctions(before: Profile, after: Profile): Pair<ProfileFunction>[] {
  return pairParts(before.functions, after.functions, (entry) => entry.name).flatMap(([left, right]) => {
    const pairs = pairParts(left, right, (entry) => entry.declared?.file ?? '').flatMap(([from, to]) =>
      pairByLine(from, to, (entry) => entry.declared?.line ?? 0),
    );
    const gone = pairs.flatMap(([from, to]) => (from !== null && to === null ? [from] : []));
    const come = pairs.flatMap(([from, to]) => (from === null && to !== null ? [to] : []));
    if (gone.length !== 1 || come.length !== 1) return pairs;
    const files = [gone[0], come[0]].map((entry) => baseName(entry.declared?.file));
    if (files[0] !== files[1] && !files.includes('')) return pairs;
    return [...pairs.filter((pair) => !pair.includes(null)), [gone[0], come[0]] as const];
  });
}

function countOf(sites: readonly ProfileSite[], doubts: Doubts, { duration, observed }: Profile): Count {
  const { hits, counted, accuracy } = totalsOf(sites, doubts);
  if (counted === 0) return { hits: null, rate: null, accuracy };
  const rate = duration > 0 ? meanRate(sites, duration) : null;
  return { hits, rate, accuracy, ...(observed?.latency && { latency: latencyOfSites(sites) }) };
}

function groupsOf(
  pair: Pair<Pick<ProfileFunction, 'sites' | 'groups'>>,
  counts: readonly (Count | null)[],
  profiles: readonly [Profile, Profile],
): Pick<FunctionChange, 'groups'> {
  const by = commonGrouping(...profiles);
  if (by === null) return {};
  const sides = pair.map((part, side) => {
    const count = counts[side];
    if (part === null || count === null) return null;
    const { hits, rate, accuracy, latency } = count;
    return {
      count: { hits, rate, accuracy, ...(latency && { latency }) },
      sites: part.sites,
      groups: part.groups,
      duration: profiles[side].duration,
    };
  });
  return { groups: groupChanges(sides, by) };
}

function callChanges(functions: Pair<ProfileFunction>, profiles: readonly [Profile, Profile]): CallChange[] {
  const callerOf = (site: ProfileSite): string | null =>
    site.kind === 'outline' && !site.call ? null : (site.frames?.[0]?.name ?? site.symbol);
  const lineOf = ([site]: readonly ProfileSite[]): number => site.frames?.[0]?.line ?? 0;
  const callerKey = (site: ProfileSite): string => `${site.kind} ${callerOf(site)} ${baseName(site.frames?.[0]?.file)}`;
  const byLine = (sites: ProfileSite[]): ProfileSite[][] => [
    ...partition(sites, (site) => `${lineOf([site])}`).values(),
  ];

  return pairParts(functions[0]?.sites ?? [], functions[1]?.sites ?? [], callerKey)
    .flatMap(([left, right]) => pairByLine(byLine(left), byLine(right), lineOf))
    .map((pair) => {
      const [before, after] = pair.map((sites, side) => {
        if (sites === null) return null;
        const { file = null, line = null } = sites[0].frames?.[0] ?? {};
        return { file, line, ...countOf(sites, functions[side] ?? NO_DOUBTS, profiles[side]) };
      });
      const [site] = pair[0] ?? pair[1] ?? [];
      const groups = groupsOf(
        [pair[0] && { sites: pair[0] }, pair[1] && { sites: pair[1] }],
        [before, after],
        profiles,
      );
      return { kind: site.kind, caller: callerOf(site), ...changeOf(before, after), ...groups };
    })
    .sort(byLargestChange);
}

function instructionChange(pair: Pair<ProfileFunction>): Pick<FunctionChange, 'instructions'> {
  const [before, after] = pair.map((entry) => entry?.instructions ?? null);
  if (before === null && after === null) return {};
  const [self, total] = (['self', 'total'] as const).map((part) => {
    const [from, to] = [before?.[part] ?? null, after?.[part] ?? null];
    return from === null || to === null ? null : to - from;
  });
  const accuracy = pair.some((entry) => entry !== null && hasInexactInstructions(entry)) ? 'approximate' : 'exact';
  return { instructions: { before, after, change: { self, total }, accuracy } };
}

export function runWarnings(before: Profile, after: Profile, fairer: string | null): string[] {
  const warnings: string[] = [];
  if (fairer !== null && Math.abs(before.duration - after.duration) > 0.1 * Math.max(before.duration, after.duration)) {
    const durations = `${secondsText(before.duration)} and ${secondsText(after.duration)}`;
    warnings.push(`The runs lasted ${durations}: unless they did the same work, compare ${fairer}.`);
  }
  // One pid in place of another is the same kind of filter.
  const [from, to] = [before, after].map((profile) =>
    tasksText({ filters: profile.filters.map((filter) => filter.replace(/^([pt]id) \d+$/, '$1')) }),
  );
  if (from !== to) warnings.push('The runs counted different tasks.');
  return warnings;
}

function warningsOf(
  before: Profile,
  after: Profile,
  functions: readonly FunctionChange[],
  isPerCall: boolean,
): string[] {
  const warnings = runWarnings(before, after, isPerCall ? null : 'rates and not hits');
  if ((before.observed?.where ?? null) !== (after.observed?.where ?? null)) {
    warnings.push('The runs had different --where conditions.');
  }
  if ((before.code === undefined) !== (after.code === undefined)) warnings.push('Only one of the runs had --lines.');
  if (functions.some((entry) => [entry.before, entry.after].some((side) => side !== null && isSubset(side)))) {
    warnings.push("Some counts cover only some of their function's sites, and are not its total.");
  }
  return [...warnings, ...groupWarnings(before, after)];
}

/** `per` names the function by whose calls every count is divided as well. */
export function compareProfiles(before: Profile, after: Profile, per?: string): Comparison {
  const profiles = [before, after] as const;
  const functions = pairFunctions(before, after)
    .map((pair): FunctionChange => {
      const [from, to] = pair.map(
        (entry, side) =>
          entry && { declared: entry.declared, scope: entry.scope, ...countOf(entry.sites, entry, profiles[side]) },
      );
      return {
        name: (pair[0] ?? pair[1])?.name ?? '',
        ...changeOf(from, to),
        calls: callChanges(pair, profiles),
        ...groupsOf(pair, [from, to], profiles),
        ...instructionChange(pair),
      };
    })
    .sort((left, right) => byLargestChange(left, right) || compareText(left.name, right.name));
  const [from, to] = profiles.map(({ kernel, program, duration, filters, lostHits }) => ({
    kernel,
    program,
    duration,
    filters,
    lostHits,
  }));
  const by = commonGrouping(before, after);
  const comparison: Comparison = {
    schema: SCHEMA,
    type: 'diff',
    before: from,
    after: to,
    warnings: warningsOf(before, after, functions, per !== undefined),
    ...(by !== null && { by }),
    functions,
  };
  return per === undefined ? comparison : { ...comparison, ...comparedPerCall(functions, before, after, per) };
}
