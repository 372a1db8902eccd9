// How a site's calls are timed, worked out from `.ranges` and `.flow` when it is first asked. docs/latency.md tells how.

import { instructionSetOf } from '../../arch/instruction-sets';
import { resultRegister } from '../../arch/registers';
import { hex } from '../../base/text';
import { Kind } from '../../btf/kinds';
import { sizeOf, underlying } from '../../btf/types';
import { companionOf, missingCompanionText, releaseCompanions } from '../companion';
import type { Callee, CodeFlow, HostFlow } from '../flow';
import { FLOW } from '../flow-file/reader';
import type { ImageMetadata, Note, Probe, Site } from '../model';
import type { CodePlace, CodeRanges } from '../ranges';
import { RANGES } from '../ranges-file/reader';
import { stopBefore } from './epilogue';
import { findExits, type RegionExits } from './exits';
import { NO_RESULT, UNTIMED } from './notes';
import { entryNodes, InlineRegions, regionOfBody } from './region';
import { walksOf } from './walks';

/** An instruction at which something is done about the call that is under way. */
export interface Ending extends Probe {
  readonly image: ImageMetadata;
  /** After a tail call, not the site's. */
  readonly host: Site['host'];
  /** A tail call hands the call on, and its callee takes it over or, if it was not handed one, gives it up. */
  readonly kind: 'finish' | 'give-up' | 'hand-on' | 'take-over';
  /** The stack pointer at the entry, less that here. */
  readonly stackDistance: number;
  /** It is at the entry's own address, and applies to the call that starts there. */
  readonly isImmediate: boolean;
  /** The kernel unwinds from one byte past a probe, where after a `pop` or a `ret` the frame is another. */
  readonly unwinds: boolean;
  /** A few instructions earlier, where a probe costs less but the result may not be in its register yet. */
  readonly cheaper?: Ending;
}

export interface TimingPlan {
  /** With a reason, there are no endings. */
  readonly untimed: Note | null;
  readonly endings: readonly Ending[];
  /** The register that has the result at each finish, or why none does. */
  readonly result: number | Note;
  readonly instructions: number;
  readonly callersInstructions: number;
  readonly doubts: readonly Note[];
}

interface Code {
  readonly image: ImageMetadata;
  readonly ranges: CodeRanges;
  readonly flow: CodeFlow;
  readonly regions: InlineRegions;
}

/** A body that a call runs in. */
interface Visit {
  readonly code: Code;
  readonly host: HostFlow;
  readonly name: string;
}

const MOST_ENDINGS = 200;
const CLONE_SYMBOL = /\.(isra|constprop|part|specialized|argprom|argelim)\b/;
const SCALAR_KINDS: ReadonlySet<Kind> = new Set([Kind.INT, Kind.ENUM, Kind.ENUM64, Kind.PTR]);
const WORD_BYTES = 8;

function resultOf({ image, kind, host, returnType, returnTypeId }: Site, flow: HostFlow | null): number | Note {
  if (returnTypeId === null) return NO_RESULT.untyped;
  const type = underlying(image.types, returnTypeId);
  if (type === 0) return NO_RESULT.void;
  if (kind === 'inline') return NO_RESULT.inlined;
  if (CLONE_SYMBOL.test(host?.symbol ?? '')) return NO_RESULT.clone;
  if (flow?.mayDropResult) return NO_RESULT.local;
  const isScalar = SCALAR_KINDS.has(image.types.kind(type)) && sizeOf(image.types, type) <= WORD_BYTES;
  return isScalar ? resultRegister(image.info.architecture) : NO_RESULT.type(returnType);
}

export function untimedPlan(site: Site, untimed: Note): TimingPlan {
  const result = resultOf(site, null);
  const nothing = { endings: [], instructions: 0, callersInstructions: 0, doubts: [] };
  return { ...nothing, untimed, result: typeof result === 'number' ? untimed : result };
}

