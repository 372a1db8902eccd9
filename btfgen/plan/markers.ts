// GCC's statement markers in one body, each with the inline instance that it belongs to.
//
// With `-gstatement-frontiers`, the default when optimising, every `is_stmt` row marks where a source statement begins,
// and a row at a function's declaration marks where an inlined call to it begins. The optimiser moves instructions
// freely, but it only ever copies or drops a marker. So the markers along a path retell what the source did.

import { type FlowGraph, NONE } from '../../src/arch/flow-graph';
import { IntList } from '../../src/base/int-list';
import { IS_STMT, type LineRows } from '../../src/dwarf/line-rows';
import { type InlineTree, isDeclaredAt, ROOT, withRoom } from './inline-tree';
import type { Span } from './kernel-tables';
import type { RowIndex } from './row-index';

export const enum MarkerKind {
  Statement,
  /** The entry that `DW_AT_entry_pc` names. */
  Entry,
  /** A further entry, which only the line table shows. */
  EntryCopy,
}

export class Markers {
  /** Columns, in the order of address and view. */
  readonly row = new IntList();
  readonly node = new IntList();
  readonly scope = new IntList();
  readonly kind = new IntList();
  /** By node, with one more at the end: its first marker. The next node's is the one after its last. */
  first: Int32Array = new Int32Array(1024);
  /** By scope: the marker of its `DW_AT_entry_pc`, or `NONE`. */
  entryOf: Int32Array = new Int32Array(256);

