// A flame graph as one SVG file. It is drawn in full without its script, so it also shows where scripts do not run.

import { crc32 } from 'node:zlib';
import { withCommas } from '../base/text';
import type { Profile } from '../counts/profile';
import { FLAME_SCRIPT } from './flame-script';
import { type StackPart, type WeightedStack, weightedStacks } from './folded';
import { profileComments } from './samples';

const ROW = 17;
const MARGIN = 10;
const COMMENT_COLUMNS = 150;
/** Of the whole width. A narrower box could be neither seen nor clicked, and there may be millions. */
const NARROWEST = 1e-4;
/** The lowest hue of each kind of box. */
const HUES = { call: 5, inlined: 165 };

const STYLE = `text{font:12px monospace;fill:#111}.box{cursor:pointer}.box rect{stroke:#fff;stroke-width:1}
.box:hover rect{stroke:#111;stroke-width:2}.found rect{fill:#e666e6}.below{opacity:.55}.hidden{display:none}
.button{cursor:pointer;text-decoration:underline}`;

interface Box extends StackPart {
  readonly depth: number;
  readonly start: number;
  end: number;
}

function xml(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`).replace(/[\ufffe\uffff]/g, '\ufffd');
}

/** Stacks are sorted, so those that begin alike are neighbours. Parents come first. */
function boxesOf(stacks: readonly WeightedStack[]): Box[] {
  const root: Box = { name: 'all', kind: 'mark', depth: 0, start: 0, end: 0 };
  const boxes = [root];
  const open = [root];
  for (const { parts, weight } of stacks) {
    const start = root.end;
    parts.forEach((part, index) => {
      const box = open.at(index + 1);
      if (box?.name === part.name && box.kind === part.kind) return;
      open.length = index + 1;
      boxes.push({ ...part, depth: index + 1, start, end: start });
      open.push(boxes[boxes.length - 1]);
    });
    open.length = parts.length + 1;
    for (const box of open) box.end = start + weight;
  }
  return boxes;
}

/** A function has the same colour wherever it appears. */
function colourOf({ name, kind }: StackPart): string {
  const hash = crc32(name);
  return kind === 'mark'
    ? '#d5d5d5'
    : `hsl(${HUES[kind] + (hash % 40)},${kind === 'call' ? 90 : 55}%,${64 + ((hash >>> 8) % 12)}%)`;
}

function boxElement(box: Box, y: number, total: number, weightText: (weight: number) => string): string {
  const percent = (weight: number): string => `${Number(((100 * weight) / total).toFixed(5))}%`;
  const weight = box.end - box.start;
  const share = ((100 * weight) / total).toFixed(2);
  const title = `${box.name}${box.kind === 'inlined' ? ' (inlined)' : ''}: ${weightText(weight)}, ${share}%`;
  // An inner <svg> clips its text at any width of the window.
  return (
    `<svg class="box" x="${percent(box.start)}" y="${y}" width="${percent(weight)}" height="${ROW}" data-span="${box.start} ${box.end}">` +
    `<title>${xml(title)}</title><rect width="100%" height="100%" fill="${colourOf(box)}"/><text x="3" y="13">${xml(box.name)}</text></svg>`
  );
}

function wrapped(line: string): string[] {
  return line.match(new RegExp(`\\S.{0,${COMMENT_COLUMNS}}(?=\\s|$)|\\S{1,${COMMENT_COLUMNS}}`, 'gu')) ?? [];
}

export function flameGraphReport(profile: Profile): string {
  const { stacks, weightText } = weightedStacks(profile);
  const all = boxesOf(stacks);
  const total = all[0].end;
  const boxes = all.filter(({ start, end }) => end > start && end - start >= total * NARROWEST);
  const narrow = total === 0 ? 0 : all.length - boxes.length;
  const [title, ...comments] = profileComments(profile);
  if (total === 0) comments.push('There is nothing to draw.');
  if (narrow > 0) comments.push(`${withCommas(narrow)} boxes below 0.01% are not drawn: -f folded has them.`);
  const rows = boxes.reduce((deepest, { depth }) => Math.max(deepest, depth + 1), 0);
  const heading = wrapped(title);
  const top = (heading.length + 2) * ROW;
  const bottom = top + rows * ROW;
  const footing = comments.flatMap(wrapped);
  const text = (line: string, y: number, attributes = ''): string =>
    `<text x="${MARGIN}" y="${y}"${attributes}>${xml(line)}</text>`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<svg xmlns="http://www.w3.org/2000/svg" width="100%" height="${bottom + (footing.length + 2) * ROW}">`,
    `<title>${xml(title)}</title><style>${STYLE}</style><rect width="100%" height="100%" fill="#fff"/>`,
    ...heading.map((line, index) => text(line, (index + 1) * ROW, ' style="font-weight:bold"')),
    text('Blue-green boxes are inlined into the one below. Click a box to zoom.', top - ROW),
    `<text id="search" class="button hidden" x="99%" y="${top - ROW}" text-anchor="end">Search</text>`,
    '<svg x="0.5%" width="99%">',
    ...boxes.map((box) => boxElement(box, bottom - (box.depth + 1) * ROW, total, weightText)),
    '</svg>',
    text('', bottom + ROW, ' id="status" style="font-weight:bold"'),
    ...footing.map((line, index) => text(line, bottom + (index + 2) * ROW)),
    `<script><![CDATA[${FLAME_SCRIPT}]]></script>`,
    '</svg>\n',
  ].join('\n');
}
