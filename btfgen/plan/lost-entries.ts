// Judges a path that reaches the statements of an inline instance without having passed its entry marker.
//
// Either the marker was dropped from that path, as when a threaded jump skips the function's first test, or the path
// is unrelated code whose last instructions were the same as the instance's and were merged with them.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import type { Findings } from './findings';
import { type InlineTree, ROOT } from './inline-tree';
import type { Markers } from './markers';
import type { SourceOutline } from './outline';
import { NO_MARKER, type Paths } from './paths';

const MAX_SEARCHED_NODES = 300;
const MAX_LOOP_NODES = 1024;

export class LostEntries {
  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
    private readonly markers: Markers,
    private readonly paths: Paths,
    private readonly outline: SourceOutline,
    private readonly findings: Findings,
  ) {}

  /** Whether a path that passes `last` and then `marker` begins a call of `instance` between the two. */
  begins(last: number, marker: number, instance: number): boolean {
    const { markers, tree } = this;
    const current = this.paths.scopeOf(last);
    const isUnmarked = markers.entryOf[instance] === NONE;
    if (tree.isWithinCall(instance, current))
      return isUnmarked && (this.isInNeighbour(current, instance) || this.followsInLine(last, marker, instance));
    if (this.continuesInnerCall(current, marker, instance)) return false;
    // Each level of an inlined recursion has the same code, and the compiler merges much of it. The marker of a split
    // function's tail looks like an entry.
    const isRecursion = tree.scopes[current].origin.functionIndex === tree.scopes[instance].origin.functionIndex;
    if (isUnmarked) return true;
    if (markers.opens(marker, instance) && !(isRecursion && tree.hasTail[instance] === 1)) {
      // All that a macro made has one position, so the merged ends of two tracepoints look like the start of one.
      // A real call comes from a statement of the caller's.
      if (!markers.isMadeByMacro(instance) || tree.contains(current, instance)) return true;
      return this.reachesAfterEffect(instance, (other) => other === marker) !== true;
    }
    if (isRecursion) return false;
    if (last === NO_MARKER) return false;
    const isEarlier = this.precedesCall(last, instance);
    if (!(isEarlier || this.isLoopCondition(instance, last)) || this.followsEffect(instance, marker)) return false;
    if (isEarlier ? this.isInOtherArm(last, instance) : !this.isInLoop(marker, last)) return false;
    this.findings.doubt(instance, 'shared-code');
    return !this.decidesCall(last, instance);
  }

  /**
   * Whether the marked entry of `instance` gets to the statement of `marker` only through a store or a call. The
   * compiler takes a short cut into a function past tests that it can decide, never past what the function does.
   */
  private followsEffect(instance: number, marker: number): boolean {
    return this.reachesAfterEffect(instance, (other) => this.markers.isSamePosition(other, marker)) ?? true;
  }

  /** Null when the instance is too large to search. */
  private reachesAfterEffect(instance: number, isWanted: (marker: number) => boolean): boolean | null {
    const { graph, markers, tree } = this;
    const entry = markers.entryOf[instance];
    // The nodes that need no effect to be reached are all visited first.
    const free = [markers.node[entry]];
    const rest: number[] = [];
    const seen = new Set(free);
    for (const queue of [free, rest]) {
      for (let at = 0; at < queue.length && seen.size < MAX_SEARCHED_NODES; at++) {
        const node = queue[at];
        let hasLeft = false;
        for (let next = node === free[0] ? entry : markers.first[node]; next < markers.first[node + 1]; next++) {
          if (isWanted(next)) return queue === rest;
          hasLeft = !tree.contains(instance, markers.scope[next]);
        }
        const hasEffect = graph.has(node, Trait.Calls | Trait.Stores) && tree.contains(instance, tree.owner[node]);
        for (let edge = hasLeft ? NONE : graph.firstOut[node]; edge !== NONE; edge = graph.nextOut[edge]) {
          if (hasEffect && queue === free) rest.push(graph.to[edge]);
          else if (!seen.has(graph.to[edge])) seen.add(queue[queue.push(graph.to[edge]) - 1]);
        }
      }
    }
    return seen.size >= MAX_SEARCHED_NODES ? null : false;
  }

  /** Whether the caller branches after `last` straight to the marked entry, so that the other way makes no call. */
  private decidesCall(last: number, instance: number): boolean {
    const { graph, markers, tree } = this;
    const entry = markers.entryOf[instance];
    let top = markers.node[entry];
    while (graph.runsStraightInto(top)) top--;
    // Only the call's own statement may come between.
    if (entry - markers.first[top] > 1) return false;
    return graph.edgesInto(top).some((edge) => {
      const branch = graph.from[edge];
      return (
        graph.isFork(branch) &&
        tree.owner[branch] === tree.parent[instance] &&
        this.paths.markersBefore(edge).includes(last)
      );
    });
  }

  /** Whether `marker` lies in a call within `instance`, and the path comes from another copy of that call's function. */
  private continuesInnerCall(current: number, marker: number, instance: number): boolean {
    const { markers, tree } = this;
    for (let inner = markers.neededBy(marker); inner !== instance; inner = tree.parent[inner])
      if (markers.entryOf[inner] !== NONE && tree.isWithinCall(inner, current)) return true;
    return false;
  }

  /** Merged ends meet at a join. With none, a statement of another copy of the function is another call. */
  private followsInLine(last: number, marker: number, instance: number): boolean {
    const { graph, markers, tree } = this;
    if (tree.contains(instance, markers.scope[last]) || !tree.contains(instance, tree.owner[markers.node[marker]]))
      return false;
    let node = markers.node[marker];
    while (node > markers.node[last] && graph.runsStraightInto(node)) node--;
    return node === markers.node[last];
  }

  /** Whether `current` lies in a call on the same or the next line as `instance`, as in `f(a); f(b);`. */
  private isInNeighbour(current: number, instance: number): boolean {
    const { tree } = this;
    let sibling = current;
    while (sibling > ROOT && tree.parent[sibling] !== tree.parent[instance]) sibling = tree.parent[sibling];
    if (sibling === ROOT || sibling === instance) return false;
    const distance = tree.scopes[instance].callLine - tree.scopes[sibling].callLine;
    return Math.abs(distance) <= 1;
  }

  /** Whether `last` comes before the call of `instance` in the source, in the innermost function that holds both. */
  private precedesCall(last: number, instance: number): boolean {
    const { parent, scopes } = this.tree;
    let line = this.markers.lineOf(last);
    let common = this.markers.scope[last];
    for (; !this.tree.contains(common, instance); common = parent[common]) line = scopes[common].callLine;
    return scopes[this.tree.callHolding(common, instance)].callLine >= line;
  }

  /** Whether the source goes round the call after `last`: that lies in the `if` and the call in its `else`, say. */
  private isInOtherArm(last: number, instance: number): boolean {
    const { markers, tree, outline } = this;
    const caller = tree.commonScope(markers.scope[last], instance);
    const statements = outline.statementsOf(caller);
    const [own, call] = [outline.placeIn(caller, last), outline.placeIn(caller, markers.entryOf[instance])];
    if (own < 0 || call <= own) return false;
    // Every path from a statement in a body may have been given the short cut, so the head of that body is asked too.
    let head = own;
    while (head > 0 && markers.columnOf(statements[head]) > markers.columnOf(statements[call])) head--;
    const line = outline.lineIn(caller, markers.entryOf[instance]);
    return [own, head].every((place) => outline.leadsTo(statements[place], line) === false);
  }

  private isLoopCondition(instance: number, last: number): boolean {
    const { markers, tree } = this;
    const caller = tree.parent[instance];
    const call = markers.entryOf[instance] - 1;
    if (call < 0 || markers.scope[call] !== caller || !tree.contains(caller, markers.scope[last])) return false;
    return markers.isLoopCondition(call, instance);
  }

  /** Whether the code leads from `marker` round to `last` again. */
  private isInLoop(marker: number, last: number): boolean {
    const { graph, markers } = this;
    const seen = new Set([markers.node[marker]]);
    for (const node of seen) {
      if (node === markers.node[last]) return true;
      if (seen.size > MAX_LOOP_NODES) break;
      for (let edge = graph.firstOut[node]; edge !== NONE; edge = graph.nextOut[edge]) seen.add(graph.to[edge]);
    }
    return false;
  }
}
