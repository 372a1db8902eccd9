// The first two steps of every way through: open the metadata, and select from it. Neither needs root.

import { openCatalog } from '../catalog/catalog';
import { type CatalogOptions, thisMachine } from '../catalog/options';
import { parsePattern, qualifierOf } from '../select/pattern';
import { select } from '../select/select';
import type { Query, Selection } from '../select/selection';
import type { ImageSet } from '../sites/image-set';
import { generator } from './generator';
import type { QueryRequest, SourceRequest } from './request';

export interface Choice {
  readonly images: ImageSet;
  readonly selection: Selection;
}

/** What only a run knows, and how slow steps are reported. */
export type ChoiceContext = Pick<CatalogOptions, 'live' | 'command' | 'onProgress' | 'readyOnly'> &
  Pick<Query, 'inside' | 'calls' | 'maxProbes' | 'streamed'>;

/** Opens no more than the patterns reach. With none, a program is only checked to be one. */
export function openImages(
  { btf, allowHttp, kernel, binary, pid, patterns = [], within = [], regex }: SourceRequest & Partial<QueryRequest>,
  { live, command, onProgress, readyOnly }: ChoiceContext = {},
): Promise<ImageSet> {
  // A mistake in a pattern is reported before seconds go into generating metadata.
  const parsed = [...patterns, ...within].map((text) => qualifierOf(text, regex));
  const qualifiers = parsed.filter((qualifier) => qualifier !== null);
  const hasBarePatterns = parsed.slice(0, patterns.length).includes(null);
  const wanted = { live, pid, command, qualifiers, hasBarePatterns };
  return openCatalog({ btf, allowHttp, kernel, binary, ...wanted, generator, onProgress, readyOnly });
}

/** The program of `binary`, or else of the process or command; with `qualifier`, that library of it. */
export async function openProgramImages(
  source: SourceRequest,
  qualifier: string | undefined,
  { live, command, onProgress }: ChoiceContext,
): Promise<ImageSet> {
  const wanted = { qualifiers: qualifier === undefined ? [] : [qualifier], hasBarePatterns: qualifier === undefined };
  const { openProgram } = await import('../catalog/program/open');
  return openProgram({ ...source, ...wanted, live, command, generator, onProgress }, thisMachine());
}

export async function choose(request: SourceRequest & QueryRequest, context: ChoiceContext = {}): Promise<Choice> {
  for (const text of request.exclude ?? []) parsePattern(text, request.regex);
  const images = await openImages(request, context);
  const { maxProbes, streamed } = context;
  const query = { ...request, inside: request.inside ?? context.inside ?? 0, maxProbes, streamed };
  return { images, selection: select(images, { ...query, calls: request.calls ?? context.calls }) };
}

/** Opens a source once for many queries. One that names a module or library opens it anew: that may have come since. */
export async function openChooser(source: SourceRequest): Promise<(query: QueryRequest) => Promise<Selection>> {
  // A program's own metadata waits for a pattern that needs it: one that is only a library's caller may have no DWARF.
  const opened = source.pid === undefined ? await openImages(source) : null;
  let plain = source.binary === undefined ? opened : null;
  return async (query) => {
    const { patterns, within = [], regex } = query;
    const isQualified = [...patterns, ...within].some((text) => qualifierOf(text, regex) !== null);
    if (isQualified || patterns.length === 0) return (await choose({ ...source, ...query })).selection;
    plain ??= await openImages({ ...source, ...query });
    return select(plain, query);
  };
}
