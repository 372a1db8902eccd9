// A one-line progress bar on stderr. It draws nothing unless that is a terminal, so build logs stay clean.

import { writeSync } from 'node:fs';
import { isatty } from 'node:tty';
import { printable } from '../../src/base/text';
import { tell } from './program';

const STDERR = 2;
const WIDTH = 24;
const MAX_LABEL = 40;
const CLEAR_LINE = '\r\x1b[K';

export class ProgressBar {
  private readonly enabled = isatty(STDERR) && process.env.TERM !== 'dumb';
  private shown = '';

  readonly update = (fraction: number, label: string): void => {
    if (!this.enabled) return;
    const bar = '#'.repeat(Math.round(fraction * WIDTH)).padEnd(WIDTH, '.');
    this.draw(`[${bar}] ${String(Math.round(fraction * 100)).padStart(3)}% ${printable(label).slice(0, MAX_LABEL)}`);
  };

  clear(): void {
    this.draw('');
  }

  private draw(line: string): void {
    if (line === this.shown) return;
    this.shown = line;
    try {
      writeSync(STDERR, CLEAR_LINE + line);
    } catch {
      // A terminal that is busy or gone is no reason to stop the work.
    }
  }
}

const bar = new ProgressBar();
let shownStep: string | null = null;

/** One line for each step, and on a terminal a bar below it that goes away again. */
export function onProgress(step: string, fraction: number): void {
  if (step !== shownStep) tell('inlinetrace', `${step}...`);
  shownStep = step;
  if (fraction < 1) bar.update(fraction, '');
  else bar.clear();
}
