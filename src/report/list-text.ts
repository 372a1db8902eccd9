// The text of `list`: each function's sites, and what a trace of them would refuse or doubt.

import { partition } from '../base/collections';
import { hex, plural, printable, withCommas } from '../base/text';
import { listedSite, signatureOf } from '../counts/listing';
import type { SiteTiming } from '../counts/observations';
import { isCallRow } from '../counts/totals';
import type { SelectedFunction, Selection } from '../select/selection';
import { locationText } from '../sites/location-text';
import type { Note, Probe, Site } from '../sites/model';
import { alignColumns } from './columns';
import { timingLines } from './latency-text';
import { callText, chainText, functionLabels, hostText, placeText, scopeText } from './wording';

/** With more functions than this from globs and `--inside`, those get a line each and no list of sites. */
const FEW_FUNCTIONS = 5;

type TimingOf = (site: Site) => SiteTiming | null;

interface Census {
  readonly inlined: number;
  readonly unreachable: number;
  readonly refusals: readonly Note[];
  readonly caveats: readonly Note[];
  readonly doubtful: number;
}

function censusOf(sites: readonly Site[]): Census {
  const reachable = sites.filter((site) => !site.unreachable);
  const counted = reachable.filter((site) => site.refused === null);
  return {
    inlined: sites.filter((site) => site.kind === 'inline').length,
    unreachable: sites.length - reachable.length,
    refusals: reachable.flatMap((site) => site.refused ?? []),
    caveats: counted.flatMap((site) => site.caveats),
    doubtful: counted.filter((site) => site.caveats.length > 0).length,
  };
}

/** Sites share a probe where they share an address. */
function probeCount(sites: readonly Site[]): number {
  const places = new Set<string>();
  for (const { image, probes, refused, unreachable } of sites) {
    if (refused !== null || unreachable) continue;
    for (const { section, address } of probes) places.add(`${address.toString(32)} ${image.info.name} ${section}`);
  }
  return places.size;
}

function troubles(census: Census): string[] {
  return [
    census.refusals.length > 0 ? `${withCommas(census.refusals.length)} refused` : '',
    census.doubtful > 0 ? `${withCommas(census.doubtful)} with caveats` : '',
    census.unreachable > 0 ? `${withCommas(census.unreachable)} in freed init code` : '',
  ].filter((part) => part !== '');
}

function summaryOf({ sites, totalSites }: SelectedFunction, census: Census): string {
  const extent = sites.length < totalSites ? `${withCommas(sites.length)} of ` : '';
  const kinds = `${withCommas(census.inlined)} inlined, ${withCommas(sites.length - census.inlined)} out of line`;
  return [
    `${extent}${plural(totalSites, sites[0]?.call ? 'call site' : 'site')}${sites[0]?.role ? '' : ` (${kinds})`}`,
    plural(probeCount(sites), 'probe'),
    ...troubles(census),
  ].join(', ');
}

function siteRow(site: Site): string[] {
  const listed = listedSite(site);
  const caveats = site.caveats.map(({ code }) => code).join(', ');
  const mark = site.unreachable ? 'unreachable' : site.refused === null ? caveats : `refused: ${site.refused.code}`;
  const chain = listed.frames?.length ? `in ${chainText(listed.frames)}` : '';
  return [hostText(listed), callText(listed), `${chain}${mark && `  [${mark}]`}`.trimStart()];
}

function argumentsText(site: Site, locations: Probe['locations']): string {
  const parts = site.params.map(({ name }, index) => {
    const location = locations[index] ?? null;
    return `${name} ${location === null ? 'unavailable' : locationText(location, site.image.info)}`;
  });
  return parts.length === 0 ? '' : `  ${parts.join(', ')}`;
}

