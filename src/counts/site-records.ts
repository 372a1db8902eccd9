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

export function marked(record: ProfileSite, kind: 'gaps' | 'caveats', note: Note): ProfileSite {
  const notes = withNote(record[kind], note);
  return notes === record[kind] ? record : { ...record, [kind]: notes };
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
  const text = `--where could not judge ${plural(verdicts.unjudged, 'hit')}: a value was unavailable`;
  return {
    ...(verdicts.unjudged > 0 ? marked(record, 'gaps', { code: 'unjudged', text }) : record),
    ...(observations.where !== null && { verdicts }),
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
