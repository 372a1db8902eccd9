// Closes the descriptors that keep kprobes armed. The kernel restores the code one probe at a time and cannot be
// interrupted, and a process cannot exit while one of its threads is in there. So with many probes another process
// does the closing, and a run that has ended or was cancelled does not wait long for it.

import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { closeDescriptors } from '../links';
import { closeInBackground } from '../reaper';
import type { TargetContext } from '../target';

const POLL_MILLISECONDS = 50;
const PATIENCE_MILLISECONDS = 500;

export class Disarmer {
  /** Once set it stays, since even a small event then waits behind the large ones for the kernel's lock. */
  hasManyProbes = false;
  private gathering: { readonly descriptors: number[]; readonly closed: Promise<void> } | null = null;
  private deadline = Number.POSITIVE_INFINITY;

  constructor(private readonly progress: TargetContext['progress']) {}

  /** Resolves when the probes are disarmed, or earlier if the run is over. */
  close(descriptors: readonly number[]): Promise<void> {
    if (!this.hasManyProbes) return closeDescriptors(descriptors);
    // Events that are closed side by side share one process.
    this.gathering ??= { descriptors: [], closed: nextTurn().then(() => this.handOver()) };
    this.gathering.descriptors.push(...descriptors);
    return this.gathering.closed;
  }

  private async handOver(): Promise<void> {
    const descriptors = this.gathering?.descriptors ?? [];
    this.gathering = null;
    const closed = closeInBackground(descriptors).then(() => true);
    while (performance.now() < this.deadline && !(await Promise.race([closed, sleep(POLL_MILLISECONDS, false)]))) {
      await this.progress('Disarming probes').catch(() => {
        this.deadline = Math.min(this.deadline, performance.now() + PATIENCE_MILLISECONDS);
      });
    }
  }
}
