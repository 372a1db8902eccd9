// What a run's patterns choose in the modules that were loaded after it began.

import { InlinetraceError } from '../base/error';
import { qualifierOf } from '../select/pattern';
import { select } from '../select/select';
import type { SelectedFunction } from '../select/selection';
import type { ImageSet } from '../sites/image-set';
import type { ImageMetadata } from '../sites/model';
import { qualifierMatcher } from '../sites/names';
import { openImages } from './choose';
import type { RunRequest } from './request';

function orNotFound<Result>(attempt: () => Result): Result | null {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof InlinetraceError && error.code === 'not-found') return null;
    throw error;
  }
}

function alone(image: ImageMetadata): ImageSet {
  return { searched: () => [image], named: () => [image], dormant: () => [], uncovered: () => [], notes: () => [] };
}

/**
 * The metadata is looked for anew, and only if some pattern reaches a module: it may have to be fetched or made.
 * The answer is null for a module that has none.
 */
export function lateModuleChooser(
  request: RunRequest,
  inside: number,
): (module: string) => Promise<SelectedFunction[] | null> {
  const { btf, allowHttp, kernel, regex } = request;
  let opening: Promise<ImageSet> | undefined;
  return async (module) => {
    const patterns = request.patterns.filter((text) => {
      const qualifier = qualifierOf(text, regex);
      return qualifier === null || qualifierMatcher(qualifier)(module);
    });
    if (patterns.length === 0) return [];
    opening ??= openImages({ btf, allowHttp, kernel }, { live: true });
    const images = await opening;
    const image = orNotFound(() => images.named(module)[0]);
    if (image === null) return null;
    // Most patterns match nothing in any one module, which is an error only at the start.
    const selectionOf = (some: readonly string[]) =>
      orNotFound(() => select(alone(image), { ...request, patterns: some, inside }));
    const matching = patterns.filter((pattern) => selectionOf([pattern]) !== null);
    return matching.length === 0 ? [] : [...(selectionOf(matching)?.functions ?? [])];
  };
}
