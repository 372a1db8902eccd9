// The library's surface, and all of it that needs no kernel. test/vm/metadata.vm.mjs attaches with it.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { attach, InlinetraceError, openMetadata, plan } from '../../dist/src/index/index.js';
import { fixture, PROJECT_ROOT, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';

process.env.XDG_CACHE_HOME = temporaryDirectory('cache');
const binary = join(temporaryDirectory('program'), 'scale');
runTool('gcc', ['-g', '-O2', '-DBUILD=1', '-o', binary, fixture('catalog/scale.c')]);

test('the package exports few names, and its types reach nothing internal', () => {
  assert.deepEqual(Object.keys(createRequire(import.meta.url)(PROJECT_ROOT)).sort(), [
    'InlinetraceError',
    'attach',
    'openMetadata',
    'plan',
    'top',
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
    [() => openMetadata({ binary: fixture('catalog/scale.c') }), 'usage'],
    [() => attach(selection, { wher: 'x' }), 'usage'],
    [() => attach(selection, { command: 'ls -l' }), 'usage'],
    [() => attach(selection, { command: ['ls'], pid: 1 }), 'usage'],
    [() => attach(selection, { duration: '5s' }), 'usage'],
    [() => attach({ functions: selection.functions, notes: [] }), 'usage'],
  ];
  for (const [attempt, code] of cases)
    await assert.rejects(attempt, (error) => error instanceof InlinetraceError && error.code === code);
  await assert.rejects((await openMetadata({ binary: '/bin/true' })).select('main'), InlinetraceError);
});

test('a plan is the JSON of --dry-run, and a selection that is far too wide is refused before it is decoded', async () => {
  const selection = await (await openMetadata({ binary })).select('scale');
  const { stdout } = runInlinetrace([
    'attach',
    '--dry-run',
    '--json',
    '-x',
    binary,
    '--no-inside',
    'scale',
    '--',
    binary,
  ]);
  assert.deepEqual(JSON.parse(JSON.stringify(await plan(selection, { command: [binary] }))), JSON.parse(stdout));
  const everything = await (await openMetadata({ binary })).select('*');
  const early = runInlinetrace(['attach', '--dry-run', '-x', binary, '--max-probes', '1', '*']).stderr;
  await assert.rejects(
    plan(everything, { maxProbes: 1 }),
    ({ code, message }) => code === 'limit' && early.includes(message),
  );
});

test('a library can be selected from a program that has no DWARF itself', async () => {
  const folder = temporaryDirectory('stripped');
  const [library, caller] = [join(folder, 'libscale.so'), join(folder, 'caller')];
  runTool('gcc', ['-g', '-O2', '-DBUILD=1', '-shared', '-fPIC', '-o', library, fixture('catalog/scale.c')]);
  runTool('gcc', ['-s', '-o', caller, `-Wl,-rpath,${folder}`, `-L${folder}`, '-lscale']);
  const { functions } = await (await openMetadata({ binary: caller })).select('libscale:scale');
  assert.deepEqual([...new Set(functions[0].sites.map(({ module }) => module))], ['libscale.so']);
});
