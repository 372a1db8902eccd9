// The arm64 pair, as far as it differs from the other: its machine code. INLINETRACE_RELEASE names a folder of packages
// to test; without it, they are made from this checkout.

import assert from 'node:assert/strict';
import { join, resolve } from 'node:path';
import { test } from 'node:test';

// Read when the VM's modules are loaded.
process.env.INLINETRACE_VM_ARCH = 'arm64';
const { VERSION } = await import('../../dist/src/host/version.js');
const { callsProgram, functionNamed } = await import('../support/attach.mjs');
const { mountRoot, unpackedArm64Root } = await import('../support/debian-root.mjs');
const support = await import('../support/index.mjs');
const { guest, kernel, kernelMetadata, needPackages, PROJECT_ROOT, runTool, temporaryDirectory } = support;

const work = temporaryDirectory('packages');
const release = resolve(process.env.INLINETRACE_RELEASE ?? work);
if (release === work)
  runTool(process.execPath, [join(PROJECT_ROOT, 'scripts/package.mjs'), 'arm64', '--quick', '--output', release]);
const deb = join(release, `inlinetrace_${VERSION}_arm64.deb`);
const name = `inlinetrace-${VERSION}-linux-arm64`;

test('lintian finds no error', (context) => {
  needPackages(['lintian']);
  context.diagnostic(runTool('lintian', ['--allow-root', '--fail-on=error', deb]));
});

test("the tarball on Debian 11, and the .deb's files on Debian 13, count 1,000 fsyncs", async (context) => {
  runTool('tar', ['-xf', join(release, `${name}.tar.gz`), '-C', work]);
  runTool('dpkg-deb', ['--extract', deb, join(work, 'deb')]);
  const [calls, metadata] = [callsProgram(), kernelMetadata(kernel())];
  runTool('cp', [calls, join(work, 'calls')]);
  const systems = [
    [unpackedArm64Root('bullseye'), name],
    [unpackedArm64Root('trixie'), 'deb/usr'],
  ];
  const vm = await guest({ fresh: true });
  context.after(() => vm.close());
  for (const [bare, prefix] of systems) {
    const root = await mountRoot(vm, bare, { '/media/work': work, '/media/metadata': metadata });
    const attach = [
      `/media/work/${prefix}/bin/inlinetrace`,
      'attach',
      'vfs_fsync',
      '--json',
      '--btf',
      '/media/metadata',
    ];
    const command = ['chroot', root, ...attach, '--', '/media/work/calls', 'fsync=1000'];
    const result = JSON.parse(await vm.check(command, { timeoutSeconds: 300 }));
    assert.equal(functionNamed(result, 'vfs_fsync').hits, 1000, prefix);
  }
});