function detailLines(site: Site, timing: SiteTiming | null): string[] {
  const place = ({ section, address }: Site | Probe): string =>
    site.image.info.kind === 'module' ? `${section}+${hex(address)}` : hex(address);
  const probeLine = (probe: Probe): string =>
    `probe ${place(probe)}${probe.weight === 1 ? '' : ` (weight ${probe.weight})`}${argumentsText(site, probe.locations)}`;
  const [first] = site.probes;
  const isProbedAtEntry = site.probes.length === 1 && first.address === site.address && first.section === site.section;
  const entry = `entry ${place(site)}${argumentsText(
    site,
    site.params.map(({ location }) => location),
  )}`;
  const calls = (site.frames?.length ?? 0) > 1 ? (site.frames ?? []) : [];
  return [
    ...(isProbedAtEntry ? [] : [entry]),
    ...site.probes.map(probeLine),
    ...(timing === null ? [] : timingLines(timing)),
    ...calls.map((frame) => `in ${frame.function.name} at ${placeText(frame) || 'an unknown line'}`),
  ].map((line) => `    ${printable(line)}`);
}

function noteLines(kind: string, notes: readonly Note[]): string[] {
  return [...partition(notes, (note) => note.code).values()].map(
    (alike) => `${kind} [${alike[0].code}] at ${plural(alike.length, 'site')}: ${alike[0].text}`,
  );
}

function doubtLines(census: Census, functions: readonly SelectedFunction[]): string[] {
  const whole = functions.flatMap(({ caveats, gaps }) => [
    ...caveats.map((note) => `Caveat [${note.code}]: ${note.text}`),
    ...gaps.map((note) => `Gap [${note.code}]: ${note.text}`),
  ]);
  return [...noteLines('Refused', census.refusals), ...noteLines('Caveat', census.caveats), ...new Set(whole)].map(
    printable,
  );
}

function functionText(selected: SelectedFunction, label: string, verbose: boolean, timingOf: TimingOf): string {
  const { sites } = selected;
  const census = censusOf(sites);
  const rows = alignColumns(sites.map(siteRow), ['left', 'left', 'left']);
  const signature = signatureOf(selected);
  const body = [
    ...(signature === null ? [] : [printable(signature)]),
    summaryOf(selected, census),
    ...rows.flatMap((row, index) => [
      `  ${row}`,
      ...(verbose ? detailLines(sites[index], timingOf(sites[index])) : []),
    ]),
    ...doubtLines(census, [selected]),
  ];
  const heading = printable(`${label}  ${placeText(selected.function.declared)}`.trimEnd());
  return `${heading}\n${body.map((line) => `  ${line}\n`).join('')}`;
}

function tableText(functions: readonly SelectedFunction[]): string {
  const rows = functions.map(({ function: { name, declared }, sites, totalSites }) => {
    const census = censusOf(sites);
    const counts = [census.inlined, census.refusals.length, census.doubtful].map((count) => withCommas(count));
    return [scopeText({ selected: sites.length, total: totalSites }), ...counts, name, placeText(declared)];
  });
  const heading = ['SITES', 'INLINED', 'REFUSED', 'CAVEATS', 'FUNCTION', 'DECLARED'];
  const lines = alignColumns([heading, ...rows], ['right', 'right', 'right', 'right', 'left', 'left']);
  return `${[...lines, ...doubtLines(censusOf(functions.flatMap(({ sites }) => sites)), functions)].join('\n')}\n`;
}

/** A paragraph at a time, since every site of a kernel makes more text than one string should hold. */
export function* listText(
  { functions }: Selection,
  verbose: boolean,
  timingOf: TimingOf = () => null,
): Iterable<string> {
  const labels = functionLabels(functions.map((selected) => selected.function));
  const found = functions.filter(({ chosenBy }) => chosenBy !== 'name');
  const tabled = new Set(!verbose && found.length > FEW_FUNCTIONS ? found : []);
  const gap = functions.length > 1 ? '\n' : '';
  for (const selected of functions.filter((each) => !tabled.has(each))) {
    const { name } = selected.function;
    const label = isCallRow(selected) ? `Calls of ${name}` : (labels.get(selected.function) ?? name);
    yield functionText(selected, label, verbose, timingOf) + gap;
  }
  if (tabled.size > 0) yield tableText(found) + gap;
  if (functions.length === 1) return;
  const sites = functions.flatMap((selected) => selected.sites);
  const census = censusOf(sites);
  const totals = [
    plural(functions.length, 'function'),
    plural(sites.length, 'site'),
    plural(probeCount(sites), 'probe'),
  ];
  yield `${[...totals, ...troubles(census)].join(', ')}${tabled.size > 0 ? ' (-v lists every site)' : ''}\n`;
}
