// Finds the calls that a path must have made, because the source has no other way between two of its markers.
//
// Where the compiler can tell on one path that a call comes to nothing, that path gets a short cut without markers. A
// `goto` looks the same, but needs a label, and DWARF gives the line of each. `break` and `return` leave their block.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import { LAST_VIEW, type SourceFacts } from '../scan/scope';
import type { Findings } from './findings';
import { type IdleWays, Sign } from './idle-ways';
import type { InlineTree } from './inline-tree';
import { MAX_LEAD } from './known-calls';
import type { Markers } from './markers';
import { MAX_INDENT, type SourceOutline } from './outline';
import type { Paths } from './paths';

/** The further a path goes past the call, the likelier it is other code whose end was merged with what it reaches. */
const MAX_STATEMENTS_PAST = 2;
const MAX_LINES_PAST = 8;
const MAX_UPSTREAM_JOINS = 3;
const MAX_RUN = 24;

const NO_CALLS: readonly number[] = [];

export class BypassedCalls {
  private facts!: SourceFacts;

  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
    private readonly markers: Markers,
    private readonly paths: Paths,
    private readonly outline: SourceOutline,
    private readonly idle: IdleWays,
    private readonly findings: Findings,
  ) {}

  find(facts: SourceFacts): void {
    const { graph, markers } = this;
    if (this.tree.scopes.length === 1) return;
    this.facts = facts;
    for (let first = 0; first < markers.count; first = markers.first[markers.node[first] + 1]) {
      for (let edge = graph.firstIn[markers.node[first]]; edge !== NONE; edge = graph.nextIn[edge])
        this.findOn(edge, edge, 0);
    }
  }

  /** `edge` leads to the markers at the end of `arrival`, and passes no other on the way. */
  private findOn(edge: number, arrival: number, depth: number): void {
    const { graph, markers, paths } = this;
    const last = paths.sourceAfter(graph.from[edge]);
    if (last >= 0) {
      const node = graph.to[arrival];
      const first = markers.first[node];
      const end = markers.first[node + 1];
      const isJoin = end - first > 1 && graph.isJoin(node);
      // Few edges pass a call at all, which is quicker to see than where they land.
      if (!this.passesCall(last, first) && !(isJoin && this.passesCall(last, end - 1))) return;
      const next = isJoin ? paths.landingOf(arrival) : first;
      if (next < end && this.passesCall(last, next)) this.add(this.callsBetween(last, next), edge);
      return;
    }
    const join = paths.joinOf(last);
    if (join === NONE || depth === MAX_UPSTREAM_JOINS) return;
    let top = graph.from[edge];
    while (top !== join && !graph.isFork(top)) top = graph.from[graph.firstIn[top]];
    if (graph.isFork(top)) return;
    for (let way = graph.firstIn[join]; way !== NONE; way = graph.nextIn[way]) this.findOn(way, arrival, depth + 1);
  }

  private add(calls: readonly number[], edge: number): void {
    const { graph, findings } = this;
    if (calls.length === 0) return;
    const node = graph.to[edge];
    for (const scope of calls) {
      if (this.isCounted(scope, edge)) continue;
      // The short cuts into one place make one site.
      const at = findings.entries.findIndex(
        (each) => each.scope === scope && each.node === node && each.doubt === 'join',
      );
      const edges = graph.isJoin(node) ? [...(findings.entries[at]?.edges ?? []), edge] : null;
      findings.entries[at < 0 ? findings.entries.length : at] = { scope, node, view: LAST_VIEW, edges, doubt: 'join' };
    }
  }

  private isCounted(scope: number, edge: number): boolean {
    const { graph } = this;
    return this.findings.entries.some((entry) => {
      if (entry.scope !== scope) return false;
      if (entry.node === graph.to[edge]) return entry.edges?.includes(edge) ?? true;
      let node = entry.node;
      for (let run = 0; run < MAX_RUN && node !== graph.from[edge] && this.runsOn(node); run++)
        node = graph.to[graph.firstOut[node]];
      return entry.view === LAST_VIEW && node === graph.from[edge];
    });
  }

  private runsOn(node: number): boolean {
    return this.graph.firstOut[node] !== NONE && !this.graph.isFork(node);
  }

  /** The innermost function whose source holds the way from `last` to `next`. */
  private callerOf(last: number, next: number): number {
    const { tree, markers } = this;
    return tree.commonScope(markers.neededBy(next), markers.scope[last]);
  }

  /** A quick test: whether a call stands after `last` and shortly before `next`, and is indented no further than either. */
  private passesCall(last: number, next: number): boolean {
    const { tree, outline } = this;
    const caller = this.callerOf(last, next);
    const end = tree.lastInside[caller];
    if (end === caller) return false;
    const from = outline.lineIn(caller, last);
    const to = outline.lineIn(caller, next);
    if (to - from < 2) return false;
    for (let call = caller + 1; call <= end; call = tree.nextAfter(call)) {
      const line = tree.callLine[call];
      if (line <= from || line >= to || line < to - MAX_LINES_PAST) continue;
      const column = this.indentOf(call);
      if (column <= outline.columnIn(caller, last) && column <= outline.columnIn(caller, next)) return true;
    }
    return false;
  }

  /** The column of the statement that makes `call`, by the markers before its entry. Infinite if they do not show it. */
  private indentOf(call: number): number {
    const { tree, markers } = this;
    const entry = markers.entryOf[call];
    for (let marker = entry - 1; marker >= 0 && marker >= entry - MAX_RUN; marker--)
      if (markers.scope[marker] === tree.parent[call]) return markers.columnOf(marker);
    return Number.POSITIVE_INFINITY;
  }

  /** Whether `marker` may be a `return`. Those are merged with each other, and only one keeps its marker. */
  private onlyLeaves(marker: number, caller: number): boolean {
    const { graph, tree, markers } = this;
    for (let node = markers.node[marker], run = 0; run < MAX_RUN; run++) {
      for (let other = run === 0 ? marker : markers.first[node]; other < markers.first[node + 1]; other++)
        if (!markers.isSamePosition(other, marker)) return !tree.contains(caller, markers.scope[other]);
      if (graph.has(node, Trait.Anchored) && !graph.has(node, Trait.Exits))
        return !tree.contains(caller, tree.owner[node]);
      if (graph.firstOut[node] === NONE) return true;
      node = graph.to[graph.firstOut[node]];
    }
    return false;
  }

  /** The calls of the statements that follow that of `last` in its block, where `next` lies in that block too. */
  private callsBetween(last: number, next: number): readonly number[] {
    const { tree, markers, outline } = this;
    const caller = this.callerOf(last, next);
    if (this.onlyLeaves(next, caller)) return NO_CALLS;
    const statements = outline.statementsOf(caller);
    const [start, goal] = [outline.placeIn(caller, last), outline.placeIn(caller, next)];
    if (start < 0 || goal - start < 2) return NO_CALLS;
    const line = (place: number): number => markers.lineOf(statements[place]);
    const column = (place: number): number => markers.columnOf(statements[place]);
    let opening = start;
    while (opening > 0 && line(opening - 1) === line(start)) opening--;
    // The condition of a loop may have a marker where the loop has none, and says nothing about indentation.
    if (column(start + 1) < column(opening) - 2 * MAX_INDENT) return NO_CALLS;
    let resumed = start + 1;
    while (resumed < goal && (column(resumed) > column(opening) || line(resumed) === line(start))) resumed++;
    if (resumed === goal || line(resumed) <= outline.lineIn(caller, last)) return NO_CALLS;
    const level = column(resumed);
    if (column(goal) > level + MAX_INDENT) return NO_CALLS;
    for (let place = resumed; place <= goal; place++) if (column(place) < level) return NO_CALLS;
    // A body that ends like a later one, or in a `return`, is merged with that and loses its markers. It needs a line.
    const mayHideBody = line(resumed) > outline.lineIn(caller, last) + 1;
    if (mayHideBody && (column(goal) > level || (goal === statements.length - 1 && markers.scope[last] === caller)))
      return NO_CALLS;

    const entries = this.entriesOnWay(statements[resumed], line(goal));
    const calls = entries.filter((entry) => {
      const place = outline.placeIn(caller, entry);
      const call = tree.callHolding(caller, markers.scope[entry]);
      // In `if (a && f())`, the copy that kept the call may be one where `a` is known. That `if` has a body.
      const maxLines = tree.scopes[call].callColumn - level > MAX_LEAD ? 2 : MAX_LINES_PAST;
      const isNear = goal - place <= MAX_STATEMENTS_PAST && line(goal) - line(place) <= maxLines;
      // A call further inside may depend on a test that this path fails.
      const isDirect = (other: number): boolean =>
        markers.scope[other] === call && markers.node[other] === markers.node[entry];
      return isNear && column(place) === level && tree.callLine[call] === line(place) && entries.some(isDirect);
    });
    if (calls.length === 0 || outline.leadsTo(statements[opening], line(resumed)) !== true) return NO_CALLS;
    const labels = this.facts.labelsOf(tree.scopes[caller].origin);
    if (labels.some((label) => label > line(resumed) && label <= line(goal))) return NO_CALLS;
    return calls.map((entry) => markers.scope[entry]);
  }

  private entriesOnWay(statement: number, line: number): number[] {
    const { tree, markers, outline } = this;
    const caller = markers.scope[statement];
    const signOf = (marker: number): Sign => {
      const reached = tree.contains(caller, markers.scope[marker]) ? outline.lineIn(caller, marker) : NONE;
      if (reached === line) return markers.neededBy(marker) === caller ? Sign.Goal : Sign.Astray;
      return reached < markers.lineOf(statement) || reached > line ? Sign.Astray : Sign.Onward;
    };
    for (const start of outline.copiesOf(statement)) {
      const entries = this.idle.callsOnAll(start, { signOf, isReturn: false });
      if (entries !== null) return entries;
    }
    return [];
  }
}
