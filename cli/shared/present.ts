// Shows a run as the flags ask: one final result, a stream of intervals or events, or the TUI.

import { InlinetraceError } from '../../src/base/error';
import { plural, printable } from '../../src/base/text';
import { buildProfile } from '../../src/counts/build';
import type { Profile } from '../../src/counts/profile';
import { siteCensus } from '../../src/counts/totals';
import { type FileFormat, renderProfile } from '../../src/report/formats';
import { type LiveRun, type Progress, progressText } from '../../src/report/live-run';
import { Destination } from './destination';
import type { OutputFlags } from './output-flags';
import { tell } from './program';
import { checkSourceDirectory, tuiFiles } from './tui-files';

export interface RunShape {
  /** `-i`, in seconds. */
  readonly interval: number | null;
  readonly events: boolean;
  readonly hasCommand: boolean;
}

const PROGRESS_MILLISECONDS = 80;
const CLEAR_LINE = '\r\x1b[K';

export class Presenter {
  /** Whether stdout carries something that a traced command's output would spoil. */
  readonly ownsStdout: boolean;
  private readonly destination: Destination;
  private shownStep: { readonly step: string; readonly time: number } | null = null;

  /** Throws if the flags do not go together, or the output cannot be written. */
  constructor(
    private readonly flags: OutputFlags,
    private readonly shape: RunShape,
  ) {
    this.destination = new Destination(flags, !shape.hasCommand);
    checkSourceDirectory(flags.source);
    const { format, path } = this.destination;
    this.ownsStdout = path === null && format !== 'text';
    const streamFlag = shape.events ? '--events' : shape.interval !== null ? '-i' : null;
    if (streamFlag !== null && !['tui', 'text', 'json', 'csv'].includes(format)) {
      const remedy = `Drop ${streamFlag}, or use text, json or csv.`;
      throw new InlinetraceError('usage', `A ${format} file holds one result, and ${streamFlag} makes many. ${remedy}`);
    }
    if (format === 'csv' && shape.events && shape.interval !== null) {
      throw new InlinetraceError('usage', 'One CSV table cannot hold both events and intervals. Drop -i or --events.');
    }
  }

  /** Keeps one line on stderr up to date, if that is a terminal. */
  readonly progress: Progress = (step, done, total) => {
    if (!process.stderr.isTTY || process.env.TERM === 'dumb') return;
    const time = performance.now();
    if (this.shownStep?.step === step && time - this.shownStep.time < PROGRESS_MILLISECONDS) return;
    this.shownStep = { step, time };
    process.stderr.write(
      CLEAR_LINE + printable(progressText(step, done, total)).slice(0, (process.stderr.columns || 80) - 1),
    );
  };

  clearProgress(): void {
    if (this.shownStep !== null) process.stderr.write(CLEAR_LINE);
    this.shownStep = null;
  }

  /** Shows the run until it ends or the user leaves, stops it, and gives what it counted. */
  async present(run: LiveRun): Promise<Profile> {
    this.clearProgress();
    const { format } = this.destination;
    const { interval, events, hasCommand } = this.shape;
    if (format === 'tui') {
      const { showLive } = await import('../../src/tui/app');
      return showLive(run, tuiFiles(this.flags.source, run.counts().kernel), interval);
    }
    if (!hasCommand && process.stderr.isTTY) {
      const { counted } = siteCensus(buildProfile(run.selection, run.counts()));
      tell('inlinetrace', `Counting at ${plural(counted, 'site')}. Ctrl-C ends the run.`);
    }
    if ((format === 'text' || format === 'json' || format === 'csv') && (events || interval !== null)) {
      const { presentStream } = await import('./present-stream');
      return presentStream(run, this.destination, { format, interval, events, verbose: this.flags.verbose ?? false });
    }
    return this.presentResult(run, format);
  }

  private async presentResult(run: LiveRun, format: FileFormat): Promise<Profile> {
    await Promise.allSettled([run.ended]);
    const profile = buildProfile(run.selection, await run.stop());
    await run.ended;
    this.destination.writeWhole(await renderProfile(profile, format, this.flags.verbose));
    return profile;
  }
}
