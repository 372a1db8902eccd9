// The groups of `--by` as a table with one heading, and under each group its own stacks.

import { partition, sumOf } from '../base/collections';
import { plural, printable, withCommas } from '../base/text';
import { isInlineFrame, type StackFrame } from '../counts/observations';
import type { GroupKey, Observed, ProfileSite, SiteTally } from '../counts/profile';
import { type Breakdown, stacksOf } from '../counts/totals';
import { alignColumns, textWidth, wrapText } from './columns';
import { meanText, resultText } from './latency-text';
import { NO_STACK, percentText, placeText, stackFrameText, valueText } from './wording';

/** A longer expression would push the values aside, so its column gets a number. */
const WIDEST_HEADING = 36;
const STACKS_OF_GROUP = 3;
/** How much of each end of a deep kernel stack is shown under a group. */
const KERNEL_FRAMES = { inner: 7, outer: 4 };

export function restLines(rest: readonly { hits: number }[], noun: string): string[] {
  if (rest.length === 0) return [];
  const hits = sumOf(rest, (item) => item.hits);
  return [`and ${plural(hits, 'hit')} in ${plural(rest.length, `more ${noun}`)}`];
}

/** `by` has the columns' names. */
export function valueCells(key: GroupKey, by: readonly string[], inProgram: boolean): string[] {
  return by.map((name) => (name === '$retval' ? resultText(key[name], inProgram) : valueText(key[name]) || '""'));
}

export function valueHeadings(by: readonly string[]): { headings: string[]; legend: string[] } {
  const isLong = (name: string, index: number): boolean => index < by.length - 1 && textWidth(name) > WIDEST_HEADING;
  return {
    headings: by.map((name, index) => (isLong(name, index) ? `#${index + 1}` : name)),
    legend: by.flatMap((name, index) => (isLong(name, index) ? printable(`#${index + 1} is ${name}`) : [])),
  };
}

/** Names only, but for the line that calls the counted function. Beyond the first two symbols, no inline frames. */
function shortStackText(frames: readonly StackFrame[] | null): string {
  if (frames === null) return NO_STACK;
  let symbols = 0;
  const kept = frames.filter((frame) => (isInlineFrame(frame) ? symbols < 2 : ++symbols));
  const isKernel = ({ module, name }: StackFrame): boolean =>
    (module ?? 'vmlinux') === 'vmlinux' && !name.startsWith('[');
  const middle = new Set(kept.slice(KERNEL_FRAMES.inner).filter(isKernel).slice(0, -KERNEL_FRAMES.outer));
  return kept
    .flatMap((frame, index) => {
      if (middle.size > 1 && middle.has(frame)) return middle.has(kept[index - 1]) ? [] : '...';
      return index === 1 && frame.file ? `${frame.name} (${placeText(frame)})` : frame.name;
    })
    .join(' < ');
}

function shortStackLines(tallies: readonly SiteTally[], width: number): string[] {
  const stacks = [...partition(stacksOf(tallies), ({ frames }) => shortStackText(frames))]
    .map(([text, alike]) => ({ text, hits: sumOf(alike, ({ hits }) => hits) }))
    .sort((left, right) => right.hits - left.hits);
  return [
    ...stacks.slice(0, STACKS_OF_GROUP).flatMap(({ text, hits }) => wrapText(`${plural(hits, 'hit')}: ${text}`, width)),
    ...restLines(stacks.slice(STACKS_OF_GROUP), 'stack'),
  ];
}

export function stackLines({ frames, hits }: { frames: readonly StackFrame[] | null; hits: number }): string[] {
  const texts = frames?.map((frame) => printable(stackFrameText(frame))) ?? [NO_STACK];
  return [plural(hits, 'hit'), ...texts.map((text) => `  ${text}`)];
}

/** One function's groups, or those of some of its sites. */
export interface GroupSource {
  readonly label: string;
  readonly breakdown: Breakdown;
  readonly sites: readonly ProfileSite[];
}

export interface GroupStyle {
  /** How many groups are shown before the rest is summed up. */
  readonly groups: number;
  /** The columns that a group's stacks are shortened and wrapped to; null for each in full. */
  readonly stackWidth: number | null;
  readonly inProgram: boolean;
}

const STACK_INDENT = ' '.repeat(6);

function rowsOf({ label, breakdown: { groups = [], untallied = 0 }, sites }: GroupSource, observed: Observed) {
  const whole = sumOf(groups, ({ hits }) => hits) + untallied;
  const stacked = observed.stacks ? sites.flatMap((site) => site.tallies ?? []) : [];
  const byGroup = partition(stacked, ({ key }) => JSON.stringify(key));
  return groups.map((group) => ({ ...group, label, whole, tallies: byGroup.get(JSON.stringify(group.key)) ?? [] }));
}

/** Printable lines. Several functions' hits make no whole, so their table names each group's function and has no shares. */
export function groupTable(sources: readonly GroupSource[], observed: Observed, style: GroupStyle): string[] {
  const { stackWidth, inProgram } = style;
  const all = sources.flatMap((source) => rowsOf(source, observed)).sort((left, right) => right.hits - left.hits);
  if (all.length === 0) return [];
  const rows = all.slice(0, style.groups);
  const isJoint = sources.length > 1;
  const { headings, legend } = valueHeadings(isJoint ? [...observed.by, 'FUNCTION'] : observed.by);
  const figures = ['HITS', ...(isJoint ? [] : ['SHARE']), ...(observed.latency ? ['MEAN'] : [])];
  const cells = rows.map(({ key, hits, latency, label, whole }) => [
    withCommas(hits),
    ...(isJoint ? [] : [percentText(hits, whole)]),
    ...(observed.latency ? [latency ? meanText(latency) : '-'] : []),
    ...valueCells(key, observed.by, inProgram),
    ...(isJoint ? [label] : []),
  ]);
  const [heading, ...lines] = alignColumns(
    [[...figures, ...headings], ...cells],
    [...figures.map(() => 'right' as const), ...headings.map(() => 'left' as const)],
  );
  const stacksBelow = (tallies: readonly SiteTally[]): string[] =>
    stackWidth === null
      ? stacksOf(tallies).flatMap(stackLines)
      : shortStackLines(tallies, stackWidth - STACK_INDENT.length);
  return [
    heading,
    ...rows.flatMap(({ tallies }, index) => [lines[index], ...stacksBelow(tallies).map((text) => STACK_INDENT + text)]),
    ...restLines(all.slice(style.groups), 'group'),
    ...legend,
  ];
}
