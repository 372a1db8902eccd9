// The shape of what `--lines` adds to a saved result.

import type { CodeBodyCounts } from '../counts/code/model';
import { LINE_DOUBTS, type LineDoubt } from '../select/code/line-starts';
import { count, flag, integer, list, nullable, oneOf, optional, record, type Shape, ShapeError, text } from './shapes';

const doubts = Object.keys(LINE_DOUBTS) as LineDoubt[];
const note = record({ code: text, text });
const figure = nullable(count);

export const SAVED_LINE_FIGURES = {
  instructions: optional(record({ self: figure, total: figure }), undefined),
  lines: optional(
    list(
      record({
        file: nullable(text),
        line: figure,
        hits: figure,
        instructions: figure,
        inlined: optional(figure, undefined),
        doubt: optional(oneOf([...doubts, 'unbalanced']), undefined),
      }),
    ),
    undefined,
  ),
  lineNotes: optional(list(note), undefined),
};

const body = record({
  module: text,
  symbol: nullable(text),
  address: text,
  via: oneOf(['kprobe', 'uprobe']),
  refused: nullable(note),
  caveats: list(note),
  blocks: list(
    record({
      address: text,
      next: list(count),
      entered: flag,
      leaves: flag,
      calls: flag,
      jumpsUnseen: optional(flag, undefined),
      probe: nullable(
        record({
          address: text,
          section: text,
          way: optional(oneOf(['taken', 'passed']), undefined),
          hits: figure,
          notes: list(note),
        }),
      ),
    }),
  ),
  copies: list(record({ name: text, declared: nullable(record({ file: text, line: count })), caller: figure })),
  lines: list(
    record({
      copy: count,
      file: nullable(text),
      line: figure,
      code: list(count),
      starts: list(count),
      doubt: optional(oneOf(doubts), undefined),
    }),
  ),
  entries: list(record({ site: text, terms: list(record({ block: count, weight: integer })) })),
});

export const savedCodeBody: Shape<CodeBodyCounts> = (value) => {
  const saved = body(value);
  const { blocks, copies, lines, entries } = saved;
  const named = [
    ...blocks.flatMap(({ next }) => next),
    ...lines.flatMap(({ code, starts }) => [...code, ...starts]),
    ...entries.flatMap(({ terms }) => terms.map(({ block }) => block)),
  ];
  if (named.some((block) => block >= blocks.length)) throw new ShapeError('names a block that it does not have');
  const isOrdered =
    lines.every(({ copy }, index) => copy < copies.length && copy >= (lines[index - 1]?.copy ?? 0)) &&
    copies.every(({ caller }, index) => caller === null || lines[caller]?.copy < index);
  if (!isOrdered) throw new ShapeError('has lines and copies that do not fit together');
  return saved;
};