function endingAt({ code, host: flow }: Visit, node: number, kind: Ending['kind'], stackDistance: number): Ending {
  const place = flow.probeAt(node);
  const holder = code.ranges.locate(place).host;
  const host = holder && { symbol: holder.symbol, offset: Number(place.address - holder.address) };
  const unwinds = flow.sizeOf(node) > 1 || (flow.stackChange(node) === 0 && !flow.transfers.has(node));
  return { ...place, image: code.image, host, kind, stackDistance, isImmediate: false, unwinds };
}

/** `entries` are those of the call, as nodes of this body. */
function finishAt(visit: Visit, node: number, stackDistance: number, entries: ReadonlySet<number>): Ending {
  const ending = endingAt(visit, node, 'finish', stackDistance);
  const { kind, architecture } = visit.code.image.info;
  const jumpBytes = kind === 'program' ? null : instructionSetOf(architecture).optimisedProbeBytes;
  const stop = jumpBytes === null ? null : stopBefore(walksOf(visit.host), node, entries, jumpBytes);
  if (stop === null) return ending;
  return { ...ending, cheaper: endingAt(visit, stop.node, 'finish', stackDistance + stop.stackChange) };
}

export class TimingPlanner {
  private readonly codes = new Map<ImageMetadata, Code | Note>();
  private readonly plans = new WeakMap<Site, TimingPlan>();

  /** `kernel` is asked only when a module's function ends in a tail call out of the module. */
  constructor(private readonly kernel: () => ImageMetadata | null = () => null) {}

  /** Why none of the image's sites can be timed, if a file is missing. Throws if one is damaged. */
  lackOf(image: ImageMetadata): Note | null {
    const code = this.codeOf(image);
    return 'flow' in code ? null : code;
  }

  planOf(site: Site): TimingPlan {
    const plan = this.plans.get(site) ?? this.plan(site);
    this.plans.set(site, plan);
    return plan;
  }

  /** The plans stay. What they were made from is 15 MB for a kernel, and a run may last for months. */
  releaseFiles(): void {
    for (const image of this.codes.keys()) releaseCompanions(image);
    this.codes.clear();
  }

  private codeOf(image: ImageMetadata): Code | Note {
    let code = this.codes.get(image);
    if (code === undefined) {
      const [ranges, flow] = [companionOf(image, RANGES), companionOf(image, FLOW)];
      code =
        ranges === null || flow === null
          ? UNTIMED.noMetadata(missingCompanionText(image, flow === null ? 'flow' : 'ranges', 'Timing a call'))
          : { image, ranges, flow, regions: new InlineRegions(ranges, flow) };
      this.codes.set(image, code);
    }
    return code;
  }

  private plan(site: Site): TimingPlan {
    const code = this.codeOf(site.image);
    if (!('flow' in code)) return untimedPlan(site, code);
    const isInline = site.kind === 'inline';
    if (site.role !== undefined) return untimedPlan(site, UNTIMED.noFunction);
    const host = code.flow.hostAt(site);
    if (host === null) return untimedPlan(site, UNTIMED.notAnalysed);
    const refusal = host.refused ?? site.refused ?? host.caveat;
    if (refusal !== null) return untimedPlan(site, refusal);
    const walks = walksOf(host);
    const entries = entryNodes(site, walks);
    if (entries === null) return untimedPlan(site, UNTIMED.entry);
    const region = isInline ? code.regions.regionOf(site, walks, entries) : regionOfBody(walks, entries);
    if (!('nodes' in region)) return untimedPlan(site, region);
    // Nothing unwinds the kernel's stacks, and every way into a body passes its entry.
    const mayUnwind = site.image.info.kind === 'program' && isInline && [...region.nodes].some((n) => walks.calls(n));
    const exits = findExits(walks, region, mayUnwind);
    const endings =
      'finishes' in exits ? this.endingsOf({ code, host, name: site.function.name }, exits, entries, isInline) : exits;
    if (!Array.isArray(endings)) return untimedPlan(site, endings);
    const { nodes, callersInstructions, doubts } = region;
    const result = resultOf(site, host);
    return { untimed: null, endings, result, instructions: nodes.size, callersInstructions, doubts };
  }

