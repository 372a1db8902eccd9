// A body's basic blocks, in an order in which each comes before all that it leads to, loops apart.

import { NONE, Trait } from '../../arch/flow-graph';
import type { HostFlow } from '../../sites/flow';

export interface Block {
  /** Its nodes are those from `first` to `last`. */
  readonly first: number;
  readonly last: number;
  /** A block that leads to itself or an earlier one closes a loop. */
  readonly next: readonly number[];
  readonly previous: readonly number[];
  /** Whether control may arrive other than from `previous`. */
  readonly isEntered: boolean;
  /** Whether control may go elsewhere than to `next`. One that has neither way on is a trap or a fatal call. */
  readonly leaves: boolean;
}

export interface Loop {
  readonly header: number;
  readonly blocks: ReadonlySet<number>;
}

export function isCall(flow: HostFlow, node: number): boolean {
  return flow.transfers.get(node)?.kind === 'call';
}

export function takesProbe({ graph }: HostFlow, node: number): boolean {
  return graph.obstacle[node] === 0 && !graph.has(node, Trait.Restarts);
}

export class Blocks {
  /** Without code that nothing can reach, such as padding. */
  readonly all: readonly Block[];
  /** By node; `NONE` for one that is in no block. */
  readonly blockOf: Int32Array;
  private readonly entries: readonly number[];
  /** Any table may be any indirect jump's. */
  private readonly cases: readonly number[];
  private readonly hasLooseEnds: boolean;
  private foundLoops: Loop[] | null = null;

  /** With `callsMayThrow`, each call ends a block, which may leave. */
  constructor(
    readonly flow: HostFlow,
    private readonly callsMayThrow = false,
  ) {
    const jumps = [...flow.transfers].filter(([, { kind }]) => kind === 'table-jump' || kind === 'unknown-jump');
    this.cases = [...new Set(jumps.flatMap(([node]) => this.edgesFrom(node)))];
    this.hasLooseEnds = flow.orphans.length > 0 || jumps.some(([, { kind }]) => kind === 'unknown-jump');
    this.entries = [flow.entry, ...flow.orphans];
    this.blockOf = new Int32Array(flow.graph.nodeCount).fill(NONE);
    const spans = this.findSpans();
    spans.forEach(([first, last], block) => {
      this.blockOf.fill(block, first, last + 1);
    });
    const entered = new Set(this.entries);
    const all = spans.map(([first, last]) => ({
      first,
      last,
      next: [...new Set(this.successors(last).map((node) => this.blockOf[node]))],
      previous: [] as number[],
      isEntered: entered.has(first),
      leaves: this.leavesAt(last),
    }));
    for (const [block, { next }] of all.entries()) for (const later of next) all[later].previous.push(block);
    this.all = all;
  }

  get loops(): readonly Loop[] {
    this.foundLoops ??= this.all.flatMap(({ previous }, header) => {
      const blocks = new Set(previous.filter((block) => block >= header));
      if (blocks.size === 0) return [];
      // A Set's iterator also visits what is added meanwhile.
      for (const block of blocks)
        if (block !== header)
          for (const earlier of this.all[block].previous) if (earlier >= header) blocks.add(earlier);
      return { header, blocks };
    });
    return this.foundLoops;
  }

  /** The nearest node that takes a probe and runs whenever `node` does, with no call between the two. */
  probeNear(node: number): number {
    const { flow } = this;
    const { first, last } = this.all[this.blockOf[node]];
    const near = [node];
    for (let before = node - 1; before >= first && !isCall(flow, before); before--) near.push(before);
    for (let after = node + 1; after <= last && !isCall(flow, after - 1); after++) near.push(after);
    const safe = near.filter((each) => takesProbe(flow, each));
    return safe.find((each) => !flow.graph.has(each, Trait.Emulated)) ?? safe[0] ?? NONE;
  }

  private edgesFrom(node: number): number[] {
    const { firstOut, nextOut, to } = this.flow.graph;
    const targets: number[] = [];
    for (let edge = firstOut[node]; edge !== NONE; edge = nextOut[edge]) targets.push(to[edge]);
    return targets;
  }

  private successors(node: number): readonly number[] {
    const kind = this.flow.transfers.get(node)?.kind;
    return kind === 'table-jump' || kind === 'unknown-jump' ? this.cases : this.edgesFrom(node);
  }

  private leavesAt(node: number): boolean {
    const kind = this.flow.transfers.get(node)?.kind;
    if (kind === 'call') return this.callsMayThrow;
    return kind === 'table-jump' ? this.hasLooseEnds : kind !== undefined;
  }

  /** Each block's first and last node, in reverse postorder. */
  private findSpans(): [number, number][] {
    const { graph } = this.flow;
    const entered = new Set(this.entries);
    const seen = new Set<number>();
    const finished: [number, number][] = [];
    const path: { spans: [number, number][]; waiting: number[] }[] = [
      { spans: [], waiting: this.entries.toReversed() },
    ];
    while (path.length > 0) {
      const { spans, waiting } = path[path.length - 1];
      const first = waiting.pop();
      if (first === undefined) {
        finished.push(...spans);
        path.pop();
      } else if (!seen.has(first)) {
        seen.add(first);
        let last = first;
        while (graph.runsStraightInto(last + 1) && !entered.has(last + 1) && !this.leavesAt(last)) last++;
        path.push({ spans: this.cutAfterLastCall(first, last), waiting: [...this.successors(last)] });
      }
    }
    return finished.reverse();
  }

  /** What follows the last call on a way out is a block of its own, so that a call that never came back shows. */
  private cutAfterLastCall(first: number, last: number): [number, number][] {
    let isProbeable = false;
    for (let node = last; node >= first && this.leavesAt(last); node--) {
      if (!isCall(this.flow, node)) isProbeable ||= takesProbe(this.flow, node);
      else if (!isProbeable) break;
      else
        return [
          [node + 1, last],
          [first, node],
        ];
    }
    return [[first, last]];
  }
}
