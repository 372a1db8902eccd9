// A comparison as text and as CSV.

import { plural, printable, withCommas } from '../base/text';
import { alignColumns } from './columns';
import { csvLine } from './csv';
import type { CallChange, Comparison, FunctionChange, RunFacts } from './diff';
import type { Change, Count } from './diff-change';
import { meanText } from './latency-text';
import { figureText } from './lines-text';
import {
  functionLabels,
  groupText,
  isSubset,
  placeText,
  scopeText,
  secondsText,
  targetText,
  tasksText,
  UNTALLIED,
  valueText,
} from './wording';

/** Of each function, unless `verbose`. */
const MOST_GROUPS_SHOWN = 20;

function countText(count: Count | null): string {
  if (count === null) return 'absent';
  if (count.hits === null) return 'uncounted';
  return { exact: '', 'lower-bound': '>=', approximate: '~' }[count.accuracy] + withCommas(count.hits);
}

function growthText(before: number | null | undefined, after: number | null | undefined): string {
  if (before == null || after == null) return '-';
  if (before === after) return '0%';
  if (before === 0) return 'new';
  const percent = (100 * (after - before)) / before;
  return `${percent > 0 ? '+' : ''}${withCommas(Number(percent.toFixed(Math.abs(percent) < 100 ? 1 : 0)))}%`;
}

function changeText(change: number | null): string {
  return change === null ? '-' : `${change > 0 ? '+' : ''}${withCommas(change)}`;
}

function isTimed(functions: readonly FunctionChange[]): boolean {
  return functions.some(({ before, after }) => (before?.latency ?? after?.latency) !== undefined);
}

function meanCells({ before, after }: Change<unknown>): string[] {
  const [from, to] = [before?.latency, after?.latency];
  return [from ? meanText(from) : '-', to ? meanText(to) : '-', growthText(from?.meanNanoseconds, to?.meanNanoseconds)];
}

function changeCells(compared: Change<unknown>, withMeans: boolean): string[] {
  const { before, after, change, accuracy } = compared;
  return [
    countText(before),
    countText(after),
    changeText(change),
    growthText(before?.hits, after?.hits),
    growthText(before?.rate, after?.rate),
    ...(withMeans ? meanCells(compared) : []),
    accuracy ?? '-',
  ];
}

function callLabel({ kind, caller, before, after }: CallChange): string {
  if (kind === 'outline' && caller === null) return 'out of line';
  const moved = before !== null && after !== null && before.line !== after.line ? ` -> ${after.line}` : '';
  return `${placeText(before ?? after) || 'inlined'}${moved} in ${caller ?? 'an unknown function'}`;
}

function groupRows({ groups = [] }: FunctionChange, verbose: boolean, withMeans: boolean): string[][] {
  const shown = verbose ? groups : groups.slice(0, MOST_GROUPS_SHOWN);
  const rows = shown.map((group) => [
    ...changeCells(group, withMeans),
    `  ${group.key === null ? UNTALLIED : `by ${groupText(group.key)}`}`,
  ]);
  if (shown.length === groups.length) return rows;
  const rest = `  and ${plural(groups.length - shown.length, 'more group')}, which -v shows`;
  return [...rows, [...rows[0].slice(1).fill(''), rest]];
}

function scopeNote({ before, after }: FunctionChange): string {
  const scopes = [before, after].flatMap((side) => side ?? []);
  if (!scopes.some(isSubset)) return '';
  return `  (${[...new Set(scopes.map(({ scope }) => scopeText(scope)))].join(' -> ')} sites)`;
}

function runLine(title: string, run: RunFacts): string {
  const lost = run.lostHits ? `, ${withCommas(run.lostHits)} lost` : '';
  return `${title} ${targetText(run)}, ${secondsText(run.duration)}, ${tasksText(run)}${lost}`;
}