  /** By scope: 1 when rows at its declaration need not be entries. */
  private isAmbiguous: Int32Array = new Int32Array(256);
  rows!: LineRows;
  private bestScope = ROOT;
  private bestScore = 0;

  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
  ) {}

  get count(): number {
    return this.row.length;
  }

  load(index: RowIndex, ranges: readonly Span[]): void {
    this.rows = index.rows;
    this.collect(index, ranges);
    this.findEntries(index.rows);
    const { scope, kind } = this;
    let previous = ROOT;
    for (let marker = 0; marker < this.count; marker++) {
      // Past a jump, what came before is not what lies before.
      const node = this.node.data[marker];
      if (marker === this.first[node]) previous = this.scopeBefore(node, previous);
      if (kind.data[marker] === MarkerKind.Statement) this.attribute(index.rows, marker, previous);
      previous = scope.data[marker];
    }
  }

  viewOf(marker: number): number {
    return this.rows.view[this.row.data[marker]];
  }

  lineOf(marker: number): number {
    return this.rows.line[this.row.data[marker]];
  }

  columnOf(marker: number): number {
    return this.rows.column[this.row.data[marker]];
  }

  isSamePosition(left: number, right: number): boolean {
    const { file, line, column } = this.rows;
    const one = this.row.data[left];
    const other = this.row.data[right];
    return line[one] === line[other] && column[one] === column[other] && file[one] === file[other];
  }

  /** The innermost scope that must have been entered before `marker` is passed. */
  neededBy(marker: number): number {
    const scope = this.scope.data[marker];
    return this.kind.data[marker] === MarkerKind.Statement ? scope : this.tree.parent[scope];
  }

  /** Whether `marker` is a copy of the entry of `instance`, which must have one, or of its first statement. */
  opens(marker: number, instance: number): boolean {
    const entry = this.entryOf[instance];
    const hasStatement = entry + 1 < this.count && this.scope.data[entry + 1] === instance;
    return this.isSamePosition(marker, entry) || (hasStatement && this.isSamePosition(marker, entry + 1));
  }

  /** The scope in progress on the way into `node`. `inLayout` is that of the marker at the next lower address. */
  private scopeBefore(node: number, inLayout: number): number {
    const { graph, first } = this;
    let before = node;
    while (graph.fallThroughInto(before) !== NONE) {
      if (first[before] > first[--before]) return inLayout;
    }
    const edge = graph.firstIn[before];
    return edge === NONE ? ROOT : this.tree.owner[graph.from[edge]];
  }

  private collect(index: RowIndex, ranges: readonly Span[]): void {
    const { nodeCount, address } = this.graph;
    const { rows } = index;
    this.first = withRoom(this.first, nodeCount + 1);
    const { first } = this;
    for (const column of [this.row, this.node, this.scope, this.kind]) column.length = 0;
    let node = 0;
    first[0] = 0;
    for (const { start, end } of ranges) {
      const [firstRow, endRow] = index.between(start, end);
      for (let row = firstRow; row < endRow; row++) {
        if ((rows.flags[row] & IS_STMT) === 0) continue;
        while (node < nodeCount && address[node] < rows.address[row]) first[++node] = this.row.length;
        if (node === nodeCount || address[node] !== rows.address[row]) continue;
        this.row.push(row);
        this.node.push(node);
        this.scope.push(ROOT);
        this.kind.push(MarkerKind.Statement);
      }
    }
    while (node < nodeCount) first[++node] = this.row.length;
  }

  private findEntries(rows: LineRows): void {
    const { scopes, head } = this.tree;
    this.entryOf = withRoom(this.entryOf, scopes.length).fill(NONE, 0, scopes.length);
    this.isAmbiguous = withRoom(this.isAmbiguous, scopes.length).fill(1, 0, scopes.length);
    for (let index = ROOT + 1; index < scopes.length; index++) {
      const { origin, entry, entryView, hasEntryPc } = scopes[index];
      // A tail's marker, and each copy of that, has the position of the head's.
      if (head[index] !== index) this.isAmbiguous[head[index]] = 1;
      const node = hasEntryPc && head[index] === index ? this.graph.nodeAt(entry) : NONE;
      if (node === NONE) continue;
      const isAtDeclaration = (marker: number): boolean => {
        const row = this.row.data[marker];
        return marker < this.count && isDeclaredAt(origin, rows.file[row], rows.line[row], rows.column[row]);
      };
      // Views can be off, where the compiler rather than the assembler numbered them. The nearest match will do.
      let found = NONE;
      for (let marker = this.first[node]; marker < this.first[node + 1]; marker++) {
        if (this.kind.data[marker] !== MarkerKind.Statement) continue;
        if (!isAtDeclaration(marker) && (found !== NONE || this.viewOf(marker) !== entryView)) continue;
        found = marker;
        if (this.viewOf(marker) >= entryView && isAtDeclaration(marker)) break;
      }
      if (found === NONE) continue;
      this.entryOf[index] = found;
      this.scope.data[found] = index;
      this.kind.data[found] = MarkerKind.Entry;
      // Every statement of a function that a macro made has the position of the macro's use.
      this.isAmbiguous[index] = isAtDeclaration(found + 1) ? 1 : 0;
    }
  }

  /** Of the scopes whose ranges touch the marker, takes the one declared most closely above its line. */
  private attribute(rows: LineRows, marker: number, previous: number): void {
    const { owner, parent, firstEmpty, emptyRanges, scopes } = this.tree;
    const row = this.row.data[marker];
    const node = this.node.data[marker];
    this.bestScope = NONE;
    this.bestScore = -1;
    const here = owner[node];
    for (let scope = here; scope !== NONE; scope = parent[scope]) this.consider(rows, row, scope, previous, 1);
    for (let scope = node > 0 ? owner[node - 1] : ROOT; !this.tree.contains(scope, here); scope = parent[scope]) {
      this.consider(rows, row, scope, previous, 0);
    }
    for (let at = firstEmpty[node]; at !== NONE; at = emptyRanges.data[at + 1]) {
      this.consider(rows, row, emptyRanges.data[at], previous, 0);
    }
    // What matches nothing was included from another file, in the middle of a function.
    const scope = this.bestScope !== NONE ? this.bestScope : this.tree.contains(previous, here) ? previous : here;
    this.scope.data[marker] = scope;
    const isEntry = isDeclaredAt(scopes[scope].origin, rows.file[row], rows.line[row], rows.column[row]);
    if (isEntry && this.isAmbiguous[scope] === 0) this.kind.data[marker] = MarkerKind.EntryCopy;
  }

  private consider(rows: LineRows, row: number, scope: number, previous: number, bonus: number): void {
    const { tree } = this;
    const { origin } = tree.scopes[scope];
    const line = rows.line[row];
    if (origin.file !== rows.file[row] || origin.line > line) return;
    // Among instances of one function, a statement continues the one in progress, and an entry begins another.
    const isEntry = line === origin.line && rows.column[row] === origin.column && this.isAmbiguous[scope] === 0;
    const fits = tree.contains(scope, previous) !== isEntry;
    const isCallerActive = scope === ROOT || tree.contains(tree.parent[scope], previous);
    const score = origin.line * 8 + (fits ? 4 : 0) + (isCallerActive ? 2 : 0) + bonus;
    if (score > this.bestScore || (score === this.bestScore && scope > this.bestScope)) {
      this.bestScore = score;
      this.bestScope = scope;
    }
  }
}
