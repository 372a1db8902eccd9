// The groups of `--by` as a table with one heading, and under each group its own stacks.

import { partition, sumOf } from '../base/collections';
import { plural, printable, withCommas } from '../base/text';
import { isInlineFrame, type StackFrame } from '../counts/observations';
import type { Group, GroupKey, SiteTally } from '../counts/profile';
import { stacksOf } from '../counts/totals';
import { alignColumns, textWidth, wrapText } from './columns';
import { meanText, resultText } from './latency-text';
import { NO_STACK, percentText, placeText, stackFrameText, valueText } from './wording';

/** A longer expression would push the values aside, so its column gets a number. */
const WIDEST_HEADING = 36;
const STACKS_OF_GROUP = 3;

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
  return frames
    .filter((frame) => (isInlineFrame(frame) ? symbols < 2 : ++symbols))
    .map((frame, index) => (index === 1 && frame.file ? `${frame.name} (${placeText(frame)})` : frame.name))
    .join(' < ');
}

function shortStackLines(tallies: readonly SiteTally[], width: number): string[] {
  const stacks = [...partition(stacksOf(tallies), ({ frames }) => shortStackText(frames))]
    .map(([text, alike]) => ({ text, hits: sumOf(alike, ({ hits }) => hits) }))
    .sort((left, right) => right.hits - left.hits);
  const rest = stacks.slice(STACKS_OF_GROUP);
  const restHits = sumOf(rest, ({ hits }) => hits);
  return [
    ...stacks.slice(0, STACKS_OF_GROUP).flatMap(({ text, hits }) => wrapText(`${plural(hits, 'hit')}: ${text}`, width)),
    ...(rest.length > 0 ? [`and ${plural(restHits, 'hit')} in ${plural(rest.length, 'more stack')}`] : []),
  ];
}

export function stackLines({ frames, hits }: { frames: readonly StackFrame[] | null; hits: number }): string[] {
  const texts = frames?.map((frame) => printable(stackFrameText(frame))) ?? [NO_STACK];
  return [plural(hits, 'hit'), ...texts.map((text) => `  ${text}`)];
}

export interface GroupTable {
  readonly by: readonly string[];
  readonly groups: readonly Group[];
  /** The hits of which each group is a share. */
  readonly whole: number;
  readonly inProgram: boolean;
  /** Those of all groups, if they have stacks. */
  readonly tallies: readonly SiteTally[];
  /** The columns that a stack is shortened and wrapped to; null for every stack in full. */
  readonly stackWidth: number | null;
}

const STACK_INDENT = ' '.repeat(6);

/** Printable lines. */
export function groupTable({ by, groups, whole, inProgram, tallies, stackWidth }: GroupTable): string[] {
  const isTimed = groups.some(({ latency }) => latency !== undefined);
  const { headings, legend } = valueHeadings(by);
  const figures = ['HITS', 'SHARE', ...(isTimed ? ['MEAN'] : [])];
  const rows = groups.map(({ key, hits, latency }) => [
    withCommas(hits),
    percentText(hits, whole),
    ...(isTimed ? [latency ? meanText(latency) : '-'] : []),
    ...valueCells(key, by, inProgram),
  ]);
  const [heading, ...lines] = alignColumns(
    [[...figures, ...headings], ...rows],
    [...figures.map(() => 'right' as const), ...by.map(() => 'left' as const)],
  );
  const byGroup = partition(tallies, ({ key }) => JSON.stringify(key));
  const stacksBelow = ({ key }: Group): string[] => {
    const own = byGroup.get(JSON.stringify(key)) ?? [];
    const texts =
      stackWidth === null ? stacksOf(own).flatMap(stackLines) : shortStackLines(own, stackWidth - STACK_INDENT.length);
    return texts.map((text) => STACK_INDENT + text);
  };
  return [heading, ...groups.flatMap((group, index) => [lines[index], ...stacksBelow(group)]), ...legend];
}
