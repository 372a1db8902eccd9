// A comparison as text and as CSV.

import { plural, printable, withCommas } from '../base/text';
import { alignColumns } from './columns';
import { csvLine } from './csv';
import type { CallChange, Comparison, FunctionChange, RunFacts } from './diff';
import type { Change, Count } from './diff-change';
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

function changeCells({ before, after, change, accuracy }: Change<unknown>): string[] {
  return [
    countText(before),
    countText(after),
    changeText(change),
    growthText(before?.hits, after?.hits),
    growthText(before?.rate, after?.rate),
    accuracy ?? '-',
  ];
}

function callLabel({ kind, caller, before, after }: CallChange): string {
  if (kind === 'outline') return 'out of line';
  const moved = before !== null && after !== null && before.line !== after.line ? ` -> ${after.line}` : '';
  return `${placeText(before ?? after) || 'inlined'}${moved} in ${caller ?? 'an unknown function'}`;
}

function groupRows({ groups = [] }: FunctionChange, verbose: boolean): string[][] {
  const shown = verbose ? groups : groups.slice(0, MOST_GROUPS_SHOWN);
  const rows = shown.map((group) => [
    ...changeCells(group),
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
  const rows = named.flatMap((item) => [
    [...changeCells(item.entry), labels.get(item) + scopeNote(item.entry)],
    ...groupRows(item.entry, verbose),
    ...item.entry.calls
      .filter(({ before, after }) => verbose || [before, after].some((side) => side !== null && side.hits !== 0))
      .map((call) => [...changeCells(call), `  ${callLabel(call)}`]),
  ]);
  const heading = ['BEFORE', 'AFTER', 'CHANGE', 'HITS', 'RATE', 'ACCURACY', 'FUNCTION, CALL LINE'];
  const lines = [
    ...[runLine('Before:', comparison.before), runLine('After: ', comparison.after)].map(printable),
    ...comparison.warnings.map((warning) => printable(`Note: ${warning}`)),
    '',
    ...instructionLines(
      named.map((item) => ({ entry: item.entry, label: labels.get(item) ?? item.name })),
      verbose,
    ),
    ...alignColumns([heading, ...rows], ['right', 'right', 'right', 'right', 'right', 'left', 'left']),
  ];
  return `${lines.join('\n')}\n`;
}

/** One row a call line, or one for each of its groups, so that the columns can be summed. */
export function diffCsv({ functions, by = [] }: Comparison): string {
  const sideColumns = ['file', 'line', 'hits', 'rate', 'accuracy', 'sites_selected', 'sites_total'];
  const heading = ['before', 'after'].flatMap((side) => sideColumns.map((column) => `${side}_${column}`));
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
        return [entry.name, file, call.kind, call.caller, ...sides, part.change, ...values].map((cell) => cell ?? null);
      }),
    ),
  );
  return [
    ['function', 'declared_file', 'kind', 'caller', ...heading, 'change', ...by.map((name) => `by:${name}`)],
    ...rows,
  ]
    .map(csvLine)
    .join('');
}
