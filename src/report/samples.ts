// A profile as weighted call paths: what pprof, callgrind and folded stacks are made from.
//
// Viewers add a callee's weight to its callers', which suits time and not calls: a function that ran 10 times, with
// 500 hits inlined into it, would show 510. So where a counted function appears as a caller it takes another name,
// `f [caller]`, and under its own name both its flat and its cumulative figure are its hits.

import { sumOf } from '../base/collections';
import { printable, withCommas } from '../base/text';
import { isInlineFrame, type StackFrame } from '../counts/observations';
import type { Profile, ProfileFunction, ProfileSite, SiteTally } from '../counts/profile';
import { totalsOf } from '../counts/totals';
import {
  bucketText,
  countSentence,
  functionLabels,
  isSubset,
  rankedFunctions,
  runSummary,
  UNTALLIED,
  valueText,
} from './wording';

/** Its text is printable. */
export interface PathFrame {
  readonly name: string;
  readonly file: string | null;
  readonly line: number | null;
  /** Whether its code is part of the next frame's. */
  readonly inlined: boolean;
}

export interface Sample {
  readonly function: ProfileFunction;
  readonly site: ProfileSite;
  /** The counted function, then its callers outwards. */
  readonly path: readonly PathFrame[];
  /** The `--by` values and the `--hist` bucket, as printable names and values. */
  readonly labels: readonly (readonly [string, string])[];
  readonly hits: number;
}

function pathFrame(name: string, place: Pick<StackFrame, 'file' | 'line'> | null, inlined: boolean): PathFrame {
  const file = place?.file ?? null;
  return { name: printable(name), file: file === null ? null : printable(file), line: place?.line ?? null, inlined };
}

/** Metadata without inline chains still knows the host. */
function inlineCallers(site: ProfileSite): Pick<StackFrame, 'name' | 'file' | 'line'>[] {
  if (site.frames !== null) return [...site.frames];
  return site.kind === 'inline' && site.symbol !== null ? [{ name: site.symbol, file: null, line: null }] : [];
}

/** These formats have no place for a frame's module, which is all that is known of code without a symbol. */
function withFileAsName(frame: StackFrame): StackFrame {
  return frame.name === '[unknown]' && frame.module !== null ? { ...frame, name: `[${frame.module}]` } : frame;
}

function tallyLabels(tally: SiteTally, profile: Profile): [string, string][] {
  const labels = Object.entries(tally.key).map(([name, value]): [string, string] => [name, valueText(value)]);
  const hist = profile.observed?.hist ?? null;
  if (hist !== null) labels.push([`hist(${hist})`, bucketText(tally.bucket ?? { low: null, high: null })]);
  return labels.map(([name, value]) => [printable(name), printable(value)]);
}

/** One sample for each site that has hits; with `splitByTally`, one for each of its groups, buckets and stacks. */
export function samplesOf(profile: Profile, splitByTally: boolean): Sample[] {
  const countedNames = new Set(profile.functions.map((entry) => entry.name));
  const callerFrame = (frame: Pick<StackFrame, 'name' | 'file' | 'line'>, inlined: boolean): PathFrame =>
    pathFrame(countedNames.has(frame.name) ? `${frame.name} [caller]` : frame.name, frame, inlined);

  const samples: Sample[] = [];
  for (const [entry, label] of functionLabels(profile.functions)) {
    for (const site of entry.sites) {
      if (!site.hits) continue;
      const callers = inlineCallers(site);
      const leaf = pathFrame(label, entry.declared, callers.length > 0 && !site.call);
      const inlinePath = [leaf, ...callers.map((frame, index) => callerFrame(frame, index < callers.length - 1))];
      const tallies = splitByTally ? (site.tallies ?? []) : [];
      for (const tally of tallies) {
        const stack = tally.stack?.slice(1).map((frame) => callerFrame(withFileAsName(frame), isInlineFrame(frame)));
        const path = stack?.length ? [leaf, ...stack] : inlinePath;
        samples.push({ function: entry, site, path, labels: tallyLabels(tally, profile), hits: tally.hits });
      }
      const rest = site.hits - sumOf(tallies, (tally) => tally.hits);
      const labels = splitByTally && site.tallies ? [['group', UNTALLIED] as const] : [];
      if (rest > 0) samples.push({ function: entry, site, path: inlinePath, labels, hits: rest });
    }
  }
  return samples;
}

const DOUBTS_LISTED = 40;

/** Printable comment lines for a format that has no place for accuracy or scope beside its numbers. */
export function profileComments(profile: Profile): string[] {
  if (profile.paths !== undefined) return runSummary(profile).map(printable);
  const labels = functionLabels(profile.functions);
  const qualified = rankedFunctions(profile).filter((entry) => entry.accuracy !== 'exact' || isSubset(entry));
  // Doubts come first, so that they are not the ones cut off.
  qualified.sort((left, right) => Number(left.accuracy === 'exact') - Number(right.accuracy === 'exact'));
  const lines = qualified
    .slice(0, DOUBTS_LISTED)
    .map((entry) => `${labels.get(entry)}: ${countSentence(totalsOf(entry.sites, entry), entry.scope)}`);
  const rest = qualified.length - lines.length;
  const conclusion =
    rest > 0
      ? `${withCommas(rest)} more counts are inexact or cover only some sites: see the text report.`
      : `Every ${lines.length > 0 ? 'other ' : ''}count is an exact total.`;
  return [...runSummary(profile), ...lines, conclusion].map(printable);
}
