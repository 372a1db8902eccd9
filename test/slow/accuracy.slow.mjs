// All six programs of the accuracy benchmark under the machine's GCC. `npm test` has time for one only.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { scoreCorpus } from '../accuracy/corpora.mjs';
import { figuresOf } from '../accuracy/score.mjs';
import { needPackages } from '../support/index.mjs';

const FLOORS = { sqlite: 96.1, duktape: 97.5, cmark: 92.3, 'tree-sitter': 83.7, zstd: 91.6, lua: 97.1 };

for (const [name, floor] of Object.entries(FLOORS)) {
  test(`${name} is counted no worse than it was`, async () => {
    needPackages(['gcc', 'libc6-dev', 'binutils', 'valgrind']);
    const figures = figuresOf((await scoreCorpus(name, 'gcc')).functions);
    assert.ok(figures.right >= floor, JSON.stringify(figures));
  });
}
