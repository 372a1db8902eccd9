// GCC's statement markers in one body, each with the inline instance that it belongs to.
//
// With `-gstatement-frontiers`, the default when optimising, every `is_stmt` row marks where a source statement begins,
// and a row at a function's declaration marks where an inlined call to it begins. The optimiser moves instructions
// freely, but it only ever copies or drops a marker. So the markers along a path retell what the source did.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import { IS_STMT, type LineRows } from '../../src/dwarf/line-rows';
import type { Origin } from '../scan/scope';
import { type InlineTree, isDeclaredAt, ROOT, withRoom } from './inline-tree';
import type { TableSpan } from './kernel-tables';
import type { RowIndex } from './row-index';

export const enum MarkerKind {
  Statement,
  /** The entry that `DW_AT_entry_pc` names. */
  Entry,
  /** A further entry, which only the line table shows. */
  EntryCopy,
}

export class Markers {
  rows!: LineRows;
  count = 0;
  /** Columns, in the order of address and view. */
  row: Int32Array = new Int32Array(1024);
  node: Int32Array = new Int32Array(1024);
  scope: Int32Array = new Int32Array(1024);
  kind: Int32Array = new Int32Array(1024);
  /** By node, with one more at the end: its first marker. The next node's is the one after its last. */
  first: Int32Array = new Int32Array(1024);
  /** By scope: the marker of its `DW_AT_entry_pc`, or `NONE`. */
  entryOf: Int32Array = new Int32Array(256);

