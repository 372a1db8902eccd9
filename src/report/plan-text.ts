// The text of `attach --dry-run`.

import { plural, printable, withCommas } from '../base/text';
import { type ListedSite, MECHANISMS, type PlannedRun } from '../counts/profile';
import { alignColumns } from './columns';
import { timingLines } from './latency-text';
import { blockPlanLines, blockProbesOf } from './lines-text';
import { functionLabels, hostText } from './wording';

function siteRows(site: ListedSite): string[][] {
  const doubts = site.caveats.map(({ code }) => code).join(', ');
  if (site.unreachable) return [['-', '-', site.address, hostText(site), 'unreachable (freed init code)']];
  if (site.refused !== null) return [['-', '-', site.address, hostText(site), `refused: ${site.refused.text}`]];
  const entries = site.probes.map(({ via, weight, address }) => [
    via,
    weight > 0 ? `+${weight}` : `${weight}`,
    address,
    hostText(site),
    doubts && `caveat: ${doubts}`,
  ]);
  return [...entries, ...(site.timing ? timingLines(site.timing) : []).map((line) => ['', '', '', '', line])];
}

export function planText(listing: PlannedRun): string {
  const { filters } = listing.plan;
  const sites = listing.functions.flatMap((each) => each.sites);
  const refused = sites.filter((site) => site.refused !== null).length;
  const unreachable = sites.filter((site) => site.unreachable).length;
  const places = sites.flatMap(({ module, section, probes }) =>
    probes.map((probe) => [`${module} ${probe.section ?? section} ${probe.address}`, probe.via] as const),
  );
  const used = [...new Map([...blockProbesOf(listing.code ?? []), ...places]).values()];
  const probes = MECHANISMS.filter((via) => used.includes(via))
    .map((via) => plural(used.filter((each) => each === via).length, via))
    .join(' and ');
  const onExits = listing.plan.probes - used.length;
  const exits = sites.some(({ timing }) => timing) ? ` and ${withCommas(onExits)} more on their exits` : '';
  const labels = functionLabels(listing.functions);
  const lines = listing.functions.flatMap((each) => [
    printable(`${labels.get(each)}: ${plural(each.sites.length, 'site')}`),
    ...alignColumns(each.sites.flatMap(siteRows), ['left', 'right', 'left', 'left', 'left']).map((row) => `  ${row}`),
    '',
  ]);
  const summary =
    `A run would count ${plural(sites.length - refused - unreachable, 'site')} with ${probes || 'no probes'}${exits}, in ` +
    `${filters.join(', ') || 'the whole system'}; ${withCommas(refused)} refused, ${withCommas(unreachable)} unreachable.`;
  const implied = listing.inside?.implied ? ['The function is never inlined, so --inside=1 is implied.'] : [];
  const remarks = [summary, ...implied, ...listing.notes.map(({ text }) => `Note: ${text}`), 'Nothing was attached.'];
  return `${[...lines, ...blockPlanLines(listing.code ?? []), ...remarks.map(printable)].join('\n')}\n`;
}
