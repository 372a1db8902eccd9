// The search for the running kernel's metadata, in folder trees laid out as machines are. The files are real, and
// btfgen's run on the kernel is replaced by a copy of its earlier output; test/vm/metadata.vm.mjs has the real thing.

import assert from 'node:assert/strict';
import {
  chmodSync,
  chownSync,
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { buildCarrier } from '../../dist/btfgen/carrier/carrier.js';
import { openCatalog } from '../../dist/src/catalog/catalog.js';
import { locateKernel } from '../../dist/src/catalog/kernel/discover.js';
import { elfFacts } from '../../dist/src/host/debug-files.js';
import { foreignControl } from '../../dist/src/host/trust.js';
import { GENERATOR_REVISION } from '../../dist/src/host/version.js';
import { generator } from '../../dist/src/run/generator.js';
import { select } from '../../dist/src/select/select.js';
import { blob } from '../support/btf.mjs';
import { AS_ROOT, kernel, kernelHeaders, kernelMetadata, runTool, temporaryDirectory } from '../support/index.mjs';
import { debuginfod } from '../support/servers.mjs';

const real = kernel('6.12');
const { release } = real;
const metadata = kernelMetadata(real, ['loop']);
const { buildId } = elfFacts(real.vmlinux);
const LOOP = 'kernel/drivers/block/loop.ko';
const loopId = elfFacts(join(real.debugModules, LOOP)).buildId;
const KERNEL_FILES = ['vmlinux.BTF', 'vmlinux.BTF.inline', 'vmlinux.sites'];
const LOOP_FILES = ['loop.BTF', 'loop.BTF.inline', 'loop.sites'];
const INSTALLED = `lib/modules/${release}/inlinetrace`;
// A copy, since root would distrust the download cache of a checkout that another user owns.
const vmlinux = join(temporaryDirectory('vmlinux'), 'vmlinux');
copyFileSync(real.vmlinux, vmlinux);
const EDITION = `test-${GENERATOR_REVISION}`;

function newMachine(modules = {}) {
  const root = temporaryDirectory('machine');
  process.env.XDG_CACHE_HOME = join(root, 'cache');
  process.env.DEBUGINFOD_URLS = '';
  process.env.INLINETRACE_URLS = '';
  const place = (path) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    return join(root, path);
  };
  const generated = [];
  const run = async (job) => {
    generated.push(...job.inputs);
    if (job.base !== undefined) return generator.run(job);
    for (const name of KERNEL_FILES) copyFileSync(join(metadata, name), join(job.outputDirectory, name));
  };
  const machine = { root, release, buildId, modules: Object.keys(modules), moduleBuildId: (name) => modules[name] };
  const options = { machine, generator: { version: 'test', run } };
  return {
    root,
    options,
    generated,
    place,
    install: (folder, names) => names.map((name) => copyFileSync(join(metadata, name), place(join(folder, name)))),
    source: () => locateKernel(options).finding.source,
    select: async (pattern, more) => select(await openCatalog({ ...options, ...more }), { patterns: [pattern] }),
  };
}

const codes = ({ notes }) => notes.map(({ code }) => code);

test('with nothing, the package of the distribution is named', async () => {
  const cases = [
    ['ID=debian', `linux-image-${release}-dbg,`],
    ['ID=ubuntu\nID_LIKE=debian', `linux-image-${release}-dbgsym`],
    ['ID="rocky"\nID_LIKE="rhel centos fedora"', `kernel-debuginfo-${release}`],
    ['ID="opensuse-leap"', 'kernel-amd64-debuginfo'],
  ];
  for (const [identity, name] of cases) {
    const here = newMachine();
    writeFileSync(here.place('etc/os-release'), identity);
    await assert.rejects(here.select('f'), ({ message }) => message.includes(`Install ${name}`));
  }
});

test('each source is preferred to those after it', async () => {
  const here = newMachine();
  process.env.DEBUGINFOD_URLS = 'http://127.0.0.1:1';
  assert.equal(here.source(), 'debuginfod');
  copyFileSync(join(metadata, 'vmlinux.BTF'), here.place('sys/kernel/btf/vmlinux'));
  writeFileSync(here.place('sys/kernel/btf/vmlinux.inline'), blob([], []));
  assert.match(locateKernel(here.options).notes[0].text, /lists no site/);
  copyFileSync(join(metadata, 'vmlinux.BTF.inline'), here.place('sys/kernel/btf/vmlinux.inline'));
  assert.equal(here.source(), 'upstream');
  symlinkSync(vmlinux, here.place(`usr/lib/debug/lib/modules/${release}/vmlinux`));
  assert.equal(here.source(), 'dwarf');
  here.install('sys/kernel/inlinetrace', KERNEL_FILES.slice(1));
  assert.equal(here.source(), 'carrier');
  here.install(INSTALLED, KERNEL_FILES);
  assert.equal(here.source(), 'files');
  assert.deepEqual(here.generated, []);
});