  /** By scope: 1 when rows at its declaration need not be entries. */
  private isAmbiguous: Int32Array = new Int32Array(256);
  private bestScope = ROOT;
  private bestScore = 0;

  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
  ) {}

  load(index: RowIndex, ranges: readonly TableSpan[]): void {
    this.rows = index.rows;
    this.collect(index, ranges);
    this.findEntries();
    const { scope, kind } = this;
    let previous = ROOT;
    for (let marker = 0; marker < this.count; marker++) {
      // Past a jump, what came before is not what lies before.
      const node = this.node[marker];
      if (marker === this.first[node]) previous = this.scopeBefore(node, previous);
      if (kind[marker] === MarkerKind.Statement) {
        // The statements of a macro all have its position, which makes many of a kernel's markers mere repeats.
        const isRepeat = marker > this.first[node] && this.isSamePosition(marker, marker - 1);
        if (isRepeat && this.lineOf(marker) !== this.tree.line[previous]) scope[marker] = previous;
        else this.attribute(index.rows, marker, previous);
      }
      previous = scope[marker];
    }
  }

  /** Takes out statements. The later markers get new numbers. */
  drop(statements: ReadonlySet<number>): void {
    const { row, node, scope, kind, first, entryOf } = this;
    let kept = 0;
    for (let at = 0, marker = 0; at < this.graph.nodeCount; at++) {
      const end = first[at + 1];
      first[at] = kept;
      for (; marker < end; marker++) {
        if (statements.has(marker)) continue;
        if (kind[marker] === MarkerKind.Entry) entryOf[scope[marker]] = kept;
        for (const column of [row, node, scope, kind]) column[kept] = column[marker];
        kept++;
      }
    }
    first[this.graph.nodeCount] = this.count = kept;
  }

  viewOf(marker: number): number {
    return this.rows.view[this.row[marker]];
  }

  lineOf(marker: number): number {
    return this.rows.line[this.row[marker]];
  }

  columnOf(marker: number): number {
    return this.rows.column[this.row[marker]];
  }

  /** A function's name and its opening brace have markers too. */
  isInBody(marker: number): boolean {
    return this.lineOf(marker) > this.tree.line[this.scope[marker]] && this.columnOf(marker) > 1;
  }

  /** Of the statement that calls `instance`. A loop's condition is marked at its operator, and no other past its own call. */
  isLoopCondition(statement: number, instance: number): boolean {
    const { callLine, callColumn } = this.tree.scopes[instance];
    return this.lineOf(statement) === callLine && this.columnOf(statement) > callColumn;
  }

  isSamePosition(left: number, right: number): boolean {
    const { file, line, column } = this.rows;
    const one = this.row[left];
    const other = this.row[right];
    return line[one] === line[other] && column[one] === column[other] && file[one] === file[other];
  }

  /** The innermost scope that must have been entered before `marker` is passed. */
  neededBy(marker: number): number {
    const scope = this.scope[marker];
    return this.kind[marker] === MarkerKind.Statement ? scope : this.tree.parent[scope];
  }

  /** Whether `marker` is a copy of the entry of `instance`, which must have one, or of its first statement. */
  opens(marker: number, instance: number): boolean {
    return this.isSamePosition(marker, this.entryOf[instance]) || this.isAtFirstStatement(marker, instance);
  }

  /** Whether the first statement of `instance`, which must have an entry, has the position of that entry. */
  isMadeByMacro(instance: number): boolean {
    return this.isAtFirstStatement(this.entryOf[instance], instance);
  }

  private isAtFirstStatement(marker: number, instance: number): boolean {
    const first = this.entryOf[instance] + 1;
    return first < this.count && this.scope[first] === instance && this.isSamePosition(marker, first);
  }

  /**
   * Whether `instance` is its caller's own tail under another function's name, because GCC found the two tails to be
   * identical. It is called from the position of either declaration, as is all that a function made by a macro calls.
   */
  isForeignTail(instance: number): boolean {
    const { scopes, parent, lastInside } = this.tree;
    const caller = parent[instance];
    const { callFile, callLine, callColumn } = scopes[instance];
    if (!isDeclaredAt(scopes[caller].origin, callFile, callLine, callColumn)) {
      // No call in the source stands at the declaration of what it calls, unless one macro made the caller as well.
      const isElsewhere = this.tree.line[caller] !== callLine || this.tree.file[caller] !== callFile;
      return isElsewhere && isDeclaredAt(scopes[instance].origin, callFile, callLine, callColumn);
    }
    for (let scope = caller + 1; scope <= lastInside[caller]; scope++)
      if (this.tree.sharesDeclaration(scope)) return false;
    if (this.tree.sharesDeclaration(caller)) return false;
    for (let marker = 0; marker < this.count; marker++) {
      const isOwn = this.scope[marker] === caller && this.rows.file[this.row[marker]] === callFile;
      if (isOwn && this.lineOf(marker) > callLine) return true;
    }
    return false;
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

  private collect(index: RowIndex, ranges: readonly TableSpan[]): void {
    const { nodeCount, address } = this.graph;
    const { flags, address: rowAddress } = index.rows;
    this.first = withRoom(this.first, nodeCount + 1);
    this.row = withRoom(this.row, index.rows.count);
    this.node = withRoom(this.node, index.rows.count);
    const { first, row: rowOf, node: nodeOf } = this;
    let count = 0;
    let node = 0;
    first[0] = 0;
    for (const { start, end } of ranges) {
      const endRow = index.firstFrom(end, end);
      for (let row = index.firstFrom(start, end); row < endRow; row++) {
        if ((flags[row] & IS_STMT) === 0) continue;
        const rowAt = rowAddress[row];
        while (node < nodeCount && address[node] < rowAt) first[++node] = count;
        if (node === nodeCount || address[node] !== rowAt) continue;
        rowOf[count] = row;
        nodeOf[count] = node;
        // The rest of a BUG() has markers after its trap, where they seem to open whatever block comes next.
        const isDead =
          count === first[node] && count > 0 && this.endsAtTrap(node - 1) && this.isSamePosition(count, count - 1);
        if (!isDead) count++;
      }
    }
    while (node < nodeCount) first[++node] = count;
    this.count = count;
    this.scope = withRoom(this.scope, count).fill(ROOT, 0, count);
    this.kind = withRoom(this.kind, count).fill(MarkerKind.Statement, 0, count);
  }

  private endsAtTrap(node: number): boolean {
    return this.graph.firstOut[node] === NONE && !this.graph.has(node, Trait.Exits);
  }

  private findEntries(): void {
    const { scopes, head } = this.tree;
    this.entryOf = withRoom(this.entryOf, scopes.length).fill(NONE, 0, scopes.length);
    this.isAmbiguous = withRoom(this.isAmbiguous, scopes.length).fill(1, 0, scopes.length);
    for (let index = ROOT + 1; index < scopes.length; index++) {
      const { origin, entry, entryView, hasEntryPc } = scopes[index];
      // A tail's marker, and each copy of that, has the position of the head's.
      if (head[index] !== index) this.isAmbiguous[head[index]] = 1;
      const node = hasEntryPc && head[index] === index ? this.graph.nodeAt(entry) : NONE;
      if (node === NONE) continue;
      // Views can be off, where the compiler rather than the assembler numbered them. The nearest match will do.
      let found = NONE;
      for (let marker = this.first[node]; marker < this.first[node + 1]; marker++) {
        if (this.kind[marker] !== MarkerKind.Statement) continue;
        if (!this.isAtDeclaration(marker, origin) && (found !== NONE || this.viewOf(marker) !== entryView)) continue;
        found = marker;
        if (this.viewOf(marker) >= entryView && this.isAtDeclaration(marker, origin)) break;
      }
      if (found === NONE) continue;
      this.entryOf[index] = found;
      this.scope[found] = index;
      this.kind[found] = MarkerKind.Entry;
      // Every statement of a function that a macro made has the position of the macro's use.
      this.isAmbiguous[index] = this.isAtDeclaration(found + 1, origin) || this.tree.sharesDeclaration(index) ? 1 : 0;
    }
  }

  private isAtDeclaration(marker: number, origin: Origin): boolean {
    const { file, line, column } = this.rows;
    const row = this.row[marker];
    return marker < this.count && isDeclaredAt(origin, file[row], line[row], column[row]);
  }

  /** Of the scopes whose ranges touch the marker, takes the one declared most closely above its line. */
  private attribute(rows: LineRows, marker: number, previous: number): void {
    const { tree } = this;
    const { owner, parent, firstEmpty, emptyRanges } = tree;
    const row = this.row[marker];
    const node = this.node[marker];
    const file = rows.file[row];
    const line = rows.line[row];
    const here = owner[node];
    this.bestScope = NONE;
    this.bestScore = -1;
    for (let scope = here; scope !== NONE; scope = parent[scope]) {
      if (tree.file[scope] === file) this.consider(row, line, scope, previous, 1);
    }
    for (let scope = node > 0 ? owner[node - 1] : ROOT; !tree.contains(scope, here); scope = parent[scope]) {
      if (tree.file[scope] === file) this.consider(row, line, scope, previous, 0);
    }
    for (let at = firstEmpty[node]; at !== NONE; at = emptyRanges.data[at + 1]) {
      const scope = emptyRanges.data[at];
      if (tree.file[scope] === file) this.consider(row, line, scope, previous, 0);
    }
    // What matches nothing was included from another file, in the middle of a function.
    const scope = this.bestScope !== NONE ? this.bestScope : tree.contains(previous, here) ? previous : here;
    // A function may be split in the middle of a call that it makes, so the marker of its tail ends nothing.
    const isTail =
      tree.hasTail[scope] === 1 &&
      tree.contains(scope, previous) &&
      !this.graph.isJoin(node) &&
      this.isAtDeclaration(marker, tree.scopes[scope].origin);
    this.scope[marker] = isTail ? previous : scope;
    if (this.bestScope !== NONE && this.isEntryRow(row, line, scope)) this.kind[marker] = MarkerKind.EntryCopy;
  }

  private isEntryRow(row: number, line: number, scope: number): boolean {
    const { tree } = this;
    if (line !== tree.line[scope] || this.isAmbiguous[scope] !== 0) return false;
    return this.rows.column[row] === tree.scopes[scope].origin.column;
  }

  private consider(row: number, line: number, scope: number, previous: number, bonus: number): void {
    const { tree } = this;
    const declared = tree.line[scope];
    if (declared > line || declared * 8 + 7 < this.bestScore) return;
    // Among instances of one function, a statement continues the one in progress, and an entry begins another.
    // An instance that has lost its entry marker begins with whatever statement lies on its own instructions.
    const fits =
      tree.contains(scope, previous) !== this.isEntryRow(row, line, scope) ||
      (bonus === 1 && this.entryOf[scope] === NONE);
    const isCallerActive = scope === ROOT || tree.contains(tree.parent[scope], previous);
    // One macro may declare a function and its wrappers. The body that follows the macro is the innermost one's.
    const isInnermost = fits && this.bestScope !== NONE && tree.contains(this.bestScope, scope);
    const score = declared * 8 + (fits ? 4 : 0) + (isCallerActive ? 2 : 0) + (isInnermost ? 1 : bonus);
    if (score > this.bestScore || (score === this.bestScore && scope > this.bestScope)) {
      this.bestScore = score;
      this.bestScope = scope;
    }
  }
}
