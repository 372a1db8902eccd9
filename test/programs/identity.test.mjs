// Code that several functions share, and functions that are several pieces of code.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { signatureOf } from '../../dist/src/counts/listing.js';
import { sitesNamed } from '../support/btfgen.mjs';
import { built, counted, metadataOf } from '../support/counted.mjs';
import { assertCompilerMerging, assertLinkerFolding, assertVariants, OUT_OF_LINE } from '../support/identity.mjs';
import { fixture, needPackages } from '../support/index.mjs';

for (const [compiler, linker] of [
  ['g++', 'gold'],
  ['gcc', 'lld'],
  ['clang', 'mold'],
])
  test(`functions that ${linker} folds are all found, and name each other`, () =>
    assertLinkerFolding(compiler, linker));

test('functions that GCC merges are all found, with the calls inlined into them', () => assertCompilerMerging(['-O2']));

test('so are those that it merges at link time', () => assertCompilerMerging(['-O2', '-flto']));

test('functions that rustc merges into aliases name each other', () => {
  if (spawnSync('rustc', ['--version']).status !== 0) needPackages(['rustc']);
  const object = built('rustc', ['-O', '-g', '--crate-type=lib', '--emit=obj', fixture('identity/merged.rs')]);
  const image = metadataOf(built('gcc', ['-shared', '-nostdlib', object]));
  for (const [name, other] of [
    ['rx', 'tx'],
    ['tx', 'rx'],
  ])
    assert.match(
      sitesNamed(image, `merged::on_${name}`)[0].caveats[0].text,
      new RegExp(`calls of merged::on_${other}$`),
    );
});

test("clang's variants and thunks that call each other are one call", () =>
  assertVariants('clang++', ['-O2', OUT_OF_LINE]));

test("GCC's thunks that hold a copy of their function are counted", () =>
  assertVariants('g++', ['-O2', '-DKEEP='], { 'Root::~Root': 'copied-into-thunk' }));

test('minimal debug information gives the right count here, a caveat, and no made-up prototype', () => {
  const { hits, caveats, sites } = counted(built('gcc', ['-O2', '-g1', fixture('identity/minimal.c')])).of('note');
  assert.deepEqual([hits, 'minimal-debug-info' in caveats, signatureOf({ sites })], [42, true, 'note(?)']);
  assert.deepEqual([sites[0].returnType, sites[0].returnTypeId], ['?', null]);
});
