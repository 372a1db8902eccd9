// Turns patterns into a selection of functions and sites, over a kernel and its modules or a program and its libraries.

import { sumOf } from '../base/collections';
import { InlinetraceError } from '../base/error';
import { compareText, plural, someOf } from '../base/text';
import type { ImageSet } from '../sites/image-set';
import type { ImageMetadata, Note, Site, SourceFunction } from '../sites/model';
import { qualifierMatcher, sourceNameOf } from '../sites/names';
import { findCalls, hasCodeFiles } from './code/call-sites';
import { findLines, noSuchLine, withoutRanges } from './code/line-sites';
import { SelectedCode } from './code/selected-code';
import { Exclusions } from './exclude';
import { functionsMatchingName, noSuchFunction, nothingWithin } from './misses';
import {
  exactNameOf,
  type LinePattern,
  matchesName,
  matchesPlace,
  type Pattern,
  parseLinePattern,
  parsePattern,
  withinTimeLimit,
} from './pattern';
import type { Query, SelectedFunction, Selection } from './selection';
import { byImage, byPlace } from './site-order';
import { functionsSpelled, isOtherSpelling } from './spellings';
import { streamed } from './streamed';

const MANY_SITES = 20_000;
/** Nested sites share probes: 1.6 to one over a whole kernel. */
const MAX_SITES_A_PROBE = 10;

/** A function while its sites are gathered. */
interface Choice {
  readonly function: SourceFunction;
  /** The images in which a pattern chose it. */
  readonly images: Set<ImageMetadata>;
  /** Those that `--exclude` took away again. Their sites still belong to the total. */
  excluded?: readonly ImageMetadata[];
  readonly sites: Map<string, Site>;
  chosenBy: SelectedFunction['chosenBy'];
  /** The qualifiers under which it was asked for; null stands for everywhere. */
  readonly qualifiers: Set<string | null>;
  /** Of a source line, which the images do not know as a function. */
  line?: { readonly totalSites: number; readonly gaps: readonly Note[] };
}

type Choices = Map<string, Choice>;

function choiceOf(choices: Choices, sourceFunction: SourceFunction, chosenBy: Choice['chosenBy']): Choice {
  let choice = choices.get(sourceFunction.key);
  if (choice === undefined) {
    choice = { function: sourceFunction, images: new Set(), sites: new Map(), chosenBy, qualifiers: new Set() };
    choices.set(sourceFunction.key, choice);
  }
  if (chosenBy === 'name') choice.chosenBy = chosenBy;
  return choice;
}

/** `operator*` and `operator[]` look like globs; a function of exactly that name wins. */
function literally(pattern: Pattern, searched: readonly ImageMetadata[]): Pattern {
  const isName =
    !pattern.isRegex &&
    pattern.name.includes('operator') &&
    searched.some((image) => image.functionsNamed(pattern.name).length > 0);
  return isName ? { ...pattern, expression: null } : pattern;
}

function choose(choices: Choices, written: Pattern, images: ImageSet): void {
  const searched = written.qualifier === null ? images.searched(exactNameOf(written)) : images.named(written.qualifier);
  const pattern = literally(written, searched);
  const named = searched.flatMap((image) => functionsMatchingName(image, pattern).map((found) => ({ image, found })));
  const isRespelled = named.length === 0 && !pattern.isRegex && isOtherSpelling(pattern.name);
  const everywhere = pattern.qualifier === null && isRespelled ? images.searched() : searched;
  const matches = (isRespelled ? functionsSpelled(pattern.name, everywhere) : named)
    .filter(({ found }) => matchesPlace(pattern, found))
    .sort((left, right) => compareText(left.found.name, right.found.name));
  if (matches.length === 0) throw noSuchFunction(pattern, searched, images);
  for (const { image, found } of matches) {
    const choice = choiceOf(choices, found, pattern.expression === null || isRespelled ? 'name' : 'pattern');
    choice.qualifiers.add(pattern.qualifier);
    choice.images.add(image);
  }
}

function chooseLine(choices: Choices, pattern: LinePattern, images: ImageSet): void {
  const searched = pattern.qualifier === null ? images.searched() : images.named(pattern.qualifier);
  const lines = findLines(pattern, searched);
  if (lines.length === 0) throw noSuchLine(pattern, searched);
  const blind = withoutRanges(searched).map(({ info }) => info.name);
  const unsearched = {
    code: 'no-ranges',
    text: `Any copies in ${someOf(blind)} are not counted: there is no .ranges file.`,
  };
  const isShared = lines.some((found) => mayBeCopiedAnywhere(found.function));
  const elsewhere = isShared
    ? findLines(
        pattern,
        images.searched().filter((image) => !searched.includes(image)),
      )
    : [];
  for (const found of lines) {
    const choice = choiceOf(choices, found.function, 'name');
    choice.qualifiers.add(pattern.qualifier);
    for (const site of found.sites) choice.sites.set(site.key, site);
    const others = elsewhere.find((other) => other.function.key === found.function.key)?.sites ?? [];
    const gaps = blind.length > 0 && mayBeCopiedAnywhere(found.function) ? [...found.gaps, unsearched] : found.gaps;
    choice.line = { totalSites: found.sites.length + others.length, gaps };
  }
}

