// An image's bodies, each with its flow and its source lines, and sites at instructions in them.

import { NONE } from '../../arch/flow-graph';
import { type FlowSum, FlowSums } from '../../arch/flow-sums';
import { requireCompanion } from '../../sites/companion';
import type { CodeFlow, HostFlow } from '../../sites/flow';
import { FLOW } from '../../sites/flow-file/reader';
import type { ImageMetadata, Note, Site, SiteRole } from '../../sites/model';
import { refusalNote } from '../../sites/notes';
import type { CodePlace, CodeRanges } from '../../sites/ranges';
import { RANGES } from '../../sites/ranges-file/reader';
import { Blocks, isCall } from './blocks';
import { HostSource } from './host-source';

/** C++ and Rust. */
const MANGLED = /^_[ZR]/;
const ACROSS_CALL: Note = {
  code: 'across-call',
  text: 'a call lies between the site and its probe, so the count is off if that call throws or never returns',
};

export type SiteIdentity = Required<Pick<Site, 'role' | 'function' | 'frames'>> &
  Partial<Pick<Site, 'call' | 'caveats' | 'probes'>>;

type Sum = Pick<FlowSum, 'terms' | 'between'>;

/** Null if no safe instructions add up to it. */
function sumFor({ flow, blocks }: HostSource, node: number, role: SiteRole): Sum | null {
  const { graph } = flow;
  const near = blocks.probeNear(node);
  const runs: Sum | null =
    near === NONE ? new FlowSums(graph).insteadOf(node) : { terms: [{ node: near, weight: 1 }], between: [] };
  const onwards = graph.firstOut[node];
  if (runs === null || role !== 'call' || isCall(flow, node) || onwards === NONE) return runs;
  const passed = new FlowSums(graph).ofEdges([onwards]);
  if (passed === null) return null;
  const subtracted = passed.terms.map((term) => ({ node: term.node, weight: term.weight > 0 ? -1 : 1 }) as const);
  return { terms: [...runs.terms, ...subtracted], between: [...runs.between, ...passed.between] };
}

export class ImageCode {
  readonly ranges: CodeRanges;
  private readonly flow: CodeFlow;
  private readonly sources = new Map<HostFlow, HostSource>();

  /** Throws if a file is missing, naming `purpose` as what needs it. */
  constructor(
    readonly image: ImageMetadata,
    purpose: string,
  ) {
    this.ranges = requireCompanion(image, RANGES, purpose);
    this.flow = requireCompanion(image, FLOW, purpose);
  }

  /** Null if the code there was not analysed. */
  sourceAt(place: CodePlace): HostSource | null {
    const flow = this.flow.hostAt(place);
    if (flow === null) return null;
    const known = this.sources.get(flow);
    if (known !== undefined) return known;
    const { host, row } = this.ranges.locate(flow.placeOf(flow.entry));
    const instance = row?.instance ?? this.ranges.locate(place).row?.instance;
    if (!instance) return null;
    const callsMayThrow = this.flow.unwinds && (flow.orphans.length > 0 || MANGLED.test(host?.symbol ?? ''));
    const source = new HostSource(new Blocks(flow, callsMayThrow), this.ranges, instance);
    this.sources.set(flow, source);
    return source;
  }

  /** A site that counts the executions of one instruction. Of a jump that is a call, it counts those that are taken. */
  siteAt(source: HostSource, node: number, identity: SiteIdentity): Site {
    const { flow } = source;
    const place = flow.placeOf(node);
    const { host } = this.ranges.locate(place);
    const sum = identity.probes === undefined ? sumFor(source, node, identity.role) : undefined;
    // In the kernel, all calls come back that are followed by more code.
    const crossesCall = this.image.info.kind === 'program' && sum?.between.some((each) => isCall(flow, each));
    return {
      key: `${this.image.info.name}#${identity.role}:${flow.graph.address[node]}:${identity.function.name}:${identity.frames?.length}`,
      image: this.image,
      kind: identity.role === 'call' ? 'outline' : 'inline',
      ...place,
      host: host && { symbol: host.symbol, offset: Number(place.address - host.address) },
      returnType: 'void',
      returnTypeId: 0,
      params: [],
      probes: (sum?.terms ?? [{ node, weight: 1 }]).map((term) => flow.probeAt(term.node, term.weight)),
      ...identity,
      caveats: [
        ...(identity.caveats ?? []),
        ...(flow.caveat === null ? [] : [flow.caveat]),
        ...(crossesCall ? [ACROSS_CALL] : []),
      ],
      refused: flow.refused ?? (sum === null ? (flow.refusalAt(node) ?? refusalNote('instruction')) : null),
      unreachable: flow.unreachable,
    };
  }
}
