// Gives back the instances that GCC deleted from one copy of a function and kept in another.

import { type FlowGraph, Trait } from '../../src/arch/flow-graph';
import { NO_ADDRESS, type Scope } from '../scan/scope';
import type { FoundEntry } from './findings';
import { type InlineTree, ROOT } from './inline-tree';
import { isSameCall, type KnownCall, type KnownCalls } from './known-calls';
import type { Markers } from './markers';
import type { Paths } from './paths';

/** Bounds a chain of deleted calls, which damaged DWARF could make a circle. */
const MAX_DEPTH = 8;

export interface DeletedCall {
  /** The scope that it and its descendants follow in the body. */
  readonly after: number;
  readonly scope: Scope;
  readonly entries: readonly FoundEntry[];
}

export class DeletedCalls {
  private found: DeletedCall[] = [];

  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
    private readonly markers: Markers,
    private readonly paths: Paths,
  ) {}

  /** In the order of the body. */
  find(known: KnownCalls): readonly DeletedCall[] {
    const { scopes, head } = this.tree;
    this.found = [];
    for (let caller = ROOT; caller < scopes.length; caller++) {
      if (head[caller] !== caller || scopes[caller].leftOut !== null) continue;
      const calls = known.of(scopes[caller]);
      for (let at = 0; at < calls.length; at++) {
        const call = calls[at];
        if (this.isAccountedFor(caller, call, calls)) continue;
        const entries = this.runsOfStatement(caller, call);
        if (entries.length > 0) this.add(known, caller, scopes[caller], call, entries, 0);
      }
    }
    return this.found;
  }

  private add(
    known: KnownCalls,
    after: number,
    parent: Scope,
    { example }: KnownCall,
    entries: readonly FoundEntry[],
    depth: number,
  ): void {
    const scope = {
      ...example,
      parent,
      ranges: [],
      entry: NO_ADDRESS,
      hasEntryPc: false,
      argumentsAt: -1,
      sites: [],
      leftOut: null,
    };
    this.found.push({ after, scope, entries });
    if (depth === MAX_DEPTH) return;
    const calls = known.of(scope);
    for (const call of calls) {
      const isAlone = calls.every((other) => other === call || !isSameCall(other.example, call.example));
      if (call.isFirst && isAlone) this.add(known, after, scope, call, entries, depth + 1);
    }
  }

  /** Whether the call may be counted already, or not be made: a macro can choose among functions at one position. */
  private isAccountedFor(caller: number, { example }: KnownCall, calls: readonly KnownCall[]): boolean {
    const { scopes, parent, lastInside } = this.tree;
    for (let child = caller + 1; child <= lastInside[caller]; child++) {
      if (parent[child] === caller && isSameCall(scopes[child], example)) return true;
    }
    return this.mayBeElsewhere(example, calls);
  }

  private mayBeElsewhere(example: Scope, calls: readonly KnownCall[]): boolean {
    const { scopes } = this.tree;
    // Code that has an effect is never deleted, but it may be merged with another copy, where it is then counted.
    const { functionIndex } = example.origin;
    const hasEffect = (index: number): boolean => (this.tree.traits[index] & (Trait.Calls | Trait.Stores)) !== 0;
    if (scopes.some(({ origin }, index) => origin.functionIndex === functionIndex && index > ROOT && hasEffect(index)))
      return true;
    return calls.some((other) => other.example !== example && isSameCall(other.example, example));
  }

  private runsOfStatement(caller: number, { line, column }: KnownCall): FoundEntry[] {
    const { graph, markers } = this;
    const entries: FoundEntry[] = [];
    for (let marker = 0; marker < markers.count; marker++) {
      if (markers.scope[marker] !== caller || markers.lineOf(marker) !== line || markers.columnOf(marker) !== column)
        continue;
      // All the statements of a macro have one position.
      if (marker > 0 && markers.node[marker - 1] === markers.node[marker] && markers.isSamePosition(marker - 1, marker))
        return [];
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
}
