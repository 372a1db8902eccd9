// Guesses where an instance is entered from its instructions alone: for clang, which leaves no markers, and for the
// instances whose every marker GCC dropped.

import { Trait } from '../../src/arch/flow-graph';
import { LAST_VIEW } from '../scan/scope';
import type { BodyFlow } from './body-flow';
import type { FoundEntry } from './findings';
import type { InlineTree } from './inline-tree';

const OWN_SHARE = 0.9;

/** The instructions of an instance and of those inside it, in DWARF's order of ranges. */
function nodesOf(flow: BodyFlow, tree: InlineTree, instance: number): number[] {
  const { graph } = flow;
  const { ranges } = tree.scopes[instance];
  const nodes: number[] = [];
  for (let at = 0; at < ranges.length; at += 2) {
    let node = graph.nodeAtOrBelow(ranges[at] - 1) + 1;
    for (; node < graph.nodeCount && graph.address[node] < ranges[at + 1]; node++) nodes.push(node);
  }
  return nodes;
}

/** Null when the instance has no instruction. */
export function guessEntry(flow: BodyFlow, tree: InlineTree, instance: number): FoundEntry | null {
  const { graph } = flow;
  const nodes = nodesOf(flow, tree, instance);
  if (nodes.length === 0) return null;
  const isOwn = (node: number): boolean => tree.contains(instance, tree.owner[node]);
  const anchor = nodes.find((node) => graph.has(node, Trait.Anchored)) ?? nodes[0];

  // Go back to the instance's first instruction in the anchor's block, where its arguments are most likely to be known.
  let entry = anchor;
  let top = anchor;
  while (graph.runsStraightInto(top)) {
    if (graph.has(--top, Trait.Calls) && !isOwn(top)) break;
    if (isOwn(top)) entry = top;
  }

  // A loop that consists of the instance's instructions is its own; the caller's loop would bring some of the caller's.
  const closesOwnLoop = (latch: number): boolean =>
    latch >= top &&
    isOwn(latch) &&
    nodes.filter((node) => node >= top && node <= latch).length > (latch - top) * OWN_SHARE;
  const ways = graph.edgesInto(top);
  const entering = ways.filter((edge) => !closesOwnLoop(graph.from[edge]));
  if (entering.length > 0 && entering.length < ways.length)
    return { scope: instance, node: top, view: LAST_VIEW, edges: entering };
  return { scope: instance, node: entry, view: LAST_VIEW, edges: null };
}
