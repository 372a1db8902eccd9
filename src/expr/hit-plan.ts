// Which probes serve work that is done hit by hit.

import type { Note, Probe, Site } from '../sites/model';
import { caveatNote } from '../sites/notes';

/** A hit cannot be taken back out of a group or a stream, so a plan that subtracts gives way to the entry alone. */
export function hitByHitPlan(site: Site): { readonly probes: readonly Probe[]; readonly caveats: readonly Note[] } {
  if (site.probes.every(({ weight }) => weight > 0)) return site;
  const { section, address, params } = site;
  const vetted = site.probes.some(
    (probe) => probe.vetted === true && probe.section === section && probe.address === address,
  );
  const entry = { section, address, weight: 1, locations: params.map(({ location }) => location), vetted };
  const doubt = caveatNote('loop-header');
  return { probes: [entry], caveats: [...site.caveats.filter(({ code }) => code !== doubt.code), doubt] };
}
