import { test } from 'node:test';
import { assertSurvivesMutations } from '../support/btfgen.mjs';

test('4,000 truncated and mutated inputs give a result or a located error', () => assertSurvivesMutations(1, 4000));

test('a negative line number does not hang the planner', () => assertSurvivesMutations(1_008_900, 100));
