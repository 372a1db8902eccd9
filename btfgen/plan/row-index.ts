// Finds the rows of a unit's line table by address.

import { indexAtOrBelow } from '../../src/base/search';
import { END_SEQUENCE, type LineRows } from '../../src/dwarf/line-rows';

interface Sequence {
  readonly first: number;
  /** The row that ends it. */
  readonly last: number;
}

export class RowIndex {
  private readonly sequences: Sequence[] = [];
  private readonly starts: Int32Array;

  constructor(readonly rows: LineRows) {
    const { flags, address, count } = rows;
    for (let row = 0, first = 0; row < count; row++) {
      if ((flags[row] & END_SEQUENCE) === 0) continue;
      if (address[row] > address[first]) this.sequences.push({ first, last: row });
      first = row + 1;
    }
    this.sequences.sort((left, right) => address[left.first] - address[right.first]);
    this.starts = new Int32Array(this.sequences.map(({ first }) => address[first]));
  }

  /** The file, line and column of the instruction at `address`. */
  positionAt(address: number): [file: number, line: number, column: number] {
    const row = this.firstFrom(address + 1, address + 1) - 1;
    return [this.rows.file[row], this.rows.line[row], this.rows.column[row]];
  }

  /** The first row at or above `limit`, in the sequence that holds the byte before `end`. */
  firstFrom(limit: number, end: number): number {
    const { address } = this.rows;
    const index = indexAtOrBelow(this.starts, end - 1);
    if (index < 0) return 0;
    const sequence = this.sequences[index];
    return indexAtOrBelow(address, limit - 1, sequence.first, sequence.last) + 1;
  }
}
