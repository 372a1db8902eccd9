// Finds the code of the selected functions, body by body.

import { NONE } from '../../arch/flow-graph';
import { InlinetraceError } from '../../base/error';
import { hex } from '../../base/text';
import type { HostSource, SourceCopy } from '../../select/code/host-source';
import { ImageCode } from '../../select/code/image-code';
import type { SelectedFunction } from '../../select/selection';
import type { ImageMetadata, Note, Site } from '../../sites/model';
import type { CodeBodyCounts } from './model';
import type { BodyRequest } from './plan';

const NOT_ANALYSED: Note = { code: 'flow-not-analysed', text: "the host's control flow was not analysed" };
const SHARED_TAIL: Note = {
  code: 'shared-tail',
  text: 'the compiler split off part of the function, and its counts include the calls at sites that are not selected',
};

export interface CodeRequest extends BodyRequest {
  readonly code: ImageCode;
  readonly caveats: Note[];
}

function unanalysedBody(site: Site): CodeBodyCounts {
  const { name, declared } = site.function;
  return {
    module: site.image.info.name,
    symbol: site.host?.symbol ?? null,
    address: hex(site.address),
    via: site.image.info.kind === 'program' ? 'uprobe' : 'kprobe',
    refused: NOT_ANALYSED,
    caveats: [],
    blocks: [],
    copies: [{ name, declared, caller: null }],
    lines: [{ copy: 0, file: declared?.file ?? null, line: declared?.line ?? null, code: [], starts: [] }],
    entries: [],
  };
}

export class CodeRequests {
  readonly bodies = new Map<HostSource, CodeRequest>();
  /** What stands for the copies whose code is not known. */
  readonly unanalysed: CodeBodyCounts[] = [];
  private readonly images = new Map<ImageMetadata, ImageCode>();

  addFunction({ function: { key, name }, sites, totalSites }: SelectedFunction): void {
    const isWhole = sites.length >= totalSites;
    for (const site of sites) {
      if (site.role === 'line')
        throw new InlinetraceError(
          'usage',
          `--lines takes functions, and ${name} is a line. Name its function, or drop --lines.`,
        );
      if (site.unreachable) continue;
      const code = this.codeOf(site.image);
      const source = code.sourceAt(site);
      if (source === null) {
        this.unanalysed.push(unanalysedBody(site));
        continue;
      }
      const request = this.requestFor(code, source);
      request.attached.push(site);
      const instance = code.ranges.instanceOf(site);
      const own = instance === null || !source.holds(instance) ? [] : [source.copyOf(instance)];
      // What is left of a copy that was merged into another has no site, but its instructions run.
      const remnants = isWhole ? source.copies.filter((copy) => copy.function.key === key) : [];
      for (const copy of [...own, ...remnants]) this.addCopy(request, copy, isWhole);
    }
  }

  /** Has its hits follow from the blocks that are counted, if they can. */
  addDerived(site: Site): void {
    const source = this.codeOf(site.image).sourceAt(site);
    const request = source && this.bodies.get(source);
    if (!request || site.probes.length === 0) return;
    const { flow } = request.source;
    const isAtInstruction = site.probes.every((probe) => {
      const node = flow.nodeAt(probe);
      return node !== NONE && flow.placeOf(node).address === probe.address;
    });
    if (isAtInstruction) request.derived.push(site);
  }

  private addCopy(request: CodeRequest, copy: SourceCopy, isWhole: boolean): void {
    if (request.copies.has(copy)) return;
    request.copies.add(copy);
    const { code, source } = request;
    for (const node of [...copy.lines.values()].flatMap(({ own }) => own)) {
      const place = source.tailCalledAt(node);
      const tail = place && code.sourceAt(place);
      if (!tail || tail.copies[0].function.key !== copy.function.key) continue;
      const rest = this.requestFor(code, tail);
      if (!isWhole && rest.caveats.length === 0) rest.caveats.push(SHARED_TAIL);
      this.addCopy(rest, tail.copies[0], isWhole);
    }
  }

  private requestFor(code: ImageCode, source: HostSource): CodeRequest {
    const request = this.bodies.get(source) ?? {
      code,
      source,
      copies: new Set(),
      attached: [],
      derived: [],
      caveats: [],
    };
    this.bodies.set(source, request);
    return request;
  }

  private codeOf(image: ImageMetadata): ImageCode {
    const code = this.images.get(image) ?? new ImageCode(image, '--lines');
    this.images.set(image, code);
    return code;
  }
}
