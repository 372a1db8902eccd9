// The library's surface, and all of it that needs no kernel. test/vm/metadata.vm.mjs attaches with it.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { attach, InlinetraceError, openMetadata } from '../../dist/src/index/index.js';
import { fixture, PROJECT_ROOT, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';

process.env.XDG_CACHE_HOME = temporaryDirectory('cache');
const binary = join(temporaryDirectory('program'), 'scale');
runTool('gcc', ['-g', '-O2', '-DBUILD=1', '-o', binary, fixture('catalog/scale.c')]);

test('the package exports three names, and its types reach nothing internal', () => {
  assert.deepEqual(Object.keys(createRequire(import.meta.url)(PROJECT_ROOT)).sort(), [
    'InlinetraceError',
    'attach',
    'openMetadata',
  ]);
  const imports = (file) => [
    ...new Set(readFileSync(join(PROJECT_ROOT, 'dist/src', file), 'utf8').match(/(?<=(?:from |import\()['"])[^'"]+/g)),
  ];
  assert.deepEqual(imports('index/index.d.ts').sort(), ['../base/error', './types']);
  assert.deepEqual([...imports('index/types.d.ts'), ...imports('base/error.d.ts')], []);
});

test('a selection is the JSON of list', async () => {
  const metadata = await openMetadata({ binary });
  const { stdout } = runInlinetrace(['list', '--json', '-x', binary, '--inside', '--in', 'twice', 'caller']);
  const selection = await metadata.select('caller', { inside: true, within: ['twice'] });
  assert.deepEqual(JSON.parse(JSON.stringify(selection)), JSON.parse(stdout));
  assert.deepEqual(
    selection.functions.map(({ name }) => name),
    ['scale'],
  );
});

test('mistakes reject with a code, before anything is attached', async () => {
  const metadata = await openMetadata({ binary });
  const selection = await metadata.select('scale');
  const cases = [
    [() => openMetadata({ btf: '/no/such/folder' }), 'not-found'],
    [() => openMetadata({ binary, kernel: binary }), 'usage'],
    [() => metadata.select('scael'), 'not-found'],
    [() => metadata.select([]), 'usage'],
    [() => metadata.select(/scale/), 'usage'],
    [() => metadata.select('scale', { inside: -1 }), 'usage'],
    [() => metadata.select('scale', { in: 'caller' }), 'usage'],
    [() => attach({ functions: selection.functions, notes: [] }), 'usage'],
  ];
  for (const [attempt, code] of cases)
    await assert.rejects(attempt, (error) => error instanceof InlinetraceError && error.code === code);
  await assert.rejects(openMetadata({ binary: '/bin/true' }), InlinetraceError);
});
