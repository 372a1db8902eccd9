// An order of one body's instructions in which each comes after all that lead to it, the ways back of loops aside.

import { type FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import { withRoom } from './inline-tree';

export class FlowOrder {
  /** The nodes in reverse postorder, and by node, its place among them. */
  nodes: Int32Array = new Int32Array(1024);
  place: Int32Array = new Int32Array(1024);

  constructor(private readonly graph: FlowGraph) {}

  load(): void {
    const { graph } = this;
    const { nodeCount, firstOut, nextOut, to } = graph;
    this.nodes = withRoom(this.nodes, nodeCount);
    this.place = withRoom(this.place, nodeCount).fill(NONE, 0, nodeCount);
    const { nodes, place } = this;
    let unplaced = nodeCount;
    const visit = (start: number): void => {
      // Pairs of a node and its next edge.
      const stack = [start, firstOut[start]];
      place[start] = 0;
      while (stack.length > 0) {
        const edge = stack[stack.length - 1];
        if (edge === NONE) {
          const node = stack[stack.length - 2];
          stack.length -= 2;
          nodes[--unplaced] = node;
          place[node] = unplaced;
          continue;
        }
        stack[stack.length - 1] = nextOut[edge];
        if (place[to[edge]] !== NONE) continue;
        place[to[edge]] = 0;
        stack.push(to[edge], firstOut[to[edge]]);
      }
    };
    for (let node = 0; node < nodeCount; node++)
      if (place[node] === NONE && graph.has(node, Trait.Entered)) visit(node);
    for (let node = 0; node < nodeCount; node++) if (place[node] === NONE) visit(node);
  }

  /** Whether the block of `node` is the last of a loop. */
  endsTurn(node: number): boolean {
    const { graph } = this;
    let end = node;
    while (graph.runsStraightInto(end + 1)) end++;
    for (let edge = graph.firstOut[end]; edge !== NONE; edge = graph.nextOut[edge])
      if (this.closesLoop(edge)) return true;
    return false;
  }

  closesLoop(edge: number): boolean {
    return this.place[this.graph.from[edge]] >= this.place[this.graph.to[edge]];
  }
}
