// How names, places and figures are put into words, alike in every output. The results are not yet `printable`.

import { partition } from '../base/collections';
import { compareText, hex, plural, withCommas } from '../base/text';
import { isInlineFrame, type StackFrame, type Value } from '../counts/observations';
import type {
  Bucket,
  ChainFrame,
  GroupKey,
  ListedFunction,
  ListedSite,
  Profile,
  ProfileFunction,
} from '../counts/profile';
import type { Sampling } from '../counts/sampling';
import { isCallRow, siteCensus, type Totals } from '../counts/totals';

export const UNAVAILABLE = '(unavailable)';
export const UNTALLIED = '(not tallied: map full)';
export const NO_STACK = '(stack unavailable)';

/** Of a text report. An `interval` leaves the explanations to the report of the whole run, and `all` is `-v`. */
export type Detail = 'interval' | 'summary' | 'all';

/** Names that tell the functions apart: unrelated ones that share a name get their file, as in a pattern. Real calls are `f()`. */
export function functionLabels<
  Entry extends Pick<ListedFunction, 'name' | 'declared'> & Parameters<typeof isCallRow>[0],
>(functions: readonly Entry[]): Map<Entry, string> {
  const labels = new Map<Entry, string>();
  const nameOf = (entry: Entry): string =>
    isCallRow(entry) && !entry.name.startsWith('(') ? `${entry.name}()` : entry.name;
  for (const [name, namesakes] of partition(functions, nameOf)) {
    for (const [file, neighbours] of partition(namesakes, (entry) => entry.declared?.file ?? '?')) {
      for (const entry of neighbours) {
        const line = neighbours.length > 1 ? `:${entry.declared?.line}` : '';
        labels.set(entry, namesakes.length > 1 ? `${name}@${file}${line}` : name);
      }
    }
  }
  return labels;
}

/** The functions that were asked for, then the calls inlined into them; each kind by hits. */
export function rankedFunctions(profile: Profile): ProfileFunction[] {
  const tier = (entry: ProfileFunction): number => (entry.chosenBy === 'inside' ? 1 : 0);
  return profile.functions.toSorted(
    (left, right) => tier(left) - tier(right) || right.hits - left.hits || compareText(left.name, right.name),
  );
}

export function placeText(place: { readonly file: string | null; readonly line: number | null } | null): string {
  if (place === null || place.file === null) return '';
  return place.line === null ? place.file : `${place.file}:${place.line}`;
}

export function moduleSuffix(module: string | null): string {
  return module === null || module === 'vmlinux' ? '' : ` [${module}]`;
}

/** `do_fsync+0x31`, `ext4_sync_file+0x12 [ext4]`. */
export function hostText(site: ListedSite): string {
  const place = site.symbol === null ? site.address : `${site.hostName ?? site.symbol}+${hex(site.offset ?? 0)}`;
  return site.probes[0]?.via === 'uprobe' ? place : place + moduleSuffix(site.module);
}

/** The line that makes the call. */
export function callText(site: ListedSite): string {
  if (site.call !== undefined) {
    const kind = `${site.call.indirect ? 'indirect ' : ''}${site.call.tail ? 'tail ' : ''}call`;
    return `${kind} ${placeText(site.frames?.[0] ?? null)}`.trimEnd();
  }
  return site.kind === 'outline' ? 'out of line' : placeText(site.frames?.[0] ?? null) || 'inlined';
}

/** From the inline parent out to the host. */
export function chainText(frames: readonly ChainFrame[] | null): string {
  return (frames ?? []).map((frame) => frame.name).join(' < ');
}

export function stackFrameText(frame: StackFrame): string {
  const place = frame.offset === null ? '' : `+${hex(frame.offset)}`;
  const name = `${frame.name}${isInlineFrame(frame) ? ' (inlined)' : place}`;
  return `${name}${moduleSuffix(frame.module)}  ${placeText(frame)}`.trimEnd();
}

export function valueText(value: Value): string {
  return value ?? UNAVAILABLE;
}

export function groupText(key: GroupKey): string {
  return Object.entries(key)
    .map(([name, value]) => `${name}=${valueText(value)}`)
    .join(' ');
}

export function bucketText({ low, high }: Pick<Bucket, 'low' | 'high'>): string {
  return low === null ? UNAVAILABLE : low === high ? low : `${low}..${high}`;
}

