// Judges an instance that has lost its marker, and of which only a few loads or constants are left.
//
// When GCC merges the ends of two calls, as it does with error paths, each keeps just the instructions that set its own
// arguments. Those are then hoisted above the test that guards the call, where they run whether it is made or not.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import { entryAlong, type FoundEntry } from './findings';
import { type InlineTree, ROOT } from './inline-tree';

const MAX_APPROACH = 8;

/** The nodes from `start` up to code of the same function as `instance`. Null if an effect or a branch comes first. */
function leadsInto(graph: FlowGraph, tree: InlineTree, instance: number, start: number): number[] | null {
  const passed: number[] = [];
  for (let node = start; passed.length < MAX_APPROACH; node = graph.to[graph.firstOut[node]]) {
    passed.push(node);
    if (tree.isWithinCall(instance, tree.owner[node])) return passed;
    if (graph.firstOut[node] === NONE || graph.has(node, Trait.Anchored)) break;
  }
  return null;
}

/** The way out of the caller's next branch that goes on with the function, if only one does. Else `NONE`. */
export function guardedEdge(graph: FlowGraph, tree: InlineTree, { scope, node }: FoundEntry): number {
  let branch = node;
  while (!graph.has(branch, Trait.Calls) && graph.runsStraightInto(branch + 1)) branch++;
  if (!graph.has(branch, Trait.Branches) || tree.isWithinCall(scope, tree.owner[branch])) return NONE;
  let found = NONE;
  for (let edge = graph.firstOut[branch]; edge !== NONE; edge = graph.nextOut[edge]) {
    if (leadsInto(graph, tree, scope, graph.to[edge]) === null) continue;
    if (found !== NONE) return NONE;
    found = edge;
  }
  return found;
}

/** The entry of `instance` on `edge`, or null when one of `known` counts a call of its function on that way already. */
export function entryOnEdge(
  graph: FlowGraph,
  tree: InlineTree,
  instance: number,
  edge: number,
  known: readonly FoundEntry[],
): FoundEntry | null {
  const node = graph.to[edge];
  const passed = leadsInto(graph, tree, instance, node) ?? [];
  const { functionIndex } = tree.scopes[instance].origin;
  const isCounted = known.some(
    (entry) =>
      tree.scopes[entry.scope].origin.functionIndex === functionIndex &&
      passed.includes(entry.node) &&
      (entry.edges?.some((way) => way === edge || passed.includes(graph.from[way])) ?? true),
  );
  return isCounted ? null : entryAlong(graph, instance, edge);
}

/**
 * An instance with sites of the same function as `instance`, if all of those make a call and it makes none. Else `NONE`.
 * One would show nothing: the ranges of a function that only computes often take in a neighbour's store or call.
 */
export function wholeCopyOf(tree: InlineTree, instance: number): number {
  const { functionIndex } = tree.scopes[instance].origin;
  let whole = NONE;
  for (let other = ROOT + 1; other < tree.scopes.length; other++) {
    const { origin, sites } = tree.scopes[other];
    if (origin.functionIndex !== functionIndex || sites.length === 0) continue;
    if ((tree.traits[other] & Trait.Calls) === 0 || tree.contains(other, instance)) return NONE;
    whole = other;
  }
  return whole;
}
