// The text report: the run, a table of its functions, and each function's sites.

import { partition, sumOf } from '../base/collections';
import { plural, printable, withCommas } from '../base/text';
import type { Observed, Profile, ProfileFunction, ProfileSite } from '../counts/profile';
import { type Doubts, isCallRow, meanRate, totalsOf } from '../counts/totals';
import type { Note } from '../sites/model';
import { breakdownLines, indented } from './breakdown-text';
import { alignColumns } from './columns';
import { costLines } from './cost-text';
import { meanText, timingNoteLines } from './latency-text';
import { instructionTable, lineParagraph } from './lines-text';
import type { SourceFinder } from './source';
import { topText } from './top/text';
import {
  absenceText,
  callText,
  chainText,
  countSentence,
  functionLabels,
  hostText,
  missedSentence,
  percentText,
  placeText,
  plainProbeName,
  rankedFunctions,
  roundedText,
  runSummary,
  scopeText,
  secondsText,
} from './wording';

/** `table`: one line a function. `sites`: also the sites, with long runs of idle ones summed up. `all`: everything. */
export type Detail = 'table' | 'sites' | 'all';

/** Up to this many idle or refused sites of a function are listed; more are only counted. */
const FEW_SITES = 8;
const GROUPS_SHOWN = 50;

function tableLines(profile: Profile, labels: ReadonlyMap<ProfileFunction, string>): string[] {
  const isTimed = profile.observed?.latency === true;
  const rows = rankedFunctions(profile).map((entry) => {
    const totals = totalsOf(entry.sites, entry);
    const absence = absenceText(totals);
    const since = totals.firstStart > 0 ? ` (since ${secondsText(totals.firstStart)})` : '';
    return [
      absence ?? withCommas(entry.hits),
      absence === null ? entry.accuracy : '-',
      absence === null ? roundedText(meanRate(entry.sites, profile.duration)) : '-',
      ...(isTimed ? [entry.latency ? meanText(entry.latency) : '-'] : []),
      scopeText(entry.scope),
      percentText(entry.missedBySymbol, entry.hits),
      `${labels.get(entry)}${since}`,
    ];
  });
  const heading = [
    'HITS',
    'ACCURACY',
    'RATE/s',
    ...(isTimed ? ['MEAN'] : []),
    'SITES',
    `${plainProbeName(profile).toUpperCase()} WOULD MISS`,
    'FUNCTION',
  ];
  return alignColumns(
    [heading, ...rows],
    ['right', 'left', ...heading.slice(2, -1).map(() => 'right' as const), 'left'],
  );
}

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

function siteLines(entry: ProfileFunction, detail: Detail): string[] {
  const hit = entry.sites.filter((site) => site.hits).sort((left, right) => (right.hits ?? 0) - (left.hits ?? 0));
  const others: [ProfileSite[], string][] = [
    [entry.sites.filter((site) => site.hits === 0), 'with no hits'],
    [entry.sites.filter((site) => site.hits === null && !site.unreachable), 'refused'],
    [entry.sites.filter((site) => site.hits === null && site.unreachable), 'in freed init code'],
  ];
  const isTimed = entry.latency !== undefined;
  const isListed = (sites: readonly ProfileSite[]): boolean => detail === 'all' || sites.length <= FEW_SITES;
  const listed = [...hit, ...others.flatMap(([sites]) => (isListed(sites) ? sites : []))];
  const summed = others.flatMap(([sites, state]) =>
    isListed(sites) ? [] : `${plural(sites.length, 'site')} ${state}`,
  );
  return [
    ...alignColumns(
      listed.map((site) => siteRow(site, isTimed)),
      ['right', isTimed ? 'right' : 'left', 'left', 'left', 'left'],
    ),
    ...(summed.length > 0 ? [`Not listed: ${summed.join(', ')} (-v lists them).`] : []),
  ];
}

