// Why counts are in doubt: the codes beside a row, and the sentences that explain them.

import { partition } from '../base/collections';
import { plural, printable } from '../base/text';
import type { Observed, Profile, ProfileSite } from '../counts/profile';
import { type Doubts, NO_DOUBTS, totalsOf } from '../counts/totals';
import type { Note } from '../sites/model';
import { bearingOf } from '../sites/notes';
import { doubtsOf, sitesOf, type TreeNode } from './call-tree';
import { timingNoteLines } from './latency-text';
import { secondsText } from './wording';

/** One sentence for each code. `extentOf` says how many have it. */
function explained(kind: string, notes: readonly Note[], extentOf: (count: number) => string = () => ''): string[] {
  return [...partition(notes, (note) => note.code).values()].map((alike) => {
    const variety = alike.some((note) => note.text !== alike[0].text) ? ', for one' : '';
    return printable(`${kind} [${alike[0].code}]${extentOf(alike.length)}${variety}: ${alike[0].text}`);
  });
}

function siteNoteLines(
  sites: readonly ProfileSite[],
  caveats: readonly Note[],
): Record<'missing' | 'caveats', string[]> {
  const extentOf = (count: number): string => (sites.length > 1 ? ` at ${plural(count, 'site')}` : '');
  const refusals = sites.flatMap((site) => site.refused ?? []);
  const gaps = sites.flatMap((site) => (site.hits === null ? [] : site.gaps));
  return {
    missing: [...explained('Refused', refusals, extentOf), ...explained('Gap', gaps, extentOf)],
    caveats: explained('Caveat', caveats, extentOf),
  };
}

function lateStartLines(parts: readonly (readonly ProfileSite[])[]): string[] {
  const late = parts.map((sites) => totalsOf(sites, NO_DOUBTS)).find((each) => each.firstStart < each.lastStart);
  return late === undefined ? [] : [`Gap: some sites have counted only since ${secondsText(late.lastStart)}.`];
}

/** Each distinct refusal, gap and caveat of one function or row, with the number of sites that have it. */
export function noteLines(sites: readonly ProfileSite[], doubts: Doubts, observed: Observed | null): string[] {
  const { missing, caveats } = siteNoteLines(
    sites,
    sites.flatMap((site) => (site.hits === null ? [] : site.caveats)),
  );
  return [
    ...missing,
    ...lateStartLines([sites]),
    ...caveats,
    ...timingNoteLines(sites, observed).map(printable),
    ...doubts.gaps.flatMap((note) => explained('Gap', [note])),
    ...doubts.caveats.flatMap((note) => explained('Caveat', [note])),
  ];
}

function bearingCaveats({ hits, caveats }: ProfileSite): Note[] {
  return hits === null ? [] : caveats.filter((caveat) => bearingOf(caveat, hits) !== 'none');
}

function latencyCaveats({ latency }: Pick<ProfileSite, 'latency'>): readonly Note[] {
  return latency?.caveats ?? [];
}

/** What stands beside a row, to be looked up in `doubtLines`. */
export function doubtCodes(node: TreeNode): string[] {
  const { gaps, caveats } = doubtsOf(node);
  const ofSite = (site: ProfileSite): Note[] =>
    site.hits === null ? [site.refused ?? []].flat() : [...site.gaps, ...bearingCaveats(site), ...latencyCaveats(site)];
  return [...new Set([...sitesOf(node).flatMap(ofSite), ...gaps, ...caveats].map(({ code }) => code))];
}

/** Each doubt once: all that kept hits from being counted, and the caveats of the rows that are shown. */
export function doubtLines({ functions, observed }: Profile, shown: readonly TreeNode[]): string[] {
  const sites = functions.flatMap((entry) => entry.sites);
  const shownSites = [...new Set(shown.flatMap(sitesOf))];
  const { missing, caveats } = siteNoteLines(sites, shownSites.flatMap(bearingCaveats));
  const gaps = new Map(functions.flatMap((entry) => entry.gaps).map((note) => [note.text, note]));
  return [
    ...missing,
    ...[...gaps.values()].flatMap((note) => explained('Gap', [note])),
    ...lateStartLines(shown.map(sitesOf)),
    ...caveats,
    ...explained(
      'Caveat',
      shown.flatMap((node) => doubtsOf(node).caveats),
    ),
    ...timingNoteLines(sites, observed).map(printable),
    ...explained('Timing caveat', [
      ...shownSites.flatMap(latencyCaveats),
      ...functions.flatMap(({ groups = [] }) => groups.flatMap(latencyCaveats)),
    ]),
  ];
}
