// The same programs for both machines. tree-sitter has each kind of marker that GCC's early scheduling misplaces.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { scoreCorpus } from '../accuracy/corpora.mjs';
import { figuresOf } from '../accuracy/score.mjs';
import { needPackages } from '../support/index.mjs';

for (const name of ['cmark', 'tree-sitter']) {
  test(`${name} is counted as well on arm64 as on x86-64, to within a point`, async (context) => {
    needPackages(['gcc', 'libc6-dev', 'binutils', 'valgrind']);
    const rightWith = async (compiler) => figuresOf((await scoreCorpus(name, compiler)).functions).right;
    const [x86, arm64] = [await rightWith('gcc'), await rightWith('gcc-arm64')];
    context.diagnostic(`${arm64.toFixed(1)} against ${x86.toFixed(1)}`);
    assert.ok(arm64 >= x86 - 1);
  });
}
