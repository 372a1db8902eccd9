// The text of `list`: each function's sites, and what a trace of them would refuse or doubt.

import { sumOf } from '../base/collections';
import { hex, plural, printable, withCommas } from '../base/text';
import { describeSite, signatureOf } from '../counts/listing';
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

/** The first note of a code, and how many sites have one. */
type NoteCounts = Map<string, { readonly text: string; count: number }>;

function countNote(counts: NoteCounts, { code, text }: Note): void {
  const known = counts.get(code);
  if (known === undefined) counts.set(code, { text, count: 1 });
  else known.count++;
}

/** Sums up sites without keeping them. */
class Census {
  sites = 0;
  inlined = 0;
  unreachable = 0;
  refused = 0;
  doubtful = 0;
  readonly refusals: NoteCounts = new Map();
  readonly caveats: NoteCounts = new Map();

  add(sites: readonly Site[]): this {
    this.sites += sites.length;
    for (const { kind, unreachable, refused, caveats } of sites) {
      if (kind === 'inline') this.inlined++;
      if (unreachable) this.unreachable++;
      else if (refused !== null) {
        this.refused++;
        countNote(this.refusals, refused);
      } else if (caveats.length > 0) {
        this.doubtful++;
        for (const note of caveats) countNote(this.caveats, note);
      }
    }
    return this;
  }
}

/** Sites share a probe where they share an address. */
class ProbePlaces {
  /** By image, then by section. */
  private readonly places = new Map<string, Map<string, Set<bigint>>>();

  add(sites: readonly Site[]): this {
    for (const { image, probes, refused, unreachable } of sites) {
      if (refused !== null || unreachable) continue;
      const sections = this.places.get(image.info.name) ?? new Map<string, Set<bigint>>();
      this.places.set(image.info.name, sections);
      for (const { section, address } of probes)
        sections.set(section, (sections.get(section) ?? new Set()).add(address));
    }
    return this;
  }

  get text(): string {
    const sets = [...this.places.values()].flatMap((sections) => [...sections.values()]);
    return plural(
      sumOf(sets, ({ size }) => size),
      'probe',
    );
  }
}

function troubles(census: Census): string[] {
  return [
    census.refused > 0 ? `${withCommas(census.refused)} refused` : '',
    census.doubtful > 0 ? `${withCommas(census.doubtful)} with caveats` : '',
    census.unreachable > 0 ? `${withCommas(census.unreachable)} in freed init code` : '',
  ].filter((part) => part !== '');
}

function summaryOf({ sites, totalSites }: SelectedFunction, census: Census): string {
  const extent = sites.length < totalSites ? `${withCommas(sites.length)} of ` : '';
  const kinds = `${withCommas(census.inlined)} inlined, ${withCommas(sites.length - census.inlined)} out of line`;
  return [
    `${extent}${plural(totalSites, sites[0]?.call ? 'call site' : 'site')}${sites[0]?.role ? '' : ` (${kinds})`}`,
    new ProbePlaces().add(sites).text,
    ...troubles(census),
  ].join(', ');
}

function siteRow(site: Site): string[] {
  const listed = describeSite(site);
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

function noteLines(kind: string, counts: NoteCounts): string[] {
  return [...counts].map(([code, { text, count }]) => `${kind} [${code}] at ${plural(count, 'site')}: ${text}`);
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
  const census = new Census().add(sites);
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

function tableText(functions: readonly SelectedFunction[], onSites: (sites: readonly Site[]) => void): string {
  const whole = new Census();
  const rows = functions.map(({ function: { name, declared }, sites, totalSites }) => {
    onSites(sites);
    whole.add(sites);
    const { inlined, refused, doubtful } = new Census().add(sites);
    const counts = [inlined, refused, doubtful].map((count) => withCommas(count));
    return [scopeText({ selected: sites.length, total: totalSites }), ...counts, name, placeText(declared)];
  });
  const heading = ['SITES', 'INLINED', 'REFUSED', 'CAVEATS', 'FUNCTION', 'DECLARED'];
  const lines = alignColumns([heading, ...rows], ['right', 'right', 'right', 'right', 'left', 'left']);
  return `${[...lines, ...doubtLines(whole, functions)].join('\n')}\n`;
}

/** A paragraph at a time, and in one pass over the functions, since a whole kernel's sites are too many to hold. */
export function* listText(
  { functions }: Selection,
  verbose: boolean,
  timingOf: TimingOf = () => null,
): Iterable<string> {
  const found = functions.filter(({ chosenBy }) => chosenBy !== 'name');
  const isTabled = !verbose && found.length > FEW_FUNCTIONS;
  const spelledOut = isTabled ? functions.filter(({ chosenBy }) => chosenBy === 'name') : functions;
  const labels = functionLabels(spelledOut.length === 0 ? [] : functions.map((selected) => selected.function));
  const gap = functions.length > 1 ? '\n' : '';
  const [census, probes] = [new Census(), new ProbePlaces()];
  const addToTotals = (sites: readonly Site[]): void => {
    census.add(sites);
    probes.add(sites);
  };
  for (const selected of spelledOut) {
    const { name } = selected.function;
    const label = isCallRow(selected) ? `Calls of ${name}` : (labels.get(selected.function) ?? name);
    addToTotals(selected.sites);
    yield functionText(selected, label, verbose, timingOf) + gap;
  }
  if (isTabled) yield tableText(found, addToTotals) + gap;
  if (functions.length === 1) return;
  const totals = [plural(functions.length, 'function'), plural(census.sites, 'site'), probes.text];
  yield `${[...totals, ...troubles(census)].join(', ')}${isTabled ? ' (-v lists every site)' : ''}\n`;
}
