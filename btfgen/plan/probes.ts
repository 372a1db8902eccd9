// Turns an entry into a site: the probes that count it, or the reason why none can.

import { NONE, Trait } from '../../src/arch/flow-graph';
import { type FlowSum, FlowSums } from '../../src/arch/flow-sums';
import type { CaveatCode } from '../../src/sites/notes';
import type { PlannedProbe, PlannedSite } from '../scan/scope';
import type { Entry } from './entry';
import type { HostState } from './hosts';
import { ROOT } from './inline-tree';
import type { X86Flow } from './x86-flow';

export class ProbePlacer {
  private readonly sums: FlowSums;

  constructor(private readonly flow: X86Flow) {
    this.sums = new FlowSums(flow.graph);
  }

  siteOf(entry: Entry, doubts: readonly CaveatCode[], host: HostState): PlannedSite {
    const { graph } = this.flow;
    const { node, view, edges } = entry;
    const address = graph.address[node];
    const { unreachable } = host;
    let caveats = doubts;
    let sum: FlowSum | null = null;
    let probed = node;
    if (unreachable) return { address, view, probes: null, caveats, refusal: null, unreachable };

    if (edges !== null || (entry.scope === ROOT && graph.firstIn[node] !== NONE)) {
      sum = edges === null ? this.sums.ofEntry(node) : this.sums.ofEdges(edges);
      if (sum === null) caveats = [...caveats, this.isLoopHeader(node, edges) ? 'loop-header' : 'join'];
      // The branch before a loop runs a little more often than the loop is entered; its header, far more often.
      if (sum === null && edges?.length === 1 && this.isLoopHeader(node, edges)) probed = graph.from[edges[0]];
    }
    // Where the host takes no kprobe, a breakpoint may stand in, and that goes on any instruction.
    const isBlocked = host.refusal === null && graph.obstacle[probed] !== 0;
    if (sum === null && (isBlocked || graph.has(probed, Trait.Restarts))) {
      sum = this.sums.insteadOf(probed);
      const isWorse = sum?.terms.some((term) => term.weight < 0 || graph.has(term.node, Trait.Restarts));
      if (!isBlocked && isWorse) sum = null;
    }
    const refusal = host.refusal ?? (sum === null && isBlocked ? this.flow.refusalAt(probed) : null);
    let probes = sum === null ? null : this.probesOf(sum, node);
    if (probed !== node) {
      const before = probes ?? [{ address: graph.address[probed], weight: 1 }];
      probes = before.map((probe) => ({ ...probe, position: 'before', changed: -1 }));
    }
    return { address, view, probes, caveats, refusal, unreachable };
  }

  private isLoopHeader(node: number, entering: readonly number[] | null): boolean {
    const { graph } = this.flow;
    for (let edge = graph.firstIn[node]; edge !== NONE; edge = graph.nextIn[edge]) {
      if (!entering?.includes(edge) && graph.from[edge] >= node) return true;
    }
    return false;
  }

  private probesOf(sum: FlowSum, entry: number): PlannedProbe[] {
    const changed = sum.between.reduce((writes, node) => writes | this.flow.writesAt(node), 0);
    return sum.terms.map(({ node, weight }) => {
      const address = this.flow.graph.address[node];
      if (node === entry) return { address, weight, position: 'entry', changed: 0 };
      return { address, weight, position: sum.isLater ? 'after' : 'before', changed: weight < 0 ? -1 : changed };
    });
  }
}
