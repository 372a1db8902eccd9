// The view model: all that is on the screen, as plain state, and the frame that it makes at a given size.

import { withCommas } from '../base/text';
import type { Profile } from '../counts/profile';
import type { TreeNode } from '../report/call-tree';
import { eventsText } from '../report/wording';
import { fit, type Glyphs, type Line, lineWidth, type Size, type Span, type Style, span, spread, wrap } from './canvas';
import { detailLines, type SourceReader } from './detail';
import { headerLines, helpPage, notesPage } from './header';
import { Outline, type OutlineRow } from './outline';
import { countTable, DrawnTable } from './table';
import { ShareOutline } from './top/share-outline';
import { shareDetailLines, shareTable } from './top/share-table';

export const PANE_SIZES = ['small', 'large', 'off'] as const;

export interface Prompt {
  readonly purpose: 'filter' | 'save';
  readonly text: string;
}

export interface ScreenLayout {
  /** The table starts at the left edge, with its heading on the line above `top`. */
  readonly table: Size & { readonly top: number };
  /** Without its title line. */
  readonly pane: (Size & { readonly left: number; readonly top: number }) | null;
}

const HEADER_HEIGHT = 2;
/** From this width on, the pane stands beside the table. */
const SIDE_BY_SIDE_WIDTH = 160;

export class View {
  readonly outline: Outline | ShareOutline;
  size: Size = { width: 80, height: 24 };
  page: 'table' | 'help' | 'notes' = 'table';
  paneSize: (typeof PANE_SIZES)[number] = 'small';
  showsEvents: boolean;
  /** The first line shown of the pane, or of the page that covers the table. */
  textScroll = 0;
  paused = false;
  prompt: Prompt | null = null;
  /** In place of the key hints: a slow step while it lasts, else a message until the next key. */
  progress: string | null = null;
  message: { readonly text: string; readonly style: Style } | null = null;
  /** The latest events, oldest first. */
  events: readonly string[] = [];
  eventHeading = '';
  /** The ids of the rows whose inlined calls were attached from here. */
  attachedRows: ReadonlySet<string> = new Set();
  /** Null until the user picks a row, so that the cursor stays on top while the first counts sort the table. */
  private selected: TreeNode | null = null;
  private cursor = 0;
  private firstRow = 0;
  /** The pane's text, which for a function reads all of its sites. New counts make new rows. */
  private detail: (Size & { readonly row: OutlineRow; readonly lines: readonly Line[] }) | null = null;

  constructor(
    profile: Profile,
    isLive: boolean,
    readonly glyphs: Glyphs,
    readonly readSource: SourceReader,
  ) {
    this.outline = new (profile.paths === undefined ? Outline : ShareOutline)(profile, isLive);
    this.showsEvents = isLive && profile.events !== null;
  }

  /** The cursor follows its row as the order changes; if the row goes, it falls back on the nearest ancestor. */
  cursorIndex(): number {
    const rows = this.outline.rows();
    for (let node = this.selected; node !== null; node = node.parent) {
      const { id } = node;
      const index = rows[this.cursor]?.node.id === id ? this.cursor : rows.findIndex((row) => row.node.id === id);
      if (index < 0) continue;
      this.cursor = index;
      return index;
    }
    return 0;
  }

  selectedRow(): OutlineRow | null {
    return this.outline.rows()[this.cursorIndex()] ?? null;
  }

  select(index: number): void {
    const rows = this.outline.rows();
    // A heading lies between a function and its first value, and the cursor passes over it.
    const step = rows[index]?.node.kind !== 'heading' ? 0 : index < this.cursorIndex() ? -1 : 1;
    this.cursor = Math.max(0, Math.min(rows.length - 1, index + step));
    const node = rows[this.cursor]?.node ?? null;
    if (node?.id !== this.selected?.id) this.textScroll = 0;
    this.selected = node;
  }

  /** Back to the top, whatever row comes to be there. */
  deselect(): void {
    this.selected = null;
    this.textScroll = 0;
  }

  /** The index of the row that the last frame drew on screen line `y`. */
  rowAt(y: number): number {
    return this.firstRow + y - this.layout().table.top;
  }

  /** Whether the row with an index is on the screen. */
  screenTest(): (index: number) => boolean {
    const { height } = this.layout().table;
    this.scrollToCursor(height);
    return (index) => index >= this.firstRow && index < this.firstRow + height;
  }

