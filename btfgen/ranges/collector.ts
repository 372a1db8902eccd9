// Gathers, on the scanning thread, what `.ranges` says of a unit: for each body its instances, and its code cut wherever
// the innermost instance or the line changes. docs/ranges.proto explains the columns.

import { ByteList } from '../../src/base/byte-list';
import { IntList } from '../../src/base/int-list';
import { lastAtOrBelow } from '../../src/base/search';
import type { LineRows } from '../../src/dwarf/line-rows';
import type { CodeImage } from '../image/code-image';
import { withRoom } from '../plan/inline-tree';
import type { UnitRanges } from '../scan/results';
import type { RowWriter } from '../scan/row-writer';
import type { Scope } from '../scan/scope';
import { continuesParent } from '../scan/variants';
import { TypeNode, type TypeTable } from '../types/type-table';
import { type CodePiece, UnitLines } from './unit-lines';
import { BodyField, BYTE_RUNS, type ByteRun, unitRangesOf, WORD_RUNS, type WordRun } from './unit-ranges';

const NO_SCOPES: readonly Scope[] = [];

function hasCode({ ranges }: Scope): boolean {
  for (let at = 0; at < ranges.length; at += 2) if (ranges[at] < ranges[at + 1]) return true;
  return false;
}

export class RangeCollector {
  private readonly lines: UnitLines;
  private readonly runs: Readonly<Record<WordRun, IntList> & Record<ByteRun, ByteList>> = {
    depths: new ByteList(),
    links: new ByteList(),
    entries: new IntList(),
    scopes: new IntList(),
    own: new IntList(),
    files: new IntList(),
    sizes: new ByteList(),
    owners: new ByteList(),
    lines: new ByteList(),
    changes: new ByteList(),
  };
  private readonly wordRuns = WORD_RUNS.map((run) => this.runs[run]);
  private readonly byteRuns = BYTE_RUNS.map((run) => this.runs[run]);
  private readonly bodies = new IntList();
  private instanceCount = 0;
  private rowCount = 0;
  private readonly pieces = new IntList();
  /** Where each of the body's pieces begins in `owners`. */
  private readonly pieceStarts = new IntList();
  /** By byte of the body's code: the number of its innermost instance, from 1. */
  private owners: Int32Array = new Int32Array(256);
  // By that number: the file and line at which the instance was last seen.
  private lastFiles: Int32Array = new Int32Array(256);
  private lastLines: Int32Array = new Int32Array(256);
  // By scope: its depth, and its row of the scan.
  private depths: Int32Array = new Int32Array(256);
  private scanRows: Int32Array = new Int32Array(256);
  private firstFile = 0;

  constructor(
    image: CodeImage,
    private readonly types: TypeTable,
    private readonly writer: RowWriter,
  ) {
    this.lines = new UnitLines(image);
  }

  /** The writer has just written these bodies. */
  collect(bodies: readonly (readonly Scope[])[], rows: LineRows): UnitRanges {
    const { wordRuns, byteRuns, pieces } = this;
    for (const list of [...wordRuns, ...byteRuns, this.bodies, pieces]) list.length = 0;
    this.instanceCount = this.rowCount = 0;
    this.lines.load(rows, bodies);
    const byBody = new Map<object, CodePiece[]>();
    for (const piece of this.lines.piecesOf(bodies))
      if (byBody.get(piece.body ?? piece)?.push(piece) === undefined) byBody.set(piece.body ?? piece, [piece]);
    this.markBoundary();
    for (const own of byBody.values()) {
      this.addBody(own);
      this.markBoundary();
    }
    return unitRangesOf(pieces, this.bodies, wordRuns, byteRuns);
  }

  private markBoundary(): void {
    const { bodies, wordRuns, byteRuns } = this;
    bodies.push(this.instanceCount);
    bodies.push(this.rowCount);
    for (let run = 0; run < wordRuns.length; run++) bodies.push(wordRuns[run].length);
    for (let run = 0; run < byteRuns.length; run++) bodies.push(byteRuns[run].length);
  }

  private addBody(pieces: readonly CodePiece[]): void {
    const { pieceStarts } = this;
    let size = 0;
    pieceStarts.length = 0;
    for (const { start, end } of pieces) {
      this.pieces.push(start);
      this.pieces.push(end - start);
      this.pieces.push(this.bodies.length / BodyField.END - 1);
      pieceStarts.push(size);
      size += end - start;
    }
    this.owners = withRoom(this.owners, size).fill(0, 0, size);
    this.firstFile = this.runs.files.length;
    this.addInstances(pieces[0].body ?? NO_SCOPES, pieces);
    this.lastFiles[0] = this.lastLines[0] = 0;
    let owner = 0;
    for (let index = 0; index < pieces.length; index++)
      owner = this.addRows(pieces[index], pieceStarts.data[index], owner);
  }

