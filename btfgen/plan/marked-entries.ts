// Finds the entries of a body's inline instances from GCC's markers: those that are marked, and those whose marker was
// dropped, which show as a path that reaches a function's statements from outside it.

import { type FlowGraph, NONE } from '../../src/arch/flow-graph';
import type { Findings } from './entry';
import { type InlineTree, ROOT } from './inline-tree';
import { MarkerKind, type Markers } from './markers';
import { NO_MARKER, type Paths } from './paths';

/** Says whether a path whose last marker is `last` is about to begin the call in question. */
export type BeginsCall = (last: number) => boolean;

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
      const node = markers.node.data[first];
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
   * Whether every path from `source` begins a call. If only some do, `instance` gets entries where those part from
   * the others.
   */
  alwaysBegins(source: number, instance: number, begins: BeginsCall): boolean {
    const lasts = this.paths.lastMarkers(source);
    const beginning = lasts.filter(begins).length;
    if (beginning > 0 && beginning < lasts.length) this.findUpstream(this.paths.joinOf(source), instance, begins);
    return beginning > 0 && beginning === lasts.length;
  }

  private add(scope: number, marker: number, edges: number[] | null, why: string): void {
    const { markers } = this;
    this.findings.entries.push({ scope, node: markers.node.data[marker], view: markers.viewOf(marker), edges, why });
  }

  private findInLine(marker: number, source: number): void {
    const { markers, tree } = this;
    if (markers.kind.data[marker] !== MarkerKind.Statement) this.add(markers.scope.data[marker], marker, null, 'mark');
    const needed = markers.neededBy(marker);
    if (needed === ROOT || (source >= 0 && tree.contains(needed, markers.scope.data[source]))) return;
    for (let instance = needed; instance !== ROOT; instance = tree.parent[instance]) {
      if (this.alwaysBegins(source, instance, this.lostEntryTest(instance, marker)))
        this.add(instance, marker, null, 'lost');
    }
  }

  private findAtJoin(node: number, first: number, end: number): void {
    const { graph, markers, tree, paths } = this;
    let isAllRoot = true;
    for (let marker = first; marker < end; marker++) isAllRoot &&= markers.scope.data[marker] === ROOT;
    if (isAllRoot) return;
    const ways: { edge: number; landing: number }[] = [];
    for (let edge = graph.firstIn[node]; edge !== NONE; edge = graph.nextIn[edge]) {
      ways.push({ edge, landing: paths.landingOf(edge) });
    }
    const addWays = (scope: number, marker: number, chosen: typeof ways, why: string): void => {
      if (chosen.length === 0) return;
      this.add(scope, marker, chosen.length === ways.length ? null : chosen.map(({ edge }) => edge), why);
    };
    for (let marker = first; marker < end; marker++) {
      const passing = ways.filter(({ landing }) => landing <= marker);
      if (markers.kind.data[marker] !== MarkerKind.Statement && !this.isRepeated(marker, end))
        addWays(markers.scope.data[marker], marker, passing, 'markj');
      const needed = markers.neededBy(marker);
      const isLanding = passing.some(({ landing }) => landing === marker);
      if (!isLanding && tree.contains(needed, markers.scope.data[marker - 1])) continue;
      for (let instance = needed; instance !== ROOT; instance = tree.parent[instance]) {
        const begins = this.lostEntryTest(instance, marker);
        const entering = passing.filter(({ edge, landing }) =>
          this.alwaysBegins(landing < marker ? marker - 1 : paths.sourceAfter(graph.from[edge]), instance, begins),
        );
        addWays(instance, marker, entering, 'lostj');
      }
    }
  }

  /** Merging two blocks can leave the markers of both in a row, one before the label and one after it. */
  private isRepeated(entry: number, end: number): boolean {
    const { scope, kind } = this.markers;
    for (let later = entry + 1; later < end; later++) {
      if (scope.data[later] === scope.data[entry] && kind.data[later] !== MarkerKind.Statement) return true;
    }
    return false;
  }

  /**
   * A path that reaches `marker` from outside `instance` either lost its entry marker, or comes from unrelated code
   * whose last instructions were the same and were merged with the instance's.
   */
  private lostEntryTest(instance: number, marker: number): BeginsCall {
    const { markers, tree, paths } = this;
    return (last) => {
      if (tree.isWithinCall(instance, paths.scopeOf(last))) return false;
      if (markers.entryOf[instance] === NONE || markers.opens(marker, instance)) return true;
      this.findings.doubt(instance, 'shared-code');
      return last !== NO_MARKER && this.precedesCall(last, instance);
    };
  }

  /** Whether `last` comes before the call of `instance` in the source, in the innermost function with both. */
  private precedesCall(last: number, instance: number): boolean {
    const { parent, scopes } = this.tree;
    let line = this.markers.lineOf(last);
    let common = this.markers.scope.data[last];
    for (; !this.tree.contains(common, instance); common = parent[common]) line = scopes[common].callLine;
    let called = instance;
    while (parent[called] !== common) called = parent[called];
    return scopes[called].callLine >= line;
  }

  /** At `join`, which has no marker, paths from inside a call meet paths that begin one. */
  private findUpstream(join: number, instance: number, begins: BeginsCall): void {
    const { graph } = this;
    const key = instance * graph.nodeCount + join;
    if (this.searched.has(key)) return;
    this.searched.add(key);
    const edges: number[] = [];
    for (let edge = graph.firstIn[join]; edge !== NONE; edge = graph.nextIn[edge]) {
      if (this.alwaysBegins(this.paths.sourceAfter(graph.from[edge]), instance, begins)) edges.push(edge);
    }
    if (edges.length > 0) this.findings.entries.push({ scope: instance, node: join, view: 0, edges, why: 'up' });
  }
}
