// The text report's table of counts: a list of functions by hits, or under `--inside` a tree in the order of the source.

import { partition, sumOf } from '../base/collections';
import { plural, printable, someOf, withCommas } from '../base/text';
import { latencyOfSites } from '../counts/latency';
import type { Profile } from '../counts/profile';
import { meanRate, type Totals, totalsOf } from '../counts/totals';
import { callerOf, doubtsOf, functionNodes, isAccessor, isTree, sitesOf, type TreeNode } from './call-tree';
import { type Alignment, alignColumns, pad, textWidth } from './columns';
import { doubtCodes } from './doubts-text';
import { meanText } from './latency-text';
import { Tracks } from './tracks';
import {
  absenceText,
  markedHits,
  percentText,
  plainProbeName,
  roundedText,
  scopeText,
  secondsText,
  shareText,
} from './wording';

export interface CountRow {
  readonly node: TreeNode;
  readonly depth: number;
  readonly totals: Totals;
  /** The most hits of the row or of one below it, so that no row outranks its parent. */
  readonly peak: number;
  /** The functions between the row and its parent, which are not counted. */
  readonly steps: readonly TreeNode[];
}

interface Column {
  readonly title: string;
  readonly alignment: Alignment;
  /** Empty where the column does not apply. */
  cell(row: CountRow): string;
  /** Lets the column go when it is the same in every row, and says what it held. */
  alike?(cell: string): string | null;
}

/** The rows of `nodes`, each followed by those below it. */
function rowsOf(nodes: readonly TreeNode[], depth: number, steps: readonly TreeNode[]): CountRow[][] {
  return nodes.flatMap((node) => {
    if (node.kind === 'caller') return rowsOf(node.inlined, depth, [...steps, node]);
    const below = rowsOf(node.inlined, depth + 1, []);
    // A saved result may be more doubtful than its sites now imply, and every format keeps its word.
    const accuracy = node.tracks.length === node.function?.sites.length ? node.function.accuracy : undefined;
    const totals = totalsOf(sitesOf(node), { ...doubtsOf(node), accuracy });
    const peak = below.reduce((most, [row]) => Math.max(most, row.peak), totals.hits);
    return [[{ node, depth, totals, peak, steps }, ...below.flat()]];
  });
}

/** Every row, in the order of the table. */
export function countRows(profile: Profile): CountRow[] {
  const tracks = new Tracks();
  tracks.update(profile);
  const roots = functionNodes(profile, tracks, isTree(profile) ? 'tree by line' : 'list', new Map());
  const tier = ({ node }: CountRow): number => Number(node.function?.chosenBy === 'inside');
  return rowsOf(roots, 0, [])
    .sort(([left], [right]) => tier(left) - tier(right) || right.totals.hits - left.totals.hits)
    .flat();
}

/** Of a function that was asked for by name, a zero is an answer too. */
function isNamed({ node, depth }: CountRow): boolean {
  return depth === 0 && node.function?.chosenBy === 'name';
}

/** A row with at least this part of the busiest function's hits is on the main path. */
const MAIN_PATH = 0.1;

/** The main path, then each other function at its busiest row, so that rare branches show too. Parents come first. */
function byInterest(rows: readonly CountRow[]): CountRow[] {
  const busiestFirst = rows.toSorted((left, right) => right.peak - left.peak || left.depth - right.depth);
  const introducing = new Set<TreeNode>();
  for (const [{ node }] of partition(busiestFirst, (row) => row.node.function).values())
    for (let above: TreeNode | null = node; above !== null; above = above.parent) introducing.add(above);
  const most = rows.reduce((hits, { depth, totals }) => (depth === 0 ? Math.max(hits, totals.hits) : hits), 0);
  const tier = ({ node, depth, peak }: CountRow): number =>
    depth === 0 ? 0 : peak >= MAIN_PATH * most ? 1 : introducing.has(node) ? 2 : 3;
  return busiestFirst.sort((left, right) => tier(left) - tier(right));
}

