// Gives the catalog btfgen to run, and shows on stderr how far a slow step has come.

import type { Generator } from '../../src/catalog/options';
import { tell } from './program';
import { ProgressBar } from './progress-bar';
import { VERSION } from './version';

export const generator: Generator = {
  version: VERSION,
  async run(job) {
    const { generate } = await import('../../btfgen/generate');
    // The folder is our own cache, so whatever is in the way there is damaged.
    return generate({ ...job, split: true, force: true });
  },
};

const bar = new ProgressBar();
let shownStep: string | null = null;

/** One line for each step, and on a terminal a bar below it that goes away again. */
export function onProgress(step: string, fraction: number): void {
  if (step !== shownStep) tell('inlinetrace', `${step}...`);
  shownStep = step;
  if (fraction < 1) bar.update(fraction, '');
  else bar.clear();
}
