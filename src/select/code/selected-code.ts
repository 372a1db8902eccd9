// Finds the code of some copies of functions, body by body.

import type { ImageMetadata, Note, Site } from '../../sites/model';
import type { HostSource, SourceCopy, SourceLine } from './host-source';
import { ImageCode } from './image-code';

const SHARED_TAIL: Note = {
  code: 'shared-tail',
  text: 'the compiler split off part of the function, and its counts include the calls at sites that are not selected',
};

export interface SelectedBody {
  readonly code: ImageCode;
  readonly source: HostSource;
  /** With all that is inlined into them. */
  readonly copies: Set<SourceCopy>;
  /** Those at which the copies are entered. */
  readonly sites: Site[];
  readonly caveats: Note[];
}

/** The lines that have code, of the body's selected copies and of all that is inlined into them. Callers come first. */
export function selectedLines({ source, copies }: SelectedBody): SourceLine[] {
  const selected = new Set<SourceCopy>();
  for (const copy of source.copies)
    if (copies.has(copy) || (copy.caller !== null && selected.has(copy.caller.copy))) selected.add(copy);
  return [...selected].flatMap((copy) => [...copy.lines.values()].filter(({ nodes }) => nodes.length > 0));
}

export class SelectedCode {
  readonly bodies = new Map<HostSource, SelectedBody>();
  /** The sites in code whose flow is not known. */
  readonly unanalysed: Site[] = [];
  private readonly images = new Map<ImageMetadata, ImageCode>();

  /** `purpose` is what an error names as needing a file that is missing. */
  constructor(private readonly purpose: string) {}

  /** `isWhole`: these are all the sites of their function. */
  addSites(sites: Iterable<Site>, isWhole: boolean): void {
    for (const site of sites) {
      if (site.unreachable) continue;
      const code = this.codeOf(site.image);
      const source = code.sourceAt(site);
      if (source === null) {
        this.unanalysed.push(site);
        continue;
      }
      const body = this.bodyOf(code, source);
      body.sites.push(site);
      const instance = code.ranges.instanceOf(site);
      const isBody = site.kind === 'outline' && source.copies[0].function.key === site.function.key;
      const own =
        instance !== null && source.holds(instance) ? [source.copyOf(instance)] : isBody ? [source.copies[0]] : [];
      // What is left of a copy that was merged into another has no site, but its instructions run.
      const remnants = isWhole ? source.copies.filter((copy) => copy.function.key === site.function.key) : [];
      for (const copy of [...own, ...remnants]) this.addCopy(body, copy, isWhole);
    }
  }

  codeOf(image: ImageMetadata): ImageCode {
    const code = this.images.get(image) ?? new ImageCode(image, this.purpose);
    this.images.set(image, code);
    return code;
  }

  private addCopy(body: SelectedBody, copy: SourceCopy, isWhole: boolean): void {
    if (body.copies.has(copy)) return;
    body.copies.add(copy);
    const { code, source } = body;
    for (const node of [...copy.lines.values()].flatMap(({ own }) => own)) {
      const place = source.tailCalledAt(node);
      const tail = place && code.sourceAt(place);
      if (!tail || tail.copies[0].function.key !== copy.function.key) continue;
      const rest = this.bodyOf(code, tail);
      if (!isWhole && rest.caveats.length === 0) rest.caveats.push(SHARED_TAIL);
      this.addCopy(rest, tail.copies[0], isWhole);
    }
  }

  private bodyOf(code: ImageCode, source: HostSource): SelectedBody {
    const body = this.bodies.get(source) ?? { code, source, copies: new Set(), sites: [], caveats: [] };
    this.bodies.set(source, body);
    return body;
  }
}
