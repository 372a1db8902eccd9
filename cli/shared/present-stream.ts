// Prints a run as it goes: a record for each event, and a result for each interval.

import type { LiveRun } from '../../src/counts/live-run';
import type { Profile } from '../../src/counts/profile';
import { documentOf } from '../../src/counts/shares';
import { csvHeading, csvRows, isoTime, withLastColumn } from '../../src/report/csv';
import { EVENT_FORMATS } from '../../src/report/events';
import { jsonLine } from '../../src/report/json';
import type { SourceFinder } from '../../src/report/source';
import { textReport } from '../../src/report/text';
import { periodText, runSummary, timeOfDayText } from '../../src/report/wording';
import { intervalsOf } from '../../src/run/streams';
import type { Destination } from './destination';
import { tell } from './program';

export interface StreamOptions {
  readonly format: keyof typeof EVENT_FORMATS;
  readonly interval: number | null;
  readonly events: boolean;
  readonly timeOfDay: boolean;
  readonly verbose: boolean;
  readonly findSource: SourceFinder;
}

function intervalText(period: Profile, isFirst: boolean, options: StreamOptions): string {
  const { format, verbose, findSource } = options;
  const ended = options.timeOfDay ? period.unixTime : undefined;
  if (format === 'json') return jsonLine({ type: 'interval', ...documentOf(period) });
  if (format === 'csv') {
    const [heading, rows] = [isFirst ? csvHeading(period) : '', csvRows(period)];
    return ended === undefined
      ? heading + rows
      : withLastColumn(heading, 'time_of_day') + withLastColumn(rows, isoTime(ended));
  }
  const title = `--- ${ended === undefined ? '' : `${timeOfDayText(ended, 3)}  `}${periodText(period)}`;
  return `${title}\n${textReport(period, verbose ? 'all' : 'interval', findSource)}\n`;
}

export async function presentStream(run: LiveRun, destination: Destination, options: StreamOptions): Promise<void> {
  const { format, interval, events, timeOfDay, verbose, findSource } = options;
  if (events) {
    const { heading, record } = EVENT_FORMATS[format];
    destination.append(heading(timeOfDay, run.pairsCalls));
    run.onEvents((batch) => {
      // Waiting for a slow reader would also hold up Ctrl-C, -d and the overhead guard.
      if (destination.isBackedUp) return false;
      destination.append(batch.map((event) => record(event, timeOfDay)).join(''));
      return true;
    });
  }
  let isFirst = true;
  for await (const period of interval === null ? [] : intervalsOf(run, interval)) {
    destination.append(intervalText(period, isFirst, options));
    isFirst = false;
    await destination.caughtUp();
  }
  await run.ended;
  const profile = await run.stop();

  // JSON and CSV get no total after their intervals: a script that adds up the records would count all twice.
  if (format === 'text') {
    destination.append(
      `${interval === null ? '\n' : '--- The whole run:\n'}${textReport(profile, verbose ? 'all' : 'summary', findSource)}`,
    );
  } else if (format === 'json' && interval === null) destination.append(jsonLine({ type: 'result', ...profile }));
  else if (format === 'csv' && events) for (const line of runSummary(profile)) tell('inlinetrace', line);
  destination.close();
}
