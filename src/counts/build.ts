// Turns a selection into a listing, and a selection with its counts into a profile.

import { hex } from '../base/text';
import type { SelectedFunction, Selection } from '../select/selection';
import { locationText } from '../sites/location-text';
import type { Note, Site } from '../sites/model';
import type { Counts, SiteCount } from './counts';
import type { Observations, Tally } from './observations';
import {
  type ListedFunction,
  type ListedProbe,
  type ListedSite,
  type Listing,
  type Observed,
  type Profile,
  type ProfileFunction,
  type ProfileSite,
  SCHEMA,
} from './profile';
import { countedFunction, isTallied, partition, sumOf } from './totals';

const NOT_ATTACHED: Note = { code: 'not-attached', text: 'The run ended before this site was attached.' };
const UNJUDGED: Note = { code: 'unjudged', text: '--where could not judge some hits, since a value was unreadable.' };
const UNPLACED_LOSS: Note = { code: 'lost-hits', text: 'The kernel lost hits, and cannot say at which sites.' };

const listedSites = new WeakMap<Site, ListedSite>();

function declarator(type: string, name: string): string {
  if (type.includes('(*)')) return type.replace('(*)', () => `(*${name})`);
  return type.endsWith('*') || name === '' ? `${type}${name}` : `${type} ${name}`;
}

/** The function's prototype, as C spells it. */
export function signatureOf(site: Site): string {
  const params = site.params.map((param) => declarator(param.type, param.name)).join(', ');
  return declarator(site.returnType, `${site.function.name}(${params || 'void'})`);
}

