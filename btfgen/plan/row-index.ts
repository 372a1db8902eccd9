// Finds the rows of a unit's line table by address.

import { lastAtOrBelow } from '../../src/base/search';
import { END_SEQUENCE, type LineRows } from '../../src/dwarf/line-rows';

interface Sequence {
  readonly first: number;
  /** The row that ends it. */
  readonly last: number;
}

export class RowIndex {
  private readonly sequences: Sequence[] = [];

  constructor(readonly rows: LineRows) {
    const { flags, address, count } = rows;
    for (let row = 0, first = 0; row < count; row++) {
      if ((flags[row] & END_SEQUENCE) === 0) continue;
      if (address[row] > address[first]) this.sequences.push({ first, last: row });
      first = row + 1;
    }
    this.sequences.sort((left, right) => address[left.first] - address[right.first]);
  }

  /** The first row at or above `limit`, in the sequence that holds the byte before `end`. */
  firstFrom(limit: number, end: number): number {
    const { address } = this.rows;
    const { sequences } = this;
    const sequence = sequences[lastAtOrBelow(sequences.length, (index) => address[sequences[index].first], end - 1)];
    if (sequence === undefined) return 0;
    const { first, last } = sequence;
    return first + lastAtOrBelow(last - first, (index) => address[first + index], limit - 1) + 1;
  }
}
