// The part of a host that one call runs in: from its entry to the last of its own instructions on each path.

import { NONE, Trait } from '../../arch/flow-graph';
import { partition } from '../../base/collections';
import type { CodeFlow, HostFlow } from '../flow';
import type { Note, Site, SourceFunction } from '../model';
import type { CodeRanges, InlineInstance } from '../ranges';
import { TIMING_DOUBT, UNTIMED } from './notes';
import { closureOf, type HostWalks } from './walks';

export interface Region {
  /** The probes that start a call. One that is not among `nodes` starts a call with nothing to do. */
  readonly entries: ReadonlySet<number>;
  readonly nodes: ReadonlySet<number>;
  /** Where another call of the function starts, so that this one must be over. */
  readonly nextEntries: ReadonlySet<number>;
  /** The caller's instructions that were scheduled in between. */
  readonly callersInstructions: number;
  readonly doubts: readonly Note[];
}

/** Fewer of the caller's instructions than this take less time than the clock can tell. */
const NOTABLE_INSTRUCTIONS = 16;

function isWithin(inner: InlineInstance | null, outer: InlineInstance): boolean {
  for (let instance = inner; instance !== null; instance = instance.parent) if (instance === outer) return true;
  return false;
}

/** The nodes of the site's probes, or null unless each call passes one of them once, with nothing slow on the wrong side. */
export function entryNodes(site: Site, walks: HostWalks): Set<number> | null {
  const { host, successors, predecessors } = walks;
  const entry = host.nodeAt(site);
  const probes = new Set(site.probes.map((probe) => host.nodeAt(probe)));
  if (entry === NONE || probes.has(NONE) || site.probes.some(({ weight }) => weight !== 1)) return null;
  if (probes.size === 1 && probes.has(entry))
    return site.caveats.some(({ code }) => code === 'loop-header') ? null : probes;
  const before = walks.bypassing(new Set([entry]));
  if ([...probes].every((probe) => !before.has(probe))) {
    const missed = closureOf([entry], (node) => (probes.has(node) ? [] : successors[node]));
    for (const probe of probes) missed.delete(probe);
    return [...missed].some((node) => walks.calls(node)) || walks.loopsAmong(missed).size > 0 ? null : probes;
  }
  const ahead = closureOf(probes, (node) => successors[node].filter((next) => next !== entry));
  const added = closureOf([entry], (node) => (probes.has(node) ? [] : predecessors[node].filter((n) => ahead.has(n))));
  added.delete(entry);
  return [...added].some((node) => walks.calls(node)) ? null : probes;
}

export function regionOfBody(walks: HostWalks, entries: ReadonlySet<number>): Region {
  const nodes = closureOf(entries, (node) => walks.successors[node]);
  // A landing pad leads back into the body, and the call goes on.
  for (const node of closureOf(walks.host.orphans, (orphan) => walks.successors[orphan])) nodes.add(node);
  return { entries, nodes, nextEntries: new Set(), callersInstructions: 0, doubts: [] };
}

/** Finds the regions of one image's inlined copies. */
export class InlineRegions {
  private readonly owners = new WeakMap<HostFlow, (InlineInstance | null)[]>();
  private readonly copies = new Map<string, ReadonlyMap<HostFlow | null, readonly Site[]>>();
  private readonly starts = new WeakMap<Site, Iterable<number>>();

  constructor(
    private readonly ranges: CodeRanges,
    private readonly flow: CodeFlow,
  ) {}

