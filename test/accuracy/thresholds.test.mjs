// The quickest corpus of the accuracy benchmark. The sources and the compilers are fixed, so the figures are too, and a
// change to the planner that miscounts one more function fails.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { needPackages } from '../support/index.mjs';
import { scoreCorpus } from './corpora.mjs';
import { figuresOf } from './score.mjs';

const FLOORS = {
  gcc: { functions: 150, right: 92.3, calledExact: 78, rightOfThose: 99, control: 100 },
  clang: { functions: 140, right: 85.4, control: 99 },
};

for (const [compiler, floors] of Object.entries(FLOORS)) {
  test(`cmark-gfm, built with ${compiler}, is counted no worse than it was`, async () => {
    needPackages(['gcc', 'libc6-dev', 'binutils', 'valgrind']);
    const figures = figuresOf((await scoreCorpus('cmark', compiler)).functions);
    const tooLow = Object.keys(floors).filter((name) => !(figures[name] >= floors[name]));
    assert.deepEqual(tooLow, [], JSON.stringify(figures));
    assert.equal(figures.boundsTooHigh, 0);
  });
}
