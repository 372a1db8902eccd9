// Shows a run as the flags ask: one final result, a stream of intervals or events, or the TUI.

import { InlinetraceError } from '../../src/base/error';
import { type Progress, progressText } from '../../src/base/progress';
import { plural, printable } from '../../src/base/text';
import type { LiveRun } from '../../src/counts/live-run';
import { siteCensus } from '../../src/counts/totals';
import { lcovNeedsLines, renderProfile } from '../../src/report/formats';
import { Destination } from './destination';
import type { OutputFlags } from './output-flags';
import { tell } from './program';
import { checkSourceDirectory, sourceFinder, tuiFiles } from './tui-files';

export interface RunShape {
  /** `-i`, in seconds. */
  readonly interval: number | null;
  readonly events: boolean;
  readonly hasCommand: boolean;
  readonly lines?: boolean;
  readonly timeOfDay?: boolean;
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
    if (shape.timeOfDay && (format === 'tui' ? !shape.events : streamFlag === null)) {
      const remedy = format === 'tui' ? 'Add --events, or -i with -f text.' : 'Add -i or --events.';
      throw new InlinetraceError('usage', `-T gives the time of day of printed intervals and of events. ${remedy}`);
    }
    if (format === 'lcov' && !shape.lines) throw lcovNeedsLines();
    if (format === 'csv' && shape.events && shape.interval !== null) {
      throw new InlinetraceError('usage', 'One CSV table cannot hold both events and intervals. Drop -i or --events.');
    }
  }

  get format(): string {
    return this.destination.format;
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

  /** Shows the run until it ends or the user leaves, and stops it. */
  async present(run: LiveRun): Promise<void> {
    const { format } = this.destination;
    const { interval, events, hasCommand, timeOfDay = false } = this.shape;
    const atStart = run.read();
    const { counted } = siteCensus(atStart);
    const sites = atStart.functions.flatMap((each) => each.sites);
    if (counted === 0 && sites.length > 0) {
      const cause = sites.find(({ refused }) => refused !== null)?.refused?.text ?? 'their code was freed after it ran';
      tell('inlinetrace', `None of the sites can be counted: ${cause}.`);
    }
    // Nothing is awaited before the listener is set, or a short run could end with its events unread.
    if (format === 'tui') {
      const { showLive } = require('../../src/tui/app') as typeof import('../../src/tui/app');
      await showLive(run, tuiFiles(this.flags.source, atStart.kernel), interval, timeOfDay);
      return;
    }
    if (!hasCommand && process.stderr.isTTY) {
      const doing = atStart.paths === undefined ? `Counting at ${plural(counted, 'site')}` : 'Sampling';
      tell('inlinetrace', `${doing}. Ctrl-C ends the run.`);
    }
    const findSource = sourceFinder(this.flags.source, atStart.kernel);
    if ((format === 'text' || format === 'json' || format === 'csv') && (events || interval !== null)) {
      const { presentStream } = require('./present-stream') as typeof import('./present-stream');
      return presentStream(run, this.destination, {
        format,
        interval,
        events,
        timeOfDay,
        verbose: this.flags.verbose ?? false,
        findSource,
      });
    }
    await run.ended;
    this.destination.writeWhole(await renderProfile(await run.stop(), format, this.flags.verbose, findSource));
  }
}
