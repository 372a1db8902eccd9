// SEED=n replays a run.

import { test } from 'node:test';
import { assertSurvivesMutations } from '../support/btfgen.mjs';

const seed = Number(process.env.SEED ?? Math.floor(Math.random() * 1e9));

test(`100,000 truncated and mutated inputs from seed ${seed}`, () => assertSurvivesMutations(seed, 100_000));
