// An image's bodies, each with its flow and its source lines, and sites at instructions in them.

import { NONE } from '../../arch/flow-graph';
import { FlowSums } from '../../arch/flow-sums';
import { requireCompanion } from '../../sites/companion';
import type { CodeFlow, HostFlow } from '../../sites/flow';
import { FLOW } from '../../sites/flow-file/reader';
import type { ImageMetadata, Site } from '../../sites/model';
import { refusalNote } from '../../sites/notes';
import type { CodePlace, CodeRanges } from '../../sites/ranges';
import { RANGES } from '../../sites/ranges-file/reader';
import { Blocks } from './blocks';
import { HostSource } from './host-source';

/** C++ and Rust. */
const MANGLED = /^_[ZR]/;

export type SiteIdentity = Required<Pick<Site, 'role' | 'function' | 'frames'>> &
  Partial<Pick<Site, 'caveats' | 'params' | 'probes'>>;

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

  /** A site that counts the executions of one instruction. */
  siteAt({ flow, blocks }: HostSource, node: number, identity: SiteIdentity): Site {
    const place = flow.placeOf(node);
    const { host } = this.ranges.locate(place);
    const near = blocks.probeNear(node);
    const terms = near === NONE ? new FlowSums(flow.graph).insteadOf(node)?.terms : [{ node: near, weight: 1 }];
    const isBlocked = terms === undefined && identity.probes === undefined;
    return {
      key: `${this.image.info.name}#${identity.role}:${flow.graph.address[node]}:${identity.function.name}:${identity.frames?.length}`,
      image: this.image,
      kind: identity.role === 'call' ? 'outline' : 'inline',
      ...place,
      host: host && { symbol: host.symbol, offset: Number(place.address - host.address) },
      returnType: 'void',
      returnTypeId: 0,
      params: [],
      probes: (terms ?? [{ node, weight: 1 }]).map((term) => flow.probeAt(term.node, term.weight)),
      ...identity,
      caveats: [...(identity.caveats ?? []), ...(flow.caveat === null ? [] : [flow.caveat])],
      refused: flow.refused ?? (isBlocked ? (flow.refusalAt(node) ?? refusalNote('instruction')) : null),
      unreachable: flow.unreachable,
    };
  }
}
