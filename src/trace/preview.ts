// What a run would do, worked out by the run's own planning code and without touching the kernel.

import { orSkip } from '../catalog/skipped';
import type { ProbeMechanism } from '../counts/profile';
import type { Selection } from '../select/selection';
import type { Note, Site } from '../sites/model';
import { chooseTarget, imagesOf } from './choose-target';
import { REMARK } from './notes';
import { MAX_BREAKPOINTS, type PlannedSite, planRescue, planSite, submittedPlaces } from './plan';

export interface Preview {
  /** By `Site.key`. A site that breakpoints would count is not refused. */
  readonly sites: ReadonlyMap<string, PlannedSite>;
  /** By `placeOf`: every address that would be instrumented, and how. */
  readonly mechanisms: ReadonlyMap<string, ProbeMechanism>;
  readonly notes: readonly Note[];
}

/** A program's code is at hand, so its probes get the check that a run makes. If the file will not do, `verify` says why. */
function withCodeChecked(selection: Selection, planned: PlannedSite[][]): PlannedSite[][] {
  const target = chooseTarget(selection, { pid: null, isCommand: false });
  const checked = (each: PlannedSite): PlannedSite => {
    const places = each.refused === null ? each.probes.map((probe) => target.locate(each.site, probe)) : [];
    return { ...each, refused: places.find((place) => typeof place !== 'bigint') ?? each.refused };
  };
  try {
    return orSkip([], () => planned.map((sites) => sites.map(checked))) ?? planned;
  } finally {
    void target.close();
  }
}

export function previewRun(
  selection: Selection,
  options: { hitByHit: boolean; breakpoints: boolean; helpers?: readonly Site[] },
): Preview {
  const inProgram = imagesOf(selection).some(({ info }) => info.kind === 'program');
  const stored = [...selection.functions.map(({ sites }) => sites), options.helpers ?? []].map((sites) =>
    sites.map((site) => planSite(site, options.hitByHit)),
  );
  const planned = inProgram ? withCodeChecked(selection, stored) : stored;
  const sites = new Map(planned.flat().map((each) => [each.site.key, each]));
  const mechanisms = new Map<string, ProbeMechanism>();
  for (const place of submittedPlaces(planned.flat())) mechanisms.set(place, inProgram ? 'uprobe' : 'kprobe');
  const notes: Note[] = [];
  if (inProgram || !options.breakpoints) return { sites, mechanisms, notes };

  let available = MAX_BREAKPOINTS;
  for (const [index, selected] of selection.functions.entries()) {
    const refusedSites = planned[index].filter(({ refused }) => refused !== null);
    const rescue = planRescue(selected, refusedSites, mechanisms, available);
    if (rescue === null) continue;
    if ('code' in rescue) {
      notes.push(rescue);
      continue;
    }
    available -= rescue.places.size;
    for (const place of rescue.places) mechanisms.set(place, 'breakpoint');
    for (const each of rescue.sites) sites.set(each.site.key, { ...each, refused: null });
    if (rescue.places.size > 0) notes.push(REMARK.breakpoints(rescue.name, rescue.places.size));
  }
  return { sites, mechanisms, notes };
}