  table(): Pick<DrawnTable<never>, 'heading' | 'sortKeyAt' | 'row' | 'wholeRow'> {
    const { outline, glyphs } = this;
    const { width } = this.layout().table;
    return outline instanceof ShareOutline
      ? new DrawnTable(
          shareTable(outline, width, glyphs),
          outline.arrangement,
          (at) => outline.rows()[at],
          width,
          glyphs,
        )
      : new DrawnTable(
          countTable(outline, width, glyphs),
          outline.arrangement,
          (at) => outline.measure(outline.rows()[at]),
          width,
          glyphs,
        );
  }

  layout(): ScreenLayout {
    const { width, height } = this.size;
    const top = HEADER_HEIGHT + 1;
    const body = Math.max(0, height - top - 1);
    const isLarge = this.paneSize === 'large';
    if (this.paneSize === 'off' || body < 8) return { table: { top, width, height: body }, pane: null };
    if (width >= SIDE_BY_SIDE_WIDTH && !this.showsEvents) {
      const left = Math.round(width * (isLarge ? 0.45 : 0.6));
      return { table: { top, width: left - 2, height: body }, pane: { left, top, width: width - left, height: body } };
    }
    const share = this.outline.profile.observed === null ? 0.38 : 0.55;
    const paneHeight = isLarge ? body - 4 : Math.floor(body * share);
    return {
      table: { top, width, height: body - paneHeight - 1 },
      pane: { left: 0, top: top + body - paneHeight, width, height: paneHeight },
    };
  }

  /** Exactly `size.height` lines of exactly `size.width` columns. */
  frame(): Line[] {
    const { width, height } = this.size;
    const { profile, isLive } = this.outline;
    const header = headerLines(profile, isLive ? (this.paused ? 'paused' : 'live') : 'saved', width, this.glyphs);
    const body = this.page === 'table' ? this.tableAndPane() : this.pageLines();
    // A long message covers the foot of the body, since its remedy is at its end.
    const message = this.prompt === null && this.progress === null ? this.message : null;
    const foot = message === null ? [this.footer()] : wrap(message.text, width, message.style).slice(0, height);
    return [...[...header, ...body].slice(0, height - foot.length), ...foot.map((line) => this.fit(line, width))];
  }

  private fit(line: Line | undefined, width: number): Span[] {
    return fit(line ?? [], width, this.glyphs.ellipsis);
  }

  /** A title line, then as much of the text as fits from `textScroll` on. */
  private textWindow(title: string, text: readonly Line[], { width, height }: Size, scrollKeys: string): Line[] {
    this.textScroll = Math.max(0, Math.min(this.textScroll, text.length - height));
    const below = text.length - height - this.textScroll;
    const { horizontal } = this.glyphs;
    const more = below > 0 ? [span(` ${withCommas(below)} more (${scrollKeys}) ${horizontal}`, 'faint')] : [];
    const start = [span(`${horizontal} `, 'faint'), span(`${title} `, 'accent')];
    const rule = span(horizontal.repeat(Math.max(0, width - lineWidth(start) - lineWidth(more))), 'faint');
    const lines = Array.from({ length: height }, (_, index) => text[this.textScroll + index]);
    return [[...start, rule, ...more], ...lines].map((line) => this.fit(line, width));
  }

  private pageLines(): Line[] {
    const { profile } = this.outline;
    const size = { width: this.size.width, height: Math.max(0, this.size.height - HEADER_HEIGHT - 2) };
    if (this.page === 'help') return this.textWindow('Help', helpPage(profile, this.glyphs), size, 'j k');
    return this.textWindow('This run', notesPage(profile, size.width), size, 'j k');
  }

  private paneLines(size: Size): Line[] {
    const { profile } = this.outline;
    if (this.showsEvents) {
      const latest = this.events.slice(Math.max(0, this.events.length - size.height + 1)).map((text) => [span(text)]);
      return this.textWindow(eventsText(profile) ?? '', [[span(this.eventHeading, 'faint')], ...latest], size, 'J K');
    }
    const row = this.selectedRow();
    if (row === null) return this.textWindow('Details', [], size, '');
    const { width, height } = size;
    if (this.detail?.row !== row || this.detail.width !== width || this.detail.height !== height) {
      const context = { width, height, profile, glyphs: this.glyphs, readSource: this.readSource };
      const { outline } = this;
      const lines =
        outline instanceof ShareOutline
          ? shareDetailLines(outline.rows()[this.cursorIndex()], context)
          : detailLines(outline.measure(row), context);
      this.detail = { row, width, height, lines };
    }
    return this.textWindow(row.node.value ?? row.node.label, this.detail.lines, size, 'J K d');
  }

