// Fits text into terminal columns, of which some characters take two and some none.

import { printable } from '../base/text';

const PLAIN_ASCII = /^[ -~]*$/;
const ZERO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}]/u;
const DOUBLE_WIDTH =
  /[\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}\p{Emoji_Presentation}]/u;

export function characterWidth(character: string): number {
  if (character.charCodeAt(0) < 0x300) return 1;
  return ZERO_WIDTH.test(character) ? 0 : DOUBLE_WIDTH.test(character) ? 2 : 1;
}

export function textWidth(text: string): number {
  if (PLAIN_ASCII.test(text)) return text.length;
  let width = 0;
  for (const character of text) width += characterWidth(character);
  return width;
}

export type Alignment = 'left' | 'right';

export function pad(text: string, width: number, alignment: Alignment): string {
  const padding = ' '.repeat(Math.max(0, width - textWidth(text)));
  return alignment === 'left' ? text + padding : padding + text;
}

/** One long name may overflow its column; it does not get to push every other row aside. */
const WIDEST_COLUMN = 48;

/** Lines with the cells in columns. Every cell is made printable here. */
export function alignColumns(rows: readonly (readonly string[])[], alignments: readonly Alignment[]): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths = alignments.map((_, column) =>
    cells.reduce((widest, row) => {
      const width = textWidth(row[column] ?? '');
      return width > WIDEST_COLUMN ? widest : Math.max(widest, width);
    }, 0),
  );
  return cells.map((row) =>
    row
      .map((cell, column) => pad(cell, widths[column], alignments[column]))
      .filter((cell) => cell !== '')
      .join('  ')
      .trimEnd(),
  );
}

/** The longest start of `text` that fits. */
export function prefix(text: string, width: number): string {
  let used = 0;
  let length = 0;
  for (const character of text) {
    used += characterWidth(character);
    if (used > width) break;
    length += character.length;
  }
  return text.slice(0, length);
}

/** Breaks a sentence at spaces, and indents the lines after the first. They are printable. */
export function wrapText(text: string, width: number): string[] {
  const lines: string[] = [];
  let rest = printable(text);
  for (let head = prefix(rest, width); head !== rest && width > 8; head = prefix(rest, width)) {
    const space = head.lastIndexOf(' ');
    const length = space > width / 3 ? space : Math.max(3, head.length);
    lines.push(rest.slice(0, length));
    rest = `  ${rest.slice(length).trimStart()}`;
  }
  return [...lines, rest];
}

/** With a blank line between those that are not empty. */
export function paragraphsText(paragraphs: readonly (readonly string[])[]): string {
  return paragraphs
    .filter((lines) => lines.length > 0)
    .map((lines) => `${lines.join('\n')}\n`)
    .join('\n');
}
