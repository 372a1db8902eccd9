// Which file `-x` and `libname:` mean, where its DWARF is, and what is said when either is wrong. Nothing is attached.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, copyFileSync, existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { namesFile, ProgramFiles } from '../../dist/src/catalog/program/files.js';
import { namesProgram } from '../../dist/src/catalog/program/names-program.js';
import { parseMappings } from '../../dist/src/host/mappings.js';
import { foreignControl } from '../../dist/src/host/trust.js';
import { fixture, needPackages, runBtfgen, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';
import { ledgerProgram, stepsProgram, withDebugLink, workersProgram } from '../support/programs.mjs';

const steps = stepsProgram();
const library = join(dirname(steps), 'libscale.so.1');
const emptyCache = () => ({ env: { XDG_CACHE_HOME: temporaryDirectory('cache') } });

function listed(args, options) {
  const { stdout, stderr, status } = runInlinetrace(['list', '--json', ...args], options);
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout).functions;
}

function assertRefused(args, status, message, options) {
  const result = runInlinetrace(['attach', '--dry-run', ...args], options);
  assert.match(result.stderr, message);
  assert.doesNotMatch(result.stderr, /^ +at /m);
  assert.equal(result.status, status);
}

function withoutDwarf(program) {
  const stripped = withDebugLink(program);
  rmSync(`${stripped}.dwarf`);
  return stripped;
}

async function serving(context, program) {
  const child = spawn(program, ['serve']);
  context.after(() => child.kill());
  await once(child.stdout, 'data');
  return child.pid;
}

test('a library goes by its name with or without its versions', () => {
  for (const name of ['libz', 'libz.so', 'libz.so.1', 'libz.so.1.2.13', 'libz*'])
    assert.ok(namesFile(name, 'libz.so.1.2.13'), name);
  assert.ok(namesFile('libc', 'libc-2.31.so') && namesFile('libstdc++', 'libstdc++.so.6'));
  for (const file of ['libcrypt.so.1', 'libc-client.so', 'libc.socket']) assert.ok(!namesFile('libc', file), file);
  assert.ok(!namesFile('libz.so.2', 'libz.so.1.2.13'));
});

test('only the mapped code of files is taken from a memory map', () => {
  const maps = [
    '00400000-00401000 r--p 00000000 08:01 12                         /usr/bin/a b',
    '00401000-00402000 r-xp 00001000 08:01 12                         /usr/bin/a b (deleted)',
    '7f0000000000-7f0000001000 rwxp 00000000 00:00 0 ',
    '7ffd00000000-7ffd00002000 r-xp 00000000 00:00 0                  [vdso]',
  ];
  assert.deepEqual(parseMappings('/proc/1', `${maps.join('\n')}\n`), [
    { task: '/proc/1', start: 0x401000n, end: 0x402000n, offset: 0x1000n, path: '/usr/bin/a b', isDeleted: true },
  ]);
});

test("a command's libraries are found by its run path, through a wrapper or a script, without running it", () => {
  const named = (options, qualifier) => new ProgramFiles(options, []).named(qualifier).map(({ path }) => path);
  assert.deepEqual(named({ command: [steps] }, 'libscale'), [library]);
  assert.deepEqual(named({ binary: steps, command: ['env', steps] }, 'libscale'), [library]);
  const script = join(temporaryDirectory('script'), 'script');
  writeFileSync(script, `#!/usr/bin/env ${steps}\n`, { mode: 0o755 });
  assert.deepEqual(named({ command: [script] }, 'libscale'), [library]);
  assert.match(named({ command: [steps] }, 'libm')[0], /\/libm\.so\.6$/);
  assertRefused(
    ['libnone:f', '--', steps],
    1,
    /No library 'libnone' is installed, or among steps, libscale.so.1, libc/,
  );
});

test('looking for the libraries of a program does not run the audit library that it names', () => {
  const cwd = temporaryDirectory('audited');
  const mark = join(cwd, 'ran');
  const auditor = `#include <fcntl.h>\nunsigned la_version(unsigned version) { creat("${mark}", 0600); return version; }`;
  writeFileSync(join(cwd, 'auditor.c'), auditor);
  writeFileSync(join(cwd, 'main.c'), 'int main(void) { return 0; }');
  runTool('gcc', ['-shared', '-fPIC', '-o', 'auditor.so', 'auditor.c'], { cwd });
  runTool('gcc', [`-Wl,--audit=${join(cwd, 'auditor.so')}`, '-o', 'main', 'main.c'], { cwd });
  assert.equal(new ProgramFiles({ binary: join(cwd, 'main') }, []).named('libc').length, 1);
  assert.ok(!existsSync(mark));
  runTool(join(cwd, 'main'), []);
  assert.ok(existsSync(mark));
});

test('a loaded module keeps its name, and a file of the command is taken otherwise', () => {
  const machine = { root: temporaryDirectory('root'), release: '6.12', modules: ['ext4', 'libata'] };
  const means = (qualifier, command) => namesProgram({ qualifiers: [qualifier], command }, machine);
  for (const qualifier of ['ext4', 'libata', 'vmlinux', 'xfs', '*']) assert.ok(!means(qualifier, [steps]), qualifier);
  for (const qualifier of ['libc', 'steps', 'libm', library]) assert.ok(means(qualifier, [steps]), qualifier);
  assert.ok(!means('libc', undefined));
});

