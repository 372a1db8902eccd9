// The part of a result that the metadata alone gives: what `list` prints, and what a run then adds its counts to.

import { hex } from '../base/text';
import type { SelectedFunction, Selection } from '../select/selection';
import { locationText } from '../sites/location-text';
import type { Site } from '../sites/model';
import {
  type ListedFunction,
  type ListedProbe,
  type ListedSite,
  type Listing,
  type ProbeMechanism,
  SCHEMA,
} from './profile';

const listedSites = new WeakMap<Site, ListedSite>();

function declarator(type: string, name: string): string {
  if (type.includes('(*)')) return type.replace('(*)', () => `(*${name})`);
  return type.endsWith('*') || name === '' ? `${type}${name}` : `${type} ${name}`;
}

/** The function's prototype, as C spells it. A source line has none. */
export function signatureOf({ sites: [site] }: SelectedFunction): string | null {
  if (site === undefined || site.role !== undefined) return null;
  if (site.caveats.some(({ code }) => code === 'minimal-debug-info')) return `${site.function.name}(?)`;
  const params = site.params.map((param) => declarator(param.type, param.name)).join(', ');
  return declarator(site.returnType, `${site.function.name}(${params || 'void'})`);
}

export function listedProbe(
  site: Site,
  probe: { section: string; address: bigint; weight: number },
  via: ProbeMechanism,
): ListedProbe {
  const address = hex(probe.address);
  const { section, weight } = probe;
  return section === site.section ? { address, weight, via } : { address, section, weight, via };
}

/** C++ and Rust symbols are too long to read. A clone's or a cold part's suffix is kept. */
function demangledHost({ host, frames, function: own }: Site): Pick<ListedSite, 'hostName'> {
  if (host === null || frames === null || !/^_[ZR]/.test(host.symbol)) return {};
  const suffix = /(\.(cold|[a-z_]+\.\d+))+$/.exec(host.symbol)?.[0] ?? '';
  return { hostName: (frames.at(-1)?.function ?? own).name + suffix };
}

export function describeSite(site: Site): ListedSite {
  const { info } = site.image;
  return {
    id: site.key,
    kind: site.kind,
    ...(site.role && { role: site.role }),
    ...(site.call && { call: site.call }),
    module: info.name,
    section: site.section,
    address: hex(site.address),
    symbol: site.host?.symbol ?? null,
    ...demangledHost(site),
    offset: site.host?.offset ?? null,
    frames: site.frames?.map(({ function: { name }, file, line, column }) => ({ name, file, line, column })) ?? null,
    probes: site.probes.map((probe) => listedProbe(site, probe, info.kind === 'program' ? 'uprobe' : 'kprobe')),
    params: site.params.map(({ name, type, location }) => ({
      name,
      type,
      location: location === null ? null : locationText(location, info),
    })),
    caveats: site.caveats,
    refused: site.unreachable ? null : site.refused,
    unreachable: site.unreachable,
  };
}

/** The same, remembered: a run asks for it at each event and each reading. */
export function listedSite(site: Site): ListedSite {
  const known = listedSites.get(site);
  if (known !== undefined) return known;
  const listed = describeSite(site);
  listedSites.set(site, listed);
  return listed;
}

export function functionHeading(selected: SelectedFunction): Omit<ListedFunction, 'sites'> {
  return {
    name: selected.function.name,
    declared: selected.function.declared,
    signature: signatureOf(selected),
    chosenBy: selected.chosenBy,
    scope: { selected: selected.sites.length, total: selected.totalSites },
    caveats: selected.caveats,
    gaps: selected.gaps,
  };
}

export function selectionHeading({
  patterns,
  insideDepth,
  insideImplied,
}: Selection): Omit<Listing, 'functions' | 'notes'> {
  const depth = Number.isFinite(insideDepth) ? insideDepth : null;
  return { schema: SCHEMA, patterns, inside: insideDepth === 0 ? null : { depth, implied: insideImplied } };
}

export function buildListing(selection: Selection): Listing {
  return {
    ...selectionHeading(selection),
    notes: selection.notes,
    functions: selection.functions.map((selected) => ({
      ...functionHeading(selected),
      sites: selected.sites.map(describeSite),
    })),
  };
}
