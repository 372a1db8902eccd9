// What stays in the scrollback when the TUI ends: the rows as they were arranged, and what was found for the selected one.

import { plural, printable } from '../base/text';
import { isIdle } from '../report/call-tree';
import { paragraphsText, wrapText } from '../report/columns';
import { costLines } from '../report/cost-text';
import { doubtLines } from '../report/doubts-text';
import { runSummary } from '../report/wording';
import type { Line } from './canvas';
import { findingLines } from './detail';
import { Outline } from './outline';
import type { View } from './view';

function plainText(line: Line): string {
  return line
    .map(({ text }) => text)
    .join('')
    .trimEnd();
}

export function lastViewText(view: View): string {
  const { outline, glyphs } = view;
  const { profile, arrangement } = outline;
  const { width } = view.size;
  const rows = outline.rows();
  const isOnScreen = view.screenTest();
  // A live run's counts are gone after this, so no row that has any is left out.
  const kept = rows.flatMap(({ node }, index) =>
    isOnScreen(index) || (outline instanceof Outline && !isIdle(node)) ? index : [],
  );
  const table = view.table();
  const selected = view.selectedRow();
  const findings =
    selected === null || !(outline instanceof Outline)
      ? []
      : findingLines(outline.measure(selected), { width, height: 0, profile, glyphs, readSource: view.readSource });
  const rest = rows.length - kept.length;
  const omitted = [
    ...(rest > 0 ? [`${plural(rest, 'more row')}${outline instanceof Outline ? ' with no hits' : ''}`] : []),
    ...(arrangement.hideIdle ? ['the rows with no hits'] : []),
    ...(arrangement.filter === '' ? [] : [`what does not fit "${arrangement.filter}"`]),
  ];
  const counted = kept.map((index) => rows[index].node).filter(({ tracks }) => tracks.length > 0);
  const remarks = [
    ...doubtLines(profile, counted),
    ...(omitted.length > 0 ? [`Not listed: ${omitted.join('; ')}.`] : []),
  ];
  const wrapped = (sentences: readonly string[]): string[] => sentences.flatMap((text) => wrapText(text, width));
  return paragraphsText([
    [table.heading(), ...kept.map((index) => table.wholeRow(index))].map(plainText),
    findings.length > 0
      ? [
          printable(selected?.node.value ?? selected?.node.label ?? ''),
          ...findings.map((line) => `  ${plainText(line)}`),
        ]
      : [],
    outline instanceof Outline ? [] : costLines(profile),
    wrapped(remarks),
    wrapped(runSummary(profile)),
  ]);
}
