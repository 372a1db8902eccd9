// Undoes what GCC's first scheduling pass does to markers, on an architecture that has that pass.
//
// It runs before registers are allocated, and moves instructions up across branches. A marker goes up as soon as nothing
// that it depends on holds it back, so it can pass the entry of its own call, or the test that guards that call.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import { entryAlong, type Findings, type FoundEntry } from './findings';
import type { InlineTree } from './inline-tree';
import { MarkerKind, type Markers } from './markers';
import type { RowIndex } from './row-index';

const MAX_GUARDS = 4;
const MAX_RUN = 48;

export class HoistedMarkers {
  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
    private readonly markers: Markers,
    private readonly findings: Findings,
  ) {}

  /** Takes out the statements of a call that come just before its entry. Each would look like a second entry. */
  dropEarlyStatements(): void {
    const { tree, markers } = this;
    const early = new Set<number>();
    for (let entry = 0; entry < markers.count; entry++) {
      if (markers.kind[entry] === MarkerKind.Statement) continue;
      const instance = markers.scope[entry];
      let top = markers.node[entry];
      while (markers.node[entry] - top < MAX_RUN && this.isOnlyFallenInto(top) && !this.isEffectOf(instance, top - 1))
        top--;
      const inside: number[] = [];
      for (let marker = markers.first[top]; marker < entry; marker++)
        if (tree.contains(instance, markers.scope[marker])) inside.push(marker);
      if (inside.every((marker) => markers.kind[marker] === MarkerKind.Statement))
        for (const marker of inside) early.add(marker);
    }
    if (early.size > 0) markers.drop(early);
  }

  /** Takes out the entries that a caller's misplaced marker has made, and moves the others past their guards. */
  correctEntries(rows: RowIndex): void {
    const { findings } = this;
    findings.entries = findings.entries.flatMap((entry) => (this.resumes(entry) ? [] : this.pastGuards(entry, rows)));
  }

  private pastGuards(marked: FoundEntry, rows: RowIndex): FoundEntry {
    const { graph } = this;
    const { scope } = marked;
    let entry = marked;
    for (let guards = 0; guards < MAX_GUARDS && entry.edges === null; guards++) {
      const edge = this.guardedEdge(entry, rows);
      if (edge === NONE) break;
      entry = entryAlong(graph, scope, edge);
      this.findings.doubt(scope, 'shared-code');
    }
    return entry;
  }

  private isOnlyFallenInto(node: number): boolean {
    return this.graph.fallThroughInto(node) !== NONE && !this.graph.isJoin(node);
  }

  private hasMarker(node: number, scope: number, test: (marker: number) => boolean): boolean {
    const { markers } = this;
    for (let marker = markers.first[node]; marker < markers.first[node + 1]; marker++)
      if (markers.scope[marker] === scope && test(marker)) return true;
    return false;
  }

  /** Whether every way here has just passed the call's entry and no later line of its caller, so that the call goes on. */
  private resumes({ scope, node }: FoundEntry): boolean {
    const { graph, tree, markers } = this;
    if (markers.entryOf[scope] === NONE || this.hasMarker(node, scope, (marker) => markers.opens(marker, scope)))
      return false;
    const isEntry = (marker: number): boolean => markers.kind[marker] !== MarkerKind.Statement;
    const isLater = (marker: number): boolean => markers.lineOf(marker) > tree.scopes[scope].callLine;
    const passed = [node];
    for (const next of passed) {
      if (passed.length > MAX_RUN || graph.firstIn[next] === NONE || graph.has(next, Trait.Entered)) return false;
      if (this.hasMarker(next, tree.parent[scope], isLater)) return false;
      for (const edge of graph.edgesInto(next)) {
        const before = graph.from[edge];
        if (before === node) return false;
        if (!passed.includes(before) && !this.hasMarker(before, scope, isEntry)) passed.push(before);
      }
    }
    return true;
  }

  private isEffectOf(instance: number, node: number): boolean {
    return this.graph.has(node, Trait.Anchored) && this.tree.contains(instance, this.tree.owner[node]);
  }

  /** The way on to the call's code, if the block ends in a test from an earlier line. Else `NONE`. */
  private guardedEdge({ scope, node }: FoundEntry, rows: RowIndex): number {
    const { graph, tree } = this;
    let branch = node;
    while (!graph.has(branch, Trait.Calls) && !this.isEffectOf(scope, branch) && graph.runsStraightInto(branch + 1))
      branch++;
    if (!graph.has(branch, Trait.Branches) || tree.contains(scope, tree.owner[branch])) return NONE;
    let [file, line] = rows.positionAt(graph.address[branch]);
    let common = tree.owner[branch];
    for (; !tree.contains(common, scope); common = tree.parent[common])
      ({ callFile: file, callLine: line } = tree.scopes[common]);
    const called = tree.callHolding(common, scope);
    const { callFile, callLine } = tree.scopes[called];
    if (file !== callFile || line >= callLine) return NONE;
    if (this.testsResult(called, node, branch)) return NONE;
    const ways: number[] = [];
    for (let edge = graph.firstOut[branch]; edge !== NONE; edge = graph.nextOut[edge])
      if (this.goesOnWith(called, edge)) ways.push(edge);
    return ways.length === 1 ? ways[0] : NONE;
  }

  /** In `a && f()` over two lines, the test of the result has the first line. So has a loop's condition, after a body. */
  private testsResult(called: number, node: number, branch: number): boolean {
    const { tree, markers } = this;
    const { callLine } = tree.scopes[called];
    let isStatement = false;
    let previousLine = callLine;
    let top = node;
    while (node - top < MAX_RUN && this.graph.runsStraightInto(top)) top--;
    for (let marker = markers.first[top]; marker < markers.first[branch + 1]; marker++) {
      if (markers.scope[marker] !== tree.parent[called]) continue;
      const line = markers.lineOf(marker);
      if (line === callLine) isStatement = true;
      else if (!isStatement && markers.node[marker] <= node) previousLine = line;
      else if (line <= previousLine || line > callLine) return true;
    }
    if (isStatement) return false;
    for (let before = node; before < branch; before++) if (tree.contains(called, tree.owner[before])) return true;
    return false;
  }

  /** Whether `edge` comes to code of the call before any marker from outside it, or any that begins it anew. */
  private goesOnWith(called: number, edge: number): boolean {
    const { graph, tree, markers } = this;
    for (let node = graph.to[edge], run = 0; run < MAX_RUN; run++) {
      const marker = markers.first[node];
      if (marker < markers.first[node + 1]) return tree.contains(called, markers.neededBy(marker));
      if (tree.contains(called, tree.owner[node])) return true;
      if (graph.firstOut[node] === NONE || graph.has(node, Trait.Calls | Trait.Branches)) break;
      node = graph.to[graph.firstOut[node]];
    }
    return false;
  }
}
