// Whom an entry of the cache serves, and how long it stays.

import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chownSync,
  cpSync,
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { openCatalog } from '../../dist/src/catalog/catalog.js';
import { fingerprintOf } from '../../dist/src/catalog/program/images.js';
import { withElf } from '../../dist/src/host/elf-source.js';
import { generator } from '../../dist/src/run/generator.js';
import { AS_ROOT, needPackages, notRun, runBtfgen, runTool, temporaryDirectory } from '../support/index.mjs';
import { stepsProgram } from '../support/programs.mjs';

const NOBODY = 65534;
Object.assign(process.env, { DEBUGINFOD_URLS: '', INLINETRACE_URLS: '' });

function newCache() {
  process.env.XDG_CACHE_HOME = temporaryDirectory('cache');
  return join(process.env.XDG_CACHE_HOME, 'inlinetrace');
}

/** A copy of `steps`, root's alone. A forged one has the same build ID and code, and DWARF that says something else. */
function copyOfSteps(isForged = false) {
  const program = join(temporaryDirectory('steps'), 'steps');
  cpSync(dirname(stepsProgram()), dirname(program), { recursive: true });
  if (isForged) {
    const dump = `${program}.str`;
    runTool('objcopy', [`--dump-section=.debug_str=${dump}`, program]);
    writeFileSync(dump, readFileSync(dump, 'latin1').replace('\0step\0', '\0lies\0'), 'latin1');
    runTool('objcopy', [`--update-section=.debug_str=${dump}`, program]);
  }
  return program;
}

const written = [];
const run = (job) => written.push(job.outputDirectory) && generator.run(job);

/** Whether the metadata that these options get is the forged one. */
async function isForged(options) {
  const [image] = (await openCatalog({ ...options, generator: { ...generator, run } })).searched();
  assert.equal(image.functionsNamed('lies').length + image.functionsNamed('step').length, 1);
  return image.functionsNamed('lies').length > 0;
}

async function serving(context, [program, ...args]) {
  const child = spawn(program, [...args, 'serve']);
  context.after(() => child.kill());
  await once(child.stdout, 'data');
  return child.pid;
}

test("another user's file serves only itself, and is still cached", AS_ROOT, async () => {
  newCache();
  const [forged, theirs, genuine] = [copyOfSteps(true), copyOfSteps(), copyOfSteps()];
  chownSync(forged, NOBODY, 0);
  chownSync(theirs, 1, 0);
  const before = written.length;
  assert.deepEqual([await isForged({ binary: forged }), await isForged({ binary: forged })], [true, true]);
  assert.equal(written.length, before + 1);
  assert.equal(await isForged({ binary: theirs }), false);
  assert.equal(await isForged({ binary: genuine }), false);
});

test(
  "a link to root's program, beside another user's debug file, does not speak for the program",
  AS_ROOT,
  async () => {
    newCache();
    const [forged, genuine] = [copyOfSteps(true), copyOfSteps()];
    for (const program of [forged, genuine]) runTool('objcopy', ['--only-keep-debug', program, `${program}.debug`]);
    runTool('strip', [genuine]);
    rmSync(forged);
    linkSync(genuine, forged);
    chownSync(dirname(forged), NOBODY, 0);
    assert.deepEqual([await isForged({ binary: forged }), await isForged({ binary: genuine })], [true, false]);
  },
);

test("another user's unstripped copy is lent to a process for that run only", AS_ROOT, async (context) => {
  newCache();
  const [forged, genuine] = [copyOfSteps(true), copyOfSteps()];
  chownSync(forged, NOBODY, 0);
  runTool('strip', [genuine]);
  assert.equal(await isForged({ binary: forged, pid: await serving(context, [genuine]) }), true);
  await assert.rejects(isForged({ binary: genuine }), /has no debug info/);
});

const canUnshare = process.geteuid() === 0 && spawnSync('unshare', ['-m', 'true']).status === 0;
test(
  "a container's file does not speak for the host's at the same path",
  notRun(canUnshare ? null : 'gives the tests no mount namespace'),
  async (context) => {
    newCache();
    const [forged, genuine] = [copyOfSteps(true), copyOfSteps()];
    const pid = await serving(context, [
      'unshare',
      '-m',
      'sh',
      '-c',
      'mount --bind "$0" "$1" && exec "$@"',
      forged,
      genuine,
    ]);
    assert.deepEqual([await isForged({ binary: genuine, pid }), await isForged({ binary: genuine })], [true, false]);
  },
);

test("root's program takes no dwz file that another user can write", AS_ROOT, async () => {
  needPackages(['dwz']);
  newCache();
  const [binary, other] = [copyOfSteps(), copyOfSteps()];
  const shared = join(dirname(other), 'shared');
  runTool('dwz', ['-m', shared, binary, other]);
  chownSync(shared, NOBODY, 0);
  await assert.rejects(isForged({ binary }), /shared is not trusted, because .* belongs to user 65534/);
  chownSync(binary, NOBODY, 0);
  assert.equal(await isForged({ binary }), false);
});

test(
  "with no cache to write, root's files do not go into another user's temporary folder",
  AS_ROOT,
  async (context) => {
    const [binary, theirs] = [copyOfSteps(), temporaryDirectory('theirs')];
    chownSync(theirs, NOBODY, 0);
    const { TMPDIR = '/tmp' } = process.env;
    context.after(() => Object.assign(process.env, { TMPDIR }));
    Object.assign(process.env, { XDG_CACHE_HOME: theirs, TMPDIR: theirs });
    assert.equal(await isForged({ binary, machine: { root: theirs } }), false);
    assert.match(written.at(-1), /^\/tmp\/inlinetrace-\w+$/);
  },
);

test('what the first release cached is made again', async () => {
  const binary = copyOfSteps();
  const entry = join(newCache(), '0.1.0', withElf(binary, fingerprintOf));
  assert.equal(runBtfgen(['--split', '-o', entry, copyOfSteps(true)]).status, 0);
  assert.equal(await isForged({ binary }), false);
  assert.ok(existsSync(join(written.at(-1), 'steps.ranges')));
});

test('past its bound, the cache loses the entries that were used longest ago', async (context) => {
  const cache = newCache();
  const age = (path, hours) => utimesSync(path, 0, Date.now() / 1000 - hours * 3600);
  await isForged({ binary: stepsProgram() });
  const reused = written.at(-1);
  age(reused, 9);
  for (const [name, hours] of Object.entries({ oldest: 3, older: 2, old: 1, busy: 0 })) {
    mkdirSync(join(cache, '0.0.1', name), { recursive: true });
    writeFileSync(join(cache, '0.0.1', name, 'file'), Buffer.alloc(2 ** 20));
    age(join(cache, '0.0.1', name), hours);
  }
  const outside = temporaryDirectory('outside');
  mkdirSync(join(outside, 'precious'));
  age(join(outside, 'precious'), 99);
  symlinkSync(outside, join(cache, 'link'));
  await isForged({ binary: stepsProgram() });

  context.after(() => delete process.env.INLINETRACE_CACHE_MIB);
  const another = { binary: stepsProgram(['-DBIAS=2']) };
  process.env.INLINETRACE_CACHE_MIB = '3 GB';
  await assert.rejects(isForged(another), /INLINETRACE_CACHE_MIB is '3 GB'/);
  process.env.INLINETRACE_CACHE_MIB = '3';
  await isForged(another);
  assert.deepEqual(readdirSync(join(cache, '0.0.1')).sort(), ['busy', 'old']);
  assert.ok([reused, written.at(-1), join(outside, 'precious')].every(existsSync));
});
