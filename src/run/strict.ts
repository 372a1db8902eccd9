// `--strict`: a result with a gap is a failure. A caveat is a doubt and not a gap, and fails only `--strict=exact`.

import { sumOf } from '../base/collections';
import { InlinetraceError } from '../base/error';
import { plural } from '../base/text';
import type { ListedSite, Listing, Profile, ProfileSite } from '../counts/profile';
import { bearingOf } from '../sites/notes';

/** The codes of the caveats that bear on the counts. In a plan, any of them may. */
function doubtsOf({ functions }: Listing | Profile): string[] {
  const sites = functions.flatMap((each): readonly (ListedSite | ProfileSite)[] => each.sites);
  const bearing = sites
    .filter(({ refused, unreachable }) => refused === null && !unreachable)
    .flatMap((site) => site.caveats.filter((note) => bearingOf(note, 'hits' in site ? site.hits : null) !== 'none'));
  return [...functions.flatMap(({ caveats }) => caveats), ...bearing].map(({ code }) => code);
}

/** Takes a result, or a plan, in which only refusals and missing metadata are known. */
export function requireComplete(result: Listing | Profile, level: true | 'exact'): void {
  const counted = 'lostHits' in result ? result : null;
  const refused = result.functions.flatMap(({ sites }) => sites).filter((site) => site.refused !== null).length;
  const countedSites = counted?.functions.flatMap(({ sites }) => sites) ?? [];
  const gaps = [...countedSites, ...result.functions].flatMap((each) => each.gaps);
  const lostHits = counted?.lostHits ?? 0;
  const lostEvents = counted?.events?.lost ?? 0;
  const ungrouped = sumOf(countedSites, ({ untallied }) => untallied ?? 0);
  const untimed = sumOf(countedSites, ({ timing, hits }) => (timing?.untimed ? (hits ?? 0) : 0));
  const lines = counted?.functions.flatMap((each) => each.lines ?? []) ?? [];
  const unknown = lines.filter(
    ({ line, hits, instructions }) => instructions === null || (line !== null && hits === null),
  ).length;
  const { lost: lostSamples = 0, untallied = 0 } = counted?.sampling ?? {};
  const causes = [
    ...(lostSamples > 0 ? [`${plural(lostSamples, 'sample')} lost`] : []),
    ...(untallied > 0 ? [`${plural(untallied, 'sample')} in no stack`] : []),
    ...(refused > 0 ? [`${plural(refused, 'site')} refused`] : []),
    ...(unknown > 0 ? [`${plural(unknown, 'line')} unknown`] : []),
    ...(lostHits > 0 ? [`${plural(lostHits, 'hit')} lost`] : []),
    ...(lostEvents > 0 ? [`${plural(lostEvents, 'event')} lost`] : []),
    ...(untimed > 0 ? [`${plural(untimed, 'hit')} untimed`] : []),
    ...(ungrouped > 0 ? [`${plural(ungrouped, 'hit')} in no group`] : []),
    ...new Set(gaps.map(({ code }) => code).filter((code) => !(lostHits > 0 && code === 'lost-hits'))),
  ];
  const doubts = level === 'exact' ? [...new Set(doubtsOf(result))] : [];
  if (causes.length === 0 && doubts.length === 0) return;
  if (causes.length === 0) {
    throw new InlinetraceError(
      'incomplete',
      `The result may not be exact (${doubts.join(', ')}). Plain --strict accepts a count with a caveat.`,
    );
  }
  const remedy = counted?.paths ? 'Lower -F' : 'Narrow the selection to what can be counted';
  throw new InlinetraceError(
    'incomplete',
    `The result is incomplete (${causes.join(', ')}). ${remedy}, or drop --strict.`,
  );
}
