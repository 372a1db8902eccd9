// Gives the catalog btfgen to run, and shows on stderr how far a slow step has come.

import type { Generator } from '../src/catalog/options';
import { tell } from './program';
import { VERSION } from './version';

export const generator: Generator = {
  version: VERSION,
  async run({ inputs, ...job }) {
    const { generate } = await import('../btfgen/generate');
    // The folder is our own cache, so whatever is in the way there is damaged.
    return generate({ ...job, inputs: [...inputs], split: true, force: true });
  },
};

let shownStep: string | null = null;
let shownPercent: number | null = null;

/** One line for each step, and on a terminal a percentage below it that goes away again. */
export function onProgress(step: string, fraction: number): void {
  if (step !== shownStep) tell('inlinetrace', `${step}...`);
  shownStep = step;
  const percent = fraction < 1 ? Math.floor(fraction * 100) : null;
  if (!process.stderr.isTTY || percent === shownPercent) return;
  shownPercent = percent;
  process.stderr.write(percent === null ? '\r     \r' : `\r${String(percent).padStart(4)}%`);
}