/** Before any site is decoded, so that what is left out neither costs time nor counts against a limit. */
function excludeChosen(choices: Choices, exclusions: Exclusions): void {
  const isExcluded = exclusions.among([...choices.values()].map((choice) => choice.function));
  for (const [key, choice] of choices) {
    choice.excluded = [...choice.images].filter((image) => isExcluded(choice.function, image));
    for (const image of choice.excluded) choice.images.delete(image);
    if (choice.excluded.length > 0 && choice.images.size === 0) choices.delete(key);
  }
  if (choices.size === 0) throw exclusions.nothingLeft();
}

/** What `--inside` and `--calls` have brought in. */
function excludeAdded(choices: Choices, exclusions: Exclusions): void {
  const isExcluded = exclusions.among([...choices.values()].map((choice) => choice.function));
  for (const [key, { function: sourceFunction, sites, line }] of choices) {
    const excluded = line ? [] : [...sites.values()].filter((site) => isExcluded(sourceFunction, site.image));
    for (const site of excluded) sites.delete(site.key);
    if (excluded.length > 0 && sites.size === 0) choices.delete(key);
  }
}

/** Null when it cannot be told without decoding: a glob may match a host's symbol that is no function's name. */
function sitesWithin(image: ImageMetadata, within: readonly Pattern[]): Site[] | null {
  const outers = within.map((pattern) => (pattern.expression === null ? image.functionsNamed(pattern.name) : []));
  if (outers.some((functions) => functions.length === 0)) return null;
  return outers.flat().flatMap((outer) => [...image.sitesOf(outer), ...image.sitesInside(outer, Infinity)]);
}

/** A whole kernel's sites take seconds and a gigabyte to decode, so that is avoided where it would be in vain. */
function addOwnSites(choices: Choices, within: readonly Pattern[], maxProbes: number): void {
  const chosen = [...choices.values()];
  const count = chosen.reduce((sum, choice) => sum + countSites([...choice.images], choice.function), 0);
  if (count > MANY_SITES && count > maxProbes * MAX_SITES_A_PROBE && within.length === 0) {
    throw new InlinetraceError(
      'limit',
      `The patterns match ${plural(count, 'site')} of ${plural(chosen.length, 'function')}, far more than the limit of ` +
        `${plural(maxProbes, 'probe')} covers. Narrow them, also with --in FUNCTION, module:name or name@file.c, or raise --max-probes.`,
    );
  }
  const narrowed = new Set<ImageMetadata>();
  if (count > MANY_SITES && within.length > 0) {
    for (const image of new Set(chosen.flatMap((choice) => [...choice.images]))) {
      const sites = sitesWithin(image, within);
      if (sites !== null) narrowed.add(image);
      for (const site of sites ?? []) {
        const choice = choices.get(site.function.key);
        if (choice?.images.has(image)) choice.sites.set(site.key, site);
      }
    }
  }
  for (const choice of chosen) {
    for (const image of choice.images) {
      if (!narrowed.has(image)) for (const site of image.sitesOf(choice.function)) choice.sites.set(site.key, site);
    }
  }
}

function addInside(choices: Choices, outer: SourceFunction, images: Iterable<ImageMetadata>, depth: number): void {
  for (const image of images) {
    for (const site of image.sitesInside(outer, depth))
      choiceOf(choices, site.function, 'inside').sites.set(site.key, site);
  }
}

function addCalls(
  choices: Choices,
  chosen: readonly Choice[],
  { calls, maxProbes = Infinity }: Query,
): readonly Note[] {
  const isImplied = calls === 'implied';
  try {
    if (isImplied && !chosen.every(({ images }) => [...images].every(hasCodeFiles))) return [];
  } catch (error) {
    // A plain count needs neither file, so one that is stale or damaged must not stop it.
    if (!(error instanceof InlinetraceError)) throw error;
    return [{ code: 'calls-left-out', text: `Real calls are left out. ${error.message}` }];
  }
  const selected = new SelectedCode('--calls');
  for (const { function: sourceFunction, sites, images, line } of chosen) {
    if (line === undefined) selected.addSites(sites.values(), sites.size >= countSites([...images], sourceFunction));
    else if (!isImplied)
      throw new InlinetraceError(
        'usage',
        `--calls takes functions, and ${sourceFunction.name} is a line. Name its function.`,
      );
  }
  const { sites, notes } = findCalls(selected);
  const planned = [...choices.values()].flatMap((choice) => [...choice.sites.values()]).concat(sites);
  // What nobody asked for must not take a run past its limit.
  if (isImplied && sumOf(planned, ({ probes }) => probes.length) > maxProbes)
    return [{ code: 'calls-left-out', text: 'Real calls are left out, to stay within the limit of probes.' }];
  for (const site of sites) choiceOf(choices, site.function, 'inside').sites.set(site.key, site);
  return notes;
}