  regionOf(site: Site, walks: HostWalks, entries: ReadonlySet<number>): Region | Note {
    const instance = this.ranges.instanceOf(site);
    if (instance === null) return UNTIMED.noCode;
    const { host, successors, predecessors } = walks;
    const owners = this.ownersIn(host, instance);
    const { ownEntries, nextEntries } = this.entriesAround(site, instance, walks, entries);
    const onward = (node: number): number[] => successors[node].filter((next) => !nextEntries.has(next));
    const reached = closureOf(entries, onward);
    const own = new Set([...reached].filter((node) => isWithin(owners[node], instance)));
    // Where two copies end alike, the compiler keeps one ending, and DWARF gives it to one of them.
    const lent = new Set([...reached].filter((node) => !own.has(node) && isTwins(owners[node], instance)));
    const foreign = [...reached].filter((node) => !own.has(node) && !lent.has(node));
    const slow = new Set([...foreign.filter((node) => walks.calls(node)), ...walks.loopsAmong(foreign)]);

    // Compilers hoist and sink arithmetic and loads freely. So one that can run without the entry says nothing, and one
    // that comes after a call or a loop of the caller's does not make that a part of this call.
    const bypass = walks.bypassing(ownEntries);
    const staysPut = (node: number): boolean => walks.calls(node) || host.graph.has(node, Trait.Branches);
    const backward = (node: number): number[] =>
      nextEntries.has(node) ? [] : predecessors[node].filter((earlier) => reached.has(earlier));
    const ownCalls = [...own].filter((node) => walks.calls(node) && !bypass.has(node));
    const lentCalls = [...lent].filter((node) => walks.calls(node));
    const others = [...[...own].filter((node) => !bypass.has(node) || staysPut(node)), ...lentCalls];
    const nodes = closureOf(ownCalls, backward);
    for (const node of closureOf(others, (later) => backward(later).filter((each) => !slow.has(each)))) nodes.add(node);
    // What lies only beyond something of the caller's that was left out is left out with it.
    const connected = closureOf(
      [...entries].filter((node) => nodes.has(node)),
      (node) => onward(node).filter((next) => nodes.has(next)),
    );
    if (connected.size === 0) return UNTIMED.noCode;

    const callers = foreign.filter((node) => connected.has(node));
    const isSlow = callers.some((node) => slow.has(node));
    const isMuch = isSlow || (callers.length >= NOTABLE_INSTRUCTIONS && callers.length * 2 > connected.size);
    const doubts = [
      ...(isMuch ? [TIMING_DOUBT.callersCode(callers.length, connected.size, isSlow)] : []),
      ...(lentCalls.some((node) => connected.has(node)) ? [TIMING_DOUBT.sharedCode] : []),
    ];
    return { entries, nodes: connected, nextEntries, callersInstructions: callers.length, doubts };
  }

  /** Where the instance is entered, and where any copy of the function is that does not lie inside it. */
  private entriesAround(site: Site, instance: InlineInstance, walks: HostWalks, entries: ReadonlySet<number>) {
    const [ownEntries, nextEntries] = [new Set(entries), new Set(entries)];
    for (const copy of this.copiesIn(walks.host, site)) {
      const other = this.ranges.instanceOf(copy);
      if (other !== instance && isWithin(other, instance)) continue;
      const starts = this.starts.get(copy) ?? entryNodes(copy, walks) ?? [walks.host.nodeAt(copy)];
      this.starts.set(copy, starts);
      for (const node of starts) {
        nextEntries.add(node);
        if (other === instance) ownEntries.add(node);
      }
    }
    return { ownEntries, nextEntries };
  }

  private copiesIn(host: HostFlow, { image, function: source }: Site): readonly Site[] {
    const inlined = (each: SourceFunction): Site[] => image.sitesOf(each).filter(({ kind }) => kind === 'inline');
    const byHost = this.copies.get(source.key) ?? partition(inlined(source), (copy) => this.flow.hostAt(copy));
    this.copies.set(source.key, byHost);
    return byHost.get(host) ?? [];
  }

  /** The innermost instance of each node. */
  private ownersIn(host: HostFlow, instance: InlineInstance): readonly (InlineInstance | null)[] {
    const known = this.owners.get(host);
    if (known !== undefined) return known;
    const { address, nodeCount } = host.graph;
    const owners = new Array<InlineInstance | null>(nodeCount).fill(null);
    for (const row of this.ranges.rowsAround(instance)) {
      const first = host.nodeAt(row);
      if (first === NONE) continue;
      const start = address[first] + Number(row.address - host.placeOf(first).address);
      for (let node = first; node < nodeCount && address[node] < start + row.size; node++)
        if (address[node] >= start) owners[node] = row.instance;
    }
    this.owners.set(host, owners);
    return owners;
  }
}

/** Whether `inner` lies in another copy of the instance's function, other than one that has called the instance. */
function isTwins(inner: InlineInstance | null, instance: InlineInstance): boolean {
  for (let other = inner; other !== null; other = other.parent)
    if (other.function.key === instance.function.key && !isWithin(instance, other)) return true;
  return false;
}
