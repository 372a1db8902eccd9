// The pattern `file.c:LINE`: a site for every copy of one source line.

import { partition } from '../../base/collections';
import { InlinetraceError } from '../../base/error';
import { nearNames } from '../../base/near-names';
import { someOf } from '../../base/text';
import { companionOf, missingCompanionText } from '../../sites/companion';
import { functionKey, type ImageMetadata, type Note, type Site, type SourceFunction } from '../../sites/model';
import type { CodeRow } from '../../sites/ranges';
import { RANGES } from '../../sites/ranges-file/reader';
import type { LinePattern } from '../pattern';
import { framesOfLine, type HostSource, isTailSymbol } from './host-source';
import { ImageCode } from './image-code';
import { LINE_DOUBTS, LineStartFinder } from './line-starts';

const PURPOSE = 'A pattern of the form file.c:LINE';

/** A line stands in a selection as a function of its own, named as the pattern names it. */
export interface FoundLine {
  readonly function: SourceFunction;
  readonly sites: Site[];
  readonly gaps: Note[];
}

/** A copy of a function that has code for the line. */
interface Holder {
  readonly function: SourceFunction;
  readonly isInTail: boolean;
}

/** A split-off tail serves all copies of its function, so they need no code of their own. */
function lostCopies({ image, ranges }: ImageCode, holders: readonly Holder[]): Note[] {
  return [...partition(holders, (holder) => holder.function.key).values()].flatMap((alike) => {
    const [{ function: owner }] = alike;
    const copies = new Set(image.sitesOf(owner).flatMap((site) => ranges.instanceOf(site) ?? [])).size;
    if (alike.length >= copies || alike.some(({ isInTail }) => isInTail)) return [];
    const text = `The line has no code in ${copies - alike.length} of the ${copies} copies of ${owner.name} in ${image.info.name}, and may run there too.`;
    return { code: 'lost-line', text };
  });
}

function addSites(found: FoundLine, code: ImageCode, rows: readonly CodeRow[]): void {
  const { declared } = found.function;
  const sources = new Set<HostSource>();
  const unanalysed = new Set<string>();
  for (const row of rows) {
    const source = code.sourceAt(row);
    if (source !== null) sources.add(source);
    else unanalysed.add(code.ranges.locate(row).host?.symbol ?? code.image.info.name);
  }
  if (unanalysed.size > 0) {
    const text = `The copies in ${someOf([...unanalysed])} are not counted: their control flow was not analysed.`;
    found.gaps.push({ code: 'flow-not-analysed', text });
  }
  const holders: Holder[] = [];
  for (const source of sources) {
    const finder = new LineStartFinder(source);
    for (const line of source.copies.flatMap(({ lines }) => [...lines.values()])) {
      if (line.line !== declared?.line || line.file !== declared.file || line.nodes.length === 0) continue;
      holders.push({ function: line.copy.function, isInTail: isTailSymbol(source.host?.symbol ?? '') });
      const { nodes, doubt } = finder.startsOf(line);
      const caveats = doubt === null ? [] : [{ code: doubt, text: LINE_DOUBTS[doubt] }];
      const identity = { role: 'line', function: found.function, frames: framesOfLine(line), caveats } as const;
      found.sites.push(...nodes.map((node) => code.siteAt(source, node, identity)));
    }
  }
  found.gaps.push(...lostCopies(code, holders));
}

function filesMatching(image: ImageMetadata, { file }: LinePattern): string[] {
  return (
    companionOf(image, RANGES)
      ?.sourceFiles()
      .filter((path) => file.test(path)) ?? []
  );
}

/** One for each file that matches and has code at the line. */
export function findLines(pattern: LinePattern, images: readonly ImageMetadata[]): FoundLine[] {
  const byFile = new Map<string, FoundLine>();
  for (const image of images) {
    for (const file of filesMatching(image, pattern)) {
      const code = new ImageCode(image, PURPOSE);
      const rows = code.ranges.linesOf(file).get(pattern.line);
      if (rows === undefined) continue;
      const name = `${pattern.file.exec(file)?.[0].replace(/^\/(?!$)/, pattern.written.startsWith('/') ? '/' : '')}:${pattern.line}`;
      const declared = { file, line: pattern.line };
      const found = byFile.get(file) ?? {
        function: { key: functionKey(name, declared), name, declared },
        sites: [],
        gaps: [],
      };
      byFile.set(file, found);
      addSites(found, code, rows);
    }
  }
  return [...byFile.values()].filter(({ sites, gaps }) => sites.length + gaps.length > 0);
}

/** The images in which no line can be looked for. */
export function withoutRanges(images: readonly ImageMetadata[]): ImageMetadata[] {
  return images.filter((image) => companionOf(image, RANGES) === null);
}

export function noSuchLine(pattern: LinePattern, images: readonly ImageMetadata[]): InlinetraceError {
  const blind = withoutRanges(images);
  const nearest = new Map<string, number[]>();
  for (const image of images)
    for (const file of filesMatching(image, pattern))
      nearest.set(file, [...(nearest.get(file) ?? []), ...(companionOf(image, RANGES)?.linesOf(file).keys() ?? [])]);
  const hints = [...nearest].flatMap(([file, lines]) => {
    const sorted = lines.toSorted((left, right) => left - right);
    const around = [sorted.findLast((line) => line < pattern.line), sorted.find((line) => line > pattern.line)];
    return around.flatMap((line) => (line === undefined ? [] : `${file}:${line}`));
  });
  if (hints.length > 0)
    return new InlinetraceError(
      'not-found',
      `${pattern.written}:${pattern.line} has no code. The nearest lines that have some are ${someOf(hints)}.`,
    );
  if (blind.length > 0) return new InlinetraceError('not-found', missingCompanionText(blind[0], 'ranges', PURPOSE));
  const baseName = (path: string): string => path.slice(path.lastIndexOf('/') + 1);
  const files = [...new Set(images.flatMap((image) => companionOf(image, RANGES)?.sourceFiles() ?? []))];
  const wanted = baseName(pattern.written);
  const names = files.some((file) => baseName(file) === wanted)
    ? [wanted]
    : nearNames(wanted, new Set(files.map(baseName)));
  const near = files.filter((file) => names.includes(baseName(file)));
  const remedy =
    near.length > 0 ? `Did you mean ${someOf(near, 5)}?` : 'Give whole components from the end of its path.';
  return new InlinetraceError('not-found', `No code comes from a file '${pattern.written}'. ${remedy}`);
}
