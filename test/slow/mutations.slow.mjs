// SEED=n replays a run.

import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { assertSurvivesMutations } from '../support/btfgen.mjs';

const seed = Number(process.env.SEED ?? Math.floor(Math.random() * 1e9));

const [CASES, BATCH] = [100_000, 10_000];

for (let first = seed; first < seed + CASES; first += BATCH) {
  test(`10,000 truncated and mutated inputs from seed ${first}`, async () => {
    // Lets the runner print the batch before.
    await setImmediate();
    assertSurvivesMutations(first, BATCH);
  });
}