/** The rows that say most, and no more than `room` unless they were named. */
export function leadingRows(rows: readonly CountRow[], room: number): CountRow[] {
  const mayHaveRun = ({ node, totals }: CountRow): boolean =>
    totals.refused > 0 && (callerOf(node)?.tracks.some(({ site }) => site.hits) ?? node.parent === null);
  const ran = rows.filter((row) => row.peak > 0 || isNamed(row) || mayHaveRun(row));
  if (ran.length <= room) return ran;
  const named = ran.filter(isNamed);
  const ranked = byInterest(ran.filter((row) => !isAccessor(row.node))).filter((row) => !isNamed(row));
  const kept = new Set([...named, ...ranked.slice(0, Math.max(0, room - named.length))]);
  return ran.filter((row) => kept.has(row));
}

/** What `leadingRows` has left out, as phrases. */
export function omittedRows(rows: readonly CountRow[], shown: readonly CountRow[], noun: string): string[] {
  const kept = new Set(shown);
  const causeOf = ({ node, peak, totals }: CountRow): string =>
    peak > 0 ? (isAccessor(node) ? 'accessor' : 'ran') : (absenceText(totals) ?? 'idle');
  const omitted = partition(
    rows.filter((row) => !kept.has(row)),
    causeOf,
  );
  const phrases: Record<string, (alike: readonly CountRow[]) => string> = {
    ran(alike) {
      const most = alike.reduce((hits, { totals }) => Math.max(hits, totals.hits), 0);
      return `${plural(alike.length, `more ${noun}`)} with up to ${plural(most, 'hit')}`;
    },
    accessor: (alike) => `${plural(alike.length, 'accessor')} such as ${alike[0].node.label}`,
    idle(alike) {
      const doubted = alike.filter(({ totals }) => totals.accuracy !== 'exact').length;
      return `${plural(alike.length, noun)} with no hits${doubted > 0 ? ` (${withCommas(doubted)} in doubt)` : ''}`;
    },
    refused: (alike) =>
      `${plural(alike.length, noun)} refused (${someOf([...new Set(alike.map(({ node }) => node.label))], 3)})`,
    unreachable: (alike) => `${plural(alike.length, noun)} in freed init code`,
    'no sites': (alike) => `${plural(alike.length, noun)} with no sites`,
  };
  return Object.entries(phrases).flatMap(([cause, phraseOf]) => {
    const alike = omitted.get(cause);
    return alike === undefined ? [] : phraseOf(alike);
  });
}

function remarkText({ node, depth, steps, totals }: CountRow): string {
  const codes = doubtCodes(node);
  return [
    codes.length > 0 ? `[${codes.join(', ')}]` : '',
    totals.firstStart > 0 ? `since ${secondsText(totals.firstStart)}` : '',
    steps.length > 0 ? `via ${steps[0].label}${steps.length > 1 ? ' ...' : ''}` : '',
    depth === 0 && node.function?.chosenBy === 'inside' && sitesOf(node)[0]?.kind === 'outline' ? node.note : '',
  ]
    .filter((text) => text !== '')
    .join(' ');
}

/** In the parent's source, so the folder is that of the line above. */
function callPlaceText({ node, steps }: CountRow): string {
  const { file, line } = (steps[0] ?? node).calledAt ?? {};
  return file ? `${file.slice(file.lastIndexOf('/') + 1)}${line ? `:${line}` : ''}` : '';
}

