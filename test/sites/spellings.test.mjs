// Patterns as people paste them: paths of any shape, symbols, signatures and file names.

import assert from 'node:assert/strict';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { openMetadata } from '../../dist/src/index/index.js';
import { parseLinePattern, parsePattern } from '../../dist/src/select/pattern.js';
import { fixture, needPackages, runTool, temporaryDirectory } from '../support/index.mjs';

needPackages(['g++']);
const folder = join(temporaryDirectory('spellings'), 'a b@c:d');
process.env.XDG_CACHE_HOME = temporaryDirectory('cache');
mkdirSync(folder);
const binary = join(folder, 'app');
runTool('g++', ['-O2', '-g', fixture('select/overloads.cpp'), '-o', binary]);
const metadata = await openMetadata({ binary });
const linesOf = async (pattern) => (await metadata.select(pattern)).functions.map(({ declared }) => declared.line);

test('a path may hold spaces, @ and colons', async () => {
  for (const path of ['/a b/app', '/a@b/app', '/a:b/app', './x/a:b', '../ü (1)/lib@2.so', '/a:1/app']) {
    for (const rest of ['note', 'AB::g', 'A::operator/', 'no*@src/x.c', 'note@src/x.c:12']) {
      const { qualifier, name } = parsePattern(`${path}:${rest}`);
      assert.deepEqual([qualifier, name], [path, rest.split('@')[0]]);
    }
    const { qualifier, written, line } = parseLinePattern(`${path}:src/x.c:12`);
    assert.deepEqual([qualifier, written, line], [path, 'src/x.c', 12]);
  }
  for (const text of ['show@fs/proc/stat.c:12', 'A::operator/@x/y.cpp'])
    assert.equal(parsePattern(text).qualifier, null);
  assert.equal(parsePattern('ext4:f@fs/x.c:3').qualifier, 'ext4');
  assert.equal(parseLinePattern('/src/x.c:12:5:').written, '/src/x.c');
  assert.deepEqual(await linesOf(`${binary}:AB::twice`), [7]);
});

test('a symbol or a signature selects its overload', async () => {
  const overloads = {
    _ZN2AB1gEi: 3,
    _ZN2AB1gEPKcm: 4,
    _ZNK2ABclEi: 6,
    'AB::g(int)': 3,
    'AB::g(char const*, unsigned long)': 4,
    'AB::g(AB const&)': 5,
    'AB::operator()(int) const': 6,
    'AB::twice()': 7,
  };
  for (const [pattern, line] of Object.entries(overloads)) assert.deepEqual(await linesOf(pattern), [line], pattern);
  await assert.rejects(linesOf('AB::g(long)'), /No AB::g has the parameters \(long\).*overloads\.cpp:3 \(int\)/);
  await assert.rejects(linesOf('_ZN2AB5twiceEv'), /inlined everywhere.*AB::twice/);
});

test('a file in place of a function suggests the patterns for it', async () => {
  await assert.rejects(linesOf('select/overloads.cpp'), /write '\*@select\/overloads\.cpp'/);
  assert.equal((await linesOf('*@select/overloads.cpp')).length, 7);
});

test('a regex that cannot finish is refused', async () => {
  const endless = '^(\\w+_?)+X$';
  await assert.rejects(metadata.select(endless, { regex: true }), /has not finished matching/);
  await assert.rejects(metadata.select('.', { regex: true, within: endless }), /has not finished matching/);
});
