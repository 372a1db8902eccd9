// Groups, histograms, verdicts and stacks as lines of text, for the text report and the TUI's detail pane.

import { plural, printable, withCommas } from '../base/text';
import type { Bucket, Group, Observed, ProfileSite } from '../counts/profile';
import type { Breakdown } from '../counts/totals';
import { alignColumns } from './columns';
import { type GroupStyle, groupTable, restLines, stackLines } from './group-table';
import { durationBucketText, latencySentence, resultGroupText } from './latency-text';
import { bucketText, UNTALLIED } from './wording';

export interface BreakdownStyle extends GroupStyle {
  /** The character that bars are drawn with, and how many of it the longest has. */
  readonly bar: string;
  readonly barWidth: number;
  /** How many stacks, or groups' histograms, are shown before the rest is summed up. */
  readonly details: number;
  /** False where the caveats of durations are explained elsewhere. */
  readonly explainsCaveats: boolean;
}

export function indented(lines: readonly string[]): string[] {
  return lines.map((line) => (line === '' ? line : `  ${line}`));
}

/** Puts in the empty powers of two between the buckets, without which the shape would mislead. */
function withEmptyBuckets(buckets: readonly Bucket[]): Bucket[] {
  const filled: Bucket[] = [];
  let next: bigint | null = null;
  for (const bucket of buckets) {
    if (bucket.low !== null && bucket.high !== null) {
      while (next !== null && next >= 0n && next < BigInt(bucket.low)) {
        const high: bigint = next === 0n ? 0n : 2n * next - 1n;
        if (high >= BigInt(bucket.low)) break;
        filled.push({ low: String(next), high: String(high), hits: 0 });
        next = high + 1n;
      }
      next = BigInt(bucket.high) + 1n;
    }
    filled.push(bucket);
  }
  return filled;
}

function histogramLines(buckets: readonly Bucket[], style: BreakdownStyle, labelOf = bucketText): string[] {
  const tallest = buckets.reduce((most, bucket) => Math.max(most, bucket.hits), 1);
  const rows = withEmptyBuckets(buckets).map((bucket) => [
    labelOf(bucket),
    withCommas(bucket.hits),
    style.bar.repeat(Math.ceil((style.barWidth * bucket.hits) / tallest)),
  ]);
  return alignColumns(rows, ['right', 'right', 'left']);
}

/** Printable lines; none for plain counts. `sites` are those that were broken down. */
export function breakdownLines(
  breakdown: Breakdown,
  sites: readonly ProfileSite[],
  observed: Observed | null,
  style: BreakdownStyle,
): string[] {
  if (observed === null) return [];
  const { verdicts, groups = [], histogram = [], stacks = [], untallied = 0, latency } = breakdown;
  const nameOf = ({ key }: Group): string => resultGroupText(key, style.inProgram);
  const sections: string[][] = [];
  const section = (title: string, body: readonly string[]): void => {
    if (body.length > 0) sections.push([printable(title), ...indented(body)]);
  };
  if (verdicts !== undefined) {
    const [matched, rejected, unjudged] = [verdicts.matched, verdicts.rejected, verdicts.unjudged].map(withCommas);
    section(`Where ${observed.where}:`, [`${matched} matched, ${rejected} rejected, ${unjudged} could not be judged`]);
  }

  if (latency !== undefined && latency.calls + latency.unfinished + latency.untimed > 0) {
    section('Latency:', [
      latencySentence(latency),
      ...(style.explainsCaveats ? latency.caveats : []).map(({ code, text }) => printable(`Caveat [${code}]: ${text}`)),
      ...histogramLines(latency.histogram, style, durationBucketText),
    ]);
  }

  if (style.groups > 0) sections.push(groupTable([{ label: '', breakdown, sites }], observed, style));
  if (groups.length === 0) section(`Histogram of ${observed.hist}:`, histogramLines(histogram, style));
  for (const group of groups.slice(0, style.details)) {
    section(`Histogram of ${observed.hist} for ${nameOf(group)}:`, histogramLines(group.histogram ?? [], style));
    const durations = groups.length > 1 ? (group.latency?.histogram ?? []) : [];
    section(`Latency for ${nameOf(group)}:`, histogramLines(durations, style, durationBucketText));
  }

  const undrawn = groups.slice(style.details).filter((group) => (group.histogram ?? group.latency?.histogram)?.length);
  if (undrawn.length > 0) sections.push([`and the histograms of ${plural(undrawn.length, 'more group')}`]);

  // With groups, each has its own stacks, unless a saved result was trimmed of its tallies.
  if (groups.length === 0 || sites.every(({ tallies }) => tallies === undefined)) {
    section('Stacks:', [
      ...stacks.slice(0, style.details).flatMap(stackLines),
      ...restLines(stacks.slice(style.details), 'stack'),
    ]);
  }
  if (untallied > 0) sections.push([`${plural(untallied, 'hit')} ${UNTALLIED}`]);
  return sections.flat();
}