/** Each distinct refusal, gap and caveat once, with the number of sites that have it. */
export function noteLines(sites: readonly ProfileSite[], doubts: Doubts, observed: Observed | null): string[] {
  const noted = sites.filter((site) => site.refused !== null || site.gaps.length + site.caveats.length > 0);
  const counted = noted.filter((site) => site.hits !== null);
  const describe = (kind: string, notes: readonly Note[]): string[] =>
    [...partition(notes, (note) => note.code).values()].map((alike) => {
      const extent = sites.length > 1 ? ` at ${plural(alike.length, 'site')}` : '';
      const variety = alike.some((note) => note.text !== alike[0].text) ? ', for one' : '';
      return `${kind} [${alike[0].code}]${extent}${variety}: ${alike[0].text}`;
    });
  const refusals = noted.flatMap((site) => site.refused ?? []);
  const gaps = counted.flatMap((site) => site.gaps);
  const caveats = counted.flatMap((site) => site.caveats);
  const { firstStart, lastStart } = totalsOf(sites, doubts);
  return [
    ...describe('Refused', refusals),
    ...describe('Gap', gaps),
    ...(firstStart < lastStart ? [`Gap: some sites have counted only since ${secondsText(lastStart)}.`] : []),
    ...describe('Caveat', caveats),
    ...timingNoteLines(sites, observed),
    ...doubts.gaps.map((note) => `Gap [${note.code}]: ${note.text}`),
    ...doubts.caveats.map((note) => `Caveat [${note.code}]: ${note.text}`),
  ].map(printable);
}

function functionLines(entry: ProfileFunction, label: string, profile: Profile, detail: Detail): string[] {
  const totals = totalsOf(entry.sites, entry);
  const limit = detail === 'all' ? Number.POSITIVE_INFINITY : GROUPS_SHOWN;
  const breakdown = breakdownLines(entry, profile.observed, {
    bar: '#',
    barWidth: 40,
    limit,
    inProgram: profile.program !== null,
  });
  const heading = printable(`${label}  ${placeText(entry.declared)}`.trimEnd());
  if (detail === 'table') return breakdown.length > 0 ? [heading, ...indented(breakdown)] : [];
  const missed = totals.hits > 0 ? ` ${missedSentence(totals, profile)}.` : '';
  return [
    heading,
    ...indented([
      `${countSentence(totals, entry.scope, isCallRow(entry))}.${missed}`,
      ...indented(siteLines(entry, detail)),
      ...noteLines(entry.sites, entry, profile.observed),
      ...breakdown,
    ]),
  ];
}

export function textReport(profile: Profile, detail: Detail, findSource: SourceFinder = () => null): string {
  if (profile.paths !== undefined) return topText(profile, profile.paths, detail);
  const labels = functionLabels(profile.functions);
  const isSingle = profile.functions.length === 1;
  // The table has said all that there is to say of a function whose count is an exact zero.
  const isNotable = (entry: ProfileFunction): boolean =>
    entry.hits > 0 || entry.accuracy !== 'exact' || sumOf(entry.sites, (site) => site.verdicts?.rejected ?? 0) > 0;
  const hasLines = profile.functions.some(({ lines }) => lines !== undefined);
  const isShown = (entry: ProfileFunction): boolean =>
    hasLines ? entry.lines !== undefined && entry.chosenBy !== 'inside' : isNotable(entry);
  const paragraphs = [
    runSummary(profile).map(printable),
    hasLines
      ? instructionTable(profile, detail === 'all')
      : isSingle && detail !== 'table'
        ? []
        : tableLines(profile, labels),
    costLines(profile),
    ...rankedFunctions(profile)
      .filter((entry) => isSingle || detail === 'all' || isShown(entry))
      .map((entry) => [
        ...functionLines(entry, labels.get(entry) ?? entry.name, profile, detail),
        ...(detail === 'table' ? [] : indented(lineParagraph(entry, findSource))),
      ]),
  ];
  return paragraphs
    .filter((lines) => lines.length > 0)
    .map((lines) => `${lines.join('\n')}\n`)
    .join('\n');
}
