// Every way to install the package, each of which then runs btfgen on the real vmlinux and attach in the VM.
// What is installed is this checkout as it stands, uncommitted changes included.
//
// The second Node is the one in the folder $INLINETRACE_CURRENT_NODE, or else conda-forge's newest, through micromamba.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { before, test } from 'node:test';
import { CACHE_ROOT, withLock } from '../../dist/vm/cache.js';
import { assertFsyncsCounted, countFsyncs } from '../support/fsyncs.mjs';
import { guest, kernel, needPackages, PROJECT_ROOT, runTool, temporaryDirectory } from '../support/index.mjs';

const THIS_NODE = dirname(process.execPath);
const sources = {};

function currentNode() {
  if (process.env.INLINETRACE_CURRENT_NODE) return process.env.INLINETRACE_CURRENT_NODE;
  // A conda environment cannot be moved, so it is made in place.
  const prefix = join(CACHE_ROOT, 'current-node');
  withLock(prefix, () => {
    if (existsSync(join(prefix, 'bin/npm'))) return;
    runTool('micromamba', ['create', '-y', '-p', prefix, '-c', 'conda-forge', 'nodejs']);
  });
  return join(prefix, 'bin');
}

/** A user's environment: that PATH, and none of the settings that the npm running this test hands down. */
function environment(path) {
  const inherited = Object.keys(process.env).filter((name) =>
    /^(npm_(?!config_(registry|cache))|NODE_TEST)/.test(name),
  );
  return { ...Object.fromEntries(inherited.map((name) => [name, undefined])), PATH: path };
}

/** Installs into a new project or global prefix, and returns the folders of the commands and of the package. */
function install(source, { global, path }) {
  const home = temporaryDirectory('install');
  writeFileSync(join(home, 'package.json'), '{"private": true}');
  const flags = ['--no-audit', '--no-fund', ...(global ? ['--global', `--prefix=${home}`] : [])];
  runTool('npm', ['install', ...flags, source], { cwd: home, env: environment(path) });
  return {
    home,
    bin: join(home, global ? 'bin' : 'node_modules/.bin'),
    folder: join(home, global ? 'lib' : '', 'node_modules/inlinetrace'),
  };
}

function generate(bin, path) {
  const metadata = temporaryDirectory('metadata');
  runTool(join(bin, 'btfgen'), ['--split', '-o', metadata, kernel().vmlinux], { env: environment(path) });
  return metadata;
}

async function attach({ bin, path, metadata }) {
  const vm = await guest({ hostFolders: [dirname(currentNode())] });
  return vm.run([join(bin, 'inlinetrace'), ...countFsyncs('--btf', metadata)], { env: { PATH: path } });
}

