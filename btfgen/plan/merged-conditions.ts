// Finds the calls whose guard GCC tests together with the function's own first condition.
//
// `if (a) f();`, where `f` begins with `if (b)`, becomes one test of `a && b`, and the entry marker comes before it. No
// instruction need run exactly when `a` holds. The way into the body of `f` comes closest: all who take it made the call.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import { entryAlong, type Findings } from './findings';
import type { InlineTree } from './inline-tree';
import { MarkerKind, type Markers } from './markers';
import { MAX_INDENT, type SourceOutline } from './outline';
import type { RowIndex } from './row-index';

/** How many instructions may prepare a test. */
const MAX_SETUP = 4;
const MAX_GUARD_LINES = 2;
/** Further in than this, one column more is no tab, and so no body. */
const MAX_TABS = 9;

export class MergedConditions {
  private rows!: RowIndex;

  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
    private readonly markers: Markers,
    private readonly outline: SourceOutline,
    private readonly findings: Findings,
  ) {}

  correctEntries(rows: RowIndex): void {
    const { graph, tree, markers } = this;
    this.rows = rows;
    for (let entry = 1; entry < markers.count; entry++) {
      if (markers.kind[entry] === MarkerKind.Statement) continue;
      const instance = markers.scope[entry];
      if ((tree.traits[instance] & Trait.Branches) === 0) continue;
      const branch = this.anchorFrom(markers.node[entry]);
      if (!graph.has(branch, Trait.Branches) || !tree.contains(instance, tree.owner[branch])) continue;
      const last = markers.first[branch + 1] - 1;
      if (!tree.contains(instance, markers.scope[last]) || !this.isMerged(entry, branch)) continue;
      this.moveEntries(entry, branch);
      entry = last;
    }
  }

  /** The first store, call or branch in the rest of the block, or else its end. */
  private anchorFrom(start: number): number {
    const { graph } = this;
    let node = start;
    while (!graph.has(node, Trait.Anchored) && graph.runsStraightInto(node + 1)) node++;
    return node;
  }

  /**
   * Whether the block passes a condition that the caller has no branch for. A constant would do that too, but would leave
   * neither an instruction of that line nor a second test.
   */
  private isMerged(entry: number, branch: number): boolean {
    const { graph, tree, markers } = this;
    const instance = markers.scope[entry];
    const caller = tree.parent[instance];
    let top = markers.node[entry];
    while (graph.runsStraightInto(top)) top--;
    const call = this.statementBefore(entry, caller, top);
    if (call === NONE || this.isMacro(call) || markers.isLoopCondition(call, instance)) return false;
    const guard = this.guardOf(call, top);
    if (guard === NONE) {
      // As in `a &&` with `f()` on the next line.
      const start = Math.max(markers.node[entry], branch + 1 - MAX_SETUP);
      const line = markers.lineOf(call);
      return line < tree.callLine[instance] && this.hasInstruction(caller, line, start, branch, 0);
    }
    const line = markers.lineOf(guard);
    const isShown =
      this.hasInstruction(caller, line, top, branch, 0) ||
      (markers.lineOf(call) - line <= MAX_GUARD_LINES && this.secondTest(branch) !== NONE && !this.mayBeDo(guard));
    return isShown && !this.hasInstruction(caller, line, 0, graph.nodeCount, Trait.Branches);
  }

  /** All the statements of a macro have one position. */
  private isMacro(statement: number): boolean {
    return this.markers.isSamePosition(statement, statement - 1);
  }

  /** The marker of a `do` lies at the top of its loop, or is copied to the end. */
  private mayBeDo(statement: number): boolean {
    const { graph, markers } = this;
    const node = markers.node[statement];
    const closesLoop = (edge: number): boolean =>
      graph.from[edge] >= node && this.isLaterTest(graph.from[edge], statement);
    return this.outline.copiesOf(statement).length > 1 || graph.edgesInto(node).some(closesLoop);
  }

  private isLaterTest(node: number, statement: number): boolean {
    const { graph, tree, markers } = this;
    const isOwn = graph.isFork(node) && tree.owner[node] === markers.scope[statement];
    return isOwn && this.rows.positionAt(graph.address[node])[1] > markers.lineOf(statement);
  }

  /** The statement in the block from `top` whose body holds `call`, or `NONE`. */
  private guardOf(call: number, top: number): number {
    const { markers } = this;
    const column = markers.columnOf(call);
    let guard = call;
    while (guard !== NONE && markers.columnOf(guard) >= column)
      guard = this.statementBefore(guard, markers.scope[call], top);
    if (guard === NONE || markers.lineOf(guard) === markers.lineOf(call)) return guard;
    const indent = column - markers.columnOf(guard);
    const isBody = indent <= MAX_INDENT && (indent > 1 || column <= MAX_TABS);
    return isBody && markers.lineOf(guard) < markers.lineOf(call) ? guard : NONE;
  }

  /** The last statement of `scope` before `marker` in the block from `top`, or `NONE`. */
  private statementBefore(marker: number, scope: number, top: number): number {
    const { tree, markers } = this;
    // The first marker of a host is its opening brace, wherever that stands.
    for (let before = marker - 1; before >= markers.first[top] && before > 0; before--) {
      if (!tree.contains(scope, markers.scope[before])) break;
      if (markers.scope[before] !== scope) continue;
      if (markers.kind[before] !== MarkerKind.Statement) break;
      if (markers.isInBody(before)) return before;
    }
    return NONE;
  }

  private hasInstruction(scope: number, line: number, start: number, end: number, traits: number): boolean {
    const { graph, tree } = this;
    for (let node = start; node < end; node++) {
      if (tree.owner[node] !== scope || (graph.traits[node] & traits) !== traits) continue;
      if (this.rows.positionAt(graph.address[node])[1] === line) return true;
    }
    return false;
  }

  /** A branch straight after `branch` that has its position, or `NONE`. */
  private secondTest(branch: number): number {
    const { graph, markers, rows } = this;
    for (let edge = graph.firstOut[branch]; edge !== NONE; edge = graph.nextOut[edge]) {
      const start = graph.to[edge];
      const second = this.anchorFrom(start);
      if (graph.isJoin(start) || !graph.has(second, Trait.Branches) || second - start > MAX_SETUP) continue;
      const isSame = String(rows.positionAt(graph.address[second])) === String(rows.positionAt(graph.address[branch]));
      if (isSame && markers.first[start] === markers.first[second + 1]) return second;
    }
    return NONE;
  }

  /** What the function calls before its first test is entered as often as it is. */
  private moveEntries(entry: number, branch: number): void {
    const { graph, tree, markers, findings } = this;
    const instance = markers.scope[entry];
    const second = this.secondTest(branch);
    const edge =
      second !== NONE && this.wayIntoBody(instance, branch) !== NONE ? this.wayIntoBody(instance, second) : NONE;
    findings.entries = findings.entries.map((found) => {
      const { scope, node, edges } = found;
      if (!tree.contains(instance, scope) || node < markers.node[entry] || node > branch) return found;
      if (edge === NONE || edges !== null) return { ...found, doubt: 'branch-free' };
      return { ...entryAlong(graph, scope, edge), doubt: 'merged-condition' };
    });
  }

  /** The edge out of `branch` that goes on with `instance`, if only one does. Else `NONE`. */
  private wayIntoBody(instance: number, branch: number): number {
    const { graph, tree, markers } = this;
    let found = NONE;
    for (let edge = graph.firstOut[branch]; edge !== NONE; edge = graph.nextOut[edge]) {
      const start = graph.to[edge];
      let anchor = this.anchorFrom(start);
      // The host may first save its registers.
      while (
        !graph.has(anchor, Trait.Calls) &&
        !tree.contains(instance, tree.owner[anchor]) &&
        graph.runsStraightInto(anchor + 1)
      )
        anchor = this.anchorFrom(anchor + 1);
      const marker = markers.first[start];
      const scope = marker < markers.first[anchor + 1] ? markers.neededBy(marker) : tree.owner[anchor];
      if (!tree.contains(instance, scope)) continue;
      if (found !== NONE) return NONE;
      found = edge;
    }
    return found;
  }
}
