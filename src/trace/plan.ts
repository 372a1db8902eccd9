// Decides, from the metadata alone, which addresses a run will instrument. A dry run prints exactly this.

import { InlinetraceError } from '../base/error';
import { plural, withCommas } from '../base/text';
import { hitByHitPlan } from '../expr/hit-plan';
import type { SelectedFunction } from '../select/selection';
import type { Note, Probe, Site } from '../sites/model';
import { allowsBreakpoint } from '../sites/notes';
import { REFUSED, REMARK } from './notes';

/** Lets `spin_lock` through, with a loaded machine's modules, and stops a careless glob. */
export const DEFAULT_MAX_PROBES = 5000;
/** The debug registers of x86-64. An arm64 CPU has at least two, and most have six. */
export const MAX_BREAKPOINTS = 4;

export interface PlannedSite {
  readonly site: Site;
  /** What has to be counted, even if the site is refused. Empty when it is unreachable. */
  readonly probes: readonly Probe[];
  readonly caveats: readonly Note[];
  readonly refused: Note | null;
}

/** Equal exactly for probes at one address of one image. */
export function placeOf(site: Site, probe: Probe): string {
  return `${site.image.info.name} ${probe.section} ${probe.address}`;
}

/** `hitByHit`: each hit is looked at, so none can be taken back by a negative weight. */
export function planSite(site: Site, hitByHit: boolean): PlannedSite {
  const { caveats, refused } = site;
  if (site.unreachable) return { site, probes: [], caveats, refused: null };
  if (site.probes.length === 0) return { site, probes: [], caveats, refused: refused ?? REFUSED.noProbe };
  const plan = hitByHit ? hitByHitPlan(site) : site;
  return { site, probes: plan.probes, caveats: plan.caveats, refused };
}

export function placesOf(planned: Iterable<PlannedSite>): Set<string> {
  const places = new Set<string>();
  for (const { site, probes } of planned) for (const probe of probes) places.add(placeOf(site, probe));
  return places;
}

/** The addresses that will be submitted: none that the kernel is known to refuse. */
export function submittedPlaces(planned: readonly PlannedSite[]): Set<string> {
  return placesOf(planned.filter(({ refused }) => refused === null));
}

export function checkProbeLimit(probes: number, sites: number, limit: number): void {
  if (probes <= limit) return;
  throw new InlinetraceError(
    'limit',
    `Counting ${plural(sites, 'site')} takes ${plural(probes, 'probe')}, and the limit is ${withCommas(limit)}. ` +
      'Narrow it with --in FUNCTION, module:name, name@file.c or a smaller --inside depth, ' +
      `or raise it with --max-probes ${probes}.`,
  );
}

/** The refused sites of one function, all of which breakpoints could count. */
export interface Rescue {
  readonly name: string;
  readonly sites: readonly PlannedSite[];
  /** The addresses that no kprobe covers. */
  readonly places: ReadonlySet<string>;
}

/**
 * Whether breakpoints should stand in for a function's refused kprobes. They are few and debuggers need them too, so
 * they go only to a function that was named exactly, and only if they complete it. A note says why they cannot.
 */
export function planRescue(
  selected: SelectedFunction,
  refusedSites: readonly PlannedSite[],
  covered: { has(place: string): boolean },
  available: number,
): Rescue | Note | null {
  const { name } = selected.function;
  const allowed = refusedSites.filter(({ refused }) => refused !== null && allowsBreakpoint(refused.code));
  if (selected.chosenBy !== 'name' || allowed.length === 0) return null;
  const barred = refusedSites.find((planned) => !allowed.includes(planned));
  if (barred !== undefined) return REMARK.noBreakpoints(name, `it has a site refused as ${barred.refused?.code}`);
  const places = new Set([...placesOf(refusedSites)].filter((place) => !covered.has(place)));
  if (places.size <= available) return { name, sites: refusedSites, places };
  return REMARK.noBreakpoints(name, `it needs ${withCommas(places.size)}, and the CPU has ${available} to spare`);
}
