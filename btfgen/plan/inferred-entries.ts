// Finds the entries of an instance from its instructions and their source positions, for compilers that leave no
// markers: clang and rustc. They keep an instruction's position wherever they copy it, and drop it when they hoist it.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import { IS_STMT, type LineRows } from '../../src/dwarf/line-rows';
import { LAST_VIEW } from '../scan/scope';
import type { FoundEntry } from './findings';
import { FlowOrder } from './flow-order';
import { type InlineTree, ROOT, withRoom } from './inline-tree';
import type { TableSpan } from './kernel-tables';
import type { RowIndex } from './row-index';
import { blockBefore, nodesOf } from './unmarked-entries';

const MAX_ADJOINING = 64;
/** Compilers unroll only small loops. */
const MAX_POSITIONS = 64;
/** Positions times turns. One or two positions can come twice in a block by chance. */
const MIN_REPEATS = 6;

/** What the paths to an instruction have done. */
const enum State {
  Outside = 1,
  Inside = 2,
  /** They were inside, and have since passed a branch or a call of the caller's. */
  Left = 4,
}

export class InferredEntries {
  private rows!: LineRows;
  /** By node: its row of the line table, or `NONE`. */
  private row: Int32Array = new Int32Array(1024);
  /** By node: a set of `State`, after it has run. */
  private state: Int32Array = new Int32Array(1024);
  private readonly order: FlowOrder;

  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
  ) {
    this.order = new FlowOrder(graph);
  }

  load(index: RowIndex, ranges: readonly TableSpan[]): void {
    const { nodeCount, address } = this.graph;
    this.rows = index.rows;
    this.row = withRoom(this.row, nodeCount).fill(NONE, 0, nodeCount);
    this.state = withRoom(this.state, nodeCount);
    this.order.load();
    let node = 0;
    for (const { start, end } of ranges) {
      const endRow = index.firstFrom(end, end);
      let next = index.firstFrom(start, end);
      for (; node < nodeCount && address[node] < end; node++) {
        while (next < endRow && index.rows.address[next] <= address[node]) next++;
        this.row[node] = next - 1;
      }
    }
  }

  /** Empty when the instance has no instruction, or only continues the calls of others. */
  find(instance: number): FoundEntry[] {
    const entries = this.search(instance);
    if (!this.isMerged(instance)) return entries;
    return entries.filter(
      ({ node }) => !this.adjoinsCall(instance, node, false) && !this.adjoinsCall(instance, node, true),
    );
  }

  private search(instance: number): FoundEntry[] {
    const { graph, order, state } = this;
    const signs = this.signsOf(instance);
    if (signs.size === 0) return [];
    let [first, last] = [graph.nodeCount, 0];
    for (const node of signs) [first, last] = [Math.min(first, order.place[node]), Math.max(last, order.place[node])];
    const after = (edge: number): number =>
      order.closesLoop(edge) ? 0 : order.place[graph.from[edge]] < first ? State.Outside : state[graph.from[edge]];
    const openings: number[] = [];
    const entries: FoundEntry[] = [];
    for (let place = first; place <= last; place++) {
      const node = order.nodes[place];
      let before = 0;
      for (let edge = graph.firstIn[node]; edge !== NONE; edge = graph.nextIn[edge]) before |= after(edge);
      before ||= State.Outside;
      if (!signs.has(node)) {
        const isCallers = this.isCallers(instance, node);
        state[node] = isCallers && (before & State.Inside) !== 0 ? (before & ~State.Inside) | State.Left : before;
        continue;
      }
      state[node] = State.Inside;
      if (before === State.Outside) {
        openings.push(node);
        entries.push(...this.entriesAt(instance, node));
      } else if ((before & State.Inside) === 0 && openings.some((opening) => this.isCopyOf(opening, node))) {
        // The caller's loop was rotated, peeled or unrolled.
        entries.push(...this.entriesAt(instance, node));
      } else if ((before & State.Outside) !== 0 && graph.has(node, Trait.Anchored)) {
        // A threaded jump enters past the first test.
        let top = node;
        while (graph.runsStraightInto(top)) top--;
        const edges = graph.edgesInto(top).filter((edge) => after(edge) === State.Outside);
        if (edges.length > 0) entries.push({ scope: instance, node: top, view: LAST_VIEW, edges });
      }
    }
    return entries;
  }

  /** The instructions that run only within a call. */
  private signsOf(instance: number): Set<number> {
    const { graph, tree, rows, row } = this;
    const all = nodesOf(graph, tree, instance).filter((node) => !graph.has(node, Trait.Padding));
    const placed = all.filter((node) => row[node] !== NONE && rows.line[row[node]] !== 0);
    const anchors = placed.filter((node) => graph.has(node, Trait.Anchored));
    return new Set(anchors.length > 0 ? anchors : placed.length > 0 ? placed : all);
  }

  private isStatement(node: number): boolean {
    const row = this.row[node];
    return (this.rows.flags[row] & IS_STMT) !== 0 && this.rows.address[row] === this.graph.address[node];
  }

  private isSamePosition(one: number, other: number): boolean {
    const { line, column } = this.rows;
    const [left, right] = [this.row[one], this.row[other]];
    if (left === NONE || right === NONE || this.tree.owner[one] !== this.tree.owner[other]) return false;
    return line[left] === line[right] && column[left] === column[right];
  }

  private isCopyOf(one: number, other: number): boolean {
    const { traits } = this.graph;
    return ((traits[one] ^ traits[other]) & Trait.Anchored) === 0 && this.isSamePosition(one, other);
  }

  /** The entries of the calls that begin in the block of `sign`. */
  private entriesAt(instance: number, sign: number): FoundEntry[] {
    const { graph, tree } = this;
    const { top, first } = blockBefore(graph, tree, instance, sign);
    const back = graph.isJoin(top) ? this.ownWaysBack(instance, top) : [];
    const edges = graph.edgesInto(top).filter((edge) => !back.includes(edge));
    if (back.length > 0 && edges.length > 0) return [{ scope: instance, node: top, view: LAST_VIEW, edges }];
    const turns = this.unrolledTurns(instance, first).slice(1);
    return [first, ...turns].map((node) => ({ scope: instance, node, view: LAST_VIEW, edges: null }));
  }

  /**
   * An instruction for each call in the block from `first`. Unrolling a loop leaves nothing of the caller's between its
   * turns, and may interleave them, but repeats every position of the source as often as there are turns.
   */
  private unrolledTurns(instance: number, first: number): number[] {
    const { graph, tree } = this;
    const positions: number[][] = [];
    for (let node = first; node === first || graph.runsStraightInto(node); node++) {
      if (this.isCallers(instance, node) || positions.length === MAX_POSITIONS) break;
      if (!tree.contains(instance, tree.owner[node]) || !this.hasLine(node)) continue;
      const copies = positions.find(([other]) => this.isCopyOf(other, node));
      if (copies === undefined) positions.push([node]);
      // One operation may take several instructions in a row.
      else if (graph.has(node, Trait.Calls) || copies.at(-1) !== node - 1) copies.push(node);
      else copies[copies.length - 1] = node;
    }
    // Only some turns may need a move to prepare their call or store.
    const anchors = positions.map(([node]) => node).filter((node) => graph.has(node, Trait.Anchored));
    const telling = positions.filter(
      ([node]) => anchors.includes(node) || !anchors.some((anchor) => this.isSamePosition(anchor, node)),
    );
    const rarest = telling.reduce((least, copies) => (copies.length < least.length ? copies : least), telling[0] ?? []);
    if (rarest.length < 2) return [];
    const isUnrolled =
      telling.length * rarest.length >= MIN_REPEATS || graph.has(rarest[0], Trait.Calls) || this.order.endsTurn(first);
    return isUnrolled ? rarest : [];
  }

  /** The edges by which a loop of the instance's own returns to `node`. A loop of the caller's has some of its work. */
  private ownWaysBack(instance: number, node: number): number[] {
    const { graph } = this;
    const back: number[] = [];
    const seen = new Set([node]);
    for (const at of seen) {
      if (this.isCallers(instance, at, this.isStatement(at))) continue;
      for (let edge = graph.firstOut[at]; edge !== NONE; edge = graph.nextOut[edge]) {
        if (graph.to[edge] === node) back.push(edge);
        seen.add(graph.to[edge]);
      }
    }
    return back;
  }

  /** No branch or call of the caller's lies within a call. Its other instructions are often scheduled there. */
  private isCallers(instance: number, node: number, isAnyKind = false): boolean {
    const { graph, tree } = this;
    if (tree.contains(instance, tree.owner[node])) return false;
    if (graph.has(node, Trait.Calls) || (graph.has(node, Trait.Branches) && this.hasLine(node))) return true;
    return isAnyKind && this.hasLine(node);
  }

  private hasLine(node: number): boolean {
    return this.row[node] !== NONE && this.rows.line[this.row[node]] !== 0;
  }

  /** Where LLVM has made one piece of code out of two calls, it describes a third instance, called from nowhere. */
  private isMerged(instance: number): boolean {
    const { scopes, parent } = this.tree;
    for (let scope = instance; scope > ROOT; scope = parent[scope]) {
      if (scopes[scope].callLine === 0 || scopes[scope].callColumn === 0) return true;
    }
    return false;
  }

  /** Whether the code next to `start`, in one direction, is that of another instance of the same function. */
  private adjoinsCall(instance: number, start: number, isLater: boolean): boolean {
    const { graph, tree } = this;
    const [firstEdge, nextEdge, end] = isLater
      ? [graph.firstOut, graph.nextOut, graph.to]
      : [graph.firstIn, graph.nextIn, graph.from];
    const seen = new Set([start]);
    for (const at of seen) {
      const isOther = !tree.contains(instance, tree.owner[at]) && tree.isWithinCall(instance, tree.owner[at]);
      if (isOther && (!isLater || !this.isMerged(tree.owner[at]))) return true;
      if (this.isCallers(instance, at) || seen.size > MAX_ADJOINING) continue;
      for (let edge = firstEdge[at]; edge !== NONE; edge = nextEdge[edge]) seen.add(end[edge]);
    }
    return false;
  }
}