  /** Leaves a depth of -1 for the scopes that have no code, no row, and nothing with either inside them. */
  private findDepths(scopes: readonly Scope[]): void {
    const depths = withRoom(this.depths, scopes.length);
    const scanRows = withRoom(this.scanRows, scopes.length);
    this.depths = depths;
    this.scanRows = scanRows;
    const chain: Scope[] = [];
    for (let index = 0; index < scopes.length; index++) {
      const scope = scopes[index];
      while (chain.length > 0 && chain[chain.length - 1] !== scope.parent) chain.pop();
      depths[index] = chain.push(scope) - 1;
      scanRows[index] = this.writer.ownRow(scope);
    }
    for (let index = scopes.length - 1, keptDepth = 0; index > 0; index--) {
      if (keptDepth > depths[index] || scanRows[index] >= 0 || hasCode(scopes[index])) keptDepth = depths[index];
      else depths[index] = -1;
    }
  }

  private addInstances(scopes: readonly Scope[], pieces: readonly CodePiece[]): void {
    const { runs, types } = this;
    this.findDepths(scopes);
    this.lastFiles = withRoom(this.lastFiles, scopes.length + 1);
    this.lastLines = withRoom(this.lastLines, scopes.length + 1);
    for (let index = 0, owner = 0; index < scopes.length; index++) {
      if (this.depths[index] < 0) continue;
      const scope = scopes[index];
      const node = scope.origin.functionIndex;
      const file = types.get(node, TypeNode.file);
      this.lastFiles[++owner] = file;
      this.lastLines[owner] = file === 0 ? 0 : Math.max(0, types.get(node, TypeNode.line));
      runs.depths.zigzag(this.depths[index] * 2 + (continuesParent(scope) ? 1 : 0));
      this.instanceCount++;
      this.addLink(scope, this.scanRows[index]);
      if (index > 0) this.fileNumber(scope.callFile);
      this.paint(scope.ranges, pieces, owner);
    }
  }

  private addLink(scope: Scope, row: number): void {
    const { links, entries, scopes, own } = this.runs;
    if (row < 0) {
      links.zigzag(0);
      own.appendArray([scope.origin.functionIndex, scope.callFile, scope.callLine, scope.callColumn]);
      return;
    }
    const isSite = !this.writer.isFrame(row);
    const count = isSite ? scope.sites.length : 1;
    const areEntries = isSite && scope.parent !== null;
    links.zigzag(areEntries ? count : -count);
    for (let index = 0; index < count; index++) (areEntries ? entries : scopes).push(row + index);
  }

  /** Children come after their parents, and so paint over them. */
  private paint(ranges: readonly number[], pieces: readonly CodePiece[], owner: number): void {
    const { owners } = this;
    for (let at = 0; at < ranges.length; at += 2) {
      const start = owner === 1 ? this.lines.startOf(ranges[at]) : ranges[at];
      const end = ranges[at + 1];
      let index = pieces.length <= 2 ? 0 : Math.max(0, pieceAt(pieces, start));
      for (; index < pieces.length && pieces[index].start < end; index++) {
        const piece = pieces[index];
        const shift = this.pieceStarts.data[index] - piece.start;
        const to = Math.min(end, piece.end) + shift;
        for (let byte = Math.max(start, piece.start) + shift; byte < to; byte++) owners[byte] = owner;
      }
    }
  }

  /** Its place in the body's list of files, to which it is added if need be. */
  private fileNumber(file: number): number {
    const { files } = this.runs;
    let at = files.length - 1;
    while (at >= this.firstFile && files.data[at] !== file) at--;
    return (at < this.firstFile ? files.push(file) - 1 : at) - this.firstFile;
  }

  /** Returns the owner of the last row. */
  private addRows({ start, end, body }: CodePiece, firstByte: number, ownerBefore: number): number {
    const { owners, lastFiles, lastLines, runs } = this;
    const starts = this.lines.starts.data;
    const files = this.lines.files.data;
    const lines = this.lines.lines.data;
    const shift = firstByte - start;
    let previous = ownerBefore;
    let listed = -1;
    // A copy that DWARF does not describe has one line for all its code. What is inlined there has its lines in the twin.
    const toTwin = body?.[0].copyOf === undefined ? 0 : body[0].copyOf.entry - body[0].entry;
    for (let at = start, ownRow = this.lines.rowAt(start), next = at; at < end; at = next) {
      while (starts[ownRow + 1] <= at) ownRow++;
      const owner = owners[at + shift];
      const distance = owner > 1 ? toTwin : 0;
      const row = distance === 0 ? ownRow : this.lines.rowAt(at + distance);
      const limit = Math.min(end, starts[row + 1] - distance);
      for (next = at + 1; next < limit && owners[next + shift] === owner; ) next++;
      const file = files[row];
      const changes = file !== lastFiles[owner];
      if (changes) runs.changes.zigzag(this.fileNumber(file));
      else if (file !== listed) this.fileNumber(file);
      runs.sizes.zigzag(next - at);
      runs.owners.zigzag((owner - previous) * 2 + (changes ? 1 : 0));
      runs.lines.zigzag(changes ? lines[row] : lines[row] - lastLines[owner]);
      listed = lastFiles[0] = lastFiles[owner] = file;
      lastLines[0] = lastLines[owner] = lines[row];
      previous = owner;
      this.rowCount++;
    }
    return previous;
  }
}

function pieceAt(pieces: readonly CodePiece[], offset: number): number {
  return lastAtOrBelow(pieces.length, (index) => pieces[index].start, offset);
}
