// Starts addon/reaper.c, which does the slow part of leaving after the run has gone, however it went.

import { spawn } from 'node:child_process';
import { closeSync } from 'node:fs';
import { Socket } from 'node:net';
import { InlinetraceError } from '../base/error';
import { ownPidNamespace } from '../host/tasks';
import { REAPER_PATH } from './addon';
import { closeDescriptors } from './links';

export interface Reaper {
  /** Waiting for this does not keep the process alive. */
  readonly exited: Promise<void>;
  /** Has it remove the kprobe events whose names begin so, now. */
  remove(prefix: string): void;
  /** Tells it that the run is over. The run's death does the same. */
  release(): void;
}

/**
 * Whether the process has to outlast its reapers. A PID namespace may end with it, and takes them along: their work
 * would be left undone, and Linux 6.1 deadlocks for good if one of them then needs the kprobe lock (the optimiser holds
 * that lock while it waits for the namespace's exiting init, which waits for the reaper).
 */
export function mustOutlastReapers(): boolean {
  return ownPidNamespace() !== null;
}

/** The reaper holds `descriptors` until it exits, and removes `prefixes` through the first of them when released. */
export function startReaper(descriptors: readonly number[], prefixes: readonly string[]): Reaper {
  // In a session of its own, so that no signal for the run's process group reaches it, and with none of the run's
  // output, so that a pipeline does not wait for it.
  const child = spawn(REAPER_PATH, prefixes, {
    detached: true,
    cwd: '/',
    env: {},
    stdio: ['pipe', 'ignore', 'ignore', ...descriptors],
  });
  // If it dies early, the next run removes what is left.
  child.on('error', () => {});
  const pipe = child.stdin;
  if (child.pid === undefined || !(pipe instanceof Socket)) {
    throw new InlinetraceError(
      'io',
      `Cannot start ${REAPER_PATH}, which removes the probes afterwards. Check that it can be run, or install again.`,
    );
  }
  pipe.on('error', () => {});
  pipe.unref();
  child.unref();
  return {
    exited: new Promise((resolve) => child.once('exit', () => resolve())),
    remove: (prefix) => void pipe.write(`${prefix}\n`),
    release() {
      pipe.write('\n');
      pipe.destroy();
      if (mustOutlastReapers()) child.ref();
    },
  };
}

/**
 * Has another process close descriptors, since the kernel takes a grace period or two for each probe's. The first is
 * closed last. The result need not be waited for.
 */
export function closeInBackground(descriptors: readonly number[]): Promise<void> {
  if (descriptors.length === 0) return Promise.resolve();
  let holder: Reaper;
  try {
    holder = startReaper(descriptors, []);
  } catch {
    return closeDescriptors(descriptors);
  }
  // The holder's copies have to be the last to close.
  for (const descriptor of descriptors) closeSync(descriptor);
  holder.release();
  return holder.exited;
}
