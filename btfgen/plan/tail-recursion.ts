// Recognises the loop that GCC makes of a function's call to itself.
//
// A loop in the source begins after the marker of its own statement, so the marker of a function's first statement lies
// in no loop. A recursion goes back to before it. So does a `goto` to the very top, which is why this is only a doubt.

import { type FlowGraph, NONE } from '../../src/arch/flow-graph';
import { ROOT } from './inline-tree';
import type { Markers } from './markers';

/** Between a function's entry and its first statement, the flow has few instructions unless there is a loop. */
function isInLoop(graph: FlowGraph, node: number): boolean {
  const seen = new Set([node]);
  for (const at of seen) {
    for (let edge = graph.firstIn[at]; edge !== NONE; edge = graph.nextIn[edge]) {
      if (graph.from[edge] === node) return true;
      seen.add(graph.from[edge]);
    }
  }
  return false;
}

function firstStatement(markers: Markers): number {
  let first = NONE;
  for (let marker = 0; marker < markers.count; marker++) {
    if (markers.scope[marker] !== ROOT || !markers.isInBody(marker)) continue;
    if (first === NONE || markers.lineOf(marker) < markers.lineOf(first)) first = marker;
  }
  return first;
}

/** `start` is the node at which the function is entered. */
export function hasTailRecursion(graph: FlowGraph, markers: Markers, start: number): boolean {
  const first = firstStatement(markers);
  if (first === NONE) return false;
  // The marker of a `do` or of an endless loop has the indented body straight after it, and can share its address.
  const next = first + 1;
  const opensBody = markers.scope[next] === ROOT && markers.columnOf(next) > markers.columnOf(first);
  if (next < markers.first[markers.node[first] + 1] && opensBody) return false;
  for (let marker = first; marker < markers.count; marker++) {
    const node = markers.node[marker];
    // All the statements of a macro have one position, and it may hold a loop.
    if (markers.scope[marker] !== ROOT || !markers.isSamePosition(marker, first)) continue;
    if (marker > first && markers.node[marker - 1] === node && markers.isSamePosition(marker - 1, marker)) return false;
    if (node !== start && isInLoop(graph, node)) return true;
  }
  return false;
}
