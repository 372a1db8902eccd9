// Draws the heading and the visible rows of the table.

import { withCommas } from '../base/text';
import { latencyOfSites } from '../counts/latency';
import { type Alignment, pad } from '../report/columns';
import { perCallText } from '../report/cost-text';
import { meanText } from '../report/latency-text';
import { HISTORY } from '../report/tracks';
import { absenceText, percentText, roundedText, secondsText, shareText } from '../report/wording';
import { fit, type Glyphs, type Line, lineWidth, type Span, type Style, span } from './canvas';
import { costedFunction } from './detail';
import {
  type Arrangement,
  type MeasuredRow,
  type Outline,
  type OutlineRow,
  opensToSites,
  type SortKey,
  talliedSitesOf,
} from './outline';

export interface TableColumn<Row = MeasuredRow> {
  readonly title: string;
  readonly sortKey: SortKey | null;
  readonly width: number;
  readonly alignment: Alignment;
  cell(row: Row): Span;
}

/** What tells the table of counts from that of `top`. */
export interface TableShape<Row> {
  readonly columns: readonly TableColumn<Row>[];
  readonly afterNameTitle: string;
  name(row: Row, width: number): Span[];
}

const NAME_WIDTH = 26;
const BLANK = span('');

function hasCount({ node, figures }: MeasuredRow): boolean {
  return node.kind !== 'caller' && node.kind !== 'heading' && figures.counted > 0;
}

function hitsCell(row: MeasuredRow, glyphs: Glyphs): Span {
  const { node, figures } = row;
  if (node.kind === 'caller' || node.kind === 'heading') return BLANK;
  const absence = absenceText(figures);
  if (absence === 'refused') return span(absence, 'error');
  if (absence !== null) return span(absence === 'unreachable' ? 'freed' : absence, 'accent');
  const mark = { exact: '', 'lower-bound': glyphs.atLeast, approximate: '~' }[figures.accuracy];
  const style: Style = mark !== '' ? 'warning' : figures.hits === 0 ? 'faint' : 'plain';
  return span(mark + withCommas(figures.hits), style);
}

function sitesCell({ node }: MeasuredRow): Span {
  const total = node.function?.scope.total ?? 0;
  if (node.kind !== 'function' && node.kind !== 'group') return BLANK;
  const isPart = node.kind === 'function' && node.tracks.length < total;
  return span(isPart ? `${node.tracks.length}/${total}` : String(node.tracks.length), 'faint');
}

function sparkline(rates: readonly number[], glyphs: Glyphs): string {
  const peak = Math.max(...rates);
  const height = (rate: number): number => Math.round((rate / peak) * (glyphs.sparks.length - 1));
  return rates.map((rate) => (rate > 0 ? glyphs.sparks[height(rate)] : ' ')).join('');
}

/** Rows without a history, those of a saved result among them, get a bar of their share. */
function graphCell(row: MeasuredRow, width: number, outline: Outline, glyphs: Glyphs): Span {
  if (!hasCount(row) || row.figures.hits === 0) return BLANK;
  if (outline.isLive && row.node.kind !== 'value') {
    return span(sparkline(outline.tracks.recentRates(row.node.tracks, width), glyphs).padStart(width), 'graph');
  }
  const share = row.whole > 0 ? Math.min(1, row.figures.weight / row.whole) : 0;
  return span(glyphs.bar.repeat(Math.ceil(share * width - 1e-9)), 'graph');
}

function figureCell(row: MeasuredRow, text: (row: MeasuredRow) => string): Span {
  return hasCount(row) && row.figures.hits > 0 ? span(text(row)) : BLANK;
}

/** The columns before the name. The less telling ones go as the table narrows. */
function columnsFor(outline: Outline, width: number, glyphs: Glyphs): TableColumn[] {
  const { functions } = outline.profile;
  const most = functions.reduce((hits, entry) => Math.max(hits, entry.hits), 0);
  const sitesWidth = functions.reduce((widest, { scope: { selected, total } }) => {
    const isWhole = selected === total && !outline.arrangement.asTree;
    return Math.max(widest, String(isWhole ? total : `${selected}/${total}`).length);
  }, 6);
  const graphWidth = Math.max(8, Math.min(HISTORY, Math.floor((width - 60) / 4)));
  const numeric = (
    title: string,
    sortKey: SortKey | null,
    columnWidth: number,
    cell: TableColumn['cell'],
  ): TableColumn => ({
    title,
    sortKey,
    width: columnWidth,
    alignment: 'right',
    cell,
  });
  const hitsWidth = Math.max(8, withCommas(most).length + glyphs.atLeast.length);
  const hits = numeric('HITS', 'hits', hitsWidth, (row) => hitsCell(row, glyphs));
  const rate = numeric(outline.isLive ? 'RATE/s' : 'MEAN/s', 'rate', 7, (row) =>
    figureCell(row, ({ figures }) => roundedText(figures.rate)),
  );
  const graph: TableColumn = {
    ...numeric(outline.isLive ? 'TREND' : '', null, graphWidth, (row) => graphCell(row, graphWidth, outline, glyphs)),
    alignment: 'left',
  };
  const share = numeric('SHARE', null, 6, (row) =>
    figureCell(row, ({ figures, whole }) => shareText(figures.weight, whole)),
  );
  const sites = numeric('SITES', 'sites', sitesWidth, sitesCell);
  const missed = numeric('MISSED', 'missed', 7, (row) =>
    row.node.kind === 'value'
      ? BLANK
      : figureCell(row, ({ figures }) => percentText(figures.missedBySymbol, figures.hits)),
  );
  const latency = numeric('LATENCY', null, 'unfinished'.length, (row) =>
    figureCell(row, ({ node }) => meanText(latencyOfSites(talliedSitesOf(node, outline.profile)))),
  );
  const cost = numeric('CPU/CALL', null, 8, ({ node }) => {
    const entry = costedFunction(node, outline.profile);
    return entry === undefined ? BLANK : span(perCallText(entry));
  });
  const times = outline.profile.observed?.latency ? [latency] : outline.profile.sampling ? [cost] : [];
  let columns = [hits, ...times, rate, graph, share, sites, missed];
  for (const dispensable of [graph, share, missed, rate, sites, latency]) {
    if (columns.reduce((used, column) => used + column.width + 1, 0) + NAME_WIDTH <= width) break;
    columns = columns.filter((column) => column !== dispensable);
  }
  return columns;
}