/** What stands in place of a count when nothing was counted, so that it is never taken for a zero. */
export function absenceText(totals: Totals): string | null {
  if (totals.counted > 0) return null;
  return totals.refused > 0 ? 'refused' : totals.unreachable > 0 ? 'unreachable' : 'no sites';
}

export function isSubset({ scope }: Pick<ListedFunction, 'scope'>): boolean {
  return scope.selected < scope.total;
}

/** "2", or "2 of 409" for a subset. */
export function scopeText({ selected, total }: ListedFunction['scope']): string {
  return selected < total ? `${withCommas(selected)} of ${withCommas(total)}` : withCommas(selected);
}

/** Never rounds to 0% or 100% what is not. */
export function percentText(part: number, whole: number): string {
  if (whole <= 0) return '-';
  if (part === 0 || part === whole) return part === 0 ? '0%' : '100%';
  const percent = (100 * part) / whole;
  return percent < 0.1 ? '<0.1%' : percent > 99.9 && percent < 100 ? '>99.9%' : `${percent.toFixed(1)}%`;
}

/** A row may run several times in one call of its parent. */
export function shareText(weight: number, whole: number): string {
  if (Math.abs(weight - whole) <= 1e-9 * whole) return '100%';
  return whole > 0 && weight > whole ? `${roundedText(weight / whole)}x` : percentText(weight, whole);
}

/** `12`, `>=12` or `~12`. */
export function markedHits({ hits, accuracy }: Pick<Totals, 'hits' | 'accuracy'>): string {
  return { exact: '', 'lower-bound': '>=', approximate: '~' }[accuracy] + withCommas(hits);
}

/** Local time, as `14:03:21.250`. */
export function timeOfDayText(unixTime: number, decimals: number): string {
  const seconds = Math.floor(unixTime);
  const fraction = String(Math.floor((unixTime - seconds) * 10 ** decimals)).padStart(decimals, '0');
  return `${new Date(seconds * 1000).toTimeString().slice(0, 8)}.${fraction}`;
}

/** About three digits: 0.25, 12.5, 980, 12.3k, 4.56M. */
export function roundedText(value: number): string {
  if (value === 0) return '0';
  if (value < 0.01) return '<0.01';
  let scaled = value;
  let unit = 0;
  for (; scaled >= 999.5 && unit < 5; unit++) scaled /= 1000;
  return `${Number(scaled.toPrecision(scaled < 0.1 ? 1 : scaled < 1 ? 2 : 3))}${' kMGTP'[unit].trim()}`;
}

/** Hits for each call of another function: 2, 0.25, 0.0004. Never rounds to 1 what is not. */
export function ratioText(ratio: number): string {
  if (ratio >= 100) return withCommas(Math.round(ratio));
  if (ratio > 0 && ratio < 0.0001) return '<0.0001';
  const rounded = Number(ratio.toPrecision(3));
  if (rounded === 1 && Math.abs(ratio - 1) > 1e-9) return ratio < 1 ? '>0.999' : '1.00';
  return String(Number(rounded.toFixed(4)));
}

export function secondsText(seconds: number): string {
  if (seconds < 60) return `${seconds.toFixed(seconds < 1 ? 2 : 1)}s`;
  const twoDigits = (value: number): string => String(Math.floor(value)).padStart(2, '0');
  const rest = `m${twoDigits(seconds % 60)}s`;
  return seconds < 3600
    ? `${Math.floor(seconds / 60)}${rest}`
    : `${Math.floor(seconds / 3600)}h${twoDigits((seconds / 60) % 60)}${rest}`;
}

/** About three digits: 870ns, 20.4us, 1.02ms, 12.5s. */
export function cpuTimeText(nanoseconds: number): string {
  let scaled = nanoseconds;
  let unit = 0;
  for (; scaled >= 999.5 && unit < 3; unit++) scaled /= 1000;
  return `${scaled >= 999.5 ? withCommas(Math.round(scaled)) : Number(scaled.toPrecision(3))}${['ns', 'us', 'ms', 's'][unit]}`;
}

