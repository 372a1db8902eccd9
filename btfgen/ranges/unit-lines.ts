// A unit's line table in address order, with one row for each change of line, and how its code divides among its bodies.

import { IntList } from '../../src/base/int-list';
import { indexAtOrBelow } from '../../src/base/search';
import { END_SEQUENCE, type LineRows } from '../../src/dwarf/line-rows';
import { afterPrelude } from '../arguments/prelude';
import type { CodeImage } from '../image/code-image';
import type { Scope } from '../scan/scope';

/** A stretch of code within one section. */
export interface CodePiece {
  readonly start: number;
  end: number;
  /** Null for code that has lines and no function. */
  readonly body: readonly Scope[] | null;
}

interface Sequence {
  readonly start: number;
  readonly end: number;
  readonly firstRow: number;
  readonly endRow: number;
}

/** Of stretches that overlap, as those of functions that were folded into one do, the first is kept. */
function inOrder<Stretch extends { start: number; end: number }>(stretches: Stretch[]): Stretch[] {
  let end = 0;
  return stretches
    .sort((left, right) => left.start - right.start)
    .filter((stretch) => {
      if (stretch.start < end || stretch.start >= stretch.end) return false;
      end = stretch.end;
      return true;
    });
}

export class UnitLines {
  /** Each row reaches to the next. File and line are 0 between sequences, and the last row is never reached. */
  readonly starts = new IntList();
  readonly files = new IntList();
  readonly lines = new IntList();
  private sequences: Sequence[] = [];
  /** By a body's entry: its symbol, if that is earlier. GCC 12 leaves ftrace's no-ops to the function before on arm64. */
  private readonly preludes = new Map<number, number>();

  constructor(private readonly image: CodeImage) {}

  /** Where code that is described from `address` on really begins. */
  startOf(address: number): number {
    return this.preludes.size === 0 ? address : (this.preludes.get(address) ?? address);
  }

  load(rows: LineRows, bodies: readonly (readonly Scope[])[]): void {
    this.preludes.clear();
    for (const [{ entry }] of bodies) {
      const start = this.image.functionAt(entry)?.start ?? entry;
      if (start < entry && afterPrelude(this.image, start) === entry) this.preludes.set(entry, start);
    }
    const { address, flags } = rows;
    const sequences: Sequence[] = [];
    for (let row = 0, firstRow = 0; row < rows.count; row++) {
      if ((flags[row] & END_SEQUENCE) === 0) continue;
      sequences.push({
        start: this.startOf(address[firstRow]),
        end: this.cut(address[firstRow], address[row]),
        firstRow,
        endRow: row,
      });
      firstRow = row + 1;
    }
    this.sequences = inOrder(sequences);
    this.starts.length = this.files.length = this.lines.length = 0;
    this.add(-1, 0, 0);
    for (const sequence of this.sequences) this.addSequence(rows, sequence);
    this.add(0x7fffffff, 0, 0);
  }

  rowAt(offset: number): number {
    return indexAtOrBelow(this.starts.data, offset, 0, this.starts.length);
  }

  /** In address order. Lines that run on past a body's end, as over padding, lengthen its piece. */
  piecesOf(bodies: readonly (readonly Scope[])[]): CodePiece[] {
    const described: CodePiece[] = [];
    for (const body of bodies) {
      const { ranges } = body[0];
      for (let at = 0; at < ranges.length; at += 2)
        described.push({ start: this.startOf(ranges[at]), end: this.cut(ranges[at], ranges[at + 1]), body });
    }
    const owned = inOrder(described);
    const loose: CodePiece[] = [];
    let next = 0;
    for (const { start, end } of this.sequences) {
      while (next < owned.length && owned[next].end <= start) next++;
      const looseEnd = next < owned.length ? Math.min(end, owned[next].start) : end;
      if (looseEnd > start) loose.push({ start, end: looseEnd, body: null });
      for (let at = next; at < owned.length && owned[at].end < end; at++)
        owned[at].end = at + 1 < owned.length ? Math.min(end, owned[at + 1].start) : end;
    }
    return loose.length === 0 ? owned : inOrder([...owned, ...loose]);
  }

  /** Where a stretch ends once it is cut to its section of code. */
  private cut(start: number, end: number): number {
    const section = this.image.sectionAt(start);
    return section?.executable ? Math.min(end, section.start + section.size) : start;
  }

  /** Of the rows at one address, the last is the instruction's own. */
  private addSequence({ address, file, line }: LineRows, { start, end, firstRow, endRow }: Sequence): void {
    let reached = start - 1;
    let lastFile = -1;
    let lastLine = -1;
    for (let row = firstRow; row < endRow && address[row] < end; row++) {
      if (address[row + 1] === address[row] || address[row] <= reached) continue;
      if (file[row] === lastFile && line[row] === lastLine) continue;
      reached = Math.max(reached + 1, this.startOf(address[row]));
      lastFile = file[row];
      lastLine = line[row];
      this.add(reached, lastFile, lastLine);
    }
    this.add(end, 0, 0);
  }

  private add(start: number, file: number, line: number): void {
    this.starts.push(start);
    this.files.push(file);
    this.lines.push(line);
  }
}
