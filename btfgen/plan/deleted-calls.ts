// Gives back the instances that GCC deleted from one copy of a function and kept in another.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import { NO_ADDRESS, type Origin, type Scope, type SourceFacts } from '../scan/scope';
import type { BodyFlow } from './body-flow';
import type { FoundEntry } from './findings';
import type { Hosts } from './hosts';
import { type InlineTree, ROOT } from './inline-tree';
import { type KnownCall, type KnownCalls, standsFor } from './known-calls';
import type { Markers } from './markers';
import type { Paths } from './paths';

/** Bounds a chain of deleted calls, which damaged DWARF could make a circle. */
const MAX_DEPTH = 8;
/** How many instructions may lie between a statement and the code that its call was merged with. */
const MAX_APPROACH = 16;

export interface DeletedCall {
  /** The scope that it and its descendants follow in the body. */
  readonly after: number;
  readonly scope: Scope;
  readonly entries: readonly FoundEntry[];
}

export class DeletedCalls {
  private readonly graph: FlowGraph;
  private facts!: SourceFacts;
  private found: DeletedCall[] = [];

  constructor(
    private readonly flow: BodyFlow,
    private readonly hosts: Hosts,
    private readonly tree: InlineTree,
    private readonly markers: Markers,
    private readonly paths: Paths,
  ) {
    this.graph = flow.graph;
  }

  /** In the order of the body. */
  find(known: KnownCalls, facts: SourceFacts): readonly DeletedCall[] {
    this.facts = facts;
    const { scopes, head } = this.tree;
    this.found = [];
    for (let after = ROOT; after < scopes.length; after++) {
      if (head[after] !== after || scopes[after].leftOut !== null) continue;
      const calls = known.of(scopes[after]);
      for (let at = 0; at < calls.length; at++) {
        const call = calls[at];
        if (this.hasInstance(after, call) || this.makesCall(call)) continue;
        const entries = this.runsOfStatement(after, call);
        if (entries.length > 0) this.add(known, call, { after, scope: scopes[after], entries }, 0);
      }
    }
    return this.found;
  }

  private add(known: KnownCalls, call: KnownCall, caller: DeletedCall, depth: number): void {
    const scope = {
      ...call.example,
      parent: caller.scope,
      ranges: [],
      entry: NO_ADDRESS,
      hasEntryPc: false,
      argumentsAt: -1,
      sites: [],
      leftOut: null,
    };
    const deleted = { ...caller, scope };
    this.found.push(deleted);
    if (depth === MAX_DEPTH) return;
    for (const inner of known.of(scope)) if (inner.isFirst) this.add(known, inner, deleted, depth + 1);
  }

  private hasInstance(caller: number, call: KnownCall): boolean {
    const { scopes, parent, lastInside } = this.tree;
    for (let child = caller + 1; child <= lastInside[caller]; child++) {
      if (parent[child] === caller && standsFor(scopes[child], call)) return true;
    }
    return false;
  }

  /** A function that calls another is never deleted. It may be merged with another copy, where it is then counted. */
  private makesCall({ example }: KnownCall): boolean {
    const { scopes, traits } = this.tree;
    for (let scope = ROOT + 1; scope < scopes.length; scope++) {
      const isCopy = scopes[scope].origin.functionIndex === example.origin.functionIndex;
      if (isCopy && (traits[scope] & Trait.Calls) !== 0) return true;
    }
    return false;
  }

  private runsOfStatement(caller: number, { line, column, example }: KnownCall): FoundEntry[] {
    const { graph, markers } = this;
    const entries: FoundEntry[] = [];
    for (let marker = 0; marker < markers.count; marker++) {
      if (markers.scope[marker] !== caller || markers.lineOf(marker) !== line || markers.columnOf(marker) !== column)
        continue;
      // All the statements of a macro have one position.
      if (marker > 0 && markers.node[marker - 1] === markers.node[marker] && markers.isSamePosition(marker - 1, marker))
        return [];
      if (this.joinsCopy(marker, example.origin.functionIndex) || this.callsInstead(marker, example.origin)) continue;
      const node = markers.node[marker];
      const ways = graph.isJoin(node) ? graph.edgesInto(node) : [];
      const passing = this.waysPassing(ways, marker);
      if (ways.length > 0 && passing.length === 0) continue;
      entries.push({
        scope: caller,
        node,
        view: markers.viewOf(marker),
        edges: passing.length === ways.length ? null : passing,
      });
    }
    return entries;
  }

  /** Apart, since a closure in a loop costs an allocation at every turn. */
  private waysPassing(ways: readonly number[], marker: number): number[] {
    return ways.filter((edge) => this.paths.landingOf(edge) <= marker);
  }

  /**
   * Whether `statement` makes a real call in place of the instance: through a pointer that another copy knew, or to the
   * tail of a split function, whose first marker the head may keep. Any other call may just take the instance's result.
   */
  private callsInstead(statement: number, callee: Origin): boolean {
    const { graph, markers } = this;
    let node = markers.node[statement];
    while (!graph.has(node, Trait.Calls) && graph.runsStraightInto(node + 1)) node++;
    if (!graph.has(node, Trait.Calls) || this.tree.owner[node] !== markers.scope[statement]) return false;
    if (markers.first[node + 1] === statement + 1 && !this.facts.hasResult(callee)) return true;
    const { data, length } = this.flow.calls;
    for (let at = 0; at < length; at += 2) if (data[at] === node) return this.hosts.isTail(data[at + 1]);
    return false;
  }

  /** Whether `statement` leads straight to a join, and there into code of the function: merged, and not deleted. */
  private joinsCopy(statement: number, functionIndex: number): boolean {
    const { graph, markers, tree } = this;
    const isOfCopy = (scope: number): boolean => {
      for (let inner = scope; !tree.contains(inner, markers.scope[statement]); inner = tree.parent[inner])
        if (tree.scopes[inner].origin.functionIndex === functionIndex) return true;
      return false;
    };
    let hasJoined = false;
    for (let node = markers.node[statement], run = 0; run < MAX_APPROACH; run++) {
      const marked = markers.scope.subarray(markers.first[node], markers.first[node + 1]);
      if (hasJoined && (isOfCopy(tree.owner[node]) || marked.some(isOfCopy))) return true;
      if (graph.has(node, Trait.Anchored) || graph.firstOut[node] === NONE) break;
      node = graph.to[graph.firstOut[node]];
      hasJoined ||= graph.isJoin(node);
    }
    return false;
  }
}
