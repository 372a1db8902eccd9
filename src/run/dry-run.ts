// A run's plan, worked out by the run's own planning code, and the checks that the run would make before it attaches.

import { partition } from '../base/collections';
import { printable, someOf } from '../base/text';
import { withTimings } from '../counts/latency';
import { buildListing } from '../counts/listing';
import type { ListedSite, Listing, PlannedRun } from '../counts/profile';
import { hitByHitPlan } from '../expr/hit-plan';
import type { Selection } from '../select/selection';
import { readableOn } from '../sites/location';
import type { Note, Site } from '../sites/model';
import { chooseTarget, imagesOf } from '../trace/choose-target';
import { TaskFilter } from '../trace/filters';
import { checkProbeLimit, DEFAULT_MAX_PROBES, placeOf } from '../trace/plan';
import { type Preview, previewRun } from '../trace/preview';
import type { PreparedRun } from './prepare';
import { wantsEvents } from './request';
import { requireComplete } from './strict';

/** The JSON of `list`, but with the probes, mechanisms and refusals of this run. */
function listPlan(selection: Selection, { sites, mechanisms, notes }: Preview): Listing {
  const listing = buildListing({
    ...selection,
    notes: [...selection.notes, ...notes],
    functions: selection.functions.map((selected) => ({
      ...selected,
      sites: selected.sites.map((site) => {
        const { probes, caveats, refused } = sites.get(site.key) ?? site;
        return { ...site, probes: refused === null ? probes : [], caveats, refused };
      }),
    })),
  });
  const withMechanisms = (listed: ListedSite): ListedSite => {
    const planned = sites.get(listed.id);
    const probes = listed.probes.map((probe, index) => ({
      ...probe,
      via: (planned && mechanisms.get(placeOf(planned.site, planned.probes[index]))) ?? probe.via,
    }));
    return { ...listed, probes };
  };
  return {
    ...listing,
    functions: listing.functions.map((each) => ({ ...each, sites: each.sites.map(withMechanisms) })),
  };
}

function argumentsOf(site: Site): { name: string; isReadable: boolean }[] {
  const { architecture } = site.image.info;
  return hitByHitPlan(site).probes.flatMap(({ locations }) =>
    site.params.map(({ name }, index) => ({
      name,
      isReadable: readableOn(architecture, locations[index] ?? null) !== null,
    })),
  );
}

/** Events show every argument, so no expression names those that will never have a value. */
function unavailableArgumentNotes({ functions }: Selection): Note[] {
  const lacking = functions.flatMap(({ function: owner, sites }) => {
    const byName = partition(sites.filter((site) => !site.unreachable).flatMap(argumentsOf), ({ name }) => name);
    const names = [...byName].flatMap(([name, alike]) =>
      name === '' || alike.some(({ isReadable }) => isReadable) ? [] : name,
    );
    return names.length === 0 ? [] : `${owner.name}(${names.join(', ')})`;
  });
  if (lacking.length === 0) return [];
  return [
    {
      code: 'argument-unavailable',
      text: printable(`These arguments are unavailable at every site: ${someOf(lacking)}.`),
    },
  ];
}

/** `check` throws wherever the real run would fail before touching the kernel, so that the plan can be shown first. */
export function planRun({ request, selection, observer, measures }: PreparedRun): {
  planned: PlannedRun;
  check(): void;
} {
  const { command, all, breakpoints = true, maxProbes = DEFAULT_MAX_PROBES } = request;
  const filter = new TaskFilter(request, command === undefined || all ? null : { pid: 0, words: command });
  const helpers = measures.flatMap((measure) => measure.helpers ?? []);
  const preview = previewRun(selection, { hitByHit: observer?.looksAtAllHits ?? false, breakpoints, helpers });
  const timers = observer?.timers;
  const exits = timers?.exitsOf(selection.functions.flatMap(({ sites }) => sites)) ?? [];
  const exitProbes = new Set(
    exits.map((exit) => placeOf(exit, exit.probes[0])).filter((place) => !preview.mechanisms.has(place)),
  ).size;
  const plan = { probes: preview.mechanisms.size + exitProbes, filters: filter.describe() };
  const notes = [
    ...preview.notes,
    ...(observer?.notes ?? []),
    ...(wantsEvents(request) ? unavailableArgumentNotes(selection) : []),
  ];
  const listing = listPlan(selection, { ...preview, notes });
  const timed = timers
    ? withTimings(listing, selection, (site) => (site.unreachable ? null : timers.timingOf(site)))
    : listing;
  const planned = measures.reduce<PlannedRun>((whole, measure) => measure.annotatePlan?.(whole) ?? whole, {
    ...timed,
    plan,
  });
  return {
    planned,
    check() {
      chooseTarget(selection, { pid: request.pid ?? null, isCommand: false }).verify(imagesOf(selection));
      const patching = [...preview.mechanisms.values()].filter((via) => via !== 'breakpoint').length;
      checkProbeLimit(patching + exitProbes, preview.sites.size, maxProbes);
      if (request.strict) requireComplete(planned, request.strict);
    },
  };
}