test('metadata of another build, and damaged metadata, are passed over with a word', async () => {
  const here = newMachine();
  here.install(INSTALLED, KERNEL_FILES);
  const other = { machine: { ...here.options.machine, buildId: 'ab'.repeat(20) } };
  await assert.rejects(here.select('f', other), /no metadata for Linux.*\n.*inlinetrace is for another build/);
  writeFileSync(here.place(`${INSTALLED}/vmlinux.BTF.inline`), 'damaged');
  symlinkSync(vmlinux, here.place(`usr/lib/debug/boot/vmlinux-${release}`));
  assert.deepEqual(codes(await here.select('vfs_fsync')), ['metadata-skipped']);
});

test('a debug package is read once, the loaded modules included', async () => {
  const here = newMachine({ loop: loopId, closed: '00' });
  symlinkSync(vmlinux, here.place(`usr/lib/debug/boot/vmlinux-${release}`));
  copyFileSync(join(real.debugModules, LOOP), here.place(`usr/lib/debug/lib/modules/${release}/${LOOP}`));
  await assert.rejects(here.select('f', { readyOnly: true }), { code: 'not-found' });
  for (let round = 0; round < 2; round++) {
    const { functions, notes } = await here.select('spin_lock_irq');
    assert.ok(functions[0].sites.some((site) => site.image.info.name === 'loop'));
    assert.match(functions[0].gaps[0].text, /closed/);
    assert.deepEqual(
      notes.map(({ text }) => text),
      ['Not searched, for lack of metadata: closed.'],
    );
    assert.equal(here.generated.length, 2);
  }
});

test('only loaded modules of the right build are searched', async () => {
  const unloaded = newMachine();
  unloaded.install(INSTALLED, [...KERNEL_FILES, ...LOOP_FILES]);
  await assert.rejects(unloaded.select('loop_control_get_free'), /It is in loop, not loaded/);
  assert.equal((await unloaded.select('loop:loop_control_get_free')).functions.length, 1);
  await assert.rejects(unloaded.select('loop:loop_control_get_free', { live: true }), /modprobe loop/);

  const rebuilt = newMachine({ loop: 'ff' });
  rebuilt.install(INSTALLED, [...KERNEL_FILES, ...LOOP_FILES]);
  assert.deepEqual(codes(await rebuilt.select('spin_lock_irq')), ['stale-module-metadata', 'no-module-metadata']);
  await assert.rejects(rebuilt.select('loop:*'), /another build/);
});

test("both carriers are read from their installed files, on the running kernel's base", async () => {
  const here = newMachine();
  copyFileSync(join(metadata, 'vmlinux.BTF'), here.place('sys/kernel/btf/vmlinux'));
  const files = new Map(KERNEL_FILES.map((name) => [name, readFileSync(join(metadata, name))]));
  const { name, bytes } = await buildCarrier({
    files,
    kernelHasBtf: true,
    release,
    kdir: kernelHeaders(real),
    compress: 'gzip',
  });
  const ours = here.place(`lib/modules/${release}/odd/place/${name}`);
  writeFileSync(ours, bytes);
  writeFileSync(here.place(`lib/modules/${release}/modules.dep`), `odd/place/${name}:\n`);
  assert.deepEqual(codes(await here.select('vfs_fsync')), []);
  assert.deepEqual(codes(await here.select('vfs_fsync', { btf: ours })), []);
  rmSync(ours);

  const upstream = here.place(`lib/modules/${release}/kernel/kernel/bpf/btf_vmlinux_inline.ko`);
  const source = `.section .modinfo\n.asciz "name=btf_vmlinux_inline"\n.section .BTF.inline\n.incbin "${metadata}/vmlinux.BTF.inline"\n`;
  runTool('as', ['-o', upstream], { input: source });
  // A read that fails, as it does when the kernel may not load its carrier.
  mkdirSync(here.place('sys/kernel/btf/vmlinux.inline'));
  assert.ok(codes(await here.select('vfs_fsync')).includes('btf-only'));
  assert.ok(codes(await here.select('vfs_fsync', { btf: upstream })).includes('btf-only'));
});