function columnsFor(profile: Profile, hasManyRoots: boolean): Column[] {
  const { duration } = profile;
  const probe = plainProbeName(profile);
  const weightOf = (node: TreeNode): number =>
    duration > 0 ? meanRate(sitesOf(node), duration) : sumOf(sitesOf(node), (site) => site.hits ?? 0);
  const figure = (title: string, cell: Column['cell'], alike?: Column['alike']): Column => ({
    title,
    alignment: 'right',
    cell,
    alike,
  });
  // One function alone has these in the sentence above the table.
  const ofRoot = (cell: Column['cell']) => (row: CountRow) => (hasManyRoots && row.depth === 0 ? cell(row) : '');
  const ifHit = (cell: Column['cell']) => (row: CountRow) => (row.totals.hits > 0 ? cell(row) : '');
  const share = ({ node, depth }: CountRow): string => {
    const caller = depth === 0 ? null : callerOf(node);
    return caller === null ? '' : shareText(weightOf(node), weightOf(caller));
  };
  return [
    figure('HITS', ({ totals }) => absenceText(totals) ?? markedHits(totals)),
    figure('SHARE', ifHit(share), (cell) => `Every row's share of its parent's calls is ${cell}.`),
    figure(
      'RATE/s',
      ofRoot(ifHit(({ node }) => roundedText(meanRate(sitesOf(node), duration)))),
      (cell) => `The rate of each is ${cell} a second.`,
    ),
    figure(
      'MEAN',
      ifHit(({ node }) => (profile.observed?.latency ? meanText(latencyOfSites(sitesOf(node))) : '')),
    ),
    figure(
      'SITES',
      ofRoot(({ node }) => scopeText({ selected: node.tracks.length, total: node.function?.scope.total ?? 0 })),
      (cell) => (cell.includes('of') ? `Each is counted at ${cell} sites.` : null),
    ),
    figure(
      `${probe.toUpperCase()} WOULD MISS`,
      ofRoot(ifHit(({ totals }) => percentText(totals.missedBySymbol, totals.hits))),
      (cell) => `A plain ${probe} would have missed ${cell === '0%' ? 'none' : `${cell} of each function's hits`}.`,
    ),
    { title: 'FUNCTION', alignment: 'left', cell: ({ node, depth }) => '  '.repeat(depth) + node.label },
    { title: 'CALLED AT', alignment: 'left', cell: callPlaceText },
    { title: '', alignment: 'left', cell: remarkText },
  ];
}

/** A remark that would wrap round the screen's edge goes below its row, against that edge. */
function withRemarkBelow(line: string, remark: string, width: number): string[] {
  if (remark === '' || textWidth(line) <= width) return [line];
  const row = line.slice(0, -remark.length).trimEnd();
  return textWidth(row) > width ? [line] : [row, pad(remark, width, 'right')];
}

/** The table, and sentences on how to read it. These are not yet `printable`. */
export function countTableText(
  profile: Profile,
  rows: readonly CountRow[],
  hasManyRoots: boolean,
  width: number,
): { lines: string[]; legend: string[] } {
  const legend: string[] = [];
  const columns = columnsFor(profile, hasManyRoots).flatMap((column) => {
    const cells = rows.map(column.cell);
    const filled = cells.filter((cell) => cell !== '');
    if (filled.length === 0) return [];
    if (column.alike === undefined || filled.length === 1 || new Set(filled).size > 1) return { ...column, cells };
    legend.push(...[column.alike(filled[0]) ?? []].flat());
    return [];
  });
  if (columns.some(({ title }) => title === 'SHARE')) legend.push('SHARE is hits for each call of the parent row.');
  const isMarked = (accuracy: Totals['accuracy']): boolean =>
    rows.some(({ totals }) => totals.counted > 0 && totals.accuracy === accuracy);
  if (isMarked('lower-bound')) legend.push('>= marks a lower bound.');
  if (isMarked('approximate')) legend.push('~ is approximate.');
  const [titles, ...aligned] = alignColumns(
    [columns.map(({ title }) => title), ...rows.map((_, index) => columns.map(({ cells }) => cells[index]))],
    columns.map(({ alignment }) => alignment),
  );
  const remarks = columns.find(({ cell }) => cell === remarkText)?.cells;
  const lines = aligned.flatMap((line, index) => withRemarkBelow(line, printable(remarks?.[index] ?? ''), width));
  return { lines: [titles, ...lines], legend };
}