function listedProbe(
  site: Site,
  probe: { section: string; address: bigint; weight: number },
  via: ListedProbe['via'],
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

export function listedSite(site: Site): ListedSite {
  const known = listedSites.get(site);
  if (known !== undefined) return known;
  const { info } = site.image;
  const listed: ListedSite = {
    id: site.key,
    kind: site.kind,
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
  listedSites.set(site, listed);
  return listed;
}

function functionHeading(selected: SelectedFunction): Omit<ListedFunction, 'sites'> {
  return {
    name: selected.function.name,
    declared: selected.function.declared,
    signature: selected.sites.length > 0 ? signatureOf(selected.sites[0]) : null,
    chosenBy: selected.chosenBy,
    scope: { selected: selected.sites.length, total: selected.totalSites },
    caveats: selected.caveats,
    gaps: selected.gaps,
  };
}

function selectionHeading({ patterns, insideDepth, insideImplied }: Selection): Omit<Listing, 'functions' | 'notes'> {
  const depth = Number.isFinite(insideDepth) ? insideDepth : null;
  return { schema: SCHEMA, patterns, inside: insideDepth === 0 ? null : { depth, implied: insideImplied } };
}

export function buildListing(selection: Selection): Listing {
  return {
    ...selectionHeading(selection),
    notes: selection.notes,
    functions: selection.functions.map((selected) => ({
      ...functionHeading(selected),
      sites: selected.sites.map(listedSite),
    })),
  };
}

/** A site as it was last built. A live view builds a profile every second, in which most sites have not changed. */
interface SiteMemo {
  readonly site: Site;
  readonly listed: ListedSite;
  /** Those of `last.probes`, which has them only as text. */
  addresses: readonly bigint[];
  last: ProfileSite | null;
}

const memos = new WeakMap<SelectedFunction, { heading: Omit<ListedFunction, 'sites'>; sites: SiteMemo[] }>();

function isSameList<Item>(left: readonly Item[], right: readonly Item[]): boolean {
  return left.length === right.length && (left.length === 0 || left.every((item, index) => item === right[index]));
}

/** Gives the very same list as last time if no probe has changed. */
function countedProbes(memo: SiteMemo, { probes, hits: siteHits }: SiteCount): ProfileSite['probes'] {
  const before = memo.last?.probes ?? [];
  let arePlacedAlike = before.length === probes.length;
  let areCountedAlike = true;
  for (let index = 0; arePlacedAlike && index < probes.length; index++) {
    const { address, weight, via, hits } = probes[index];
    arePlacedAlike = address === memo.addresses[index] && weight === before[index].weight && via === before[index].via;
    areCountedAlike &&= before[index].hits === (siteHits === null ? null : hits);
  }
  if (arePlacedAlike && areCountedAlike) return before;
  if (!arePlacedAlike) memo.addresses = probes.map((probe) => probe.address);
  return probes.map((probe, index) => {
    const { address, section, weight, via } = arePlacedAlike ? before[index] : listedProbe(memo.site, probe, probe.via);
    const hits = siteHits === null ? null : probe.hits;
    return section === undefined ? { address, weight, via, hits } : { address, section, weight, via, hits };
  });
}

function countedSite(memo: SiteMemo, found: SiteCount | undefined, lossIsUnplaced: boolean): ProfileSite {
  const { listed, last } = memo;
  const count = found ?? { probes: [], hits: null, refused: null, caveats: listed.caveats, gaps: [], startedAt: 0 };
  const { hits, caveats, startedAt } = count;
  const probes = countedProbes(memo, count);
  const unreachable = hits === null && listed.unreachable;
  const refused = hits !== null || unreachable ? null : (count.refused ?? listed.refused ?? NOT_ATTACHED);
  const gaps = lossIsUnplaced && hits !== null ? [...count.gaps, UNPLACED_LOSS] : count.gaps;
  const isUnchanged = last?.probes === probes && last.hits === hits && last.refused === refused;
  if (isUnchanged && last.startedAt === startedAt && isSameList(last.caveats, caveats) && isSameList(last.gaps, gaps)) {
    return last;
  }
  const { id, kind, module, section, address, symbol, offset, frames, params } = listed;
  // biome-ignore format: spreading `listed` would be shorter, and several times slower
  memo.last = {
    id, kind, module, section, address, symbol, offset, frames, probes, params,
    caveats, refused, unreachable, hits, gaps, startedAt,
  };
  if (listed.hostName !== undefined) memo.last = { ...memo.last, hostName: listed.hostName };
  return memo.last;
}

/**
 * While a run counts, its tallies are read a moment after its counters and may be ahead of them. The later reading is
 * taken, so that no group outgrows its function. Which of several probes had the extra hits is not known.
 */
function caughtUp(site: ProfileSite, tallied: number): ProfileSite {
  if (tallied <= (site.hits ?? 0)) return site;
  const probes =
    site.probes.length === 1 ? [{ ...site.probes[0], hits: Math.floor(tallied / site.probes[0].weight) }] : site.probes;
  return { ...site, probes, hits: tallied };
}

function withObservations(counted: ProfileSite, observations: Observations, tallies: readonly Tally[]): ProfileSite {
  if (counted.hits === null) return counted;
  const untallied = observations.untallied.get(counted.id) ?? 0;
  const site = caughtUp(counted, sumOf(tallies, (tally) => tally.hits) + untallied);
  const verdicts = { rejected: 0, unjudged: 0, ...observations.verdicts.get(site.id), matched: site.hits ?? 0 };
  const isNewGap = verdicts.unjudged > 0 && !site.gaps.some((gap) => gap.code === UNJUDGED.code);
  return {
    ...site,
    gaps: isNewGap ? [...site.gaps, UNJUDGED] : site.gaps,
    ...(observations.where !== null && { verdicts }),
    ...(isTallied(observations) && {
      tallies: tallies.map(({ values, bucket, stack, hits }) => ({
        key: Object.fromEntries(observations.by.map((name, index) => [name, values[index]])),
        bucket,
        stack,
        hits,
      })),
      untallied,
    }),
  };
}

/** Whether hits were lost that no site owns up to. Then no count is known to be whole. */
function hasUnplacedLoss(counts: Counts): boolean {
  if (!counts.lostHits) return false;
  for (const count of counts.sites.values())
    if (count.gaps.some(({ code }) => code === UNPLACED_LOSS.code)) return false;
  return true;
}

export function buildProfile(selection: Selection, counts: Counts): Profile {
  const { observations } = counts;
  const observed: Observed | null = observations && {
    by: observations.by,
    hist: observations.hist,
    where: observations.where,
    stacks: observations.stacks,
  };
  const tallies = partition(observations?.tallies ?? [], (tally) => tally.siteKey);
  const lossIsUnplaced = hasUnplacedLoss(counts);
  const siteOf = (memo: SiteMemo): ProfileSite => {
    const { id } = memo.listed;
    const counted = countedSite(memo, counts.sites.get(id), lossIsUnplaced);
    return observations === null ? counted : withObservations(counted, observations, tallies.get(id) ?? []);
  };
  const functionOf = (selected: SelectedFunction): ProfileFunction => {
    let memo = memos.get(selected);
    if (memo === undefined) {
      const sites = selected.sites.map((site) => ({ site, listed: listedSite(site), addresses: [], last: null }));
      memo = { heading: functionHeading(selected), sites };
      memos.set(selected, memo);
    }
    return countedFunction(memo.heading, memo.sites.map(siteOf), observed);
  };
  const notes = new Map([...selection.notes, ...counts.notes].map((note) => [note.text, note]));
  return {
    ...selectionHeading(selection),
    kernel: counts.kernel,
    program: counts.program,
    start: 0,
    duration: counts.duration,
    phases: counts.phases,
    lostHits: counts.lostHits,
    overhead: counts.overhead,
    filters: counts.filters,
    observed,
    events: observations?.events ? { ...observations.events, skipped: observations.events.skipped ?? 0 } : null,
    notes: [...notes.values()],
    functions: selection.functions.map(functionOf),
  };
}
