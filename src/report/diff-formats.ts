// A comparison as text and as CSV.

import { plural, printable, withCommas } from '../base/text';
import { alignColumns } from './columns';
import { csvLine } from './csv';
import type { CallChange, Comparison, FunctionChange, RunFacts } from './diff';
import type { Change, Count, PerCall } from './diff-change';
import { meanText } from './latency-text';
import { figureText } from './lines-text';
import {
  functionLabels,
  groupText,
  isSubset,
  placeText,
  ratioText,
  scopeText,
  secondsText,
  targetText,
  tasksText,
  UNTALLIED,
  valueText,
} from './wording';

/** Of each function, unless `verbose`. */
const MOST_GROUPS_SHOWN = 20;
const PER_CALL_FIELDS = ['before', 'after', 'change', 'accuracy'] as const;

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

function perCallCells(compared: Change<unknown>, { before, after, change }: PerCall): string[] {
  return [
    before === null ? countText(compared.before) : ratioText(before),
    after === null ? countText(compared.after) : ratioText(after),
    change === null ? '-' : `${change > 0 ? '+' : change < 0 ? '-' : ''}${ratioText(Math.abs(change))}`,
    growthText(before, after),
  ];
}

/** Under `--per`: its hits for a call are the same within 1%, and there is nothing else to see in the row. */
function isSteady({ perCall, before, after }: Change<unknown>): boolean {
  if (perCall === undefined || (before?.latency ?? after?.latency) !== undefined) return false;
  return perCall.change !== null && Math.abs(perCall.change) <= 0.01 * (perCall.before ?? 0);
}

function changeCells(compared: Change<unknown>, withMeans: boolean): string[] {
  const { before, after, change, accuracy, perCall } = compared;
  if (perCall) return [...perCallCells(compared, perCall), ...(withMeans ? meanCells(compared) : []), perCall.accuracy];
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
  const { per } = comparison;
  const changed = named.filter(
    ({ entry }) => verbose || ![entry, ...entry.calls, ...(entry.groups ?? [])].every(isSteady),
  );
  const steady = named.length - changed.length;
  const rows = changed.flatMap((item) => [
    [...changeCells(item.entry, withMeans), labels.get(item) + scopeNote(item.entry)],
    ...groupRows(item.entry, verbose, withMeans),
    ...item.entry.calls
      .filter(({ before, after }) => verbose || [before, after].some((side) => side !== null && side.hits !== 0))
      .filter((call) => verbose || !isSteady(call))
      .map((call) => [...changeCells(call, withMeans), `  ${callLabel(call)}`]),
  ]);
  const means = withMeans ? ['MEAN BEFORE', 'MEAN AFTER', 'MEAN'] : [];
  const figures = ['BEFORE', 'AFTER', 'CHANGE', ...(per ? ['PER CALL'] : ['HITS', 'RATE']), ...means];
  const heading = [...figures, 'ACCURACY', 'FUNCTION, CALL LINE'];
  const lines = [
    ...[runLine('Before:', comparison.before), runLine('After: ', comparison.after)].map(printable),
    ...(per
      ? [
          printable(
            `Hits for each call of ${per.function}, of which there were ${countText(per.before)} and ${countText(per.after)}.`,
          ),
        ]
      : []),
    ...comparison.warnings.map((warning) => printable(`Note: ${warning}`)),
    '',
    ...instructionLines(
      named.map((item) => ({ entry: item.entry, label: labels.get(item) ?? item.name })),
      verbose,
    ),
    ...(rows.length === 0 && steady > 0
      ? []
      : alignColumns([heading, ...rows], [...figures.map(() => 'right' as const), 'left', 'left'])),
    ...(steady > 0 ? [`Not listed: ${plural(steady, 'function')} with a change of at most 1% (-v lists them).`] : []),
  ];
  return `${lines.join('\n')}\n`;
}

/** One row a call line, or one for each of its groups, so that the columns can be summed. */
export function diffCsv({ functions, by = [], per }: Comparison): string {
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
        const ratios = per ? PER_CALL_FIELDS.map((field) => part.perCall?.[field]) : [];
        return [entry.name, file, call.kind, call.caller, ...sides, part.change, ...values, ...times, ...ratios].map(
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
      ...(per ? PER_CALL_FIELDS.map((field) => `per_call_${field}`) : []),
    ],
    ...rows,
  ]
    .map(csvLine)
    .join('');
}