export function samplingText({ event, hz, samples, lost, idle, untallied, cutShort }: Sampling): string {
  return [
    `${plural(samples, 'sample')} of ${event} at ${withCommas(hz)} Hz`,
    `${withCommas(lost)} lost`,
    ...(untallied > 0 ? [`${withCommas(untallied)} not tallied (map full)`] : []),
    ...(cutShort > 0 ? [`${withCommas(cutShort)} with callers missing`] : []),
    ...(idle > 0 ? [`${withCommas(idle)} more idle`] : []),
  ].join(', ');
}

/** What a tracer that knows only symbols would use on this target. */
export function plainProbeName(profile: Profile): string {
  return profile.program === null ? 'kprobe' : 'uprobe';
}

export function targetText(profile: Pick<Profile, 'kernel' | 'program'>): string {
  return `${profile.program === null ? '' : `${profile.program} on `}Linux ${profile.kernel}`;
}

export function periodText({ start, duration }: Profile): string {
  return start > 0 ? `${secondsText(duration)} from ${secondsText(start)}` : secondsText(duration);
}

export function tasksText(profile: Pick<Profile, 'filters'>): string {
  return profile.filters.join(', ') || 'all tasks';
}

export function overheadText({ overhead }: Profile): string {
  if (overhead === null) return 'unknown';
  return overhead.percent < 0.01 ? '<0.01%' : `~${roundedText(overhead.percent)}%`;
}

export function insideText({ inside }: Profile): string | null {
  if (inside === null) return null;
  if (inside.implied) return 'Never inlined, so --inside=1 is implied: the calls inlined into it are counted too.';
  return `With the calls inlined inside, to ${inside.depth === null ? 'any depth' : `depth ${inside.depth}`}.`;
}

export function eventsText({ events }: Profile): string | null {
  if (events === null) return null;
  const skipped = events.skipped > 0 ? `, ${withCommas(events.skipped)} past --max-events` : '';
  return `${plural(events.delivered, 'event')} delivered, ${withCommas(events.lost)} lost${skipped}`;
}

/** The facts of a run, a line each, for a report in any format. An interval has only those that can change. */
export function runSummary(profile: Profile, detail: Detail = 'summary'): string[] {
  const isWhole = detail !== 'interval';
  const { counted, refused, unreachable } = siteCensus(profile);
  const { lostHits } = profile;
  const health = [
    `${plural(counted, 'site')} attached`,
    `${withCommas(refused)} refused`,
    unreachable > 0 ? `${withCommas(unreachable)} unreachable` : null,
    lostHits === null ? 'lost hits unknown' : `${plural(lostHits, 'hit')} lost`,
    `overhead ${overheadText(profile)}`,
  ];
  return [
    isWhole ? `${targetText(profile)}, ${periodText(profile)}, ${tasksText(profile)}` : null,
    profile.sampling === undefined ? null : samplingText(profile.sampling),
    profile.paths && profile.functions.length === 0 ? null : health.filter((part) => part !== null).join(', '),
    eventsText(profile),
    isWhole ? insideText(profile) : null,
    isWhole && profile.functions.some(isCallRow)
      ? 'Real calls, written f(), are counted where this code makes them.'
      : null,
    ...profile.notes.map((note) => `Note: ${note.text}`),
  ].filter((line) => line !== null);
}

/** "1,000 hits in total (exact)". A subset's count is never called a total. */
export function countSentence(totals: Totals, scope: ListedFunction['scope'], areCalls = false): string {
  if (totals.counted === 0) {
    if (totals.refused > 0) return `Not counted: ${plural(totals.refused, 'site')} refused`;
    return totals.unreachable > 0 ? 'Not counted: only in init code, which has been freed' : 'No sites';
  }
  const extent = areCalls
    ? `at ${plural(scope.selected, 'call site')}`
    : isSubset({ scope })
      ? `at ${scopeText(scope)} sites`
      : 'in total';
  const qualifier = { exact: '', 'lower-bound': 'At least ', approximate: 'About ' }[totals.accuracy];
  return `${qualifier}${plural(totals.hits, 'hit')} ${extent} (${totals.accuracy})`;
}

export function missedSentence(totals: Totals, profile: Profile): string {
  const share = `${withCommas(totals.missedBySymbol)} (${percentText(totals.missedBySymbol, totals.hits)})`;
  return `A plain ${plainProbeName(profile)} would have missed ${totals.missedBySymbol === 0 ? 'none' : share}`;
}
