// The checks of test/programs/identity.test.mjs, with more compilers, linkers and flags.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { built, counted } from '../support/counted.mjs';
import { assertLinkerFolding, assertVariants, OUT_OF_LINE } from '../support/identity.mjs';
import { fixture } from '../support/index.mjs';

for (const linker of ['gold', 'lld', 'mold']) {
  for (const [compiler, ...flags] of [['gcc', '-no-pie'], ['g++'], ['clang++']])
    test(`folded: ${[compiler, ...flags, linker].join(' ')}`, () => assertLinkerFolding(compiler, linker, flags));
}

const INLINED = '-DKEEP=';

for (const [compiler, flags, doubted] of [
  ['g++', ['-O0', INLINED]],
  ['g++', ['-O2', OUT_OF_LINE]],
  ['g++', ['-Os', OUT_OF_LINE]],
  ['g++', ['-O2', '-flto', OUT_OF_LINE]],
  ['clang++', ['-O0', INLINED]],
  ['clang++', ['-O2', INLINED]],
]) {
  test(`variants: ${compiler} ${flags.join(' ')}`, () => assertVariants(compiler, flags, doubted));
}

for (const flags of [
  'gcc -g -gno-statement-frontiers',
  'gcc -g -gno-inline-points',
  'gcc -g -gno-column-info',
  'gcc -g -fno-var-tracking',
  'gcc -g -gno-variable-location-views',
  'clang -gdwarf-4 -gline-tables-only',
]) {
  test(`reduced debug information: ${flags}`, () => {
    const [compiler, ...rest] = flags.split(' ');
    assert.equal(counted(built(compiler, ['-O2', ...rest, fixture('identity/minimal.c')])).of('note').hits, 42);
  });
}
