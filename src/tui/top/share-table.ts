// The columns of `top`, and its detail pane.

import { plural, withCommas } from '../../base/text';
import type { ProfileFunction } from '../../counts/profile';
import { sampleNanoseconds } from '../../counts/sampling';
import type { Share } from '../../counts/shares';
import { meanRate, totalsOf } from '../../counts/totals';
import { costSentences, perCallText } from '../../report/cost-text';
import { noteLines } from '../../report/doubts-text';
import { absenceText, countSentence, cpuTimeText, percentText, roundedText } from '../../report/wording';
import { type Glyphs, type Line, type Span, span, wrap } from '../canvas';
import { type DetailContext, sourceLines } from '../detail';
import { indentedName, type TableColumn, type TableShape, withFittingNote } from '../table';
import type { ShareOutline, ShareRow } from './share-outline';

const BAR_WIDTH = 10;
/** Below this, the bar gives way to the names. */
const WIDTH_FOR_BAR = 100;

function rateCell(count: ProfileFunction | undefined, duration: number, glyphs: Glyphs): Span {
  if (count === undefined) return span('');
  const absence = absenceText(totalsOf(count.sites, count));
  if (absence !== null) return span(absence, 'error');
  const mark = { exact: '', 'lower-bound': glyphs.atLeast, approximate: '~' }[count.accuracy];
  return span(mark + roundedText(meanRate(count.sites, duration)), mark === '' ? 'accent' : 'warning');
}

export function shareTable({ profile }: ShareOutline, width: number, glyphs: Glyphs): TableShape<ShareRow> {
  const all = profile.sampling?.samples ?? 0;
  const percent = (kind: keyof Share): TableColumn<ShareRow> => ({
    title: kind.toUpperCase(),
    sortKey: kind,
    width: 6,
    alignment: 'right',
    cell: ({ node: { samples } }) =>
      span(samples ? percentText(samples[kind], all) : '', samples?.[kind] ? 'plain' : 'faint'),
  });
  const plain = { sortKey: null, width: 8, alignment: 'right' } as const;
  const bar: TableColumn<ShareRow> = {
    ...plain,
    title: '',
    width: BAR_WIDTH,
    alignment: 'left',
    cell: ({ node }) =>
      span(glyphs.bar.repeat(Math.round((BAR_WIDTH * (node.samples?.self ?? 0)) / (all || 1))), 'graph'),
  };
  const counts: TableColumn<ShareRow>[] = [
    { ...plain, title: 'CALLS/s', cell: ({ count }) => rateCell(count, profile.duration, glyphs) },
    { ...plain, title: 'CPU/CALL', cell: ({ count }) => span(count ? perCallText(count) : '', 'accent') },
  ];
  return {
    columns: [
      percent('self'),
      percent('total'),
      ...(width >= WIDTH_FOR_BAR ? [bar] : []),
      ...(profile.functions.length > 0 ? counts : []),
    ],
    afterNameTitle: '',
    name(row, room) {
      const { node } = row;
      const style = node.kind === 'function' ? 'bold' : node.samples === null ? 'faint' : 'plain';
      const inlined = node.kind === 'function' && node.share.inlined ? [span(' (inlined)', 'accent')] : [];
      return withFittingNote([...indentedName(row, style, room, glyphs), ...inlined], node.note, room);
    },
  };
}

export function shareDetailLines({ node, count }: ShareRow, context: DetailContext): Line[] {
  const { profile, width, height } = context;
  const { self, total } = node.samples ?? node.share.samples;
  const time = (samples: number): string =>
    cpuTimeText(profile.sampling ? samples * sampleNanoseconds(profile.sampling) : 0);
  const name = node.share.code.name;
  const sampled = `${plural(self, 'sample')} (${time(self)}) in ${name} itself, ${withCommas(total)} (${time(total)}) with what it calls or has inlined.`;
  const counted = count
    ? [`${countSentence(totalsOf(count.sites, count), count.scope)}.`, ...costSentences(count)]
    : [];
  const lines = [
    ...wrap(node.note, width, 'faint'),
    ...[sampled, ...counted].flatMap((text) => wrap(text, width)),
    ...(count ? noteLines(count.sites, count, null) : []).flatMap((text) => wrap(text, width, 'warning')),
  ];
  const { file, line } = node.place ?? {};
  return file && line ? [...lines, ...sourceLines({ file, line }, height - lines.length, context)] : lines;
}
