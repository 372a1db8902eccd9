// One row of a comparison: two counts, and what can be said of their difference.

import type { Accuracy, Latency } from '../counts/profile';

export interface Count {
  /** Null when no site was counted. */
  readonly hits: number | null;
  readonly rate: number | null;
  readonly accuracy: Accuracy;
  /** Of a run with `--latency`. */
  readonly latency?: Latency;
}

/** Hits for each call of the function of `--per`. A side is null where it has no count. */
export interface PerCall {
  readonly before: number | null;
  readonly after: number | null;
  readonly change: number | null;
  readonly accuracy: Exclude<Accuracy, 'lower-bound'>;
}

export interface Change<Side> {
  /** Null where the result does not have it, which is not the same as no hits. */
  readonly before: (Side & Count) | null;
  readonly after: (Side & Count) | null;
  /** Null unless both sides have a count. */
  readonly change: number | null;
  readonly accuracy: Exclude<Accuracy, 'lower-bound'> | null;
  readonly perCall?: PerCall;
}

/** The difference of two lower bounds is no bound at all. */
export function changeOf<Side>(before: (Side & Count) | null, after: (Side & Count) | null): Change<Side> {
  if (before?.hits == null || after?.hits == null) return { before, after, change: null, accuracy: null };
  const isExact = before.accuracy === 'exact' && after.accuracy === 'exact';
  return { before, after, change: after.hits - before.hits, accuracy: isExact ? 'exact' : 'approximate' };
}

export function byLargestChange(left: Change<unknown>, right: Change<unknown>): number {
  const size = ({ before, after }: Change<unknown>): number => Math.abs((after?.hits ?? 0) - (before?.hits ?? 0));
  return size(right) - size(left);
}
