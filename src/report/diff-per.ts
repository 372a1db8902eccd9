// `diff --per`: each count over the calls of one function, so that runs of unequal work can be compared.

import { InlinetraceError } from '../base/error';
import { someOf } from '../base/text';
import type { Profile } from '../counts/profile';
import { meanRate } from '../counts/totals';
import type { Change, Count, PerCall } from './diff-change';
import { functionLabels } from './wording';

type Row = Change<unknown> & { readonly groups?: readonly Change<unknown>[] };

function divisorOf(profile: Profile, name: string, side: string): Count & { readonly hits: number } {
  const labelled = [...functionLabels(profile.functions)];
  const found = labelled.find(([, label]) => label === name)?.[0];
  if (found === undefined) {
    const namesakes = labelled.filter(([entry]) => entry.name === name);
    const labels = (namesakes.length > 0 ? namesakes : labelled).map(([, label]) => label);
    throw new InlinetraceError(
      'not-found',
      `--per ${name} names no single function of the ${side} result. Give one of ${someOf(labels)}.`,
    );
  }
  if (found.hits === 0)
    throw new InlinetraceError(
      'usage',
      `--per needs calls to divide by, and ${name} has no hits in the ${side} result.`,
    );
  const rate = profile.duration > 0 ? meanRate(found.sites, profile.duration) : null;
  return { hits: found.hits, rate, accuracy: found.accuracy };
}

/** Counts that began at different times are compared by their rates, which only estimates the ratio. */
function ratioOf(count: Count | null, divisor: Count & { hits: number }): { value: number; isExact: boolean } | null {
  if (count?.hits == null) return null;
  const ofHits = count.hits / divisor.hits;
  const ofRates = count.rate !== null && divisor.rate ? count.rate / divisor.rate : ofHits;
  if (Math.abs(ofRates - ofHits) > 1e-9 * ofHits) return { value: ofRates, isExact: false };
  return { value: ofHits, isExact: count.accuracy === 'exact' && divisor.accuracy === 'exact' };
}

/** Every row gains `perCall`, and the largest change of that comes first. */
export function comparedPerCall<Entry extends Row & { readonly calls: readonly Row[] }>(
  rows: readonly Entry[],
  before: Profile,
  after: Profile,
  name: string,
) {
  const per = { function: name, before: divisorOf(before, name, 'first'), after: divisorOf(after, name, 'second') };
  const perCallOf = (row: Change<unknown>): PerCall => {
    const [from, to] = [ratioOf(row.before, per.before), ratioOf(row.after, per.after)];
    return {
      before: from?.value ?? null,
      after: to?.value ?? null,
      change: from && to && to.value - from.value,
      accuracy: [from, to].every((side) => side?.isExact ?? true) ? 'exact' : 'approximate',
    };
  };
  const size = ({ before: from, after: to }: PerCall): number => Math.abs((to ?? 0) - (from ?? 0));
  const divided = <Each extends Row>(parts: readonly Each[]): Each[] =>
    parts
      .map((row) => ({ ...row, perCall: perCallOf(row), ...(row.groups && { groups: divided(row.groups) }) }))
      .sort((left, right) => size(right.perCall) - size(left.perCall));
  const functions = divided(rows).map((entry) => ({ ...entry, calls: divided(entry.calls) }));
  return { per, functions };
}