/** The largest changes first. Runs that did not do the same work are compared by the instructions of one hit. */
function instructionLines(functions: readonly { entry: FunctionChange; label: string }[], verbose: boolean): string[] {
  const rows = functions.flatMap(({ entry, label }) => {
    if (entry.instructions === undefined) return [];
    const { before, after, change, accuracy } = entry.instructions;
    if (!verbose && [before, after].every((side) => !side || side.total === 0)) return [];
    const perHit = (side: typeof before, count: Count | null): number | null =>
      side?.total == null || !count?.hits ? null : side.total / count.hits;
    const cells = [
      ...[before, after].map((side) => (side ? figureText(side.total) : 'absent')),
      changeText(change.total),
      growthText(before?.total, after?.total),
      growthText(perHit(before, entry.before), perHit(after, entry.after)),
      changeText(change.self),
      change.total === null ? '-' : accuracy,
      label,
    ];
    return { cells, size: Math.abs((after?.total ?? 0) - (before?.total ?? 0)) };
  });
  if (rows.length === 0) return [];
  const heading = ['BEFORE', 'AFTER', 'CHANGE', 'INSTRUCTIONS', 'PER HIT', 'SELF', 'ACCURACY', 'FUNCTION'];
  const table = [heading, ...rows.sort((left, right) => right.size - left.size).map(({ cells }) => cells)];
  return [...alignColumns(table, ['right', 'right', 'right', 'right', 'right', 'right', 'left', 'left']), ''];
}

/** Unless `verbose`, call lines that had no hits in either run are left out. */
export function diffText(comparison: Comparison, verbose: boolean): string {
  const named = comparison.functions.map((entry) => ({
    entry,
    name: entry.name,
    declared: (entry.after ?? entry.before)?.declared ?? null,
  }));
  const labels = functionLabels(named);
  const withMeans = isTimed(comparison.functions);
  const rows = named.flatMap((item) => [
    [...changeCells(item.entry, withMeans), labels.get(item) + scopeNote(item.entry)],
    ...groupRows(item.entry, verbose, withMeans),
    ...item.entry.calls
      .filter(({ before, after }) => verbose || [before, after].some((side) => side !== null && side.hits !== 0))
      .map((call) => [...changeCells(call, withMeans), `  ${callLabel(call)}`]),
  ]);
  const means = withMeans ? ['MEAN BEFORE', 'MEAN AFTER', 'MEAN'] : [];
  const figures = ['BEFORE', 'AFTER', 'CHANGE', 'HITS', 'RATE', ...means];
  const heading = [...figures, 'ACCURACY', 'FUNCTION, CALL LINE'];
  const lines = [
    ...[runLine('Before:', comparison.before), runLine('After: ', comparison.after)].map(printable),
    ...comparison.warnings.map((warning) => printable(`Note: ${warning}`)),
    '',
    ...instructionLines(
      named.map((item) => ({ entry: item.entry, label: labels.get(item) ?? item.name })),
      verbose,
    ),
    ...alignColumns([heading, ...rows], [...figures.map(() => 'right' as const), 'left', 'left']),
  ];
  return `${lines.join('\n')}\n`;
}

/** One row a call line, or one for each of its groups, so that the columns can be summed. */
export function diffCsv({ functions, by = [] }: Comparison): string {
  const sideColumns = ['file', 'line', 'hits', 'rate', 'accuracy', 'sites_selected', 'sites_total'];
  const heading = ['before', 'after'].flatMap((side) => sideColumns.map((column) => `${side}_${column}`));
  const timedSides = isTimed(functions) ? (['before', 'after'] as const) : [];
  const timeColumns = timedSides.flatMap((side) => [`${side}_calls`, `${side}_nanoseconds`]);
  const rows = functions.flatMap((entry) =>
    entry.calls.flatMap((call) =>
      (call.groups?.length ? call.groups : [{ ...call, key: undefined }]).map((part) => {
        const sides = (['before', 'after'] as const).flatMap((side) => {
          const { file, line } = call[side] ?? {};
          const { hits, rate, accuracy } = part[side] ?? {};
          return [file, line, hits, rate, accuracy, entry[side]?.scope.selected, entry[side]?.scope.total];
        });
        const file = (entry.after ?? entry.before)?.declared?.file;
        const { key } = part;
        const values = by.map((name) => (key === null ? UNTALLIED : key && valueText(key[name])));
        const times = timedSides.flatMap((side) => [part[side]?.latency?.calls, part[side]?.latency?.totalNanoseconds]);
        return [entry.name, file, call.kind, call.caller, ...sides, part.change, ...values, ...times].map(
          (cell) => cell ?? null,
        );
      }),
    ),
  );
  return [
    [
      'function',
      'declared_file',
      'kind',
      'caller',
      ...heading,
      'change',
      ...by.map((name) => `by:${name}`),
      ...timeColumns,
    ],
    ...rows,
  ]
    .map(csvLine)
    .join('');
}
