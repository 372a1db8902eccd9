// Searches the ways from a statement that change nothing. Only those can the compiler replace with a jump.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import type { InlineTree } from './inline-tree';
import { MarkerKind, type Markers } from './markers';

const MAX_NODES = 64;

/** What a marker means to a search. */
export const enum Sign {
  Onward,
  Astray,
  Goal,
}

export interface WayEnd {
  readonly signOf: (marker: number) => Sign;
  /** Whether the host's return will do. */
  readonly isReturn: boolean;
}

export class IdleWays {
  constructor(
    private readonly graph: FlowGraph,
    private readonly tree: InlineTree,
    private readonly markers: Markers,
  ) {}

  /** An entry of each call that lies on every such way from `start`. Null when there is no way. */
  callsOnAll(start: number, destination: WayEnd): number[] | null {
    const { scope } = this.markers;
    const entries = this.search(start, destination, NONE);
    if (entries === null) return null;
    return entries.filter(
      (entry, at) =>
        entries.findIndex((other) => scope[other] === scope[entry]) === at &&
        this.search(start, destination, scope[entry]) === null,
    );
  }

  /** The entries met until the first way is found that does not enter `avoided`. */
  private search(start: number, { signOf, isReturn }: WayEnd, avoided: number): number[] | null {
    const { graph, markers } = this;
    const entries: number[] = [];
    const queue = [markers.node[start]];
    for (let at = 0; at < queue.length && at < MAX_NODES; at++) {
      const node = queue[at];
      const end = markers.first[node + 1];
      let marker = at === 0 ? start : markers.first[node];
      for (; marker < end; marker++) {
        const sign = signOf(marker);
        if (sign === Sign.Goal) return entries;
        const isEntry = markers.kind[marker] !== MarkerKind.Statement;
        if (sign === Sign.Astray || (isEntry && markers.scope[marker] === avoided)) break;
        if (isEntry) entries.push(marker);
      }
      if (marker < end || this.hasEffect(node, markers.scope[start])) continue;
      if (isReturn && graph.has(node, Trait.Exits)) return entries;
      for (let edge = graph.firstOut[node]; edge !== NONE; edge = graph.nextOut[edge]) {
        if (!queue.includes(graph.to[edge])) queue.push(graph.to[edge]);
      }
    }
    return null;
  }

  /** The caller's own store may come to nothing on the other path, as `sum += count` does when the count is 0. */
  private hasEffect(node: number, caller: number): boolean {
    const { graph, tree } = this;
    return (
      graph.has(node, Trait.Calls | Trait.Patched) || (graph.has(node, Trait.Stores) && tree.owner[node] !== caller)
    );
  }
}
