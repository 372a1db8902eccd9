// Where metadata comes from on a real kernel: the carrier, a module's files, BTF alone, and the library on top.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { inlinesDoFsync, loopFinder } from '../support/attach.mjs';
import {
  compileStatic,
  fixture,
  guest,
  handlerOf,
  kernel,
  kernelHeaders,
  kernelMetadata,
  runBtfgen,
  temporaryDirectory,
} from '../support/index.mjs';

const real = kernel();
const metadata = kernelMetadata(real, ['loop']);
const calls = compileStatic(fixture('catalog/calls.c'));
const built = temporaryDirectory('carrier');
const generation = runBtfgen(['--split', '--module', '--kdir', kernelHeaders(real), '-o', built, real.vmlinux]);
assert.equal(generation.status, 0, generation.stderr);
const CARRIER = 'inlinetrace_vmlinux.ko.xz';
const MODULES = `/lib/modules/${real.release}`;

// Its own boot, since an unsigned module taints the kernel for good.
const vm = await guest({ fresh: true });
test.after(() => vm.close());

async function traced(words) {
  const result = JSON.parse(await vm.check(['inlinetrace', 'attach', '--json', ...words, '--', calls]));
  return { ...result, named: Object.fromEntries(result.functions.map((entry) => [entry.name, entry])) };
}

test('with no metadata, the package to install is named', async () => {
  const { stderr, status } = await vm.run('inlinetrace list vfs_fsync');
  assert.equal(status, 1);
  assert.ok(stderr.includes(`Install linux-image-${real.release}-dbg`), stderr);
});

test("root does not trust another user's carrier, and reads its own without loading it", async () => {
  await vm.check(`install -D -m 644 -o nobody ${join(built, CARRIER)} ${MODULES}/extra/${CARRIER}`);
  assert.match((await vm.run('inlinetrace list vfs_fsync')).stderr, /not trusted, because .* belongs to user 65534/);
  assert.match(await vm.check(`chown root ${MODULES}/extra/${CARRIER} && inlinetrace list vfs_fsync`), /do_fsync/);
  assert.doesNotMatch(await vm.check('cat /proc/modules'), /inlinetrace/);
});

test('the carrier loads with modprobe, and attach then needs no flag and no file', async () => {
  // depmod would unpack every other module too, which takes minutes under emulation.
  await vm.check(`mkdir -p /tmp/root${MODULES} && mv ${MODULES}/extra /tmp/root${MODULES}/ && depmod -b /tmp/root &&
    modprobe -d /tmp/root inlinetrace_vmlinux && rm -r /tmp/root &&
    cmp /sys/kernel/inlinetrace/vmlinux.sites ${built}/vmlinux.sites`);
  assert.equal(
    await vm.check('ls /sys/kernel/inlinetrace'),
    'vmlinux.BTF.inline\nvmlinux.flow\nvmlinux.ranges\nvmlinux.sites\n',
  );
  const { named, notes } = await traced(['vfs_fsync']);
  assert.deepEqual([named.vfs_fsync.hits, named.vfs_fsync.accuracy], [100, 'exact']);
  assert.doesNotMatch(JSON.stringify(notes), /inlinetrace_vmlinux/);
  assert.match(await vm.check('inlinetrace locate vfs_fsync', { user: 'nobody' }), /fs\/sync\.c:\d+/);
});

test('a function inlined in a real module is counted exactly, and modules without metadata are named', async () => {
  await vm.check(
    `modprobe -a loop dummy && mkdir -p ${MODULES}/inlinetrace && cp ${metadata}/loop.* ${MODULES}/inlinetrace`,
  );
  const { named, notes } = await traced([`loop:${loopFinder()}`, 'd_is_dir']);
  const { hits, accuracy, sites } = named[loopFinder()];
  const hit = sites.find((site) => site.hits > 0);
  assert.deepEqual([hits, accuracy, hit.kind, hit.module], [50, 'exact', 'inline', 'loop']);
  assert.notEqual(named.d_is_dir.accuracy, 'exact');
  assert.match(JSON.stringify(named.d_is_dir), /Any copies in [^.]*dummy/);
  assert.match(notes.find(({ code }) => code === 'no-module-metadata').text, /dummy/);
  await vm.check('rmmod inlinetrace_vmlinux && test ! -e /sys/kernel/inlinetrace');
});

test('BTF and kallsyms alone give the same counts, in the kernel and in a module', async () => {
  // Before 5.11 a module has no BTF of its own, so nothing shows that such files are for the one that is loaded.
  const knowsModules = real.series !== '5.10';
  const moduleTypes = knowsModules ? '/sys/kernel/btf/loop' : `${metadata}/loop.BTF`;
  await vm.check(`mkdir /tmp/btf && cd /tmp/btf && cp /sys/kernel/btf/vmlinux . && cp ${moduleTypes} loop &&
    cp ${metadata}/vmlinux.BTF.inline vmlinux.inline && cp ${metadata}/loop.BTF.inline loop.inline`);
  const inKernel = ['--btf', '/tmp/btf', 'vfs_fsync', 'vfs_fsync_range', handlerOf('fsync')];
  const inModule = ['loop:loop_control_*', `loop:${loopFinder()}`];
  const { named, notes } = await traced(knowsModules ? [...inKernel, ...inModule] : inKernel);
  const summary = (name) => [named[name].hits, named[name].accuracy];
  assert.deepEqual([...summary('vfs_fsync'), named[handlerOf('fsync')].hits], [100, 'approximate', 100]);
  assert.ok(notes.some(({ code }) => code === 'btf-only'));
  if (knowsModules)
    assert.deepEqual([...summary(loopFinder()), named.loop_control_ioctl.hits], [50, 'approximate', 50]);
  else await assert.rejects(traced([...inKernel, ...inModule]), /There is no metadata for loop\. Run btfgen --split/);
});

test('the library opens, selects, attaches and reads', async () => {
  const result = JSON.parse(await vm.check([process.execPath, fixture('catalog/library.mjs'), metadata]));
  assert.deepEqual(result, {
    before: 0,
    during: 30,
    final: 40,
    later: 40,
    accuracy: 'exact',
    host: inlinesDoFsync() ? handlerOf('fsync') : 'do_fsync',
    tooMany: 'limit',
  });
});