  /** A tail call returns from its callee, with the stack pointer that it had at the jump. */
  private endingsOf(
    first: Visit,
    firstExits: RegionExits,
    entries: ReadonlySet<number>,
    isInline: boolean,
  ): Ending[] | Note {
    const mayUnwind = first.code.image.info.kind === 'program';
    const endings: Ending[] = [];
    const pending = [{ visit: first, exits: firstExits, distance: 0 }];
    const followed = new Map<HostFlow, Set<number>>();
    for (const { visit, exits, distance } of pending) {
      const add = (node: number, kind: Ending['kind'], own: number, isImmediate = false): number =>
        endings.push({ ...endingAt(visit, node, kind, distance + own), isImmediate });
      for (const [node, own] of exits.finishes) {
        if (visit === first && isInline) add(node, 'finish', own, exits.immediate.has(node));
        else if (visit === first && exits.immediate.has(node)) add(node, 'finish', own, true);
        else endings.push(finishAt(visit, node, distance + own, visit.host === first.host ? entries : new Set()));
      }
      for (const [node, own] of exits.sideEntrances) add(node, 'give-up', own);
      for (const { node, callee, stackDistance } of exits.tailCalls) {
        const next = this.visitOf(visit.code, callee);
        if (!('host' in next)) return next;
        const { name } = next;
        const walks = walksOf(next.host);
        const { entry } = next.host;
        if (mayUnwind) {
          const isGuarded = walksOf(visit.host).takesProbe(node) && walks.takesProbe(entry);
          if (!isGuarded || walks.predecessors[entry].length > 0)
            return UNTIMED.tail(name, 'whose entry takes no probe');
          add(node, 'hand-on', stackDistance, visit === first && entries.has(node));
        }
        const distances = followed.get(next.host) ?? new Set<number>();
        const total = distance + stackDistance;
        if (distances.has(total)) continue;
        followed.set(next.host, distances.add(total));
        if (mayUnwind) endings.push(endingAt(next, entry, 'take-over', total));
        const inner = findExits(walks, regionOfBody(walks, new Set([entry])), false);
        if (!('finishes' in inner)) return UNTIMED.tail(name, `where ${inner.text}`);
        pending.push({ visit: next, exits: inner, distance: total });
      }
      if (endings.length > MOST_ENDINGS || pending.length > MOST_ENDINGS) return UNTIMED.tooManyExits(MOST_ENDINGS);
    }
    return endings;
  }

  private visitOf(from: Code, callee: Callee): Visit | Note {
    if (callee.kind !== 'direct' && callee.kind !== 'imported') return UNTIMED.indirectTail;
    let code = from;
    let place: CodePlace;
    if (callee.kind === 'direct') {
      place = callee.place;
    } else {
      const kernel = from.image.info.kind === 'module' ? this.kernel() : null;
      const outer = kernel && this.codeOf(kernel);
      const found = outer !== null && 'flow' in outer ? outer.ranges.hostsNamed(callee.symbol) : [];
      if (outer === null || !('flow' in outer) || found.length !== 1)
        return UNTIMED.tail(callee.symbol, 'which is in another file');
      [code, place] = [outer, found[0]];
    }
    const name = code.ranges.locate(place).host?.symbol ?? hex(place.address);
    const host = code.flow.hostAt(place);
    if (host === null || host.nodeAt(place) !== host.entry) return UNTIMED.tail(name, 'whose flow was not analysed');
    if (host.refused !== null) return UNTIMED.tail(name, `which takes no probe (${host.refused.code})`);
    return { code, host, name };
  }
}
