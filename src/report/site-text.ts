// A function's sites, as `-v` lists them.

import { withCommas } from '../base/text';
import type { ProfileFunction, ProfileSite } from '../counts/profile';
import { alignColumns } from './columns';
import { meanText } from './latency-text';
import { callText, chainText, hostText, secondsText } from './wording';

function siteRow(site: ProfileSite, isTimed: boolean): string[] {
  const notes = [...(site.refused === null ? [...site.caveats, ...site.gaps] : [site.refused])].map(({ code }) => code);
  if (site.probes.some((probe) => probe.via === 'breakpoint')) notes.push('hardware breakpoint');
  if (site.hits !== null && site.timing?.untimed) notes.push(`untimed: ${site.timing.untimed.code}`);
  notes.push(...(site.timing?.caveats ?? []).map(({ code }) => code).filter((code) => !notes.includes(code)));
  if (site.startedAt > 0) notes.push(`since ${secondsText(site.startedAt)}`);
  const chain = site.frames?.length ? `in ${chainText(site.frames)}` : '';
  return [
    site.hits === null ? (site.unreachable ? 'unreachable' : 'refused') : withCommas(site.hits),
    ...(isTimed ? [site.latency ? meanText(site.latency) : '-'] : []),
    hostText(site),
    callText(site),
    `${chain}${notes.length > 0 ? `  [${notes.join(', ')}]` : ''}`.trimStart(),
  ];
}

/** By hits; then those that were refused, and those in freed code. */
export function siteLines(entry: ProfileFunction): string[] {
  const rank = (site: ProfileSite): number => site.hits ?? (site.unreachable ? -2 : -1);
  const isTimed = entry.latency !== undefined;
  return alignColumns(
    entry.sites.toSorted((left, right) => rank(right) - rank(left)).map((site) => siteRow(site, isTimed)),
    ['right', isTimed ? 'right' : 'left', 'left', 'left', 'left'],
  );
}
