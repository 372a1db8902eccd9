// Moves `--events` records from the kernel's ring buffer to a listener, without starving the event loop in a flood.

import type { HitEvent } from '../counts/observations';
import type { Observer } from './observe/observer';

const IDLE_MILLISECONDS = 20;

export class EventPump {
  private listener: ((events: readonly HitEvent[]) => void) | null = null;
  private stopped = false;

  constructor(
    private readonly observer: Observer,
    private readonly onFinished: () => void,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Until there is a listener, events wait in the ring buffer. */
  listen(listener: (events: readonly HitEvent[]) => void): void {
    this.listener = listener;
  }

  start(): void {
    setTimeout(() => this.turn(), IDLE_MILLISECONDS).unref();
  }

  stop(): void {
    this.stopped = true;
  }

  /** Delivers all that is left. Nothing may be adding to it. */
  flush(): void {
    while (this.deliver());
  }

  private deliver(): boolean {
    if (this.listener === null) return false;
    const events = this.observer.drain();
    if (events.length > 0) this.listener(events);
    return events.length > 0;
  }

  private turn(): void {
    if (this.stopped) return;
    try {
      const isBusy = this.deliver();
      if (this.observer.finished) this.onFinished();
      else if (isBusy) setImmediate(() => this.turn());
      else this.start();
    } catch (error) {
      this.onError(error);
    }
  }
}
