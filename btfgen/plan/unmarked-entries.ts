// Guesses where an instance whose every marker GCC dropped is entered, from its instructions alone.

import { type FlowGraph, Trait } from '../../src/arch/flow-graph';
import { LAST_VIEW } from '../scan/scope';
import type { FoundEntry } from './findings';
import type { InlineTree } from './inline-tree';

const OWN_SHARE = 0.9;

/** The instructions of an instance and of those inside it, in DWARF's order of ranges. */
export function nodesOf(graph: FlowGraph, tree: InlineTree, instance: number): number[] {
  const { ranges } = tree.scopes[instance];
  const nodes: number[] = [];
  for (let at = 0; at < ranges.length; at += 2) {
    let node = graph.nodeAtOrBelow(ranges[at] - 1) + 1;
    for (; node < graph.nodeCount && graph.address[node] < ranges[at + 1]; node++) nodes.push(node);
  }
  return nodes;
}

/** The top of the block of `anchor`, and the instance's first instruction there, where most arguments are known. */
export function blockBefore(
  graph: FlowGraph,
  tree: InlineTree,
  instance: number,
  anchor: number,
): { top: number; first: number } {
  let first = anchor;
  let top = anchor;
  while (graph.runsStraightInto(top)) {
    const isOwn = tree.contains(instance, tree.owner[--top]);
    if (isOwn) first = top;
    else if (graph.has(top, Trait.Calls)) break;
  }
  return { top, first };
}

/** Null when the instance has no instruction. */
export function guessEntry(graph: FlowGraph, tree: InlineTree, instance: number): FoundEntry | null {
  const nodes = nodesOf(graph, tree, instance);
  if (nodes.length === 0) return null;
  const anchor = nodes.find((node) => graph.has(node, Trait.Anchored)) ?? nodes[0];
  const { top, first } = blockBefore(graph, tree, instance, anchor);
  const isOwn = (node: number): boolean => tree.contains(instance, tree.owner[node]);

  // A loop that consists of the instance's instructions is its own; the caller's loop would bring some of the caller's.
  const closesOwnLoop = (latch: number): boolean =>
    latch >= top &&
    isOwn(latch) &&
    nodes.filter((node) => node >= top && node <= latch).length > (latch - top) * OWN_SHARE;
  const ways = graph.edgesInto(top);
  const entering = ways.filter((edge) => !closesOwnLoop(graph.from[edge]));
  if (entering.length > 0 && entering.length < ways.length)
    return { scope: instance, node: top, view: LAST_VIEW, edges: entering };
  return { scope: instance, node: first, view: LAST_VIEW, edges: null };
}
