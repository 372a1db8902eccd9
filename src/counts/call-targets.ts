// Splits each indirect call into one site for each of its targets, which every output then shows like a direct call.

import { sumOf } from '../base/collections';
import type { Profile, ProfileFunction, ProfileSite } from './profile';
import { countedFunction, isCallRow } from './totals';

export interface CallTarget {
  /** Null if the address could not be read or named. */
  readonly callee: { readonly name: string; readonly symbol: string } | null;
  readonly hits: number;
}

/** The `Site.key` of the instruction, which the ids of an indirect call's targets begin with. */
export function keyOfSite({ id, call }: Pick<ProfileSite, 'id' | 'call'>): string {
  return call?.indirect && call.symbol !== null ? id.slice(0, -call.symbol.length - 1) : id;
}

function share(site: ProfileSite, hits: number): ProfileSite {
  return { ...site, hits, probes: site.probes.map((probe) => ({ ...probe, hits })) };
}

/** `targets` are by site. A site keeps its row and its id for the hits that have no name. */
export function withCallTargets(profile: Profile, targets: ReadonlyMap<string, readonly CallTarget[]>): Profile {
  if (targets.size === 0) return profile;
  const rows = new Map<string, { heading: ProfileFunction; sites: ProfileSite[] }>();
  const add = (heading: ProfileFunction, name: string, site: ProfileSite): void => {
    const row = rows.get(name) ?? { heading: { ...heading, name }, sites: [] };
    rows.set(name, row);
    row.sites.push(site);
  };
  for (const entry of profile.functions.filter(isCallRow)) {
    for (const site of entry.sites) {
      const { call } = site;
      const read = site.hits === null ? undefined : targets.get(site.id);
      if (read === undefined || call === undefined) {
        add(entry, entry.name, site);
        continue;
      }
      const unnamed = sumOf(read, ({ callee, hits }) => (callee === null ? hits : 0));
      if (unnamed > 0) add(entry, entry.name, share(site, unnamed));
      for (const { callee, hits } of read) {
        if (callee === null) continue;
        const id = `${site.id}>${callee.symbol}`;
        add(entry, callee.name, { ...share(site, hits), id, call: { ...call, symbol: callee.symbol } });
      }
    }
  }
  const calls = [...rows.values()].map(({ heading, sites }) =>
    countedFunction({ ...heading, scope: { selected: sites.length, total: sites.length } }, sites, null),
  );
  return { ...profile, functions: [...profile.functions.filter((entry) => !isCallRow(entry)), ...calls] };
}