test("BTF alone is not traced unless it builds on the running kernel's", async () => {
  const here = newMachine();
  here.install('copied', KERNEL_FILES.slice(0, 2));
  writeFileSync(here.place('sys/kernel/btf/vmlinux'), blob([[0, 0x02000000, 0]], ['']));
  await assert.rejects(here.select('vfs_fsync', { btf: join(here.root, 'copied'), live: true }), { code: 'mismatch' });
});

test('debuginfod is asked for the kernel once, and no download is kept', async (context) => {
  const url = await debuginfod(context, dirname(vmlinux));
  const here = newMachine();
  process.env.DEBUGINFOD_URLS = `${url}/no/such/server`;
  await assert.rejects(here.select('f'), /debuginfod gave no debuginfo file/);
  const entry = `cache/inlinetrace/${EDITION}/${buildId}`;
  process.env.DEBUGINFOD_URLS += ` ${url}`;
  for (let round = 0; round < 2; round++) assert.equal((await here.select('vfs_fsync')).functions.length, 1);
  assert.equal(here.generated.length, 1);
  assert.deepEqual(readdirSync(join(here.root, entry)).sort(), KERNEL_FILES);
});

test('a path is judged by every folder and link on the way', () => {
  const { root, place } = newMachine();
  assert.equal(foreignControl('/usr/bin/no/such/file'), null);
  writeFileSync(place('open/file'), '');
  chmodSync(join(root, 'open'), 0o777);
  symlinkSync('/usr/bin', place('open/link'));
  symlinkSync('../open/link', place('closed/link'));
  for (const path of ['open/file', 'open/absent', 'closed/link/env'])
    assert.notEqual(foreignControl(join(root, path)), null, path);
});

// Only root has anything to distrust; test/vm/metadata.vm.mjs checks the rule whoever runs the tests.
test('root uses what another user can write only when it is named', AS_ROOT, async () => {
  for (const spoil of [
    (file) => chownSync(file, 65534, 0),
    (file) => chmodSync(file, 0o664),
    (file) => chmodSync(dirname(file), 0o757),
  ]) {
    const here = newMachine();
    here.install(INSTALLED, KERNEL_FILES);
    spoil(join(here.root, INSTALLED, 'vmlinux.BTF.inline'));
    await assert.rejects(here.select('vfs_fsync'), /is not trusted, because/);
    assert.equal((await here.select('vfs_fsync', { btf: join(here.root, INSTALLED) })).functions.length, 1);
  }
});

test("root neither reads nor writes another user's cache", AS_ROOT, async () => {
  const here = newMachine();
  mkdirSync(join(here.root, 'cache'));
  chownSync(join(here.root, 'cache'), 65534, 65534);
  for (let round = 0; round < 2; round++) await here.select('vfs_fsync', { kernel: vmlinux });
  assert.deepEqual([readdirSync(join(here.root, 'cache')), here.generated.length], [[], 1]);
  assert.deepEqual(readdirSync(join(here.root, 'var/cache/inlinetrace', EDITION)), [buildId]);
});

test("another user's vmlinux, named with -k, never stands in for the running kernel", AS_ROOT, async (context) => {
  const here = newMachine();
  chownSync(vmlinux, 65534, 0);
  context.after(() => chownSync(vmlinux, 0, 0));
  for (let round = 0; round < 2; round++) await here.select('vfs_fsync', { kernel: vmlinux });
  assert.equal(here.generated.length, 1);
  await assert.rejects(here.select('vfs_fsync'), /There is no metadata/);
});

test("another user's module in root's build tree is not read into the kernel's entry", AS_ROOT, async () => {
  const here = newMachine({ loop: loopId });
  symlinkSync(vmlinux, here.place('tree/vmlinux'));
  writeFileSync(here.place('tree/modules.order'), 'loop.o\n');
  copyFileSync(join(real.debugModules, LOOP), here.place('tree/loop.ko'));
  chownSync(here.place('tree/loop.ko'), 65534, 0);
  const { notes } = await here.select('spin_lock_irq', { kernel: here.place('tree/vmlinux') });
  assert.match(notes[0].text, /loop\.ko is not trusted/);
  assert.equal(here.generated.length, 1);
});
