// CSV: one row a site, or a row for each of its groups and buckets, so that summing `hits` never counts a hit twice.

import { partition, sumOf } from '../base/collections';
import { printable } from '../base/text';
import type { Profile, ProfileFunction, ProfileSite, SiteTally } from '../counts/profile';
import { COST_COLUMNS, costCells } from './cost-text';
import { TOP_COLUMNS, topCells } from './top/csv-table';
import { bucketText, chainText, rankedFunctions, UNTALLIED, valueText } from './wording';

export type CsvCell = string | number | null;

/** A spreadsheet would run such a cell as a formula; a negative number is only a number. */
const FORMULA = /^\s*(?:[=+@]|-(?!\d+$))/;

function cellText(cell: CsvCell): string {
  if (typeof cell !== 'string') return String(cell ?? '');
  const text = printable(cell);
  // Some locales split cells at semicolons, also in a .csv file.
  if (!FORMULA.test(text)) return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  return `"'${text.replaceAll('"', '""')}"`;
}

export function csvLine(cells: readonly CsvCell[]): string {
  return `${cells.map(cellText).join(',')}\n`;
}

export function roundedSeconds(seconds: number): number {
  return Number(seconds.toFixed(6));
}

export function isoTime(unixTime: number): string {
  return new Date(unixTime * 1000).toISOString();
}

/** No cell holds a line break, so each line is a row. */
export function withLastColumn(lines: string, cell: string): string {
  return lines.replaceAll('\n', `,${cell}\n`);
}

const FUNCTION_COLUMNS = ['function', 'declared_file', 'declared_line', 'accuracy', 'sites_selected', 'sites_total'];
const SITE_COLUMNS =
  'kind module section address symbol offset call_file call_line chain status notes start seconds'.split(' ');

function tallyColumns({ observed }: Profile): string[] {
  return [
    ...(observed?.by.map((name) => `by:${name}`) ?? []),
    ...(observed?.hist ? [`hist:${observed.hist}`] : []),
    ...(observed?.latency ? ['latency', 'total_nanoseconds'] : []),
  ];
}

/** The bounds of the calls' durations and their sum, or why they have none. */
function latencyCells(alike: readonly SiteTally[]): CsvCell[] {
  const [{ duration, unfinished }] = alike;
  if (duration === undefined) return [unfinished ? 'unfinished' : 'untimed', null];
  return [bucketText(duration), sumOf(alike, (tally) => tally.duration?.nanoseconds ?? 0)];
}

export function csvHeading(profile: Profile): string {
  if (profile.paths !== undefined) return csvLine(TOP_COLUMNS);
  const unjudged = profile.observed?.where ? ['unjudged'] : [];
  return csvLine([
    ...FUNCTION_COLUMNS,
    'hits',
    ...tallyColumns(profile),
    ...unjudged,
    ...SITE_COLUMNS,
    ...(profile.sampling ? COST_COLUMNS : []),
  ]);
}

function siteCells(site: ProfileSite, entry: ProfileFunction, profile: Profile): CsvCell[] {
  const notes = [
    ...(site.refused ? [site.refused] : []),
    ...site.gaps,
    ...site.caveats,
    ...(site.hits !== null && site.timing?.untimed ? [site.timing.untimed] : []),
    ...(site.latency?.caveats ?? []),
    ...entry.gaps,
    ...entry.caveats,
  ];
  const call = site.frames?.[0];
  return [
    ...[site.kind, site.module, site.section, site.address, site.symbol, site.offset],
    ...[call?.file ?? null, call?.line ?? null, chainText(site.frames)],
    site.hits !== null ? 'counted' : site.unreachable ? 'unreachable' : 'refused',
    notes.map((note) => note.code).join(' '),
    roundedSeconds(profile.start + site.startedAt),
    roundedSeconds(profile.duration - site.startedAt),
  ];
}

/** The site's hits, split by the tally columns if there are any. Stacks have no column. */
function countCells(site: ProfileSite, profile: Profile): CsvCell[][] {
  const columns = tallyColumns(profile);
  if (columns.length === 0 || !site.hits) return [[site.hits, ...columns.map(() => null)]];
  const tallies = site.tallies ?? [];
  const identity = ({ key, bucket, duration, unfinished }: SiteTally): string =>
    JSON.stringify([key, bucket, duration?.low, unfinished]);
  const rows = [...partition(tallies, identity).values()].map((alike) => [
    sumOf(alike, (tally) => tally.hits),
    ...(profile.observed?.by ?? []).map((name) => valueText(alike[0].key[name])),
    ...(profile.observed?.hist ? [bucketText(alike[0].bucket ?? { low: null, high: null })] : []),
    ...(profile.observed?.latency ? latencyCells(alike) : []),
  ]);
  const rest = site.hits - sumOf(tallies, (tally) => tally.hits);
  const restCells = columns.map((column) =>
    column === 'total_nanoseconds' ? (site.untalliedNanoseconds ?? null) : UNTALLIED,
  );
  return rest > 0 ? [...rows, [rest, ...restCells]] : rows;
}

export function csvRows(profile: Profile): string {
  if (profile.paths !== undefined) return topCells(profile, profile.paths).map(csvLine).join('');
  const lines: string[] = [];
  const unjudgedCells = (count: CsvCell): CsvCell[] => (profile.observed?.where ? [count] : []);
  for (const entry of rankedFunctions(profile)) {
    const { name, declared, accuracy, scope } = entry;
    const functionCells = [name, declared?.file ?? null, declared?.line ?? null, accuracy, scope.selected, scope.total];
    const cost = profile.sampling ? costCells(entry) : [];
    for (const site of entry.sites) {
      const place = siteCells(site, entry, profile);
      countCells(site, profile).forEach((count, index) => {
        const unjudged = index === 0 ? (site.verdicts?.unjudged ?? null) : 0;
        lines.push(csvLine([...functionCells, ...count, ...unjudgedCells(unjudged), ...place, ...cost]));
      });
    }
    if (entry.sites.length === 0) {
      const blanks = [null, ...tallyColumns(profile).map(() => null), ...unjudgedCells(null)];
      const status = SITE_COLUMNS.map((column) => (column === 'status' ? 'no-sites' : null));
      lines.push(csvLine([...functionCells, ...blanks, ...status, ...cost]));
    }
  }
  return lines.join('');
}
