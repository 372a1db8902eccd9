// Checks that a call counts under the function that the source called, or says that it may not. CI runs each with one
// build, and the slow suite with many.

import assert from 'node:assert/strict';
import { built, counted } from './counted.mjs';
import { fixture, needPackages } from './index.mjs';

/** valgrind 3.19 cannot read clang's DWARF 5. */
const DEBUG = '-gdwarf-4';
const sharersOf = ({ caveats }) =>
  /calls of (.*)/
    .exec(caveats['shared-code'] ?? '')?.[1]
    .split(', ')
    .sort() ?? [];

export function assertLinkerFolding(compiler, linker, flags = []) {
  needPackages(['gcc', 'g++', 'clang', 'lld', 'mold']);
  const source = fixture('identity/folded.c');
  // gold and mold also compare unwind records, whose padding depends on their place in the object.
  const noUnwinding = ['-fno-asynchronous-unwind-tables', '-fno-exceptions'];
  const options = [
    '-O2',
    DEBUG,
    ...noUnwinding,
    '-ffunction-sections',
    ...(compiler.startsWith('g') ? ['-fno-ipa-icf'] : []),
    ...flags,
  ];
  const objects = [[], ['-DOTHER']].map((unit) => built(compiler, [...options, ...unit, '-w', '-c', source]));
  const { of } = counted(built(compiler, [...flags, `-fuse-ld=${linker}`, '-Wl,--icf=all', ...objects]));
  const names = ['far', 'rx', 'tx'];
  for (const name of names) {
    const others = names.filter((other) => other !== name).map((other) => `on_${other}`);
    const [outer, inner] = [of(`on_${name}`), of(`add_${name}`)];
    assert.deepEqual([name, outer.hits, sharersOf(outer)], [name, 46, others]);
    assert.deepEqual([name, inner.hits, sharersOf(inner)], [name, 23, others]);
    assert.deepEqual(outer.sites[0].params[0].location, { kind: 'register', register: 5 });
  }
  // All three call it, so the shared code counts it rightly.
  assert.deepEqual([of('in_all').hits, sharersOf(of('in_all'))], [46, []]);
  assert.deepEqual([of('alone').hits, of('alone').caveats], [4, {}]);
}

export function assertCompilerMerging(flags) {
  const { of } = counted(built('gcc', ['-g', ...flags, fixture('identity/merged.c')]));
  const found = (name) => [of(name).hits, sharersOf(of(name))];
  assert.deepEqual(['copy_first', 'copy_second', 'in_copies'].map(found), [
    [30, []],
    [12, []],
    [42, []],
  ]);
  assert.ok('copied-code' in of('in_copies').caveats);
  assert.deepEqual(
    of('in_copies').sites.map(({ params }) => params[0].location?.register),
    [5, 5],
  );
  assert.deepEqual(['jumper_first', 'jumper_second'].map(found), [
    [42, ['jumper_second']],
    [12, []],
  ]);
  for (const pair of ['alias', 'removed']) {
    const [first, second] = [`${pair}_first`, `${pair}_second`];
    assert.deepEqual([first, second].map(found), [
      [42, [second]],
      [42, [first]],
    ]);
  }
  assert.deepEqual(['in_aliases', 'in_jumpers'].map(found), [
    [42, ['alias_second']],
    [42, ['jumper_second']],
  ]);
}

/** `doubted` are the functions that may be miscounted, as long as they have that caveat. */
export function assertVariants(compiler, flags, doubted = {}) {
  needPackages(['g++', 'clang']);
  const { output, of } = counted(built(compiler, [DEBUG, ...flags, fixture('identity/variants.cpp')]));
  const calls = Object.entries(JSON.parse(output)).filter(([name]) => !(doubted[name] in of(name).caveats));
  assert.deepEqual(Object.fromEntries(calls.map(([name]) => [name, of(name).hits])), Object.fromEntries(calls));
}

export const OUT_OF_LINE = '-DKEEP=__attribute__((noinline))';
