// The ways to metadata that take too long for `npm test`: generating inside the guest, and each form of the carrier.

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { buildCarrier } from '../../dist/btfgen/carrier/carrier.js';
import {
  ALL_SERIES,
  compileStatic,
  fixture,
  guest,
  kernel,
  kernelHeaders,
  kernelMetadata,
  needPackages,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';

needPackages(['openssl', 'zstd']);
const calls = compileStatic(fixture('catalog/calls.c'));

async function hitsOf(vm, pattern) {
  const output = await vm.check(['inlinetrace', 'attach', '--json', pattern, '--', calls], { timeoutSeconds: 900 });
  const { functions, notes } = JSON.parse(output);
  return { hits: functions[0].hits, notes: notes.map(({ code }) => code) };
}

function sign(module, headers) {
  const key = `${module}.pem`;
  runTool('openssl', [
    'req',
    '-x509',
    '-newkey',
    'rsa:2048',
    '-nodes',
    '-subj',
    '/CN=test',
    '-keyout',
    key,
    '-out',
    key,
  ]);
  runTool(join(headers, 'scripts/sign-file'), ['sha256', key, key, module]);
}

for (const series of ALL_SERIES) {
  test(`${series}: the carrier is the same on every build, and loads compressed or signed`, async (context) => {
    const real = kernel(series);
    const folder = temporaryDirectory('carriers');
    const names = ['vmlinux.BTF', 'vmlinux.BTF.inline', 'vmlinux.sites'];
    const files = new Map(names.map((name) => [name, readFileSync(join(kernelMetadata(real), name))]));
    const request = { files, release: real.release, kdir: kernelHeaders(real) };
    const modules = [];
    for (const compress of ['none', 'xz', 'zstd', 'gzip']) {
      const { name, bytes } = await buildCarrier({ ...request, compress, kernelHasBtf: compress !== 'gzip' });
      modules.push(join(folder, name));
      writeFileSync(join(folder, name), bytes);
    }
    assert.ok(
      readFileSync(modules[0]).equals((await buildCarrier({ ...request, compress: 'none', kernelHasBtf: true })).bytes),
    );
    sign(modules[0], request.kdir);

    const vm = await guest({ kernel: series, fresh: true });
    context.after(() => vm.close());
    // Debian's kmod is built without gzip.
    await vm.check(`gunzip -c ${modules.pop()} > /tmp/with-base.ko`);
    for (const module of [...modules, '/tmp/with-base.ko']) {
      await vm.check(`rmmod inlinetrace_vmlinux; insmod ${module}`);
      assert.equal((await hitsOf(vm, 'vfs_fsync')).hits, 100);
    }
    await vm.check('cmp /sys/kernel/inlinetrace/vmlinux.BTF /sys/kernel/btf/vmlinux');
  });
}

test('with only the debug package, attach generates the kernel and its loaded modules', async (context) => {
  const vm = await guest({ fresh: true, debugFiles: true, memoryMegabytes: 3072 });
  context.after(() => vm.close());
  await vm.check(
    `modprobe loop && mkdir -p /usr/lib/debug && mount --bind ${dirname(vm.kernel.vmlinux)}/.. /usr/lib/debug`,
  );
  const { hits, notes } = await hitsOf(vm, 'loop_control_get_free');
  assert.equal(hits, 50);
  assert.ok(!notes.includes('no-module-metadata'));
  assert.equal((await vm.run('inlinetrace list vfs_fsync')).stderr, '');
});
