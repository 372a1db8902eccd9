// Grows a selection by sites that were chosen while its run was under way.

import { partition } from '../base/collections';
import { someOf } from '../base/text';
import type { Frame, Note, Site, SourceFunction } from '../sites/model';
import type { SelectedFunction, Selection } from './selection';

export function sitesByKey(selection: Selection): Map<string, Site> {
  return new Map(selection.functions.flatMap((entry) => entry.sites.map((site) => [site.key, site] as const)));
}

/** The copies of an enclosing function that are not counted hold these calls too. */
function gapsAround({ functions }: Selection, sites: readonly Site[]): Note[] {
  const enclosing = new Set(sites.flatMap(({ frames }) => frames?.map((frame) => frame.function.key) ?? []));
  const gaps = functions.flatMap((entry) => (enclosing.has(entry.function.key) ? entry.gaps : []));
  return [...new Map(gaps.map((gap) => [gap.text, gap])).values()];
}

/** Adds what the same patterns chose in another image, but no site twice. */
export function withFunctions(selection: Selection, more: readonly SelectedFunction[]): Selection {
  const functions = new Map(selection.functions.map((entry) => [entry.function.key, entry]));
  const taken = sitesByKey(selection);
  for (const entry of more) {
    const known = functions.get(entry.function.key);
    const fresh = entry.sites.filter(({ key }) => !taken.has(key));
    if (fresh.length === 0) continue;
    const sites = [...(known?.sites ?? []), ...fresh];
    const totalSites = (known?.totalSites ?? 0) + entry.totalSites;
    functions.set(entry.function.key, { ...(known ?? entry), sites, totalSites });
  }
  return { ...selection, functions: [...functions.values()] };
}

export function extendSelection(
  selection: Selection,
  added: Iterable<Site>,
  countSites: (sourceFunction: SourceFunction) => number,
): Selection {
  const functions = new Map(selection.functions.map((entry) => [entry.function.key, entry]));
  for (const [key, sites] of partition(added, (site) => site.function.key)) {
    const known = functions.get(key);
    const entry = known ?? {
      function: sites[0].function,
      totalSites: countSites(sites[0].function),
      chosenBy: 'inside' as const,
      caveats: [],
      gaps: gapsAround(selection, sites),
    };
    const all = [...(known?.sites ?? []), ...sites];
    functions.set(key, { ...entry, sites: all, totalSites: Math.max(entry.totalSites, all.length) });
  }
  const opened = [...functions.values()].filter(
    ({ chosenBy, sites }) => chosenBy === 'inside' && sites.some(({ kind, call }) => kind === 'outline' && !call),
  );
  const text = `The counts in ${someOf(opened.map((entry) => entry.function.name))} include the calls from all callers.`;
  const notes = opened.length === 0 ? selection.notes : [...selection.notes, { code: 'other-callers', text }];
  return { ...selection, functions: [...functions.values()], notes };
}

/** Equal for a copy of a function and for the calls inlined directly into that copy, given the chain outside it. */
export function copyKey(outerFrames: readonly Frame[]): string {
  return outerFrames.map((frame) => `${frame.function.key} ${frame.line}:${frame.column}`).join('\n');
}
