// Keeps a long, synchronous step from freezing the process: reports progress, yields, and lets it be cancelled.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Progress } from '../base/progress';

const MILLISECONDS_BETWEEN_TURNS = 30;

export class Pacer {
  listener: Progress | null = null;
  private lastTurn = 0;

  constructor(public signal: AbortSignal | null) {}

  /** Throws the signal's reason once it is aborted. */
  readonly progress = async (step: string, done?: number, total?: number): Promise<void> => {
    this.listener?.(step, done, total);
    if (performance.now() - this.lastTurn >= MILLISECONDS_BETWEEN_TURNS) {
      await nextTurn();
      this.lastTurn = performance.now();
    }
    this.signal?.throwIfAborted();
  };
}