  private scrollToCursor(height: number): void {
    const cursor = this.cursorIndex();
    this.firstRow = Math.max(
      0,
      cursor - height + 1,
      Math.min(this.firstRow, cursor, this.outline.rows().length - height),
    );
  }

  private tableLines({ width, height }: Size): Line[] {
    const rows = this.outline.rows();
    const cursor = this.cursorIndex();
    this.scrollToCursor(height);
    const table = this.table();
    const lines = rows
      .slice(this.firstRow, this.firstRow + height)
      .map((_, index) => table.row(this.firstRow + index, this.firstRow + index === cursor));
    const { filter, hideIdle } = this.outline.arrangement;
    const lack = this.outline instanceof ShareOutline ? 'No samples.' : hideIdle ? 'No hits. z shows all rows.' : '';
    const why = filter !== '' ? `Nothing fits "${filter}". Esc clears the filter.` : lack;
    if (rows.length === 0) lines.push(this.fit([span(`  ${why}`, 'faint')], width));
    const blank = this.fit([], width);
    return [table.heading(), ...Array.from({ length: height }, (_, index) => lines[index] ?? blank)];
  }

  private tableAndPane(): Line[] {
    const { table, pane } = this.layout();
    const tableLines = this.tableLines(table);
    const paneLines = pane === null ? [] : this.paneLines(pane);
    if (pane === null || pane.left === 0) return [...tableLines, ...paneLines];
    const divider = span(`${this.glyphs.vertical} `, 'faint');
    return tableLines.map((line, index) => [...line, divider, ...paneLines[index]]);
  }

  private hints(): [string, string][] {
    if (this.page !== 'table') return [['Esc', 'back']];
    const { isLive } = this.outline;
    const isAttached = this.attachedRows.has(this.selectedRow()?.node.id ?? '');
    const isTop = this.outline instanceof ShareOutline;
    const hints: ([string, string] | false)[] = [
      ['?', 'help'],
      ['q', 'quit'],
      ['Enter', isTop ? 'open' : 'sites'],
      isLive && isTop && ['c', 'count'],
      isLive && isTop && ['x', 'stop counting'],
      isLive && !isTop && ['i', isAttached ? 'detach' : 'inlined calls'],
      isLive && !isTop && ['c', this.selectedRow()?.node.tracks[0]?.site.call ? 'callee' : 'calls'],
      ['/', 'filter'],
      ['s', 'sort'],
      isLive && ['p', this.paused ? 'resume' : 'pause'],
      ['w', 'save'],
      !isTop && ['b', 'group'],
      isLive && ['r', 'reset'],
      ['d', 'details'],
      !isTop && ['t', 'tree'],
      !isTop && ['z', 'hide idle'],
    ];
    return hints.filter((hint) => hint !== false);
  }

  private footer(): Line {
    const { width } = this.size;
    if (this.prompt !== null) {
      const label = this.prompt.purpose === 'filter' ? 'Filter: ' : 'Save as: ';
      const typed = [...this.prompt.text].slice(-Math.max(1, width - label.length - 1)).join('');
      const note = this.message === null ? [] : [span(`  ${this.message.text}`, this.message.style)];
      return this.fit([span(label, 'accent'), span(typed), span(' ', 'cursor'), ...note], width);
    }
    if (this.progress !== null) return this.fit([span(this.progress, 'accent')], width);

    const { filter, hideIdle } = this.outline.arrangement;
    const count = this.outline.rows().length;
    const status = [
      span(filter === '' ? '' : `/${filter} `, 'warning'),
      span(hideIdle ? 'idle hidden ' : '', 'warning'),
      span(
        this.page === 'table' && count > this.layout().table.height ? `${this.cursorIndex() + 1}/${count}` : '',
        'faint',
      ),
    ];
    const line: Span[] = [];
    for (const [key, action] of this.hints()) {
      const hint = [span(line.length > 0 ? '  ' : ''), span(key, 'key'), span(` ${action}`)];
      if (lineWidth([...line, ...hint, ...status]) >= width) break;
      line.push(...hint);
    }
    return spread(line, status, width, this.glyphs.ellipsis);
  }
}
