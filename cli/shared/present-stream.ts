// Prints a run as it goes: a record for each event, and a result for each interval.

import type { LiveRun } from '../../src/counts/live-run';
import type { Profile } from '../../src/counts/profile';
import { documentOf } from '../../src/counts/shares';
import { csvHeading, csvRows } from '../../src/report/csv';
import { EVENT_FORMATS } from '../../src/report/events';
import { jsonLine } from '../../src/report/json';
import type { SourceFinder } from '../../src/report/source';
import { textReport } from '../../src/report/text';
import { runSummary } from '../../src/report/wording';
import { intervalsOf } from '../../src/run/streams';
import type { Destination } from './destination';
import { tell } from './program';

export interface StreamOptions {
  readonly format: keyof typeof EVENT_FORMATS;
  readonly interval: number | null;
  readonly events: boolean;
  readonly verbose: boolean;
  readonly findSource: SourceFinder;
}

function intervalText(period: Profile, isFirst: boolean, { format, verbose, findSource }: StreamOptions): string {
  if (format === 'json') return jsonLine({ type: 'interval', ...documentOf(period) });
  if (format === 'csv') return (isFirst ? csvHeading(period) : '') + csvRows(period);
  return `${textReport(period, verbose ? 'all' : 'table', findSource)}\n`;
}

export async function presentStream(run: LiveRun, destination: Destination, options: StreamOptions): Promise<void> {
  const { format, interval, events, verbose, findSource } = options;
  if (events) {
    const { heading, callHeading, record } = EVENT_FORMATS[format];
    destination.append(run.pairsCalls ? callHeading : heading);
    run.onEvents((batch) => {
      // Waiting for a slow reader would also hold up Ctrl-C, -d and the overhead guard.
      if (destination.isBackedUp) return false;
      destination.append(batch.map(record).join(''));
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
      `${interval === null ? '\n' : 'The whole run:\n'}${textReport(profile, verbose ? 'all' : 'sites', findSource)}`,
    );
  } else if (format === 'json' && interval === null) destination.append(jsonLine({ type: 'result', ...profile }));
  else if (format === 'csv' && events) for (const line of runSummary(profile)) tell('inlinetrace', line);
  destination.close();
}
