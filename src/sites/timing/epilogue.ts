// A cheaper place for the probe on a return of a kernel that optimises kprobes.
//
// A kprobe on a return always traps. One that has enough straight code ahead of it becomes a jump.

import { Trait } from '../../arch/flow-graph';
import type { HostWalks } from './walks';

export interface EpilogueStop {
  readonly node: number;
  /** What is added to the stack pointer from there to the return. */
  readonly stackChange: number;
}

/**
 * The kernel makes no jumps in a function that has an exception fixup or an indirect jump. There the return is the better
 * place: it is emulated in one trap, while another instruction is stepped in two.
 */
function keepsTraps({ host: { graph, transfers } }: HostWalks): boolean {
  for (let node = 0; node < graph.nodeCount; node++) if (graph.has(node, Trait.Restarts)) return true;
  return [...transfers.values()].some(({ kind }) => kind === 'table-jump' || kind === 'unknown-jump');
}

/**
 * The last instruction with room for a jump that runs just when the return `exit` does, and after any of `entries`. Only
 * pops, loads and arithmetic lie between the two, but those may still set the result.
 */
export function stopBefore(
  walks: HostWalks,
  exit: number,
  entries: ReadonlySet<number>,
  jumpBytes: number,
): EpilogueStop | null {
  const { host, predecessors, successors } = walks;
  const isEntry = (node: number): boolean => node === host.entry || entries.has(node);
  if (host.transfers.get(exit)?.kind !== 'return' || isEntry(exit) || keepsTraps(walks)) return null;
  let [node, stackChange] = [exit, 0];
  for (let bytes = 0; bytes < jumpBytes; bytes += host.sizeOf(node)) {
    if (predecessors[node].length !== 1 || predecessors[node][0] !== node - 1) return null;
    node--;
    const change = host.stackChange(node);
    const isPlain = walks.takesProbe(node) && !host.graph.has(node, Trait.Anchored | Trait.Emulated | Trait.Exits);
    if (!isPlain || change === null || successors[node].length !== 1 || isEntry(node)) return null;
    stackChange += change;
  }
  return { node, stackChange };
}
