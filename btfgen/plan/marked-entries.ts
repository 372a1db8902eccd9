// Finds the entries of a body's inline instances from GCC's markers: those that are marked, and those whose marker was
// dropped, which show as a path that reaches a function's statements from outside it.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import type { Findings } from './entry';
import { type InlineTree, ROOT } from './inline-tree';
import { MarkerKind, type Markers } from './markers';
import { NO_MARKER, type Paths } from './paths';

/** Says whether a path whose last marker is `last` is about to begin the call in question. */
type BeginsCall = (last: number) => boolean;

const MAX_SEARCH = 300;

export class MarkedEntries {
  private findings!: Findings;
  /** The joins at which a scope's lost entries were already looked for. */
  private readonly searched = new Set<number>();

  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
    private readonly markers: Markers,
    private readonly paths: Paths,
  ) {}

  find(findings: Findings): void {
    this.findings = findings;
    if (this.searched.size > 0) this.searched.clear();
    const { markers, graph } = this;
    for (let first = 0; first < markers.count; ) {
      const node = markers.node[first];
      const end = markers.first[node + 1];
      if (graph.isJoin(node)) {
        this.findAtJoin(node, first, end);
      } else {
        this.findInLine(first, this.paths.sourceBefore(node));
        for (let marker = first + 1; marker < end; marker++) this.findInLine(marker, marker - 1);
      }
      first = end;
    }
  }

  /**
   * Whether every path from `source` to `node` begins a call. If only some do, `instance` gets entries where those part from
   * the others.
   */
  private alwaysBegins(node: number, source: number, instance: number, begins: BeginsCall): boolean {
    if (source >= NO_MARKER) return begins(source);
    const lasts = this.paths.lastMarkers(source);
    const beginning = lasts.filter(begins).length;
    if (beginning > 0 && beginning < lasts.length) this.findUpstream(node, this.paths.joinOf(source), instance, begins);
    return beginning > 0 && beginning === lasts.length;
  }

  private add(scope: number, marker: number, edges: number[] | null): void {
    const { markers } = this;
    this.findings.entries.push({ scope, node: markers.node[marker], view: markers.viewOf(marker), edges });
  }

  private findInLine(marker: number, source: number): void {
    const { markers, tree } = this;
    if (markers.kind[marker] !== MarkerKind.Statement) this.add(markers.scope[marker], marker, null);
    const needed = markers.neededBy(marker);
    if (needed === ROOT || (source >= 0 && tree.contains(needed, markers.scope[source]))) return;
    for (let instance = needed; instance !== ROOT; instance = tree.parent[instance]) {
      if (this.alwaysBegins(markers.node[marker], source, instance, this.lostEntryTest(instance, marker)))
        this.add(instance, marker, null);
    }
  }

  private findAtJoin(node: number, first: number, end: number): void {
    const { graph, markers, tree, paths } = this;
    let isAllRoot = true;
    for (let marker = first; marker < end; marker++) isAllRoot &&= markers.scope[marker] === ROOT;
    if (isAllRoot) return;
    const ways: { edge: number; landing: number }[] = [];
    for (let edge = graph.firstIn[node]; edge !== NONE; edge = graph.nextIn[edge]) {
      ways.push({ edge, landing: paths.landingOf(edge) });
    }
    const addWays = (scope: number, marker: number, chosen: typeof ways): void => {
      if (chosen.length === 0) return;
      this.add(scope, marker, chosen.length === ways.length ? null : chosen.map(({ edge }) => edge));
    };
    for (let marker = first; marker < end; marker++) {
      const passing = ways.filter(({ landing }) => landing <= marker);
      if (markers.kind[marker] !== MarkerKind.Statement && !this.isRepeated(marker, end))
        addWays(markers.scope[marker], marker, passing);
      const needed = markers.neededBy(marker);
      const isLanding = passing.some(({ landing }) => landing === marker);
      if (!isLanding && tree.contains(needed, markers.scope[marker - 1])) continue;
      for (let instance = needed; instance !== ROOT; instance = tree.parent[instance]) {
        const begins = this.lostEntryTest(instance, marker);
        const entering = passing.filter(({ edge, landing }) =>
          this.alwaysBegins(
            graph.from[edge],
            landing < marker ? marker - 1 : paths.sourceAfter(graph.from[edge]),
            instance,
            begins,
          ),
        );
        addWays(instance, marker, entering);
      }
    }
  }

  /**
   * Merging two blocks can leave the markers of both in a row, one set before the label and one after it. Then the
   * first call stops, with nothing done, at the very statement that the second goes on to do.
   */
  private isRepeated(entry: number, end: number): boolean {
    const { markers, tree } = this;
    const instance = markers.scope[entry];
    let last = entry;
    while (last + 1 < end && tree.contains(instance, markers.scope[last + 1])) last++;
    if (last === end - 1 || !markers.isSamePosition(last, end - 1)) return false;
    const other = markers.scope[end - 1];
    return tree.contains(instance, other) || (tree.isWithinCall(instance, other) && this.paths.hasEffectAhead(end - 1));
  }

  /**
   * A path that reaches `marker` from outside `instance` either lost its entry marker, or comes from unrelated code
   * whose last instructions were the same and were merged with the instance's.
   */
  private lostEntryTest(instance: number, marker: number): BeginsCall {
    const { markers, tree, paths } = this;
    return (last) => {
      const current = paths.scopeOf(last);
      const isUnmarked = markers.entryOf[instance] === NONE;
      if (tree.isWithinCall(instance, current)) return isUnmarked && this.isInCallBefore(current, instance);
      // Each level of an inlined recursion has the same code, and the compiler merges much of it.
      const isRecursion = tree.scopes[current].origin.functionIndex === tree.scopes[instance].origin.functionIndex;
      if (isRecursion && !isUnmarked && !markers.opens(marker, instance)) return false;
      if (isUnmarked || markers.opens(marker, instance)) return true;
      if (last === NO_MARKER || !this.precedesCall(last, instance) || this.followsEffect(instance, marker))
        return false;
      this.findings.doubt(instance, 'shared-code');
      return !this.decidesCall(last, instance);
    };
  }

  /**
   * Whether the marked entry of `instance` gets to the statement of `marker` only through a store or a call. The
   * compiler takes a short cut into a function past tests that it can decide, never past what the function does.
   */
  private followsEffect(instance: number, marker: number): boolean {
    const { graph, markers, tree } = this;
    const entry = markers.entryOf[instance];
    // The nodes that need no effect to be reached are all visited first.
    const free = [markers.node[entry]];
    const rest: number[] = [];
    const seen = new Set(free);
    for (const queue of [free, rest]) {
      for (let at = 0; at < queue.length && seen.size < MAX_SEARCH; at++) {
        const node = queue[at];
        let hasLeft = false;
        for (let next = node === free[0] ? entry : markers.first[node]; next < markers.first[node + 1]; next++) {
          if (markers.isSamePosition(next, marker)) return queue === rest;
          hasLeft = !tree.contains(instance, markers.scope[next]);
        }
        const hasEffect = graph.has(node, Trait.Calls | Trait.Stores) && tree.contains(instance, tree.owner[node]);
        for (let edge = hasLeft ? NONE : graph.firstOut[node]; edge !== NONE; edge = graph.nextOut[edge]) {
          if (hasEffect && queue === free) rest.push(graph.to[edge]);
          else if (!seen.has(graph.to[edge])) seen.add(queue[queue.push(graph.to[edge]) - 1]);
        }
      }
    }
    return seen.size >= MAX_SEARCH;
  }

  /** Whether a branch of the caller's after `last` leads straight to the marked entry, so that its other way does not. */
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

  /** Whether `current` lies in the call that the caller makes just before `instance`, as in `f(a); f(b);`. */
  private isInCallBefore(current: number, instance: number): boolean {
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
    let called = instance;
    while (parent[called] !== common) called = parent[called];
    return scopes[called].callLine >= line;
  }

  /** At `join`, which has no marker, paths from inside a call meet paths that begin one. */
  private findUpstream(node: number, join: number, instance: number, begins: BeginsCall): void {
    const { graph, tree } = this;
    // Past a branch of the caller's, the paths that were counted at the join need not all make the call.
    for (let between = node; between !== join; ) {
      between = graph.from[graph.firstIn[between]];
      if (!graph.isFork(between) || tree.contains(instance, tree.owner[between])) continue;
      this.findings.doubt(instance, 'shared-code');
      return;
    }
    const key = instance * graph.nodeCount + join;
    if (this.searched.has(key)) return;
    this.searched.add(key);
    const edges: number[] = [];
    for (let edge = graph.firstIn[join]; edge !== NONE; edge = graph.nextIn[edge]) {
      if (this.alwaysBegins(graph.from[edge], this.paths.sourceAfter(graph.from[edge]), instance, begins))
        edges.push(edge);
    }
    if (edges.length > 0) this.findings.entries.push({ scope: instance, node: join, view: 0, edges });
  }
}
