// One `inlinetrace attach`: selects, attaches, lets the presenter show the run, and works out the exit status.

import { once } from 'node:events';
import { InlinetraceError } from '../../../src/base/error';
import type { Counts } from '../../../src/counts/counts';
import { preflight } from '../../../src/host/diagnose/attach-errors';
import { countSites } from '../../../src/select/select';
import type { Selection } from '../../../src/select/selection';
import type { ImageSet } from '../../../src/sites/image-set';
import { LaunchedCommand, signalStatus } from '../../../src/trace/launcher';
import type { Observer } from '../../../src/trace/observe/observer';
import { DEFAULT_MAX_PROBES } from '../../../src/trace/plan';
import { mustOutlastReapers } from '../../../src/trace/reaper';
import { Session } from '../../../src/trace/session';
import { Presenter } from '../../shared/present';
import { tell } from '../../shared/program';
import { selectFromFlags } from '../../shared/selection-flags';
import { disarmWhileStopped, watchEndingSignals } from '../../shared/signals';
import { type AttachFlags, filtersOf } from './flags';
import { observeRequest } from './observe-flags';
import { requireComplete } from './strict';

const STDOUT = 1;
const STDERR = 2;
/** `libc:malloc` or `./tool:main`. The catalog decides; this only spares a program the checks that kprobes need. */
const LIBRARY_PATTERN = /^(lib|[^:@]*\/)[^:@]*:(?!:)/;

/** What is to be counted, once the flags have been checked against the metadata. */
export interface Job {
  readonly flags: AttachFlags;
  readonly words: readonly string[] | null;
  readonly images: ImageSet;
  readonly selection: Selection;
  readonly observer: Observer | undefined;
  readonly secondsToSelect: number;
}

function checkUsage(patterns: readonly string[], words: readonly string[] | null, flags: AttachFlags): void {
  if (patterns.length === 0) {
    throw new InlinetraceError('usage', 'No pattern was given. Name a function before the --.');
  }
  if (words?.length === 0) throw new InlinetraceError('usage', 'No command follows the --. Give one, or drop the --.');
  if (words !== null && (flags.pid !== undefined || flags.tid !== undefined)) {
    throw new InlinetraceError(
      'usage',
      'COMMAND and -p or -t each choose the tasks to count. Give one of them; -d sets how long to count a process.',
    );
  }
}

async function prepare(patterns: readonly string[], words: Job['words'], flags: AttachFlags): Promise<Job> {
  const began = performance.now();
  const request = observeRequest(flags);
  const context = {
    live: true,
    maxProbes: flags.maxProbes ?? DEFAULT_MAX_PROBES,
    implyInside: request === null,
    pid: flags.pid ?? flags.tid,
    command: words ?? undefined,
  };
  const { images, selection } = await selectFromFlags(patterns, flags, context);
  const observer =
    request === null
      ? undefined
      : new (await import('../../../src/trace/observe/observer')).Observer(request, selection, images);
  return { flags, words, images, selection, observer, secondsToSelect: (performance.now() - began) / 1000 };
}

/** Counts until the run ends. Returns the command's status if it was the command that ended it. */
async function count(
  job: Job,
  presenter: Presenter,
  command: LaunchedCommand | null,
  interrupted: AbortSignal,
): Promise<{ counts: Counts; status: number | null }> {
  const { flags, selection, images, observer } = job;
  const opening = Session.open(selection, {
    filters: filtersOf(flags),
    command: flags.all ? undefined : (command ?? undefined),
    maxProbes: flags.maxProbes,
    maxOverhead: flags.maxOverhead,
    breakpoints: flags.breakpoints,
    observer,
    progress: presenter.progress,
    signal: interrupted,
  });
  const resumeFailed = new Promise<never>((_, reject) => disarmWhileStopped(opening, reject));
  const session = await opening;
  let timer: NodeJS.Timeout | undefined;
  try {
    interrupted.throwIfAborted();
    presenter.clearProgress();
    warnIfNothingCounts(session.counts());
    const withSelection = (counts: Counts): Counts => ({
      ...counts,
      phases: { select: job.secondsToSelect, ...counts.phases },
    });
    session.start();
    command?.release();
    const ended = Promise.race([
      ...(command === null ? [] : [command.exited]),
      once(interrupted, 'abort').then(() => null),
      session.ended.then(() => null),
      resumeFailed,
      // The timer also keeps the process alive when there is no duration.
      new Promise<null>((resolve) => {
        timer = setInterval(() => flags.duration && resolve(null), (flags.duration ?? 3600) * 1000);
      }),
    ]);
    let status: number | null = null;
    // Here, and not when the presenter gets round to it, so that the run ends where the command did.
    const stopped = ended.then((commandStatus) => {
      status = commandStatus;
      session.pause();
    });
    stopped.catch(() => {});
    await command?.running;
    await presenter.present({
      selection,
      ended: stopped,
      counts: () => withSelection(session.counts()),
      add: (sites, progress) => session.add(sites, progress),
      remove: (sites) => session.remove(sites),
      countSites: (sourceFunction) => countSites(images.searched(), sourceFunction),
      onEvents: (listener) => session.onEvents(listener),
      stop: async () => withSelection(await session.stop()),
    });
    return { counts: await session.stop(), status };
  } finally {
    clearInterval(timer);
    await session.close();
  }
}

function warnIfNothingCounts({ sites }: Counts): void {
  const all = [...sites.values()];
  if (all.some(({ hits }) => hits !== null)) return;
  const cause = all.find(({ refused }) => refused !== null)?.refused?.text ?? 'their code was freed after it ran';
  tell('inlinetrace', `None of the sites can be counted: ${cause}.`);
}

export async function attach(patterns: readonly string[], words: Job['words'], flags: AttachFlags): Promise<void> {
  checkUsage(patterns, words, flags);
  if (flags.dryRun) {
    const { dryRun } = await import('./dry-run');
    return dryRun(await prepare(patterns, words, flags));
  }
  const events = observeRequest(flags)?.events ?? false;
  const presenter = new Presenter(flags, { interval: flags.interval ?? null, events, hasCommand: words !== null });
  const isProgram = flags.binary !== undefined || patterns.some((pattern) => LIBRARY_PATTERN.test(pattern));
  preflight(isProgram ? 'program' : 'kernel');
  const job = await prepare(patterns, words, flags);

  const interrupted = watchEndingSignals();
  let command: LaunchedCommand | null = null;
  try {
    if (words !== null) command = await LaunchedCommand.start(words, presenter.ownsStdout ? STDERR : STDOUT);
    // A closed pipe or a second signal ends the process without unwinding.
    process.once('exit', () => command?.terminate());
    const { counts, status } = await count(job, presenter, command, interrupted);
    if (mustOutlastReapers() && process.stderr.isTTY) {
      tell('inlinetrace', 'Removing the probes first, since this PID namespace may end with the run.');
    }
    if (status) process.exitCode = status;
    else if (flags.strict) requireComplete(job.selection, counts);
  } catch (error) {
    presenter.clearProgress();
    if (!interrupted.aborted || error !== interrupted.reason) throw error;
    tell('inlinetrace', 'Interrupted before counting began.');
    process.exitCode = signalStatus(interrupted.reason);
  } finally {
    command?.terminate();
  }
}
