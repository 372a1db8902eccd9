// Says why a pattern chose nothing, and what to try instead.

import { InlinetraceError } from '../base/error';
import { nearNames } from '../base/near-names';
import { someOf } from '../base/text';
import type { ImageSet } from '../sites/image-set';
import type { ImageMetadata, Site } from '../sites/model';
import { sourceNameOf } from '../sites/names';
import { exactNameOf, matchesName, matchesPlace, type Pattern, withinTimeLimit } from './pattern';

const SOURCE_FILE = /\.(?:[chS]|cc|[ch]pp|cxx|hh|rs)$|^[\w./*-]+\/[\w*-]*$/;

function* allNames(images: readonly ImageMetadata[]): Iterable<string> {
  for (const image of images) yield* image.functionNames();
}

/** The functions of `image` whose name matches, wherever they are declared. */
export function functionsMatchingName(
  image: ImageMetadata,
  pattern: Pattern,
): ReturnType<ImageMetadata['functionsNamed']> {
  if (pattern.expression === null) return image.functionsNamed(pattern.name);
  const names = [...image.functionNames()];
  const matching = withinTimeLimit(pattern, () => names.filter((name) => matchesName(pattern, name)));
  return matching.flatMap((name) => image.functionsNamed(name));
}

function holdersOf(pattern: Pattern, images: Iterable<ImageMetadata>): string[] {
  const holders: string[] = [];
  for (const image of images) {
    if (functionsMatchingName(image, pattern).some((found) => matchesPlace(pattern, found)))
      holders.push(image.info.name);
  }
  return holders;
}

function wrongPlace(pattern: Pattern, searched: readonly ImageMetadata[]): string | null {
  const found = searched.flatMap((image) => functionsMatchingName(image, pattern));
  if (found.length === 0) return null;
  const places = found.flatMap(({ declared }) => (declared === null ? [] : [`${declared.file}:${declared.line}`]));
  if (places.length === 0) return "This metadata does not know where functions are declared: leave out the '@' part.";
  return `${pattern.name} is declared in ${someOf([...new Set(places)], 5)}.`;
}

function wrongImage(pattern: Pattern, images: ImageSet): string | null {
  const others = pattern.qualifier === null ? [] : holdersOf(pattern, images.searched(exactNameOf(pattern)));
  if (others.length > 0) return `It is in ${someOf(others)}: leave out '${pattern.qualifier}:'.`;
  const dormant = holdersOf(pattern, images.dormant(exactNameOf(pattern)));
  if (dormant.length === 0) return null;
  return `It is in ${someOf(dormant)}, not loaded now: load the module, or list ${dormant[0]}:${pattern.name}.`;
}

function withoutTemplateArguments(name: string): string {
  const shorter = name.replace(/(?<!operator<?)<[^<>]*>/g, '');
  return shorter === name ? name : withoutTemplateArguments(shorter);
}

/** The scopes of a C++ or Rust name are easier to get wrong than its last part. */
function nearQualified(wanted: string, searched: readonly ImageMetadata[]): string[] {
  const near = nearNames(wanted, allNames(searched));
  if (near.length > 0 || !wanted.includes('::')) return near;
  return nearNames(wanted.slice(wanted.lastIndexOf('::') + 2), allNames(searched));
}

function wrongName(pattern: Pattern, searched: readonly ImageMetadata[]): string {
  if (pattern.place === null && SOURCE_FILE.test(pattern.name)) {
    const qualifier = pattern.qualifier === null ? '' : `${pattern.qualifier}:`;
    return `For the functions of that file, write '${qualifier}*@${pattern.name}'; for one of its lines, ${pattern.text}:LINE.`;
  }
  if (!pattern.isRegex && /^\^|\$$|\.[*+]|\||\\/.test(pattern.name)) return 'If it is a regex, add -r.';
  const plain = withoutTemplateArguments(pattern.name);
  if (plain !== pattern.name && searched.some((image) => image.functionsNamed(plain).length > 0)) {
    return `Leave out the template arguments: ${plain} counts every instance.`;
  }
  const blindness = searched.flatMap(({ limits }) => limits).find(({ code }) => code === 'no-symbols');
  const near = nearQualified(plain.replace(/[*?^$]|\.[*+]/g, ''), searched);
  const suggestion = near.length > 0 ? `Did you mean ${near.join(', ')}?` : '';
  if (suggestion || blindness) return `${suggestion} ${blindness?.text ?? ''}`.trim();
  return "A macro, an assembly routine or code that was not compiled in has no sites; try a glob such as '*word*'.";
}

export function noSuchFunction(
  pattern: Pattern,
  searched: readonly ImageMetadata[],
  images: ImageSet,
): InlinetraceError {
  const remedy =
    wrongPlace(pattern, searched) ??
    wrongImage(pattern, images) ??
    wrongName(pattern, pattern.qualifier === null ? images.searched() : searched);
  const uncovered = pattern.qualifier === null ? images.uncovered() : [];
  const unsearched = uncovered.length === 0 ? '' : ` (there is no metadata for ${someOf(uncovered)})`;
  return new InlinetraceError('not-found', `No function matches '${pattern.text}'${unsearched}. ${remedy}`);
}

/** The error for an `--in` that keeps none of `sites`. */
export function nothingWithin(within: readonly Pattern[], sites: readonly Site[]): InlinetraceError {
  const hosts = new Set<string>();
  for (const { host, frames } of sites) {
    if (host !== null) hosts.add(sourceNameOf(host.symbol));
    for (const frame of frames ?? []) hosts.add(frame.function.name);
  }
  const near = within.flatMap(({ name }) => nearNames(name, hosts));
  const others = hosts.size > 0 ? `They lie in ${someOf([...hosts].sort())}.` : 'Leave out --in to see where they lie.';
  const remedy = near.length > 0 ? `Did you mean ${someOf(near)}?` : others;
  const wanted = within.map(({ text }) => `'${text}'`).join(' or ');
  return new InlinetraceError('not-found', `None of the selected sites is in ${wanted}. ${remedy}`);
}
