// What `--lines` found, as text: a table of instruction counts, and each function's source with its counts beside it.

import { partition, sumOf } from '../base/collections';
import { compareText, plural, printable, withCommas } from '../base/text';
import type { CodeBodyCounts, LineCount } from '../counts/code/model';
import type { ProbeMechanism, Profile, ProfileFunction } from '../counts/profile';
import { isCallRow, totalsOf } from '../counts/totals';
import { LINE_DOUBTS } from '../select/code/line-starts';
import { alignColumns } from './columns';
import { expandTabs, type SourceFinder } from './source';
import { absenceText, functionLabels, markedHits, moduleSuffix, roundedText, scopeText } from './wording';

/** More lines than this with no code are left out of a listing. */
const LONGEST_GAP = 4;
const LINES_ARE_COMPILED =
  "A line's hits are those of its machine code, which an optimiser may share with other lines or skip.";
const UNKNOWN_TEXT = 'unknown';
const DOUBTS = { ...LINE_DOUBTS, unbalanced: 'the count follows from probes that do not quite add up' };

export function figureText(figure: number | null | undefined, isApproximate = false): string {
  if (figure === undefined) return '';
  return figure === null ? UNKNOWN_TEXT : `${isApproximate ? '~' : ''}${withCommas(figure)}`;
}

/** A block that is unknown makes a figure null, and casts no doubt on the others. */
export function hasInexactInstructions({ lineNotes = [] }: Pick<ProfileFunction, 'lineNotes'>): boolean {
  return lineNotes.some(({ code }) => !['undetermined', 'cut-short', 'interrupted'].includes(code));
}

/** "12,000 instructions, 8,000 of them its own; 12 a hit." */
export function instructionSentence(entry: ProfileFunction): string | null {
  if (entry.instructions === undefined) return null;
  const { self, total } = entry.instructions;
  if (total === null)
    return `The number of instructions is unknown${self === null ? '' : `; ${withCommas(self)} are its own`}.`;
  const own = self === total ? '' : `, ${self === null ? 'an unknown part' : withCommas(self)} of them its own`;
  const each = entry.hits > 0 ? `; ${roundedText(total / entry.hits)} a hit` : '';
  return `${hasInexactInstructions(entry) ? 'About ' : ''}${plural(total, 'instruction')}${own}${each}.`;
}

export function lineNoteTexts({ lineNotes = [] }: ProfileFunction): string[] {
  return lineNotes.map(({ code, text }) => printable(`Instructions [${code}]: ${text}`));
}

export interface ListingRow {
  readonly text: string;
  readonly kind: 'heading' | 'ran' | 'idle' | 'unknown' | 'context';
}

function fileRows(file: string, counts: readonly LineCount[], findSource: SourceFinder): ListingRow[] {
  const found = findSource(file);
  const lastLine = counts.at(-1)?.line ?? 0;
  const source = found !== null && lastLine <= found.lines.length ? found : null;
  const rows: { kind: ListingRow['kind']; cells: string[]; line: number | null }[] = [];
  let previous: number | null = null;
  for (const { line, hits, instructions, inlined, doubt } of counts) {
    const gap = source === null || previous === null || line === null ? 0 : line - previous - 1;
    if (gap > LONGEST_GAP) rows.push({ kind: 'context', cells: ['', '', '', '...'], line: null });
    for (let between = (line ?? 0) - gap; gap <= LONGEST_GAP && between < (line ?? 0); between++)
      rows.push({ kind: 'context', cells: ['', '', '', String(between)], line: between });
    const cells = [
      line === null ? '' : figureText(hits, doubt !== undefined),
      figureText(instructions),
      figureText(inlined),
      String(line ?? 'none'),
    ];
    rows.push({
      kind: hits === null && line !== null ? 'unknown' : hits || instructions ? 'ran' : 'idle',
      cells,
      line,
    });
    previous = line;
  }
  const hasInlined = counts.some(({ inlined }) => inlined !== undefined);
  const table = [['HITS', 'INSTRUCTIONS', hasInlined ? 'INLINED' : '', 'LINE'], ...rows.map(({ cells }) => cells)];
  const [heading, ...figures] = alignColumns(table, ['right', 'right', 'right', 'right']);
  const absence =
    found === null ? ' (--source DIR shows the code)' : ` (${found.path} is shorter: it is another version)`;
  return [
    {
      kind: 'heading',
      text: printable(`${heading}  ${file === '' ? 'in no file' : (source?.path ?? file + absence)}`),
    },
    ...rows.map(({ kind, line }, index) => {
      const code = line === null ? '' : expandTabs(source?.lines[line - 1] ?? '');
      return { kind, text: `${figures[index]}  ${printable(code)}`.trimEnd() };
    }),
  ];
}

