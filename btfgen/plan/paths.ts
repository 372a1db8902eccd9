// Which markers come before which, along the paths of one body.
//
// The line table gives a marker an address, and that hides one thing: where a jump lands on an address, some of the
// markers there may precede the label. They end the block before, and only the path that falls through passes them.
// That happens when a loop starts an inlined function, when an inlined call with no code ends a conditional block, and
// above all when the compiler merges the identical ends of two paths. `landingOf` reads it from the markers themselves.

import { EdgeKind, type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import { type InlineTree, ROOT, withRoom } from './inline-tree';
import { MarkerKind, type Markers } from './markers';

/** Stands for the start of the function, and for a way in that is not known. */
export const NO_MARKER = -1;
/** How many joins a search for the markers before an edge may cross. */
const MAX_JOINS = 24;
/** How many instructions may only prepare a statement's store, call or branch. */
const MAX_SETUP = 8;

export class Paths {
  /** By node: the marker last passed before it if there is only one way in, else `-2 - join` for where ways meet. */
  private source: Int32Array = new Int32Array(1024);

  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
    private readonly markers: Markers,
  ) {}

  load(): void {
    const { nodeCount, firstIn, nextIn, from } = this.graph;
    const { first } = this.markers;
    this.source = withRoom(this.source, nodeCount);
    const { source } = this;
    for (let node = 0; node < nodeCount; node++) {
      const edge = firstIn[node];
      if (edge === NONE) {
        source[node] = NO_MARKER;
      } else {
        const before = from[edge];
        if (nextIn[edge] !== NONE || before >= node) source[node] = -2 - node;
        else source[node] = first[before + 1] > first[before] ? first[before + 1] - 1 : source[before];
      }
    }
  }

  /** A marker, `NO_MARKER`, or a value for `joinOf`. */
  sourceBefore(node: number): number {
    return this.source[node];
  }

  sourceAfter(node: number): number {
    const { first } = this.markers;
    return first[node + 1] > first[node] ? first[node + 1] - 1 : this.source[node];
  }

  /** The node where ways meet, or `NONE` when `source` is a marker. */
  joinOf(source: number): number {
    return source < NO_MARKER ? -2 - source : NONE;
  }

  scopeOf(marker: number): number {
    return marker === NO_MARKER ? ROOT : this.markers.scope[marker];
  }

  /** Every marker that can be the last one passed, given a source. */
  lastMarkers(source: number): number[] {
    if (source >= NO_MARKER) return [source];
    const { firstIn, nextIn, from } = this.graph;
    const found: number[] = [];
    const joins = [this.joinOf(source)];
    for (let at = 0; at < joins.length && at < MAX_JOINS; at++) {
      if (this.graph.has(joins[at], Trait.Entered)) found.push(NO_MARKER);
      for (let edge = firstIn[joins[at]]; edge !== NONE; edge = nextIn[edge]) {
        const earlier = this.sourceAfter(from[edge]);
        const [list, item] = earlier >= NO_MARKER ? [found, earlier] : [joins, this.joinOf(earlier)];
        if (!list.includes(item)) list.push(item);
      }
    }
    return found;
  }

  markersBefore(edge: number): number[] {
    return this.lastMarkers(this.sourceAfter(this.graph.from[edge]));
  }

  /** The first marker that `edge` passes at its target; the one after the target's last, if it passes none. */
  landingOf(edge: number): number {
    const { graph, markers } = this;
    const node = graph.to[edge];
    const first = markers.first[node];
    if (first === markers.first[node + 1]) return first;
    const pending = this.afterPendingStatement(edge);
    if (pending !== 0 || graph.kind[edge] === EdgeKind.FallThrough) return Math.max(first, pending);
    // A block that holds only markers does not survive, so markers precede a label only at the end of a block with
    // instructions. Alignment would have given them an address of their own.
    const fallThrough = graph.fallThroughInto(node);
    if (fallThrough === NONE || graph.isFork(node - 1) || graph.has(node - 1, Trait.Padding)) return first;
    const fallen = this.markersBefore(fallThrough);
    let landing = Math.max(first, this.afterFinishedCall(node));
    for (const last of this.markersBefore(edge)) {
      if (last !== NO_MARKER && !fallen.includes(last))
        landing = Math.max(landing, this.resumption(edge, last, fallen));
    }
    return landing;
  }

  /**
   * Merged ends can also leave markers on both sides of the label. Then the edge has passed its own copy of one of
   * them, and has not yet done what that statement does.
   */
  private afterPendingStatement(edge: number): number {
    const { graph, markers, tree } = this;
    const from = graph.from[edge];
    const node = graph.to[edge];
    const last = this.sourceAfter(from);
    if (last < 0) return 0;
    const start = markers.node[last];
    if (start === from && graph.kind[edge] === EdgeKind.Jump && !graph.isFork(from))
      return this.afterMarkersOfJump(node, last);
    const resumed = this.copyAt(node, last) + 1;
    if (resumed === 0) return 0;
    if (resumed === markers.first[node + 1] && this.staysInStatement(edge, last, resumed - 1)) return resumed;
    if (from < start || from - start > MAX_SETUP) return 0;
    for (let done = start; done <= from; done++) {
      const isOwnStore = graph.has(done, Trait.Stores) && tree.contains(markers.scope[last], tree.owner[done]);
      if (isOwnStore || graph.has(done, Trait.Calls | Trait.Branches | Trait.Patched)) return 0;
    }
    const copy = resumed - 1;
    return this.takesOver(copy, last) || this.hasEffectAhead(copy) || this.repeatsCall(copy, last) ? resumed : 0;
  }

  /** A jump into a merged end carries the markers of all that end, of which only the first need have a copy at `node`. */
  private afterMarkersOfJump(node: number, last: number): number {
    const { markers } = this;
    const first = markers.first[markers.node[last]];
    for (let passed = last; passed >= first && markers.scope[passed] === markers.scope[last]; passed--) {
      const copy = this.copyAt(node, passed);
      if (copy !== NONE) return copy + 1;
    }
    return 0;
  }

  /** A branch forwards within one statement of a call, to where another path that skipped the test enters that call. */
  private staysInStatement(edge: number, last: number, copy: number): boolean {
    const { graph, markers, tree } = this;
    const [instance, from, to] = [markers.scope[last], graph.from[edge], graph.to[edge]];
    if (instance === ROOT || from > to) return false;
    return markers.scope[copy] === instance && tree.owner[from] === instance && tree.owner[to] === instance;
  }

  /** Whether the markers up to `marker` at its node, from a caller's statement on, are those that end with `earlier`. */
  private repeatsCall(marker: number, earlier: number): boolean {
    const { markers } = this;
    const first = markers.first[markers.node[marker]];
    for (let back = 0; back <= marker - first; back++)
      if (back > earlier || !markers.isSamePosition(marker - back, earlier - back)) return false;
    return markers.kind[first] === MarkerKind.Statement && markers.scope[first] !== markers.scope[marker];
  }

  /** Whether the instance of `earlier` has no instruction left, and that of its copy `marker` has the next one. */
  takesOver(marker: number, earlier: number): boolean {
    const { scope, node } = this.markers;
    return this.tree.size[scope[earlier]] === 0 && this.tree.owner[node[marker]] === scope[marker];
  }

  /** Whether a store, call or branch of the marker's own instance comes before any marker at a later address. */
  hasEffectAhead(marker: number): boolean {
    const { graph, markers, tree } = this;
    const node = markers.node[marker];
    for (let next = node; next < Math.min(node + MAX_SETUP, graph.nodeCount); next++) {
      if (next > node && markers.first[next + 1] > markers.first[next]) break;
      if (graph.has(next, Trait.Anchored)) return tree.contains(markers.scope[marker], tree.owner[next]);
    }
    return false;
  }

  /**
   * A call that begins and ends at `node` closes the block before, if its instructions are there, or if the caller goes
   * on with a less indented statement, as after `if (a) { …; f(); }`.
   */
  private afterFinishedCall(node: number): number {
    const { markers, tree } = this;
    const first = markers.first[node];
    const end = markers.first[node + 1];
    for (let entry = first; entry < end - 1; entry++) {
      if (markers.kind[entry] === MarkerKind.Statement) continue;
      const instance = markers.scope[entry];
      let next = entry + 1;
      while (next < end && tree.contains(instance, markers.scope[next])) next++;
      if (next === end || this.blockHolds(node, 1, instance)) return 0;
      // Instructions on the other ways in as well were hoisted from here.
      const { from } = this.graph;
      const jumps = this.graph.edgesInto(node).filter((edge) => from[edge] !== node - 1);
      if (jumps.some((edge) => this.blockHolds(from[edge], -1, instance))) return 0;
      const caller = tree.parent[instance];
      const isOutdented =
        entry > first &&
        markers.scope[entry - 1] === caller &&
        markers.scope[next] === caller &&
        markers.lineOf(next) > markers.lineOf(entry - 1) &&
        markers.columnOf(next) < markers.columnOf(entry - 1);
      if (isOutdented || this.blockHolds(node - 1, -1, instance)) return next;
      entry = next - 1;
    }
    return 0;
  }

  /** Whether `instance` has an instruction in the rest of the basic block, from `start` forwards or backwards. */
  private blockHolds(start: number, step: 1 | -1, instance: number): boolean {
    const { graph, tree } = this;
    for (let node = start; !tree.contains(instance, tree.owner[node]); node += step) {
      if (!graph.runsStraightInto(step === 1 ? node + 1 : node)) return false;
    }
    return true;
  }

  /** Where the source goes on after `last`, at the target of a jump. `fallen` is what the fall-through passed last. */
  private resumption(edge: number, last: number, fallen: readonly number[]): number {
    const node = this.graph.to[edge];
    return Math.max(
      this.afterSameStatement(node, last),
      this.afterOwnEntry(node, this.graph.from[edge], last),
      this.afterUnenteredCalls(node, last),
      this.afterSkippedLines(node, last, fallen),
    );
  }

  /** The last marker at `node`, other than `last` itself, that is at the same place in the source. */
  private copyAt(node: number, last: number): number {
    const { markers } = this;
    for (let marker = markers.first[node + 1] - 1; marker >= markers.first[node]; marker--) {
      if (marker !== last && markers.isSamePosition(marker, last)) return marker;
    }
    return NONE;
  }

  /** A threaded jump has passed its own copy of one of these markers. In another instance, it was an earlier call. */
  private afterSameStatement(node: number, last: number): number {
    const copy = this.copyAt(node, last);
    return copy !== NONE && this.scopeOf(copy) === this.scopeOf(last) ? copy + 1 : 0;
  }

  /**
   * A loop inside a call: the jump comes from the very instance that is entered here. So does the one of
   * `while (!f());`, but then it is the caller's instruction, or the caller's condition is marked just before the entry.
   */
  private afterOwnEntry(node: number, jump: number, last: number): number {
    const { markers, tree } = this;
    const first = markers.first[node];
    for (let entry = markers.first[node + 1] - 1; entry >= first; entry--) {
      const instance = markers.scope[entry];
      if (markers.kind[entry] === MarkerKind.Statement || !tree.contains(instance, this.scopeOf(last))) continue;
      const isCondition =
        this.graph.isFork(jump) &&
        entry - 2 >= first &&
        markers.scope[entry - 1] === tree.parent[instance] &&
        markers.scope[entry - 2] === tree.parent[instance] &&
        markers.lineOf(entry - 2) >= markers.lineOf(entry - 1) &&
        !markers.isSamePosition(entry - 2, entry - 1);
      if (!isCondition && tree.contains(instance, tree.owner[jump])) return entry + 1;
    }
    return 0;
  }

  /** The jump cannot pass the last statements of a call that it never entered. */
  private afterUnenteredCalls(node: number, last: number): number {
    const { markers, tree } = this;
    const current = this.scopeOf(last);
    const end = markers.first[node + 1];
    for (let marker = markers.first[node]; marker < end; marker++) {
      const needed = markers.neededBy(marker);
      if (tree.isWithinCall(needed, current)) return marker;
      // If that call goes on with the instruction here, then the jump does enter it, and its marker is lost.
      if (tree.contains(needed, tree.owner[node]) && tree.contains(needed, markers.scope[end - 1])) return marker;
    }
    return end;
  }

  /** The jump goes to a later statement here: it comes from further down the source, or from a less indented `if`. */
  private afterSkippedLines(node: number, last: number, fallen: readonly number[]): number {
    const { markers } = this;
    const scope = this.scopeOf(last);
    const line = markers.lineOf(last);
    const column = markers.columnOf(last);
    const fallsFromDeeper = fallen.every(
      (other) => other !== NO_MARKER && (this.scopeOf(other) !== scope || markers.columnOf(other) > column),
    );
    let skips = false;
    for (let marker = markers.first[node]; marker < markers.first[node + 1]; marker++) {
      if (markers.scope[marker] !== scope || markers.kind[marker] !== MarkerKind.Statement) continue;
      const distance = markers.lineOf(marker) - line;
      const isPassed = distance < 0 || (fallsFromDeeper && distance > 0 && markers.columnOf(marker) > column);
      if (!isPassed) return skips && distance > 0 ? marker : 0;
      skips = true;
    }
    return 0;
  }
}
