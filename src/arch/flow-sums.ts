// Finds instructions whose executions add up to those of an instruction that cannot be probed, or of some edges.
//
// What flows into a part of a graph flows out of it. Think of each instruction as a gate between its way in and its way
// out: only gates that take a probe can be measured, and edges cannot. So the search grows a region from one end of what
// is to be counted, over everything that cannot be measured, until its whole border is made of gates. Those that lead
// out of the region count +1, and those that lead into it -1. Growing on over the -1 gates often ends in a sum of +1
// alone: the join after a jump label, or the exit of a loop. The same search also runs against the flow.

import { type FlowGraph, NONE, Trait } from './flow-graph';

export interface SumTerm {
  readonly node: number;
  readonly weight: 1 | -1;
}

export interface FlowSum {
  readonly terms: readonly SumTerm[];
  /** Whether the terms run after what they count. */
  readonly isLater: boolean;
  /** The instructions that may run between the terms and what they count. */
  readonly between: readonly number[];
  readonly cost: number;
}

const MAX_REGION = 256;
const MAX_TERMS = 8;
const TERM_COST = 100;
/** Enough to choose between two near neighbours, and too little to be worth another term. */
const EMULATED_COST = 10;
/** A call may sleep across the start or the end of a run, or never return. */
const CALL_COST = 120;
/** Differences cannot serve hit-by-hit work, and tend to put probes inside loops. */
const NEGATIVE_COST = 300;

/** The side of a gate that the search reaches first, and the other one. */
const NEAR = 1;
const FAR = 2;

export class FlowSums {
  /** For each node: the search's number × 4, plus the sides that are in its region. */
  private marks = new Int32Array(1024);
  private search = 0;
  private touched: number[] = [];
  private pending: number[] = [];

  constructor(private readonly graph: FlowGraph) {}

  /** Sums to the executions of `node`, without probing it. */
  insteadOf(node: number): FlowSum | null {
    return this.cheapest([node], [node], [], node);
  }

  /** Sums to the traffic on `edges`, which all lead to one node. */
  ofEdges(edges: readonly number[]): FlowSum | null {
    const { from, to } = this.graph;
    const sources = edges.map((edge) => from[edge]);
    return this.cheapest(sources, [to[edges[0]]], edges, NONE);
  }

  /** Sums to the times that `node` is reached from outside the graph, and not by an edge. */
  ofEntry(node: number): FlowSum | null {
    const { traits, firstIn } = this.graph;
    if (firstIn[node] === NONE) return this.insteadOf(node);
    const before = traits[node];
    traits[node] &= ~Trait.Entered;
    const sum = this.grow(true, [node], [], NONE, Trait.Restarts) ?? this.grow(true, [node], [], NONE, 0);
    traits[node] = before;
    return sum;
  }

  private cheapest(sources: number[], targets: number[], edges: readonly number[], gate: number): FlowSum | null {
    for (const avoided of [Trait.Restarts, 0]) {
      const earlier = this.grow(false, sources, edges, gate, avoided);
      if (earlier !== null && earlier.cost <= TERM_COST + 1) return earlier;
      const later = this.grow(true, targets, edges, gate, avoided);
      if (earlier !== null && (later === null || earlier.cost <= later.cost)) return earlier;
      if (later !== null) return later;
    }
    return null;
  }

  private sides(node: number): number {
    const mark = this.marks[node];
    return mark >> 2 === this.search ? mark & 3 : 0;
  }

  private add(node: number, side: number): void {
    const sides = this.sides(node);
    if ((sides & side) !== 0) return;
    if (sides === 0) this.touched.push(node);
    this.marks[node] = (this.search << 2) | sides | side;
    this.pending.push((node << 2) | side);
  }

  private grow(
    isLater: boolean,
    seeds: number[],
    edges: readonly number[],
    gate: number,
    avoided: number,
  ): FlowSum | null {
    if (this.marks.length < this.graph.nodeCount) this.marks = new Int32Array(this.graph.nodeCount * 2);
    this.search++;
    this.touched = [];
    this.pending = [];
    for (const seed of seeds) this.add(seed, gate === NONE ? NEAR : FAR);
    if (!this.close(isLater, edges, gate, avoided)) return null;
    const nearest = this.border(isLater, gate);
    // Each round takes in the -1 gates that the one before it reached.
    const { touched } = this;
    let isGrown = false;
    for (let checked = 0; checked < touched.length; ) {
      for (const end = touched.length; checked < end; checked++) {
        const node = touched[checked];
        if (node === gate || this.sides(node) !== FAR) continue;
        this.add(node, NEAR);
        isGrown = true;
      }
      if (!this.close(isLater, edges, gate, avoided)) return nearest;
    }
    const widest = isGrown ? this.border(isLater, gate) : null;
    return widest !== null && (nearest === null || widest.cost < nearest.cost) ? widest : nearest;
  }

  /** Takes in all that cannot be measured. False when the region leaks, or reaches round to the other end. */
  private close(isLater: boolean, edges: readonly number[], gate: number, avoided: number): boolean {
    const { graph, pending } = this;
    for (let item = pending.pop(); item !== undefined; item = pending.pop()) {
      const node = item >> 2;
      const side = item & 3;
      const isWayOut = (side === FAR) === isLater;
      if (this.touched.length > MAX_REGION || (node === gate && side === NEAR)) return false;
      if (graph.has(node, isWayOut ? Trait.Exits : Trait.Entered)) return false;
      // What no edge leads to, such as a landing pad, is reached in some other way.
      if (!isWayOut && graph.firstIn[node] === NONE) return false;
      if (node !== gate && (graph.obstacle[node] !== 0 || graph.has(node, avoided))) this.add(node, side ^ 3);
      const next = isWayOut ? graph.nextOut : graph.nextIn;
      const end = isWayOut ? graph.to : graph.from;
      for (let edge = isWayOut ? graph.firstOut[node] : graph.firstIn[node]; edge !== NONE; edge = next[edge]) {
        if (edges.length === 0 || !edges.includes(edge)) this.add(end[edge], side ^ 3);
        else if (side === FAR) return false;
      }
    }
    return true;
  }

  private border(isLater: boolean, gate: number): FlowSum | null {
    const terms: SumTerm[] = [];
    const between: number[] = [];
    let cost = 0;
    let termSides = 0;
    let hasCall = false;
    const { graph, touched } = this;
    for (let at = 0; at < touched.length; at++) {
      const node = touched[at];
      const sides = this.sides(node);
      const isTerm = node !== gate && sides !== (NEAR | FAR);
      if (isTerm) {
        terms.push({ node, weight: sides === NEAR ? 1 : -1 });
        termSides |= sides;
        cost += TERM_COST + (graph.has(node, Trait.Emulated) ? EMULATED_COST : 0);
      }
      // A probe fires before its instruction runs.
      if (isTerm ? !isLater : isLater || node !== gate) {
        between.push(node);
        hasCall ||= graph.has(node, Trait.Calls);
      }
    }
    if (terms.length > MAX_TERMS || (termSides & NEAR) === 0) return null;
    cost += (termSides & FAR ? NEGATIVE_COST : 0) + (hasCall ? CALL_COST : 0) + Math.min(between.length, TERM_COST / 2);
    if (terms.length > 1) terms.sort((left, right) => left.node - right.node);
    return { terms, isLater, between, cost };
  }
}
