// The statements of a function in the order of its source, as far as the markers of one copy show them.

import { type FlowGraph, NONE } from '../../src/arch/flow-graph';
import { type InlineTree, withRoom } from './inline-tree';
import { MarkerKind, type Markers } from './markers';

/** A tab is one column. The condition of a `while` lies further in than this, and is no body. */
export const MAX_INDENT = 4;
const MAX_SEARCHED_NODES = 1024;

export class SourceOutline {
  /** By scope: its last statement in the code. By marker: the one before it in that scope. */
  private lastOf: Int32Array = new Int32Array(256);
  private earlier: Int32Array = new Int32Array(1024);
  private isLoaded = false;
  private readonly sorted = new Map<number, number[]>();

  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
    private readonly markers: Markers,
  ) {}

  /** To be called whenever the markers change. Few bodies need an outline, so it is made at the first question. */
  forget(): void {
    if (this.isLoaded) this.sorted.clear();
    this.isLoaded = false;
  }

  /** One marker for each position. */
  statementsOf(scope: number): readonly number[] {
    const known = this.sorted.get(scope);
    if (known !== undefined) return known;
    const { markers } = this;
    const all = this.markersOf(scope).sort(
      (one, other) => markers.lineOf(one) - markers.lineOf(other) || markers.columnOf(one) - markers.columnOf(other),
    );
    const statements = all.filter((marker, at) => at === 0 || !markers.isSamePosition(marker, all[at - 1]));
    this.sorted.set(scope, statements);
    return statements;
  }

  /** Every marker of that statement in its scope. */
  copiesOf(statement: number): number[] {
    const { markers } = this;
    return this.markersOf(markers.scope[statement]).filter((other) => markers.isSamePosition(other, statement));
  }

  /** The line of `scope` that is running at `marker`, which may lie in one of its calls. */
  lineIn(scope: number, marker: number): number {
    const { tree, markers } = this;
    const inner = markers.scope[marker];
    return inner === scope ? markers.lineOf(marker) : tree.callLine[tree.callHolding(scope, inner)];
  }

  columnIn(scope: number, marker: number): number {
    const { tree, markers } = this;
    const inner = markers.scope[marker];
    return inner === scope ? markers.columnOf(marker) : tree.scopes[tree.callHolding(scope, inner)].callColumn;
  }

  /** Likewise the statement, as an index into `statementsOf(scope)`; -1 before the first. */
  placeIn(scope: number, marker: number): number {
    const { markers } = this;
    const line = this.lineIn(scope, marker);
    const column = this.columnIn(scope, marker);
    return this.statementsOf(scope).findLastIndex(
      (each) => markers.lineOf(each) < line || (markers.lineOf(each) === line && markers.columnOf(each) <= column),
    );
  }

  /**
   * Whether the code leads from `statement` down to `line` of its function. If not, they are two arms of an `if` or a
   * `switch`, whose `else` and `case` have no markers. Null when there is too much code between to tell.
   */
  leadsTo(statement: number, line: number): boolean | null {
    const { graph, tree, markers } = this;
    const scope = markers.scope[statement];
    const starts = this.copiesOf(statement);
    const queue = starts.map((start) => markers.node[start]);
    const seen = new Set(queue);
    for (let at = 0; at < queue.length; at++) {
      if (at === MAX_SEARCHED_NODES) return null;
      const node = queue[at];
      let isAstray = false;
      for (let marker = starts[at] ?? markers.first[node]; marker < markers.first[node + 1]; marker++) {
        if (!tree.contains(scope, markers.scope[marker])) continue;
        const reached = this.lineIn(scope, marker);
        if (reached === line && markers.neededBy(marker) === scope) return true;
        if (reached !== tree.line[scope]) isAstray = reached < markers.lineOf(statement);
      }
      for (let edge = isAstray ? NONE : graph.firstOut[node]; edge !== NONE; edge = graph.nextOut[edge]) {
        if (seen.has(graph.to[edge])) continue;
        seen.add(graph.to[edge]);
        queue.push(graph.to[edge]);
      }
    }
    return false;
  }

  private markersOf(scope: number): number[] {
    if (!this.isLoaded) this.load();
    const found: number[] = [];
    for (let marker = this.lastOf[scope]; marker !== NONE; marker = this.earlier[marker]) found.push(marker);
    return found.reverse();
  }

  private load(): void {
    const { tree, markers } = this;
    const { file } = markers.rows;
    this.lastOf = withRoom(this.lastOf, tree.scopes.length).fill(NONE, 0, tree.scopes.length);
    this.earlier = withRoom(this.earlier, markers.count);
    for (let marker = 0; marker < markers.count; marker++) {
      const scope = markers.scope[marker];
      if (markers.kind[marker] !== MarkerKind.Statement || !markers.isInBody(marker)) continue;
      if (file[markers.row[marker]] !== tree.file[scope]) continue;
      this.earlier[marker] = this.lastOf[scope];
      this.lastOf[scope] = marker;
    }
    this.isLoaded = true;
  }
}
