// Finds the entries of a body's inline instances from GCC's markers: those that are marked, and those whose marker was
// dropped, which show as a path that reaches a function's statements from outside it.

import type { FlowGraph } from '../../src/arch/flow-graph';
import { LAST_VIEW } from '../scan/scope';
import type { Findings } from './findings';
import { type InlineTree, ROOT } from './inline-tree';
import { LostEntries } from './lost-entries';
import { MarkerKind, type Markers } from './markers';
import type { SourceOutline } from './outline';
import { NO_MARKER, type Paths } from './paths';

/** How many joins in a row the search for a lost entry goes back through. */
const MAX_UPSTREAM_JOINS = 32;

export class MarkedEntries {
  private readonly lost: LostEntries;
  /** The joins at which a scope's lost entries were already looked for. */
  private readonly searched = new Set<number>();

  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
    private readonly markers: Markers,
    private readonly paths: Paths,
    outline: SourceOutline,
    private readonly findings: Findings,
  ) {
    this.lost = new LostEntries(graph, tree, markers, paths, outline, findings);
  }

  find(): void {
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

  private add(scope: number, marker: number, edges: number[] | null): void {
    const { markers } = this;
    this.findings.entries.push({ scope, node: markers.node[marker], view: markers.viewOf(marker), edges });
  }

  private findInLine(marker: number, source: number): void {
    const { markers, tree } = this;
    if (markers.kind[marker] !== MarkerKind.Statement) this.add(markers.scope[marker], marker, null);
    const needed = markers.neededBy(marker);
    if (this.isInside(needed, source)) return;
    for (let instance = needed; instance !== ROOT; instance = tree.parent[instance]) {
      if (this.alwaysBegins(markers.node[marker], source, marker, instance, 0)) this.add(instance, marker, null);
    }
  }

  /** The usual case, which needs no search: all paths from `source` were in `scope` already. */
  private isInside(scope: number, source: number): boolean {
    return scope === ROOT || (source >= 0 && this.tree.contains(scope, this.markers.scope[source]));
  }

  private findAtJoin(node: number, first: number, end: number): void {
    const { graph, markers, tree, paths } = this;
    let isAllRoot = true;
    for (let marker = first; marker < end; marker++) isAllRoot &&= markers.scope[marker] === ROOT;
    if (isAllRoot) return;
    const edges = graph.edgesInto(node);
    const landings = edges.map((edge) => paths.landingOf(edge));
    const lastLanding = landings.reduce((one, other) => Math.max(one, other));
    for (let marker = first; marker < end; marker++) {
      if (markers.kind[marker] !== MarkerKind.Statement && !this.isRepeated(marker, end)) {
        const passing = marker >= lastLanding ? edges : edges.filter((_, way) => landings[way] <= marker);
        this.addByEdges(markers.scope[marker], marker, passing, edges);
      }
      const needed = markers.neededBy(marker);
      if (needed === ROOT || (marker > lastLanding && this.isInside(needed, marker - 1))) continue;
      for (let instance = needed; instance !== ROOT; instance = tree.parent[instance]) {
        const entering = edges.filter((edge, way) => {
          const source = landings[way] < marker ? marker - 1 : paths.sourceAfter(graph.from[edge]);
          if (landings[way] > marker || this.isInside(instance, source)) return false;
          return this.alwaysBegins(graph.from[edge], source, marker, instance, 0);
        });
        this.addByEdges(instance, marker, entering, edges);
      }
    }
  }

  private addByEdges(scope: number, marker: number, chosen: number[], all: readonly number[]): void {
    if (chosen.length > 0) this.add(scope, marker, chosen.length === all.length ? null : chosen);
  }

  /**
   * Merging two blocks can leave the markers of both in a row, one set before the label and one after it. Then the
   * first call stops, with nothing done, at the very statement that the second goes on to do.
   */
  private isRepeated(entry: number, end: number): boolean {
    const { markers, tree, paths } = this;
    const instance = markers.scope[entry];
    let last = entry;
    while (last + 1 < end && tree.contains(instance, markers.scope[last + 1])) last++;
    if (last === end - 1 || !markers.isSamePosition(last, end - 1)) return false;
    const other = markers.scope[end - 1];
    if (tree.contains(instance, other)) return true;
    return tree.isWithinCall(instance, other) && (paths.takesOver(end - 1, last) || paths.hasEffectAhead(end - 1));
  }

  /**
   * Whether every path from `source` through `node` to `marker` begins a call of `instance`. If only some do, they meet
   * the others at a join with no marker, and the instance gets an entry there.
   */
  private alwaysBegins(node: number, source: number, marker: number, instance: number, depth: number): boolean {
    const { graph, paths } = this;
    if (source >= NO_MARKER) return this.lost.begins(source, marker, instance);
    const lasts = paths.lastMarkers(source);
    const beginning = lasts.filter((last) => this.lost.begins(last, marker, instance)).length;
    if (beginning === 0 || beginning === lasts.length) return beginning > 0;

    const join = paths.joinOf(source);
    if (depth === MAX_UPSTREAM_JOINS || this.callerBranchesBetween(join, node, instance)) {
      this.findings.doubt(instance, 'shared-code');
      return false;
    }
    const key = instance * graph.nodeCount + join;
    if (this.searched.has(key)) return false;
    this.searched.add(key);
    const edges = graph.edgesInto(join).filter((edge) => {
      const from = graph.from[edge];
      return this.alwaysBegins(from, paths.sourceAfter(from), marker, instance, depth + 1);
    });
    if (edges.length > 0) this.findings.entries.push({ scope: instance, node: join, view: LAST_VIEW, edges });
    return false;
  }

  /** Past a branch of the caller's, the paths that are counted at the join need not all make the call. */
  private callerBranchesBetween(join: number, node: number, instance: number): boolean {
    const { graph, tree } = this;
    for (let between = node; between !== join; ) {
      between = graph.from[graph.firstIn[between]];
      if (graph.isFork(between) && !tree.contains(instance, tree.owner[between])) return true;
    }
    return false;
  }
}
