// A run as a sequence: a result for each interval, or a record for each event.

import { setTimeout as sleep } from 'node:timers/promises';
import { InlinetraceError } from '../base/error';
import type { LiveRun, PlacedEvent } from '../counts/live-run';
import { profileSince } from '../counts/periods';
import type { Profile } from '../counts/profile';

/** `-d 3 -i 1` leaves a sliver after the third interval, which is worth a result only if it has news. */
const SLIVER = 0.2;
/** About 30 MiB of events that nobody has read yet. Those beyond count as lost. */
const LONGEST_QUEUE = 65_536;

/** The last checks of a run come after its last full interval, and may find losses or gaps where there is no hit. */
function hasNews(now: Profile, before: Profile): boolean {
  const factsOf = ({ duration, unixTime, phases, overhead, paths, sampling, ...facts }: Profile): string =>
    JSON.stringify([facts, sampling && { ...sampling, idle: 0 }]);
  return factsOf(now) !== factsOf(before);
}

/** The first begins at the start of the run. A slow reader gets longer intervals, so they always add up to the run. */
export async function* intervalsOf(run: LiveRun, seconds: number): AsyncGenerator<Profile> {
  const over = new AbortController();
  const abort = (): void => over.abort();
  run.ended.then(abort, abort);
  const began = performance.now();
  const length = seconds * 1000;
  let previous: Profile | null = null;
  const periodUpTo = (now: Profile): Profile => (previous === null ? now : profileSince(now, previous));
  // A timer may fire a little early, which must not make the same interval due again.
  for (let due = length; ; due = Math.max(due + length, Math.ceil((performance.now() - began) / length) * length)) {
    await sleep(Math.max(0, began + due - performance.now()), null, { signal: over.signal }).catch(() => {});
    if (over.signal.aborted) break;
    const now = run.read();
    yield periodUpTo(now);
    previous = now;
  }
  const final = await run.stop();
  const last = periodUpTo(final);
  if (previous === null || last.duration >= seconds * SLIVER || hasNews(final, previous)) yield last;
}

/** Holds a run's events from its start, for a reader that comes later and takes them at its own pace. */
export class EventQueue {
  private waiting: PlacedEvent[] = [];
  private wake: () => void = () => {};
  private isOver = false;
  private isBeingRead = false;

  constructor(private readonly run: LiveRun) {
    run.onEvents((events) => {
      if (this.waiting.length >= LONGEST_QUEUE) return false;
      for (const event of events) this.waiting.push(event);
      this.wake();
      return true;
    });
    const close = (): void => {
      this.isOver = true;
      this.wake();
    };
    run.ended.then(() => run.stop()).then(close, close);
  }

  /** A reader that leaves early leaves the rest for the next one. */
  async *events(): AsyncGenerator<PlacedEvent> {
    if (this.isBeingRead) throw new InlinetraceError('usage', 'The events have a reader already.');
    this.isBeingRead = true;
    let taken: PlacedEvent[] = [];
    try {
      while (!this.isOver || this.waiting.length > 0) {
        if (this.waiting.length === 0) {
          await new Promise<void>((resolve) => {
            this.wake = resolve;
          });
        }
        taken = this.waiting.splice(0).reverse();
        for (let event = taken.pop(); event !== undefined; event = taken.pop()) yield event;
      }
      await this.run.stop();
    } finally {
      this.waiting = [...taken.reverse(), ...this.waiting];
      this.isBeingRead = false;
    }
  }
}