/** Its own file comes first. The text is printable. */
export function sourceListing({ lines = [], declared }: ProfileFunction, findSource: SourceFinder): ListingRow[] {
  const shown = lines.filter(({ line, instructions, inlined }) => line !== null || instructions !== 0 || inlined);
  return [...partition(shown, ({ file }) => file ?? '')]
    .sort(([left], [right]) => Number(right === declared?.file) - Number(left === declared?.file))
    .flatMap(([file, counts]) => fileRows(file, counts, findSource));
}

/** Explains each `~` in a listing. */
export function lineDoubtTexts({ lines = [] }: ProfileFunction): string[] {
  const doubted = lines.filter(({ hits, doubt }) => hits !== null && doubt !== undefined);
  return Object.entries(DOUBTS).flatMap(([code, text]) => {
    const count = doubted.filter(({ doubt }) => doubt === code).length;
    return count === 0 ? [] : `~ [${code}] at ${plural(count, 'line')}: ${text}`;
  });
}

/** All that is said of one function. */
export function lineParagraph(entry: ProfileFunction, findSource: SourceFinder): string[] {
  const sentence = instructionSentence(entry);
  if (sentence === null) return [];
  return [
    sentence,
    ...lineNoteTexts(entry),
    ...sourceListing(entry, findSource).map(({ text }) => text),
    ...lineDoubtTexts(entry),
    LINES_ARE_COMPILED,
  ];
}

function hitsText(entry: ProfileFunction): string {
  const totals = totalsOf(entry.sites, entry);
  const isUndetermined = entry.sites.every(({ refused }) => refused === null || refused.code === 'undetermined');
  const absence = absenceText(totals);
  if (absence !== null) return isUndetermined && totals.unreachable === 0 ? UNKNOWN_TEXT : absence;
  return markedHits(entry);
}

/** Unless `all`, the inlined functions that never ran are only counted. */
export function instructionTable({ functions }: Profile, all: boolean): string[] {
  const labels = functionLabels(functions);
  const isInside = (entry: ProfileFunction): number => Number(entry.chosenBy === 'inside');
  const totalOf = (entry: ProfileFunction): number => entry.instructions?.total ?? entry.instructions?.self ?? 0;
  const shown = functions
    .filter(
      (entry) =>
        all ||
        !isInside(entry) ||
        entry.hits > 0 ||
        (entry.instructions !== undefined && entry.instructions.total !== 0),
    )
    .sort(
      (left, right) =>
        isInside(left) - isInside(right) || totalOf(right) - totalOf(left) || compareText(left.name, right.name),
    );
  const rows = shown.map((entry) => {
    const { total, self } = entry.instructions ?? (isCallRow(entry) ? {} : { total: 0, self: 0 });
    const figures = [total, self].map((figure) => figureText(figure, hasInexactInstructions(entry)));
    return [...figures, hitsText(entry), scopeText(entry.scope), labels.get(entry) ?? entry.name];
  });
  const idle = functions.length - shown.length;
  return [
    ...alignColumns(
      [['INSTRUCTIONS', 'SELF', 'HITS', 'SITES', 'FUNCTION'], ...rows],
      ['right', 'right', 'right', 'right', 'left'],
    ),
    ...(idle > 0 ? [`Not listed: ${plural(idle, 'inlined function')} that never ran (-v lists them).`] : []),
  ];
}

/** "103 probes on 187 blocks". */
function blockCensus(code: readonly CodeBodyCounts[]): string {
  const probes = sumOf(code, ({ blocks }) => blocks.filter(({ probe }) => probe !== null).length);
  return `${plural(probes, 'probe')} on ${plural(
    sumOf(code, ({ blocks }) => blocks.length),
    'block',
  )}`;
}

/** Each by its module, section and address. */
export function blockProbesOf(code: readonly CodeBodyCounts[]): (readonly [string, ProbeMechanism])[] {
  return code.flatMap(({ module, via, blocks }) =>
    blocks.flatMap(({ probe }) =>
      probe === null ? [] : [[`${module} ${probe.section} ${probe.address}`, via] as const],
    ),
  );
}

/** The block probes of a dry run. */
export function blockPlanLines(code: readonly CodeBodyCounts[]): string[] {
  return code.flatMap((body) => {
    const places = new Map<number, string>();
    for (const { file, line, code: blocks } of body.lines)
      for (const block of blocks) if (line !== null && !places.has(block)) places.set(block, `${file}:${line}`);
    const rows = body.blocks.flatMap(({ probe }, block) =>
      probe === null ? [] : [[body.via, probe.address, places.get(block) ?? '']],
    );
    const host = `${body.symbol ?? body.address}${body.via === 'uprobe' ? '' : moduleSuffix(body.module)}`;
    const heading = `Lines in ${host}: ${body.refused === null ? blockCensus([body]) : `refused: ${body.refused.text}`}`;
    return [printable(heading), ...alignColumns(rows, ['left', 'left', 'left']).map((row) => `  ${row}`), ''];
  });
}
