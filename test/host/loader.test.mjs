// The libraries that we say a program starts with, against those that the dynamic linker lists.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, normalize } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { startupLibraries } from '../../dist/src/host/loader.js';
import { runTool, temporaryDirectory } from '../support/index.mjs';

function assertAgreesWithLdd(program, ours = startupLibraries(program)) {
  const lines = spawnSync('ldd', [program], { encoding: 'utf8' }).stdout.matchAll(/^\t(?:.* => )?(.*\/.*) \(0x/gm);
  const theirs = [...lines].map(([, path]) => normalize(path));
  assert.deepEqual(ours.map(normalize).sort(), theirs.sort(), program);
  return theirs;
}

const cwd = temporaryDirectory('loader');
writeFileSync(join(cwd, 'main.c'), 'int main(void) { return 0; }');
runTool('gcc', ['-c', '-fPIC', 'main.c'], { cwd });

function link(output, ...flags) {
  mkdirSync(dirname(join(cwd, output)), { recursive: true });
  const kind = output.endsWith('.so') ? ['-shared', `-Wl,-soname,${output.split('/').at(-1)}`] : [];
  runTool('gcc', ['-o', output, 'main.o', '-Wl,--no-as-needed,-rpath-link,a', ...kind, ...flags], { cwd });
  return join(cwd, output);
}

test('ordinary programs', () => {
  for (const program of ['/bin/ls', '/bin/bash', '/usr/bin/apt-get', '/usr/bin/readelf', process.execPath])
    assert.ok(assertAgreesWithLdd(program).length > 1);
  assert.deepEqual(startupLibraries(link('static', '-static')), []);
});

test('run paths old and new, $ORIGIN, $LIB, CPU levels, and the variables', (context) => {
  const inner = link('a/libinner.so');
  link('a/libouter.so', inner);
  for (const folder of ['b', 'c/glibc-hwcaps/x86-64-v2', 'c/glibc-hwcaps/x86-64-v4', 'c', 'lib/x86_64-linux-gnu']) {
    mkdirSync(join(cwd, folder), { recursive: true });
    copyFileSync(inner, join(cwd, folder, 'libinner.so'));
  }
  mkdirSync(join(cwd, 'junk'));
  writeFileSync(join(cwd, 'junk/libinner.so'), readFileSync(inner).fill(183, 18, 19)); // for arm64
  const programs = [
    link('bin/rpath', 'a/libouter.so', '-Wl,--disable-new-dtags,-rpath,$ORIGIN/../junk:$ORIGIN/../a'),
    link('bin/runpath', 'a/libouter.so', '-Wl,--enable-new-dtags,-rpath,$ORIGIN/../a'),
    // biome-ignore lint/suspicious/noTemplateCurlyInString: the linker's own syntax
    link('bin/levels', inner, '-Wl,-rpath,${ORIGIN}/../c'),
    link('bin/lib', inner, '-Wl,-rpath,$ORIGIN/../$LIB'),
  ];
  const saved = { ...process.env };
  context.after(() => (process.env = saved));
  for (const settings of [{}, { LD_LIBRARY_PATH: join(cwd, 'b') }, { LD_PRELOAD: 'libm.so.6' }]) {
    process.env = { ...saved, ...settings };
    for (const program of programs) assertAgreesWithLdd(program);
  }
  symlinkSync(programs[0], join(cwd, 'link'));
  assertAgreesWithLdd(programs[0], startupLibraries(join(cwd, 'link')));
});

test("the interpreter that a program names is not run, even if it is root's", () => {
  const mark = join(cwd, 'ran');
  writeFileSync(join(cwd, 'marker.c'), `#include <fcntl.h>\nint main(void) { return creat("${mark}", 0600) < 0; }`);
  runTool('gcc', ['-static', '-o', 'marker', 'marker.c'], { cwd });
  const libraries = startupLibraries(link('odd', `-Wl,--dynamic-linker=${cwd}/marker`));
  assert.ok(libraries.some((path) => path.endsWith('/libc.so.6')));
  assert.ok(!existsSync(mark));
});

test('a damaged program gives a list, never an exception', () => {
  const bytes = readFileSync(link('plain'));
  const damaged = join(cwd, 'damaged');
  const dynamic = Number.parseInt(/DYNAMIC +0x(\w+)/.exec(runTool('readelf', ['-lW', join(cwd, 'plain')]))[1], 16);
  const place = fc.oneof(fc.nat(800), fc.integer({ min: dynamic, max: dynamic + 400 }));
  const property = fc.property(fc.array(fc.tuple(place, fc.nat(255)), { minLength: 4 }), (changes) => {
    const copy = Buffer.from(bytes);
    for (const [at, value] of changes) copy[at] = value;
    writeFileSync(damaged, copy);
    return Array.isArray(startupLibraries(damaged));
  });
  fc.assert(property, { seed: 3, numRuns: 60 });
});
