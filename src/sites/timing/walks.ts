// Walks over one host's flow, and how the stack pointer moves along them.

import { NONE } from '../../arch/flow-graph';
import type { HostFlow } from '../flow';

/** Every node that `next` leads to from the seeds, and the seeds. */
export function closureOf(seeds: Iterable<number>, next: (node: number) => readonly number[]): Set<number> {
  const nodes = new Set(seeds);
  // A Set's iterator also visits what is added meanwhile.
  for (const node of nodes) for (const other of next(node)) nodes.add(other);
  return nodes;
}

/** The stack pointer at each node, less that at the start of the walk. Null where it is not the same on every path. */
export type StackOffsets = ReadonlyMap<number, number | null>;

export class HostWalks {
  /** As the file has them. */
  readonly certainSuccessors: number[][] = [];
  /** A table may be paired with the wrong jump, so here each has the targets of all. */
  readonly successors: number[][];
  readonly predecessors: number[][];
  private fromEntry: StackOffsets | null = null;

  constructor(readonly host: HostFlow) {
    const { graph, transfers } = host;
    for (let node = 0; node < graph.nodeCount; node++) {
      const targets: number[] = [];
      for (let edge = graph.firstOut[node]; edge !== NONE; edge = graph.nextOut[edge]) targets.push(graph.to[edge]);
      this.certainSuccessors.push(targets);
    }
    const tables = [...transfers].flatMap(([node, { kind }]) => (kind === 'table-jump' ? node : []));
    const cases = [...new Set(tables.flatMap((node) => this.certainSuccessors[node]))];
    this.successors = [...this.certainSuccessors];
    for (const node of tables) this.successors[node] = cases;
    this.predecessors = this.successors.map(() => []);
    for (const [node, targets] of this.successors.entries())
      for (const target of targets) this.predecessors[target].push(node);
  }

  /** Tail calls included. */
  calls(node: number): boolean {
    const kind = this.host.transfers.get(node)?.kind;
    return kind === 'call' || kind === 'tail-call';
  }

  takesProbe(node: number): boolean {
    return this.host.graph.obstacle[node] === 0;
  }

  /** What can run without any of `gates` having run. */
  bypassing(gates: ReadonlySet<number>): Set<number> {
    const { entry } = this.host;
    const next = (node: number): number[] => this.certainSuccessors[node].filter((other) => !gates.has(other));
    return closureOf(gates.has(entry) ? [] : [entry], next);
  }

  /** Those of `nodes` that are on a loop made of `nodes` alone, or between two such loops. */
  loopsAmong(nodes: Iterable<number>): Set<number> {
    const left = new Set(nodes);
    const { successors, predecessors } = this;
    const isLoose = (node: number): boolean =>
      !successors[node].some((other) => left.has(other)) || !predecessors[node].some((other) => left.has(other));
    const pending = [...left];
    for (let node = pending.pop(); node !== undefined; node = pending.pop())
      if (isLoose(node) && left.delete(node)) pending.push(...successors[node], ...predecessors[node]);
    return left;
  }

  /** The walk goes on only from the nodes that `passes`, and never back into a start. */
  stackOffsets(starts: ReadonlySet<number>, passes: (node: number) => boolean): StackOffsets {
    const offsets = new Map<number, number | null>([...starts].map((node) => [node, 0]));
    const pending = [...starts];
    for (let node = pending.pop(); node !== undefined; node = pending.pop()) {
      if (!passes(node)) continue;
      const [before, change] = [offsets.get(node) ?? null, this.host.stackChange(node)];
      const after = before === null || change === null ? null : before + change;
      for (const next of this.successors[node]) {
        const known = offsets.get(next);
        if (starts.has(next) || known === after || known === null) continue;
        offsets.set(next, known === undefined ? after : null);
        pending.push(next);
      }
    }
    return offsets;
  }

  /** From the stack pointer at the host's entry, which is also that at its returns. */
  stackOffsetAt(node: number): number | null {
    this.fromEntry ??= this.stackOffsets(new Set([this.host.entry]), () => true);
    let offset = 0;
    // After `leave`, only the way to the return tells.
    for (let at = node; (this.fromEntry.get(node) ?? null) === null; at++) {
      const [kind, change] = [this.host.transfers.get(at)?.kind, this.host.stackChange(at)];
      if (kind === 'return' || kind === 'tail-call') return offset;
      if (change === null || !this.successors[at].includes(at + 1)) return null;
      offset -= change;
    }
    return this.fromEntry.get(node) ?? null;
  }
}

const walksByHost = new WeakMap<HostFlow, HostWalks>();

export function walksOf(host: HostFlow): HostWalks {
  const walks = walksByHost.get(host) ?? new HostWalks(host);
  walksByHost.set(host, walks);
  return walks;
}