export function indentedName(row: OutlineRow, style: Style, width: number, glyphs: Glyphs): Span[] {
  const { node, depth } = row;
  const opens = opensToSites(node) || node.inlined.length > 0;
  const marker = row.showsSites || row.showsInlined ? glyphs.open : opens ? glyphs.closed : ' ';
  // A deep tree must leave room for the name.
  const indent = Math.min(depth * 2, Math.max(depth, Math.floor(width / 3)));
  return [span(`${' '.repeat(indent)}${marker} `, 'faint'), span(node.label, style)];
}

/** The note gives up its folders, and then all of itself, before it is cut. The pane has it in full. */
export function withFittingNote(name: Span[], text: string, width: number): Span[] {
  const notes = [text, text.replace(/[^\s/]*\//g, '')].map((note) => span(`  ${note}`, 'faint'));
  const note = notes.find((candidate) => lineWidth([...name, candidate]) <= width);
  return note === undefined ? name : [...name, note];
}

function nameSpans(row: MeasuredRow, width: number, glyphs: Glyphs): Span[] {
  const { node, figures } = row;
  if (node.kind === 'heading') return indentedName(row, 'bold', width, glyphs);
  const isIdle = figures.hits === 0 && figures.refused === 0;
  const style: Style = isIdle
    ? 'faint'
    : node.kind === 'function'
      ? 'bold'
      : node.kind === 'value'
        ? 'accent'
        : 'plain';
  const name = [
    ...indentedName(row, style, width, glyphs),
    ...(figures.firstStart > 0 ? [span(` since ${secondsText(figures.firstStart)}`, 'accent')] : []),
    ...(figures.refused > 0 && figures.counted > 0 ? [span(` ${withCommas(figures.refused)} refused`, 'error')] : []),
  ];
  return withFittingNote(name, node.note, width);
}

export function countTable(outline: Outline, width: number, glyphs: Glyphs): TableShape<MeasuredRow> {
  return {
    columns: columnsFor(outline, width, glyphs),
    afterNameTitle: `, sites by ${outline.arrangement.grouping}`,
    name: (row, room) => nameSpans(row, room, glyphs),
  };
}

export class DrawnTable<Row> {
  constructor(
    private readonly shape: TableShape<Row>,
    private readonly arrangement: Arrangement,
    private readonly rowAt: (index: number) => Row,
    private readonly width: number,
    private readonly glyphs: Glyphs,
  ) {}

  heading(): Line {
    const { sortKey, reversed } = this.arrangement;
    const arrow = reversed === (sortKey === 'name') ? this.glyphs.descending : this.glyphs.ascending;
    const title = (text: string, key: SortKey | null): string => (key === sortKey ? arrow + text : text);
    const cells = this.shape.columns.map((column) =>
      pad(title(column.title, column.sortKey), column.width, column.alignment),
    );
    const text = `${cells.join(' ')}   ${title('FUNCTION', 'name')}${this.shape.afterNameTitle}`;
    return fit([span(text, 'heading')], this.width, this.glyphs.ellipsis, 'heading');
  }

  /** What a click on the heading at column `x` sorts by. */
  sortKeyAt(x: number): SortKey | null {
    let edge = 0;
    for (const column of this.shape.columns) {
      edge += column.width + 1;
      if (x < edge) return column.sortKey;
    }
    return 'name';
  }

  /** Its name is not cut, however long. */
  wholeRow(index: number): Line {
    const row = this.rowAt(index);
    const cells = this.shape.columns.map((column) => {
      const { text, style } = column.cell(row);
      return { text: `${pad(text, column.width, column.alignment)} `, style };
    });
    return [...cells, ...this.shape.name(row, this.width - lineWidth(cells))];
  }

  row(index: number, isSelected: boolean): Line {
    const line = fit(this.wholeRow(index), this.width, this.glyphs.ellipsis);
    return isSelected ? line.map(({ text }) => ({ text, style: 'cursor' })) : line;
  }
}
