// Durations, results and what is known against them, in words.

import { partition, sumOf } from '../base/collections';
import { errnoNameOf } from '../base/errno';
import { plural, withCommas } from '../base/text';
import type { SiteTiming } from '../counts/observations';
import type { Bucket, GroupKey, Latency, Observed, ProfileSite } from '../counts/profile';
import type { Note } from '../sites/model';
import { groupText, UNAVAILABLE } from './wording';

const UNITS = ['ns', 'us', 'ms', 's'];

/** Three digits and a unit: 980ns, 1.02us, 67.1ms. */
export function durationText(nanoseconds: number): string {
  let [scaled, unit] = [nanoseconds, 0];
  for (; scaled >= 999.5 && unit < UNITS.length - 1; unit++) scaled /= 1000;
  return `${scaled >= 100 || unit === 0 ? Math.round(scaled) : scaled.toPrecision(3)}${UNITS[unit]}`;
}

export function durationBucketText({ low, high }: Pick<Bucket, 'low' | 'high'>): string {
  if (low === null) return '(no room)';
  return low === high ? durationText(Number(low)) : `${durationText(Number(low))}..${durationText(Number(high) + 1)}`;
}

/** `-2 (ENOENT)`. A program's -1 says only that errno has the reason. */
export function resultText(value: string | null, inProgram: boolean): string {
  if (value === null) return UNAVAILABLE;
  const name = errnoNameOf(value);
  return name === null || (inProgram && name === 'EPERM') ? value : `${value} (${name})`;
}

export function resultGroupText(key: GroupKey, inProgram: boolean): string {
  return groupText('$retval' in key ? { ...key, $retval: resultText(key.$retval, inProgram) } : key);
}

/** The mean, with a `~` if it has a caveat. Never a number for calls that were not timed. */
export function meanText({ meanNanoseconds, untimed, unfinished, caveats }: Latency): string {
  if (meanNanoseconds === null) return untimed > 0 ? 'untimed' : unfinished > 0 ? 'unfinished' : '-';
  return `${caveats.length > 0 ? '~' : ''}${durationText(meanNanoseconds)}`;
}

export function latencySentence(latency: Latency): string {
  const { calls, unfinished, untimed, probeNanoseconds, totalNanoseconds } = latency;
  const probes = probeNanoseconds === null ? 'an unknown part' : `about ${durationText(probeNanoseconds)}`;
  return [
    plural(calls, 'call'),
    ...(calls > 0 ? [`mean ${meanText(latency)} (${probes} is the probes' own)`] : []),
    ...(calls > 0 ? [`total ${durationText(totalNanoseconds)}`] : []),
    ...(unfinished > 0 ? [`${withCommas(unfinished)} unfinished`] : []),
    ...(untimed > 0 ? [`${withCommas(untimed)} untimed`] : []),
  ].join(', ');
}

/** For `list -v` and a dry run. */
export function timingLines({ untimed, resultUnavailable, exits, ...region }: SiteTiming): string[] {
  const { instructions, callersInstructions, caveats } = region;
  const share = callersInstructions > 0 ? `, ${withCommas(callersInstructions)} of them the caller's` : '';
  const result = resultUnavailable === null ? '$retval available' : `$retval unavailable: ${resultUnavailable.text}`;
  if (untimed !== null) return [`untimed [${untimed.code}]: ${untimed.text}`];
  return [
    `timed to ${plural(exits, 'exit')} over ${plural(instructions, 'instruction')}${share}; ${result}`,
    ...caveats.map(({ code, text }) => `timing caveat [${code}]: ${text}`),
  ];
}

/** Each reason once. A site that is untimed and was never reached takes nothing from the result, and is left out. */
export function timingNoteLines(sites: readonly ProfileSite[], observed: Observed | null): string[] {
  const readsResult = observed !== null && [...observed.by, observed.hist, observed.where].join().includes('$retval');
  const reachedOf = (site: ProfileSite): number => (site.hits ?? 0) + (site.verdicts?.unjudged ?? 0);
  const reached = sites.filter((site) => reachedOf(site) > 0);
  const describe = (kind: string, reasonOf: (timing: SiteTiming) => Note | null): string[] => {
    const noted = reached.flatMap((site) => {
      const note = site.timing && reasonOf(site.timing);
      return note ? { note, hits: reachedOf(site) } : [];
    });
    return [...partition(noted, ({ note }) => note.code).values()].map((alike) => {
      const extent = `${plural(
        sumOf(alike, ({ hits }) => hits),
        'hit',
      )} at ${plural(alike.length, 'site')}`;
      const variety = alike.some(({ note }) => note.text !== alike[0].note.text) ? ', for one' : '';
      return `${kind} [${alike[0].note.code}], ${extent}${variety}: ${alike[0].note.text}`;
    });
  };
  return [
    ...describe('Untimed', ({ untimed }) => untimed),
    ...(readsResult ? describe('No $retval', (timing) => (timing.untimed ? null : timing.resultUnavailable)) : []),
  ];
}
