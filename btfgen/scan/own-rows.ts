// Line rows for planning one body apart from its unit.

import { emptyRows } from '../../src/dwarf/line-program';
import { END_SEQUENCE, type LineRows } from '../../src/dwarf/line-rows';
import type { RowIndex } from '../plan/row-index';
import type { Scope } from './scope';

const COLUMNS = ['address', 'view', 'file', 'line', 'column', 'discriminator', 'flags'] as const;

/** Rows `first` up to `end`, exclusive. */
interface Span {
  readonly first: number;
  readonly end: number;
}

function copyRows(rows: LineRows, spans: readonly Span[]): LineRows {
  const copy = emptyRows(spans.reduce((sum, { first, end }) => sum + end - first, 0));
  for (const { first, end } of spans) {
    for (const column of COLUMNS) copy[column].set(rows[column].subarray(first, end), copy.count);
    copy.count += end - first;
  }
  return copy;
}

/** The rows for the code from `start` up to `end` as one sequence, moved by `distance`. */
export function movedRows(index: RowIndex, start: number, end: number, distance: number): LineRows {
  const first = index.firstFrom(start, end);
  const moved = copyRows(index.rows, [{ first, end: Math.max(first, index.firstFrom(end, end)) + 1 }]);
  moved.address[moved.count - 1] = end;
  moved.flags[moved.count - 1] = END_SEQUENCE;
  for (let row = 0; row < moved.count; row++) moved.address[row] += distance;
  return moved;
}

/** A linker that folds functions leaves the sequences of all of them at the one address. */
export class RivalSequences {
  private readonly byStart = new Map<number, Span[]>();

  constructor(private readonly rows: LineRows) {
    for (let row = 0, first = 0; row < rows.count; row++) {
      if ((rows.flags[row] & END_SEQUENCE) === 0) continue;
      const span = { first, end: row + 1 };
      if (this.byStart.get(rows.address[first])?.push(span) === undefined)
        this.byStart.set(rows.address[first], [span]);
      first = row + 1;
    }
  }

  /** The sequences that are this body's own; null if it has no rival. */
  rowsOf(body: readonly Scope[]): LineRows | null {
    const rivals = body[0].ranges.flatMap((start, at) => (at % 2 === 0 ? [this.byStart.get(start) ?? []] : []));
    if (!rivals.some((spans) => spans.length > 1)) return null;
    const { file, line } = this.rows;
    const places = new Set(
      body.flatMap((scope) => [`${scope.origin.file}:${scope.origin.line}`, `${scope.callFile}:${scope.callLine}`]),
    );
    // The one that has the most of the body's declarations and calls.
    const scoreOf = ({ first, end }: Span): number => {
      const seen = new Set(Array.from({ length: end - first }, (_, at) => `${file[first + at]}:${line[first + at]}`));
      return [...seen].filter((place) => places.has(place)).length;
    };
    const best = rivals.flatMap((spans) =>
      spans
        .map((span) => ({ span, score: scoreOf(span) }))
        .sort((left, right) => right.score - left.score)
        .slice(0, 1),
    );
    return copyRows(
      this.rows,
      best.map(({ span }) => span),
    );
  }
}
