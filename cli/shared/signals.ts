// What the terminal's and the system's signals do to a run.

import { signalStatus } from '../../src/host/tasks';
import type { Run } from '../../src/run/run';

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** One Ctrl-C can arrive twice, as when sudo or npm passes on what the terminal has already sent to the group. */
const ECHO_MILLISECONDS = 1000;

/** The first of the signals aborts the result, with its name as the reason. A later one exits at once. */
export function watchEndingSignals(names: readonly NodeJS.Signals[] = ENDING_SIGNALS): AbortSignal {
  const controller = new AbortController();
  let firstAt = 0;
  for (const name of names) {
    process.on(name, () => {
      if (!controller.signal.aborted) {
        firstAt = performance.now();
        controller.abort(name);
      } else if (performance.now() - firstAt > ECHO_MILLISECONDS) {
        process.exit(signalStatus(name));
      }
    });
  }
  return controller.signal;
}

/**
 * Makes Ctrl-Z disarm the probes before the process stops, since a stopped process cannot watch their cost.
 * It waits for a run that is still attaching.
 */
export function disarmWhileStopped(starting: Promise<Pick<Run, 'suspend' | 'resume'>>): void {
  let isStopping = false;
  let isWanted = false;
  // A SIGCONT that comes while the probes are being disarmed would not wake a process that stops after it.
  process.on('SIGCONT', () => {
    isWanted = false;
  });
  process.on('SIGTSTP', async () => {
    isWanted = true;
    if (isStopping) return;
    isStopping = true;
    const run = await starting.catch(() => null);
    const suspended = await run?.suspend();
    // This returns once the process is continued.
    if (isWanted) process.kill(process.pid, 'SIGSTOP');
    isStopping = false;
    if (suspended) await run?.resume();
  });
}
