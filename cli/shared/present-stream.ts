// Prints a run as it goes: a record for each event, and a result for each interval.

import { buildProfile } from '../../src/counts/build';
import type { Counts } from '../../src/counts/counts';
import { profileSince } from '../../src/counts/periods';
import type { Profile } from '../../src/counts/profile';
import { csvHeading, csvRows } from '../../src/report/csv';
import { EVENT_FORMATS, placeEvent, sitesByKey } from '../../src/report/events';
import { jsonLine } from '../../src/report/json';
import type { LiveRun } from '../../src/report/live-run';
import { textReport } from '../../src/report/text';
import { runSummary } from '../../src/report/wording';
import type { Destination } from './destination';
import { tell } from './program';

export interface StreamOptions {
  readonly format: keyof typeof EVENT_FORMATS;
  readonly interval: number | null;
  readonly events: boolean;
  readonly verbose: boolean;
}

/** `-d 3 -i 1` leaves a sliver after the third interval, which is worth a result only if it has news. */
const SLIVER = 0.2;

/** The last checks of a run come after its last full interval, and may find losses or gaps where there is no hit. */
function hasNews(now: Profile, before: Profile): boolean {
  const factsOf = ({ lostHits, events, notes, functions }: Profile): string =>
    JSON.stringify([lostHits, events, notes, functions]);
  return factsOf(now) !== factsOf(before);
}

function intervalText(period: Profile, isFirst: boolean, { format, verbose }: StreamOptions): string {
  if (format === 'json') return jsonLine({ type: 'interval', ...period });
  if (format === 'csv') return (isFirst ? csvHeading(period) : '') + csvRows(period);
  return `${textReport(period, verbose ? 'all' : 'table')}\n`;
}

export async function presentStream(run: LiveRun, destination: Destination, options: StreamOptions): Promise<Profile> {
  const { format, interval, events, verbose } = options;
  // A write that fails inside a callback has to end the run like any other error.
  let fail: (error: unknown) => void = () => {};
  const failure = new Promise<never>((_, reject) => {
    fail = reject;
  });
  const emit = (text: () => string): void => {
    try {
      destination.append(text());
    } catch (error) {
      fail(error);
    }
  };

  // Waiting for a slow reader would also hold up Ctrl-C, -d and the overhead guard, so its events count as lost.
  let unprinted = 0;
  const profileOf = (counts: Counts): Profile => {
    const profile = buildProfile(run.selection, counts);
    if (profile.events === null) return profile;
    const { delivered, lost, skipped } = profile.events;
    return { ...profile, events: { delivered: delivered - unprinted, lost: lost + unprinted, skipped } };
  };

  if (events) {
    const { heading, record } = EVENT_FORMATS[format];
    const sites = sitesByKey(run.selection);
    emit(() => heading);
    run.onEvents((batch) => {
      if (destination.isBackedUp) unprinted += batch.length;
      else emit(() => batch.map((event) => record(placeEvent(event, sites))).join(''));
    });
  }

  let previous: Profile | null = null;
  const periodUpTo = (now: Profile): Profile => (previous === null ? now : profileSince(now, previous));
  const nextInterval = (): string => {
    const now = profileOf(run.counts());
    const text = intervalText(periodUpTo(now), previous === null, options);
    previous = now;
    return text;
  };
  const timer =
    interval === null ? undefined : setInterval(() => destination.isBackedUp || emit(nextInterval), interval * 1000);

  await Promise.allSettled([Promise.race([run.ended, failure])]);
  clearInterval(timer);
  const profile = profileOf(await run.stop());
  await Promise.race([failure, run.ended]);

  if (interval !== null) {
    const last = periodUpTo(profile);
    const isEmptySliver = previous !== null && last.duration < interval * SLIVER && !hasNews(profile, previous);
    if (!isEmptySliver) destination.append(intervalText(last, previous === null, options));
  }
  // JSON and CSV get no total after their intervals: a script that adds up the records would count all twice.
  if (format === 'text') {
    destination.append(
      `${interval === null ? '\n' : 'The whole run:\n'}${textReport(profile, verbose ? 'all' : 'sites')}`,
    );
  } else if (format === 'json' && interval === null) destination.append(jsonLine({ type: 'result', ...profile }));
  else if (format === 'csv' && events) for (const line of runSummary(profile)) tell('inlinetrace', line);
  destination.close();
  return profile;
}