/**
 * Every function of the inline chain counts, not only its two ends. Otherwise the sites "in f" would depend on
 * whether the compiler went on to inline f itself.
 */
function sitesIn(pattern: Pattern, sites: readonly Site[]): Set<Site> {
  const inImage = pattern.qualifier === null ? null : qualifierMatcher(pattern.qualifier);
  const hostName = ({ host }: Site): string => sourceNameOf(host?.symbol ?? '');
  const names = new Set<string>();
  for (const site of sites) {
    names.add(site.function.name).add(hostName(site));
    for (const frame of site.frames ?? []) names.add(frame.function.name);
  }
  const matching = new Set(withinTimeLimit(pattern, () => [...names].filter((name) => matchesName(pattern, name))));
  const matches = (outer: SourceFunction): boolean => matching.has(outer.name) && matchesPlace(pattern, outer);
  const isIn = (site: Site): boolean => {
    if (inImage !== null && !inImage(site.image.info.name)) return false;
    if (site.kind === 'outline' && !site.call && matches(site.function)) return true;
    if (site.frames?.some((frame) => matches(frame.function))) return true;
    return pattern.place === null && site.host !== null && matching.has(hostName(site));
  };
  return new Set(sites.filter(isIn));
}

/** Drops the sites outside `within`, and notes each named function left without any, and each pattern that keeps none. */
function keepWithin(choices: Choices, within: readonly Pattern[]): Note[] {
  const all = [...choices.values()].flatMap((choice) => [...choice.sites.values()]);
  const kept = within.map((pattern) => sitesIn(pattern, all));
  const emptied: string[] = [];
  for (const [key, choice] of choices) {
    for (const site of choice.sites.values()) {
      if (!kept.some((sites) => sites.has(site))) choice.sites.delete(site.key);
    }
    if (choice.sites.size > 0) continue;
    choices.delete(key);
    if (choice.chosenBy === 'name') emptied.push(choice.function.name);
  }
  if (choices.size === 0) throw nothingWithin(within, all);
  const left = new Set([...choices.values()].map((choice) => choice.function.name));
  const lost = [...new Set(emptied)].filter((name) => !left.has(name));
  // Beside a pattern that keeps sites, a misspelt one would only make the counts lower.
  const idle = within.filter((_, index) => kept[index].size === 0);
  return [
    ...(lost.length === 0 ? [] : [`--in leaves no site of ${someOf(lost)}.`]),
    ...idle.map((pattern) => nothingWithin([pattern], all).message),
  ].map((text) => ({ code: 'none-within', text }));
}

/** Code in a `.c` file is compiled into the images that link that file; code in a header, into any. */
export function mayBeCopiedAnywhere({ declared }: SourceFunction): boolean {
  return declared === null || !declared.file.endsWith('.c');
}

/** Whether a site in an image without metadata could have passed this `--in`. */
function mayReachUncovered(pattern: Pattern, images: ImageSet): boolean {
  if (pattern.qualifier !== null) return images.uncovered().some(qualifierMatcher(pattern.qualifier));
  if (pattern.expression !== null) return true;
  const outers = images.searched(pattern.name).flatMap((image) => image.functionsNamed(pattern.name));
  return outers.length === 0 || outers.some(mayBeCopiedAnywhere);
}

function gapsOf(choice: Choice, uncovered: readonly string[]): Note[] {
  if (uncovered.length === 0 || !mayBeCopiedAnywhere(choice.function)) return [];
  const tests = [...choice.qualifiers].map((qualifier) => (qualifier === null ? null : qualifierMatcher(qualifier)));
  const missed = uncovered.filter((name) => tests.some((test) => test === null || test(name)));
  if (missed.length === 0) return [];
  return [
    { code: 'no-module-metadata', text: `Any copies in ${someOf(missed)} are not counted: there is no metadata.` },
  ];
}

export function countSites(images: readonly ImageMetadata[], sourceFunction: SourceFunction): number {
  return images.reduce((sum, image) => sum + image.countSites(sourceFunction), 0);
}

