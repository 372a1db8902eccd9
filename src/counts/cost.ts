// The cost of a call from samples ÷ hits: its bounds, and when to give no figure.

import { plural } from '../base/text';
import type { Note } from '../sites/model';
import type { ProfileFunction } from './profile';
import { type CallCost, type CostEvidence, type Sampling, sampleNanoseconds } from './sampling';

/** The bounds are then about −33% and +43%. */
const FEWEST_SAMPLES = 30;
/** A trap empties the pipeline and some of the caches, which slows what follows it by a part of its own time. */
const LEAST_OF_PROBE = 0.25;
/** Of the function's samples: how many may be in doubt. */
const MOST_IN_DOUBT = 0.25;
const MOST_MISSED = 0.5;
/** Beyond this, the figure itself is in doubt, and not only its upper bound. */
const FEW_MISSED = 0.1;
const MANY_MISSED: Note = {
  code: 'samples-lost',
  text: 'it may be too low, since many samples that may be its own were lost; the upper bound includes them',
};
/** With fewer, one call that is cut by an end of the period moves the figure by more than 5%. */
const FEWEST_CALLS = 20;
const FEW_CALLS: Note = {
  code: 'few-calls',
  text: 'there were few calls, and the bounds do not allow for one that was under way when counting began or ended',
};
const NORMAL_95 = 1.959964;

/** What is known of a function's code and does not change with the period. Only `tail-call` allows a figure. */
export const COST_OBSTACLES = ['no-metadata', 'interrupts-off', 'sites-changed', 'probe-unpriced', 'tail-call'];

/** The 95% bounds of a Poisson count, by Wilson and Hilferty's approximation of the chi-square quantiles. */
export function poissonBounds(count: number): { low: number; high: number } {
  const bound = (n: number, deviations: number): number => n * (1 - 1 / (9 * n) + deviations / (3 * Math.sqrt(n))) ** 3;
  return { low: count === 0 ? 0 : bound(count, -NORMAL_95), high: bound(count + 1, NORMAL_95) };
}

function reasonToDecline(evidence: CostEvidence, { hits, sites }: ProfileFunction): Note | null {
  const { samples, probeSamples, maybeProbe, maybeCallees, maybeMissed } = evidence;
  if (hits === 0) return { code: 'no-hits', text: 'no call was counted' };
  const gap = sites.find((site) => site.hits !== null && site.gaps.length > 0)?.gaps[0];
  if (gap !== undefined) return { code: 'hits-missing', text: `some of its calls were not counted (${gap.code})` };
  // More samples would not help, so this comes before their number as soon as it is certain.
  const isDwarfed = (samples < FEWEST_SAMPLES ? poissonBounds(samples).high : samples) < probeSamples * LEAST_OF_PROBE;
  if (isDwarfed || (samples >= FEWEST_SAMPLES && maybeProbe > samples * MOST_IN_DOUBT)) {
    return { code: 'too-small', text: 'it is too small to tell from its probe; count a function that calls it' };
  }
  if (maybeCallees > Math.max(samples * MOST_IN_DOUBT, FEWEST_SAMPLES)) {
    const text = 'it calls other functions, and too many stacks lack callers; build with -fno-omit-frame-pointer';
    return { code: 'stacks-cut-short', text };
  }
  if (samples < FEWEST_SAMPLES) {
    const text = `it has ${plural(samples, 'sample')}, and ${FEWEST_SAMPLES} are needed; run for longer, or raise -F`;
    return { code: 'too-few-samples', text };
  }
  if (maybeMissed <= samples * MOST_MISSED) return null;
  return { code: 'samples-missing', text: 'too many samples that may be its own were lost or could not be placed' };
}

export function judgeCost(
  evidence: CostEvidence,
  obstacle: Note | null,
  counted: ProfileFunction,
  sampling: Sampling,
): CallCost {
  const { samples, ...doubts } = evidence;
  const reason = obstacle !== null && obstacle.code !== 'tail-call' ? obstacle : reasonToDecline(evidence, counted);
  if (reason !== null)
    return { samples, nanoseconds: null, low: null, high: null, share: null, note: reason, ...doubts };
  const perCall = (count: number): number => Math.round((10 * count * sampleNanoseconds(sampling)) / counted.hits) / 10;
  const { low, high } = poissonBounds(samples);
  const doubt =
    doubts.maybeMissed > samples * FEW_MISSED ? MANY_MISSED : counted.hits < FEWEST_CALLS ? FEW_CALLS : null;
  return {
    samples,
    nanoseconds: perCall(samples),
    low: perCall(low - doubts.maybeProbe),
    high: perCall(high + doubts.maybeCallees + doubts.maybeMissed),
    // A function that was added during the run has seen only some of the samples.
    share: counted.sites.some(({ startedAt }) => startedAt > 0) ? null : samples / sampling.samples,
    note: obstacle ?? doubt,
    ...doubts,
  };
}
