// Chooses the instructions at which a region's calls end.
//
// A probe on an exit may fire on other paths too, since it then finds no call under way. That is why this needs none of
// the sums that counting does: any instruction that comes soon after the region will serve.

import { EdgeKind, NONE, Trait } from '../../arch/flow-graph';
import type { Callee } from '../flow';
import type { Note } from '../model';
import { UNTIMED } from './notes';
import type { Region } from './region';
import { closureOf, type HostWalks } from './walks';

/** How far an exit's probe may be from the exit. */
const MOST_INSTRUCTIONS_AFTER = 24;

export interface RegionExits {
  /** By node: the stack pointer at the entry, less that at the node. */
  readonly finishes: ReadonlyMap<number, number>;
  readonly tailCalls: readonly { readonly node: number; readonly callee: Callee; readonly stackDistance: number }[];
  /** Outside the region, on each way into it or to one of its exits that does not pass the entry. */
  readonly sideEntrances: ReadonlyMap<number, number>;
  /** Those of `finishes` that are entries too, and end the call that they start. */
  readonly immediate: ReadonlySet<number>;
}

class ExitFinder {
  private readonly finishes = new Set<number>();
  /** The finishes whose probe fires before the region's last instruction, and not after it. */
  private readonly inner = new Set<number>();
  private readonly tails = new Map<number, Callee>();
  /** Outside the region, and passed on the way to a finish. */
  private readonly passed = new Set<number>();

  constructor(
    private readonly walks: HostWalks,
    private readonly region: Region,
  ) {}

  find(mayUnwind: boolean): RegionExits | Note {
    const { entries, nodes } = this.region;
    for (const entry of entries) if (!nodes.has(entry)) this.finishInside(entry);
    for (const node of nodes) {
      const problem = this.leave(node);
      if (problem !== null) return problem;
    }
    const goesOn = (node: number): boolean => !this.inner.has(node) && (nodes.has(node) || this.passed.has(node));
    const offsets = this.walks.stackOffsets(entries, goesOn);
    const measure = (node: number): number => this.distanceAt(node, offsets.get(node) ?? null);
    const finishes = new Map([...this.finishes].map((node) => [node, measure(node)]));
    const tailCalls = [...this.tails].map(([node, callee]) => ({ node, callee, stackDistance: measure(node) }));
    const sideEntrances = new Map<number, number>();
    if (mayUnwind) {
      const timed = new Set([...nodes, ...this.passed, ...this.finishes].filter((node) => offsets.has(node)));
      for (const node of timed)
        if (!entries.has(node) && !this.guard(node, measure(node), timed, sideEntrances)) return UNTIMED.exit;
    }
    const distances = [...finishes.values(), ...sideEntrances.values(), ...tailCalls.map((tail) => tail.stackDistance)];
    if (distances.some(Number.isNaN)) return UNTIMED.stack;
    const immediate = new Set([...this.inner].filter((node) => entries.has(node)));
    return { finishes, tailCalls, sideEntrances, immediate };
  }

  /** NaN if it is unknown. */
  private distanceAt(node: number, offset: number | null): number {
    const { walks, region } = this;
    if (offset !== null) return 0 - offset;
    const [atEntry, ...others] = new Set([...region.entries].map((entry) => walks.stackOffsetAt(entry)));
    const here = walks.stackOffsetAt(node);
    return atEntry === null || here === null || others.length > 0 ? Number.NaN : atEntry - here;
  }

  private finishInside(node: number): void {
    this.finishes.add(node);
    this.inner.add(node);
  }

  private isOver(node: number): boolean {
    return !this.region.nodes.has(node) || this.region.nextEntries.has(node);
  }

  /** Sees to every way out of the region at `node`. */
  private leave(node: number): Note | null {
    const { walks } = this;
    const transfer = walks.host.transfers.get(node);
    if (transfer?.kind === 'unknown-jump') return UNTIMED.unknownJump;
    if (transfer?.kind === 'tail-call') this.tails.set(node, transfer.callee);
    if (transfer?.kind === 'return') {
      if (!walks.takesProbe(node)) return UNTIMED.exit;
      this.finishInside(node);
    }
    const targets = walks.successors[node].filter((next) => this.isOver(next));
    if (targets.length === 0) return null;
    const mayServe = targets.length === walks.successors[node].length && walks.takesProbe(node) && !walks.calls(node);
    // A join may run far more often than the region does. A load or a store may fault, which takes time, but a jump cannot.
    const sparesProbes = targets.length > 1 || walks.predecessors[targets[0]].length > 1;
    if (!(mayServe && sparesProbes && this.jumps(node)) && this.finishAfter(targets)) return null;
    if (!mayServe) return UNTIMED.exit;
    this.finishInside(node);
    return null;
  }

  private jumps(node: number): boolean {
    const { graph } = this.walks.host;
    for (let edge = graph.firstOut[node]; edge !== NONE; edge = graph.nextOut[edge])
      if (graph.kind[edge] === EdgeKind.Jump) return true;
    return false;
  }

  /** Finishes at the first instructions from `targets` on that take a probe, unless a call comes before them. */
  private finishAfter(targets: readonly number[]): boolean {
    const { walks, region } = this;
    const isEntry = (node: number): boolean => region.entries.has(node);
    const ahead = closureOf(targets, (node) => (walks.takesProbe(node) ? [] : walks.successors[node]));
    const skipped = [...ahead].filter((node) => !walks.takesProbe(node));
    const blocks = (node: number): boolean => {
      const kind = walks.host.transfers.get(node)?.kind;
      // After a call that never returns, there is nothing to pair wrongly.
      const isFatal = kind === 'call' && walks.successors[node].length === 0;
      return kind !== undefined && !isFatal;
    };
    if (skipped.length > MOST_INSTRUCTIONS_AFTER || skipped.some(blocks)) return false;
    if ([...ahead].some((node) => region.nodes.has(node) && !isEntry(node))) return false;
    for (const node of ahead) (walks.takesProbe(node) ? this.finishes : this.passed).add(node);
    return true;
  }

  /**
   * An exception or a longjmp leaves a call open for good. A later path that came to an exit from the side, at the same
   * depth, would finish it. So each such path gets a probe that gives the call up. False if one takes none.
   */
  private guard(node: number, distance: number, timed: ReadonlySet<number>, guards: Map<number, number>): boolean {
    const { walks } = this;
    const distances = new Map([[node, distance]]);
    for (const [later, laterDistance] of distances) {
      if (later === walks.host.entry || (later !== node && walks.predecessors[later].length === 0)) return false;
      for (const earlier of walks.predecessors[later]) {
        // Padding that nothing leads to never runs.
        const isIdle = walks.predecessors[earlier].length === 0 && walks.host.graph.has(earlier, Trait.Padding);
        if (timed.has(earlier) || distances.has(earlier) || isIdle) continue;
        const change = walks.host.stackChange(earlier);
        const own = change === null ? this.distanceAt(earlier, null) : laterDistance + change;
        (walks.takesProbe(earlier) ? guards : distances).set(earlier, own);
      }
    }
    return true;
  }
}

/** `mayUnwind`: a call in the region may be left without passing an exit, and the host may then run again. */
export function findExits(walks: HostWalks, region: Region, mayUnwind: boolean): RegionExits | Note {
  return new ExitFinder(walks, region).find(mayUnwind);
}