test('a library needs no debug info for the program that loads it', async (context) => {
  const stripped = withoutDwarf(steps);
  const pid = String(await serving(context, stripped));
  assert.equal(listed(['-p', pid, 'libscale:clamp'], emptyCache())[0].sites.length, 2);
  assertRefused(['-p', pid, 'libm:sin'], 1, /has not loaded 'libm', only steps, .*libscale/);
});

test('an unstripped copy lends its DWARF to the file that really runs', async (context) => {
  const stripped = withoutDwarf(steps);
  const pid = await serving(context, stripped);
  for (const task of [{ pid }, { command: [stripped] }])
    assert.equal(new ProgramFiles({ binary: steps, ...task }, []).main().access, stripped);
  assert.equal(listed(['-x', steps, '-p', String(pid), 'step'], emptyCache())[0].sites.length, 3);
  const rebuilt = stepsProgram(['-DBIAS=2']);
  assertRefused(['-x', rebuilt, '-p', String(pid), 'step'], 1, /runs .*steps, which is not the same build/);
});

test('a debug link, and a file that dwz shares between programs, give the same sites as the whole program', () => {
  needPackages(['dwz']);
  const whole = listed(['-x', steps, '*']);
  assert.deepEqual(listed(['-x', withDebugLink(steps), '*'], emptyCache()), whole);
  for (const [program, other] of [
    [steps, stepsProgram(['-DBIAS=2'])],
    [workersProgram(), workersProgram()],
  ]) {
    const [cwd, name] = [temporaryDirectory('dwz'), program.split('/').at(-1)];
    mkdirSync(join(cwd, '.debug'));
    runTool('objcopy', ['--only-keep-debug', program, '.debug/one'], { cwd });
    runTool('objcopy', ['--only-keep-debug', other, '.debug/two'], { cwd });
    runTool('dwz', ['-m', 'shared', 'one', 'two'], { cwd: join(cwd, '.debug') });
    runTool('objcopy', ['--strip-all', '--add-gnu-debuglink=.debug/one', program, name], { cwd });
    assert.deepEqual(listed(['-x', join(cwd, name), '*'], emptyCache()), listed(['-x', program, '*']));
  }
});

test("root takes no debug file that others can write for a program that is root's alone", () => {
  const stripped = withDebugLink(steps);
  chmodSync(stripped, 0o755);
  chmodSync(`${stripped}.dwarf`, 0o666);
  const { stderr, status } = runInlinetrace(['list', '-x', stripped, 'main'], emptyCache());
  const isGuarded = process.geteuid() === 0 && foreignControl(stripped) === null;
  assert.equal(status, Number(isGuarded), stderr);
  assert.equal(/steps\.dwarf is not trusted/.test(stderr), isGuarded);
});

test('a stripped program, a script, an object file and a debug file each get the cause and the remedy', () => {
  const stripped = /steps has no debug info, and no separate debug file matches it \(build ID \w+\)\. Install/;
  assertRefused(['-x', withoutDwarf(steps), 'step'], 1, stripped, emptyCache());
  const cwd = temporaryDirectory('wrong');
  writeFileSync(join(cwd, 'script'), '#!/bin/sh\n');
  runTool('gcc', ['-g', '-c', fixture('programs/scale.c')], { cwd });
  assertRefused(['-x', 'script', 'f'], 2, /script is not an ELF file/, { cwd });
  assertRefused(['-x', 'scale.o', 'f'], 2, /object file or a kernel module/, { cwd });
  assertRefused(['-x', cwd, 'f'], 2, /not an ELF file/);
  assertRefused(['-x', 'no-such-program', 'f'], 1, /no-such-program.*Check the path/);
  assertRefused(['-x', `${withDebugLink(steps)}.dwarf`, 'step'], 2, /is a debug file, and holds no code/);
  assertRefused(['-x', steps, '-p', '2147483647', 'step'], 1, /no process 2147483647/);
});

test('metadata of another build is never used, with a build ID, with a fixed one, or with none', () => {
  const metadataOf = (program) => {
    const folder = temporaryDirectory('metadata');
    assert.equal(runBtfgen(['--split', '-o', folder, program]).status, 0);
    return folder;
  };
  const rebuilt = stepsProgram(['-DBIAS=2']);
  assertRefused(
    ['--btf', metadataOf(steps), '-x', rebuilt, 'step'],
    1,
    /no metadata for this build.*If it was rebuilt/,
  );
  const anonymous = stepsProgram(['-Wl,--build-id=none']);
  assertRefused(['--btf', metadataOf(anonymous), '-x', anonymous, 'step'], 1, /has no build ID.*Leave out --btf/);
  const path = join(temporaryDirectory('builds'), 'steps');
  for (const identity of ['-Wl,--build-id=none', '-Wl,--build-id=0x1234']) {
    const [first, second] = [['-O2'], ['-O1']].map((flags) => {
      copyFileSync(stepsProgram([identity, ...flags]), path);
      return listed(['-x', path, 'step'])[0].sites.map(({ address }) => address);
    });
    assert.notDeepEqual(first, second);
  }
});

test('C++ and Rust functions have qualified names, with the instances of a template under one', () => {
  const shape = ({ name, sites }) => [name, ...sites.map(({ params }) => params[1].type)];
  for (const compiler of ['g++', 'clang++']) {
    const [put] = listed(['-x', workersProgram(compiler), 'store::Ring::put']);
    assert.match(shape(put).join(), /^store::Ring::put,int,long( int)?$/);
  }
  const [post] = listed(['-x', ledgerProgram(), '*::Account::post']);
  assert.deepEqual(shape(post), ['ledger::books::Account::post', 'u32', 'i64']);
});
