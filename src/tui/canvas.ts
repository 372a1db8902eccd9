// What the view model draws with: lines of styled text, which know nothing of any terminal.

import { printable } from '../base/text';
import { prefix, textWidth, wrapText } from '../report/columns';

export type Style =
  'plain' | 'bold' | 'faint' | 'accent' | 'graph' | 'warning' | 'error' | 'heading' | 'key' | 'cursor';

export interface Span {
  readonly text: string;
  readonly style: Style;
}

export type Line = readonly Span[];

export interface Size {
  readonly width: number;
  readonly height: number;
}

export interface Glyphs {
  readonly closed: string;
  readonly open: string;
  readonly atLeast: string;
  readonly ellipsis: string;
  readonly horizontal: string;
  readonly vertical: string;
  readonly bar: string;
  readonly descending: string;
  readonly ascending: string;
  /** The heights of a sparkline, from the lowest that is not zero. */
  readonly sparks: string;
}

export const UNICODE_GLYPHS: Glyphs = {
  closed: '▸',
  open: '▾',
  atLeast: '≥',
  ellipsis: '…',
  horizontal: '─',
  vertical: '│',
  bar: '■',
  descending: '↓',
  ascending: '↑',
  sparks: '▁▂▃▄▅▆▇',
};

export const ASCII_GLYPHS: Glyphs = {
  closed: '+',
  open: '-',
  atLeast: '>=',
  ellipsis: '>',
  horizontal: '-',
  vertical: '|',
  bar: '#',
  descending: 'v',
  ascending: '^',
  sparks: '_.-=*#',
};

/** All text reaches the screen through here, so that none of it can steer the terminal. */
export function span(text: string, style: Style = 'plain'): Span {
  return { text: printable(text), style };
}

export function lineWidth(line: Line): number {
  return line.reduce((width, part) => width + textWidth(part.text), 0);
}

/** Pads or cuts a line to exactly `width` columns. A cut is marked with `ellipsis`. */
export function fit(line: Line, width: number, ellipsis: string, fill: Style = 'plain'): Span[] {
  const mark = lineWidth(line) > width && width > 0 ? ellipsis : '';
  const fitted: Span[] = [];
  let room = Math.max(0, width - mark.length);
  for (const { text, style } of line) {
    const shown = textWidth(text) <= room ? text : prefix(text, room);
    room -= textWidth(shown);
    fitted.push({ text: shown === text ? text : shown + mark, style });
    if (shown !== text) break;
  }
  return [...fitted, { text: ' '.repeat(room), style: fill }];
}

/** One part at each end of a line. The left one gives way when both do not fit. */
export function spread(left: Line, right: Line, width: number, ellipsis: string): Span[] {
  const room = width - lineWidth(right) - 1;
  return room < 0 ? fit(right, width, ellipsis) : [...fit(left, room, ellipsis), span(' '), ...right];
}

export function wrap(text: string, width: number, style: Style = 'plain'): Line[] {
  return wrapText(text, width).map((line) => [{ text: line, style }]);
}
