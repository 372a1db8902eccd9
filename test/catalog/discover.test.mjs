// The search for the running kernel's metadata, in folder trees laid out as machines are. The files are real, and
// btfgen's run on the kernel is replaced by a copy of its earlier output; test/vm/metadata.vm.mjs has the real thing.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import {
  chmodSync,
  chownSync,
  copyFileSync,
  createReadStream,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { buildCarrier } from '../../dist/btfgen/carrier/carrier.js';
import { openCatalog } from '../../dist/src/catalog/catalog.js';
import { elfFacts } from '../../dist/src/catalog/kernel/debug-files.js';
import { locateKernel } from '../../dist/src/catalog/kernel/discover.js';
import { foreignControl } from '../../dist/src/catalog/trust.js';
import { generator } from '../../dist/src/run/generator.js';
import { select } from '../../dist/src/select/select.js';
import { blob } from '../support/btf.mjs';
import { kernel, kernelHeaders, kernelMetadata, runTool, temporaryDirectory } from '../support/index.mjs';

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
const isRoot = process.geteuid() === 0;

function newMachine(modules = {}) {
  const root = temporaryDirectory('machine');
  process.env.XDG_CACHE_HOME = join(root, 'cache');
  process.env.DEBUGINFOD_URLS = '';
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

test('debuginfod: a miss and a wrong file are passed over, and the download is not kept', async (context) => {
  const asked = [];
  const server = createServer(({ url }, response) => {
    asked.push(url);
    if (url.startsWith('/miss/')) response.writeHead(404).end();
    else createReadStream(url.startsWith('/wrong/') ? process.execPath : real.vmlinux).pipe(response);
  });
  context.after(() => server.close().closeAllConnections());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const urls = (...names) => names.map((name) => `http://127.0.0.1:${server.address().port}/${name}/`).join(' ');
  const here = newMachine();
  process.env.DEBUGINFOD_URLS = urls('miss', 'wrong');
  await assert.rejects(here.select('f'), /HTTP status 404.*another build ID/);
  writeFileSync(here.place(`cache/inlinetrace/test/${buildId}/.debuginfo.99999999`), 'left by a killed run');
  process.env.DEBUGINFOD_URLS = urls('miss', 'good');
  for (let round = 0; round < 2; round++) assert.equal((await here.select('vfs_fsync')).functions.length, 1);
  assert.deepEqual(
    asked,
    ['miss', 'wrong', 'miss', 'good'].map((name) => `/${name}/buildid/${buildId}/debuginfo`),
  );
  assert.deepEqual(readdirSync(join(here.root, 'cache/inlinetrace/test', buildId)).sort(), KERNEL_FILES);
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
if (isRoot) {
  test('root uses what another user can write only when it is named', async () => {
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

  test("root neither reads nor writes another user's cache", async () => {
    const here = newMachine();
    mkdirSync(join(here.root, 'cache'));
    chownSync(join(here.root, 'cache'), 65534, 65534);
    for (let round = 0; round < 2; round++) await here.select('vfs_fsync', { kernel: real.vmlinux });
    assert.deepEqual([readdirSync(join(here.root, 'cache')), here.generated.length], [[], 1]);
    assert.deepEqual(readdirSync(join(here.root, 'var/cache/inlinetrace/test')), [buildId]);
  });
}
