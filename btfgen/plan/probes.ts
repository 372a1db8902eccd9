// Turns an entry into a site: the probes that count it, or the reason why none can.

import { NONE, Trait } from '../../src/arch/flow-graph';
import { type FlowSum, FlowSums } from '../../src/arch/flow-sums';
import { WRITES_ALL, WRITES_NOTHING, type Writes } from '../../src/arch/instruction-set';
import type { CaveatCode, RefusalCode } from '../../src/sites/notes';
import type { PlannedProbe, SitePlan } from '../scan/scope';
import type { BodyFlow } from './body-flow';
import type { FoundEntry } from './findings';
import type { HostState } from './hosts';
import { ROOT } from './inline-tree';

interface Placement {
  readonly probes: readonly PlannedProbe[] | null;
  readonly caveat: CaveatCode | null;
  readonly refusal: RefusalCode | null;
}

const USUAL: Placement = { probes: null, caveat: null, refusal: null };

function added(caveats: readonly CaveatCode[], caveat: CaveatCode | null): readonly CaveatCode[] {
  return caveat === null || caveats.includes(caveat) ? caveats : [...caveats, caveat];
}

function both(first: Writes, second: Writes): Writes {
  return { registers: first.registers | second.registers, memory: first.memory || second.memory };
}

export class ProbePlacer {
  private readonly sums: FlowSums;
  /** Nested calls share an entry and come one after the other, so the last placement often serves again. */
  private lastEntry: FoundEntry | null = null;
  private lastPlacement = USUAL;

  constructor(private readonly flow: BodyFlow) {
    this.sums = new FlowSums(flow.graph);
  }

  /** To be called whenever the graph is refilled. */
  forget(): void {
    this.lastEntry = null;
  }

  siteOf(entry: FoundEntry, doubts: readonly CaveatCode[], host: HostState): SitePlan {
    const { probes, caveat, refusal } = host.unreachable ? USUAL : this.placementOf(entry, host);
    return {
      address: this.flow.graph.address[entry.node],
      view: entry.view,
      probes,
      caveats: added(added(doubts, caveat), this.flow.caveat),
      refusal: host.refusal ?? refusal,
      unreachable: host.unreachable,
    };
  }

  private placementOf(entry: FoundEntry, host: HostState): Placement {
    const { graph } = this.flow;
    const { node, edges } = entry;
    // Where the host takes no kprobe, a breakpoint may stand in, and that goes on any instruction.
    const isBreakpoint = host.refusal !== null;
    if (entry.scope === ROOT && graph.firstIn[node] !== NONE) return this.countSome(node, null, isBreakpoint);
    if (edges === null && graph.obstacle[node] === 0 && !graph.has(node, Trait.Restarts)) return USUAL;
    if (this.lastEntry?.node !== node || String(this.lastEntry.edges) !== String(edges)) {
      this.lastEntry = entry;
      this.lastPlacement =
        edges === null ? this.countAll(node, isBreakpoint) : this.countSome(node, edges, isBreakpoint);
    }
    return this.lastPlacement;
  }

  /** Counts every execution of `node`. */
  private countAll(node: number, isBreakpoint: boolean): Placement {
    const { graph } = this.flow;
    const isBlocked = !isBreakpoint && graph.obstacle[node] !== 0;
    if (!isBlocked && !graph.has(node, Trait.Restarts)) return USUAL;
    const sum = this.sums.insteadOf(node);
    if (sum === null) return isBlocked ? { ...USUAL, refusal: this.flow.refusalAt(node) } : USUAL;
    const isNoBetter = sum.terms.some((term) => term.weight < 0 || graph.has(term.node, Trait.Restarts));
    return !isBlocked && isNoBetter ? USUAL : { ...USUAL, probes: this.probesOf(sum, node) };
  }

  /** Counts the arrivals at `node` by `edges`, or with null, those from the function's callers. */
  private countSome(node: number, edges: readonly number[] | null, isBreakpoint: boolean): Placement {
    const { graph } = this.flow;
    const sum = edges === null ? this.sums.ofEntry(node) : this.sums.ofEdges(edges);
    if (sum !== null) return { ...USUAL, probes: this.probesOf(sum, node) };
    if (!this.isLoopHeader(node, edges)) return { ...this.countAll(node, isBreakpoint), caveat: 'join' };
    if (edges?.length !== 1) return { ...this.countAll(node, isBreakpoint), caveat: 'loop-header' };
    // The branch before a loop runs a little more often than the loop is entered; its header, far more often.
    const guard = graph.from[edges[0]];
    const { probes, refusal } = this.countAll(guard, isBreakpoint);
    const counted = probes ?? [{ address: graph.address[guard], weight: 1 }];
    return {
      probes: counted.map((probe) => ({ ...probe, position: 'before', changed: WRITES_ALL })),
      caveat: 'join',
      refusal,
    };
  }

  private isLoopHeader(node: number, entering: readonly number[] | null): boolean {
    const { graph } = this.flow;
    for (let edge = graph.firstIn[node]; edge !== NONE; edge = graph.nextIn[edge]) {
      if (!entering?.includes(edge) && graph.from[edge] >= node) return true;
    }
    return false;
  }

  private probesOf(sum: FlowSum, entry: number): PlannedProbe[] {
    const changed = sum.between.map((node) => this.flow.writesAt(node)).reduce(both, WRITES_NOTHING);
    return sum.terms.map(({ node, weight }) => {
      const address = this.flow.graph.address[node];
      if (node === entry) return { address, weight, position: 'entry', changed: WRITES_NOTHING };
      return {
        address,
        weight,
        position: sum.isLater ? 'after' : 'before',
        changed: weight < 0 ? WRITES_ALL : changed,
      };
    });
  }
}