function totalSites(choice: Choice, images: ImageSet): number {
  if (choice.sites.values().next().value?.call) return choice.sites.size;
  const holders = new Set([...choice.images, ...[...choice.sites.values()].map(({ image }) => image)]);
  for (const image of choice.excluded ?? []) holders.add(image);
  // A pattern without a qualifier has been through every image already.
  if (!choice.qualifiers.has(null)) for (const image of images.searched(choice.function.name)) holders.add(image);
  return countSites([...holders], choice.function);
}

function finish(choices: Choices, images: ImageSet, uncovered: readonly string[]): SelectedFunction[] {
  return [...choices.values()].map((choice) => ({
    function: choice.function,
    sites: [...choice.sites.values()].sort(byPlace),
    totalSites: choice.line?.totalSites ?? totalSites(choice, images),
    chosenBy: choice.chosenBy,
    caveats: [],
    gaps: [...(choice.line?.gaps ?? []), ...gapsOf(choice, uncovered)],
  }));
}

function limitsOf(used: readonly ImageMetadata[]): Note[] {
  return [...new Map([...new Set(used)].flatMap((image) => image.limits).map((note) => [note.text, note])).values()];
}

/** Names them all when they bear on a count. */
function uncoveredNotes(uncovered: readonly string[], functions: readonly SelectedFunction[]): Note[] {
  if (uncovered.length === 0) return [];
  const shown = functions.some(({ gaps }) => gaps.length > 0) ? Infinity : undefined;
  return [{ code: 'no-module-metadata', text: `Not searched, for lack of metadata: ${someOf(uncovered, shown)}.` }];
}

function isNeverInlined(choices: Choices): boolean {
  return [...choices.values()].every(
    ({ chosenBy, sites }) => chosenBy === 'name' && [...sites.values()].every((site) => site.kind === 'outline'),
  );
}

/** Throws if any one pattern matches nothing, so that a typo never passes for a function that was not called. */
export function select(images: ImageSet, query: Query): Selection {
  if (query.patterns.length === 0) throw new InlinetraceError('usage', 'No pattern was given. Name a function.');
  const patterns = query.patterns.map((text) => parseLinePattern(text) ?? parsePattern(text, query.regex));
  const within = (query.within ?? []).map((text) => parsePattern(text, query.regex));
  const exclusions = query.exclude?.length
    ? new Exclusions(query.exclude.map((text) => parsePattern(text, query.regex)))
    : null;
  const choices: Choices = new Map();
  for (const pattern of patterns) {
    if ('written' in pattern) chooseLine(choices, pattern, images);
    else choose(choices, pattern, images);
  }
  if (exclusions) excludeChosen(choices, exclusions);
  const chosen = [...choices.values()];
  const isStreamed =
    query.streamed && !query.inside && !query.calls && within.length === 0 && chosen.every(({ line }) => !line);
  if (!isStreamed) addOwnSites(choices, within, query.maxProbes ?? Infinity);

  const insideImplied = query.inside === 'implied' && patterns.length === 1 && isNeverInlined(choices);
  const insideDepth = query.inside === 'implied' ? Number(insideImplied) : (query.inside ?? 0);
  if (insideDepth > 0) for (const choice of chosen) addInside(choices, choice.function, choice.images, insideDepth);
  const hasCalls = query.calls === 'implied' ? insideImplied : query.calls;
  const notes = [...(hasCalls ? addCalls(choices, chosen, query) : [])];
  if (exclusions) excludeAdded(choices, exclusions);
  notes.push(...(exclusions?.notes() ?? []));
  if (within.length > 0) notes.push(...keepWithin(choices, within));

  const reachesUncovered = within.length === 0 || within.some((pattern) => mayReachUncovered(pattern, images));
  const functions = finish(choices, images, reachesUncovered ? images.uncovered() : []);
  const holders = isStreamed
    ? chosen.map((choice) => [...choice.images].sort(byImage))
    : functions.map(({ sites }) => sites.map((site) => site.image));
  const limits = limitsOf(holders.flat());
  return {
    patterns: query.patterns,
    functions: isStreamed ? streamed(functions, holders) : functions,
    insideDepth,
    insideImplied,
    notes: [...images.notes(), ...uncoveredNotes(images.uncovered(), functions), ...limits, ...notes],
  };
}

/** Every copy of the function with that key, in the kernel or in programs; null if the metadata has none. */
export function selectByKey(images: ImageSet, name: string, key: string, inProgram: boolean): SelectedFunction | null {
  const choices: Choices = new Map();
  for (const image of images.searched(name).filter(({ info }) => (info.kind === 'program') === inProgram)) {
    for (const found of image.functionsNamed(name).filter((each) => each.key === key)) {
      const choice = choiceOf(choices, found, 'name');
      choice.qualifiers.add(null);
      choice.images.add(image);
    }
  }
  addOwnSites(choices, [], Infinity);
  return finish(choices, images, inProgram ? [] : images.uncovered()).at(0) ?? null;
}
