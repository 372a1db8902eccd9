// Joins a run to this process: its signals, its presenter and its exit status.

import { signalStatus } from '../../src/host/tasks';
import type { PreparedRun } from '../../src/run/prepare';
import { mustOutlastReapers, Run } from '../../src/run/run';
import type { Presenter } from './present';
import { tell } from './program';
import { disarmWhileStopped, watchEndingSignals } from './signals';

const STDOUT = 1;
const STDERR = 2;

export async function showRun(prepared: PreparedRun, presenter: Presenter): Promise<void> {
  const signal = watchEndingSignals();
  const commandOutput = presenter.ownsStdout ? STDERR : STDOUT;
  const starting = Run.start(prepared, { signal, progress: presenter.progress, commandOutput });
  disarmWhileStopped(starting);
  let run: Run;
  try {
    run = await starting.finally(() => presenter.clearProgress());
  } catch (error) {
    if (!signal.aborted || error !== signal.reason) throw error;
    tell('inlinetrace', 'Interrupted before counting began.');
    process.exitCode = signalStatus(signal.reason);
    return;
  }
  run.hold();
  try {
    await presenter.present(run);
  } catch (error) {
    await Promise.allSettled([run.stop(), run.complete()]);
    throw error;
  }
  if (mustOutlastReapers() && process.stderr.isTTY) {
    tell('inlinetrace', 'Removing the probes first, since this PID namespace may end with the run.');
  }
  await run.complete();
  if (run.commandStatus) process.exitCode = run.commandStatus;
}
