// A site's record in a running count. It is replaced only when it changes: a live view reads thousands of them every
// second, most of them idle, and can tell those by identity.

import { sumOf } from '../base/collections';
import { plural } from '../base/text';
import type { Note, Probe, Site } from '../sites/model';
import { listedProbe, listedSite } from './listing';
import type { Observations, Tally } from './observations';
import type { ProbeMechanism, ProfileSite } from './profile';
import { isTallied } from './totals';

export const NOT_ATTACHED: Note = { code: 'not-attached', text: 'The run ended before this site was attached.' };
const UNBALANCED: Note = {
  code: 'unbalanced',
  text: 'the count is a difference of probes, and these did not all see the same executions',
};

export const UNPLACED_LOSS: Note = { code: 'lost-hits', text: 'The kernel lost hits, and cannot say at which sites.' };
/** Of each code. A run of months would otherwise gather thousands. */
const ENDED_NOTES_KEPT = 4;

export interface SiteOutcome {
  /** The probes really used, which may differ from the site's plan. None if it is refused or unreachable. */
  readonly probes: readonly { readonly probe: Probe; readonly via: ProbeMechanism }[];
  readonly refused: Note | null;
  readonly caveats: readonly Note[];
}

/** The record of a site that has not been hit yet. */
export function newRecord(site: Site, { probes, refused, caveats }: SiteOutcome): ProfileSite {
  const listed = listedSite(site);
  const isCounted = probes.length > 0;
  const unreachable = !isCounted && listed.unreachable;
  return {
    ...listed,
    probes: probes.map(({ probe, via }) => ({ ...listedProbe(site, probe, via), hits: 0 })),
    caveats,
    refused: isCounted || unreachable ? null : (refused ?? listed.refused ?? NOT_ATTACHED),
    unreachable,
    hits: isCounted ? 0 : null,
    gaps: [],
    startedAt: 0,
  };
}

function weightedSum(probes: ProfileSite['probes']): number {
  return sumOf(probes, ({ weight, hits }) => weight * (hits ?? 0));
}

/** `executions` are those of the record's nth probe. */
export function recounted(record: ProfileSite, executions: (index: number) => number): ProfileSite {
  if (record.probes.every(({ hits }, index) => hits === executions(index))) return record;
  const probes = record.probes.map((probe, index) => ({ ...probe, hits: executions(index) }));
  return { ...record, probes, hits: Math.max(0, weightedSum(probes)) };
}

export function withNote(notes: readonly Note[], note: Note): readonly Note[] {
  return notes.some(({ text }) => text === note.text) ? notes : [...notes, note];
}

/** A note takes the place of one with the same text, which it ends or opens again. */
export function marked(record: ProfileSite, kind: 'gaps' | 'caveats', note: Note): ProfileSite {
  const same = record[kind].find(({ text }) => text === note.text);
  if (same !== undefined && same.endedAt === note.endedAt) return record;
  const notes =
    same === undefined ? [...record[kind], note] : record[kind].map((each) => (each === same ? note : each));
  const outdated = notes
    .filter(({ code, endedAt }) => code === note.code && endedAt !== undefined)
    .sort((left, right) => (right.endedAt ?? 0) - (left.endedAt ?? 0))
    .slice(ENDED_NOTES_KEPT);
  return { ...record, [kind]: notes.filter((each) => !outdated.includes(each)) };
}

export function unmarked(record: ProfileSite, kind: 'gaps' | 'caveats', goes: (note: Note) => boolean): ProfileSite {
  return record[kind].some(goes) ? { ...record, [kind]: record[kind].filter((note) => !goes(note)) } : record;
}

export function withUnjudgedMarked(record: ProfileSite): ProfileSite {
  const unjudged = record.verdicts?.unjudged ?? 0;
  if (record.verdicts === undefined) return record;
  const text = `--where could not judge ${plural(unjudged, 'hit')}: a value was unavailable`;
  const others = unmarked(record, 'gaps', ({ code }) => code === 'unjudged');
  return unjudged > 0 ? marked(others, 'gaps', { code: 'unjudged', text }) : others;
}

/** Takes a period's record with the notes of the whole run, and leaves those that bear on the period. */
export function withNotesSince(record: ProfileSite, earlier: ProfileSite): ProfileSite {
  if (record.gaps.length + record.caveats.length === 0) return record;
  const before = [...earlier.gaps, ...earlier.caveats];
  const isOver = ({ text, endedAt }: Note): boolean =>
    endedAt !== undefined && before.some((note) => note.text === text && note.endedAt === endedAt);
  const current = withUnjudgedMarked(unmarked(unmarked(record, 'gaps', isOver), 'caveats', isOver));
  const isBalanced = current.gaps.length === 0 && weightedSum(current.probes) >= 0;
  return isBalanced ? unmarked(current, 'caveats', ({ code }) => code === UNBALANCED.code) : current;
}

/** Takes the record of two periods with the later one's notes, and adds the earlier one's. */
export function withNotesOfBoth(record: ProfileSite, earlier: ProfileSite): ProfileSite {
  if (earlier.gaps.length + earlier.caveats.length === 0) return record;
  let joined = { ...record, gaps: earlier.gaps, caveats: earlier.caveats };
  for (const kind of ['gaps', 'caveats'] as const) for (const note of record[kind]) joined = marked(joined, kind, note);
  return withUnjudgedMarked(joined);
}

export function subtracts({ probes }: ProfileSite): boolean {
  return probes.some(({ weight }) => weight < 0);
}

/** A hit that a subtracted probe misses makes the count too high, so a gap no longer means a lower bound. */
export function withBalanceChecked(record: ProfileSite): ProfileSite {
  const isUnbalanced = subtracts(record) && (record.gaps.length > 0 || weightedSum(record.probes) < 0);
  return isUnbalanced ? marked(record, 'caveats', UNBALANCED) : record;
}

/**
 * While a run counts, its tallies are read a moment after its counters and may be ahead of them. The later reading is
 * taken, so that no group outgrows its function. Which of several probes had the extra hits is not known.
 */
function caughtUp(record: ProfileSite, tallied: number, mayLag: boolean): ProfileSite {
  if (tallied === record.hits || (mayLag && tallied < (record.hits ?? 0))) return record;
  const [first, ...others] = record.probes;
  const probes = others.length === 0 ? [{ ...first, hits: Math.floor(tallied / first.weight) }] : record.probes;
  return { ...record, probes, hits: tallied };
}

export function withObservations(
  counted: ProfileSite,
  observations: Observations,
  tallies: readonly Tally[],
): ProfileSite {
  if (counted.hits === null) return counted;
  const untallied = observations.untallied.get(counted.id) ?? 0;
  const { timing, untalliedNanoseconds } = observations.timings?.get(counted.id) ?? {};
  // A call that is in the hits and not yet in a tally would be in the mean without its time.
  const record = caughtUp(counted, sumOf(tallies, (tally) => tally.hits) + untallied, !observations.latency);
  const verdicts = { rejected: 0, unjudged: 0, ...observations.verdicts.get(record.id), matched: record.hits ?? 0 };
  return {
    ...(observations.where === null ? record : withUnjudgedMarked({ ...record, verdicts })),
    ...(timing && { timing }),
    ...(observations.latency && { untalliedNanoseconds }),
    ...(isTallied(observations) && {
      tallies: tallies.map(({ siteKey, values, ...tally }) => ({
        key: Object.fromEntries(observations.by.map((name, index) => [name, values[index]])),
        ...tally,
      })),
      untallied,
    }),
  };
}
