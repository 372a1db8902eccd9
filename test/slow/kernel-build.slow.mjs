// The recipe in kbuild/, on small kernels built from Debian's source with gcc and with clang, then booted and traced.

import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { assertFsyncsCounted, countFsyncs } from '../support/fsyncs.mjs';
import {
  BTFGEN,
  digest,
  guest,
  ownKernel,
  PROJECT_ROOT,
  quote,
  runInlinetrace,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';
import { smallKernel } from '../support/small-kernel.mjs';

const COMMAND = `${quote(process.execPath)} ${quote(BTFGEN)}`;

function contents(folder) {
  return Object.fromEntries(readdirSync(folder).map((name) => [name, digest(readFileSync(join(folder, name)))]));
}

/** Runs the hook as a kernel's installation or removal does. */
function runHook(stage, root, release) {
  const hook = join(temporaryDirectory('etc'), stage, 'inlinetrace');
  mkdirSync(dirname(hook));
  cpSync(join(PROJECT_ROOT, 'kbuild/install-hook'), hook);
  const env = { INSTALL_MOD_PATH: root, BTFGEN: COMMAND };
  runTool('run-parts', ['--exit-on-error', `--arg=${release}`, dirname(hook)], { env });
}

for (const compiler of ['gcc', 'clang']) {
  test(`a kernel built with ${compiler}`, async (suite) => {
    const { tree, image, make } = smallKernel(compiler);
    const { release } = ownKernel(image);
    const root = temporaryDirectory('root');
    const modules = join(root, 'lib/modules', release);
    const installed = join(modules, 'inlinetrace');
    const fragment = ['--no-print-directory', '-C', tree, '-f', join(PROJECT_ROOT, 'kbuild/inlinetrace.mk')];
    const recipe = (...words) =>
      runTool('make', [...fragment, `BTFGEN=${COMMAND}`, `INSTALL_MOD_PATH=${root}`, ...words]);
    make('modules_install', `INSTALL_MOD_PATH=${root}`, 'INSTALL_MOD_STRIP=1');
    recipe('inlinetrace_clean');

    await suite.test('the make fragment is quiet, and generates only when something has changed', () => {
      assert.equal(recipe('BTFGEN_FLAGS=-j1'), '  BTFGEN  inlinetrace.out\n');
      assert.equal(recipe('inlinetrace_install'), `  INSTALL ${installed}\n`);
      for (const name of ['vmlinux.BTF.inline', 'vmlinux.sites', 'binfmt_misc.sites']) {
        assert.ok(existsSync(join(installed, name)), name);
      }
    });

    await suite.test('paths are relative to the source tree, though the build was elsewhere', () => {
      const { functions } = JSON.parse(runInlinetrace(['list', '--btf', installed, '--json', 'vfs_fsync']).stdout);
      assert.equal(functions[0].declared.file, 'fs/sync.c');
    });

    await suite.test('it boots, and attach needs no flag, for the kernel or for its module', async () => {
      const vm = await guest({ fresh: true, kernel: ownKernel(image, modules) });
      try {
        assertFsyncsCounted(await vm.run(['inlinetrace', ...countFsyncs()]));
        await vm.check('modprobe binfmt_misc && mount -t binfmt_misc none /proc/sys/fs/binfmt_misc');
        // create_entry is static and has one caller, so both compilers inline it.
        const register = 'for name in a b c; do echo ":$name:E::$name::/bin/true:" > register; done';
        const command = ['inlinetrace', 'attach', 'binfmt_misc:create_entry', '--json', '--', 'sh', '-c', register];
        const [{ hits, sites }] = JSON.parse(await vm.check(command, { cwd: '/proc/sys/fs/binfmt_misc' })).functions;
        assert.deepEqual({ hits, kind: sites[0].kind }, { hits: 3, kind: 'inline' });
      } finally {
        await vm.close();
      }
    });

    await suite.test('the hook installs the same bytes with more threads, and removes them', () => {
      const expected = contents(installed);
      runHook('postrm.d', root, release);
      assert.ok(!existsSync(installed));
      runHook('postinst.d', root, release);
      assert.deepEqual(contents(installed), expected);
    });
  });
}