before(() => {
  needPackages(['git']);
  const clone = temporaryDirectory('clone');
  const files = runTool('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: PROJECT_ROOT });
  for (const file of files.split('\0').filter((name) => name !== '' && existsSync(join(PROJECT_ROOT, name)))) {
    cpSync(join(PROJECT_ROOT, file), join(clone, file));
  }
  const commit = 'git init -q && git add -A && git -c user.name=test -c user.email=test@localhost commit -qm test';
  runTool('sh', ['-c', commit], { cwd: clone });
  sources['a git URL'] = `git+file://${clone}`;
  // Packed from a clone that has never been built, so that nothing stale in dist/ can hide a missing step.
  const packed = runTool('npm', ['pack', '--silent'], { cwd: clone, env: environment(process.env.PATH) });
  sources['the tarball'] = join(clone, packed.trim().split('\n').at(-1));
});

test('the tarball holds the addon, the BPF program and the man pages, and nothing made for tests', () => {
  const files = runTool('tar', ['-tf', sources['the tarball']]).split('\n');
  const built = ['dist/addon/inlinetrace.node', 'dist/addon/inlinetrace-reaper', 'dist/bpf/probe.bpf.o'];
  for (const name of [
    ...built,
    'node_modules/yaml/package.json',
    'dist/man/inlinetrace.1',
    'kbuild/inlinetrace.mk',
    'LICENSE',
  ]) {
    assert.ok(files.includes(`package/${name}`), name);
  }
  const unwanted = /^package\/(test|vm|dist\/vm|addon\/build)\/|\.tsbuildinfo$/;
  assert.deepEqual(
    files.filter((name) => unwanted.test(name)),
    [],
  );
});

const forms = [
  ['this Node', () => THIS_NODE],
  ['a current Node', currentNode],
].flatMap(([nodeName, node]) =>
  ['the tarball', 'a git URL'].flatMap((source) =>
    [false, true].map((global) => {
      return { name: `${source}, ${global ? 'with -g' : 'into a project'}, on ${nodeName}`, node, source, global };
    }),
  ),
);
/** By form: what the VM's tests need. They come last, so that no guest idles through the installations. */
const installed = new Map();

for (const { name, node, source, global } of forms) {
  test(`${name}: btfgen runs`, () => {
    const path = `${node()}:/usr/bin:/bin`;
    const { home, bin, folder } = install(sources[source], { global, path });
    installed.set(name, { bin, path, metadata: generate(bin, path) });
    assert.match(readFileSync(join(folder, 'dist/man/btfgen.1'), 'utf8'), /^\.TH BTFGEN 1/);
    if (global) return;
    const script = 'console.log(Object.keys(require("inlinetrace")).length)';
    assert.ok(Number(runTool('node', ['-e', script], { cwd: home, env: environment(path) })) > 0);
  });
}

test('without a compiler, btfgen and list run', () => {
  const path = join(temporaryDirectory('tools'), 'bin');
  mkdirSync(path);
  for (const program of ['node', 'npm']) symlinkSync(join(THIS_NODE, program), join(path, program));
  symlinkSync('/bin/sh', join(path, 'sh'));
  const { bin, folder } = install(sources['the tarball'], { global: true, path });
  assert.ok(!existsSync(join(folder, 'addon/build')));
  const metadata = generate(bin, path);
  installed.set('no compiler', { bin, folder, path, metadata });
  const listing = runTool(join(bin, 'inlinetrace'), ['list', 'vfs_fsync', '--btf', metadata], {
    env: environment(path),
  });
  assert.match(listing, /do_fsync/);
});

for (const { name } of forms) {
  test(`${name}: attach counts`, async () => {
    assertFsyncsCounted(await attach(installed.get(name)));
  });
}

test('without a compiler, attach counts', async () => {
  assertFsyncsCounted(await attach(installed.get('no compiler')));
});

test('with native parts that do not fit or without libbpf, attach gives a remedy that works, and report runs', async () => {
  const form = installed.get('no compiler');
  const dist = join(form.folder, 'dist');
  for (const file of ['addon/inlinetrace.node', 'bpf/probe.bpf.o'])
    writeFileSync(join(dist, file), 'for another machine');
  renameSync(join(dist, 'bpf/for-x64'), join(dist, 'bpf/for-arm64'));
  const refused = await attach(form);
  assert.equal(refused.status, 1);
  assert.match(refused.stderr, /apt install g\+\+ make python3 libbpf-dev/);
  const [, remedy] = /then `(.*)`/.exec(refused.stderr);
  assert.equal(spawnSync(remedy, { shell: true, env: { PATH: `${THIS_NODE}:/usr/bin:/bin` } }).status, 0);
  const traced = await attach(form);
  assertFsyncsCounted(traced);

  const saved = join(form.metadata, 'result.json');
  writeFileSync(saved, traced.stdout);
  const vm = await guest({ hostFolders: [dirname(currentNode())] });
  await vm.check('rm /usr/lib/x86_64-linux-gnu/libbpf.so*');
  assert.match((await attach(form)).stderr, /apt install libbpf1/);
  assert.match(await vm.check([join(form.bin, 'inlinetrace'), 'report', saved]), /100 hits in total/);
});
