// Hosts on which tracing is restricted: each either works, or `attach` and `doctor` give the right diagnosis.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { lackedBy } from '../support/features.mjs';
import { assertFsyncsCounted, countFsyncs } from '../support/fsyncs.mjs';
import { buildModule, fixture, guest, kernel, kernelMetadata } from '../support/index.mjs';

test('restricted hosts', async (suite) => {
  const metadata = ['--btf', kernelMetadata(kernel())];
  // Its own boot, since lockdown cannot be undone.
  const vm = await guest({ fresh: true });
  suite.after(() => vm.close());
  const limits = Object.fromEntries(lackedBy(vm.kernel.series).map((check) => [check, 'warning']));
  const attach = (options) => vm.run(['inlinetrace', ...countFsyncs(...metadata)], options);

  async function assertRefused(message, options) {
    const { stdout, stderr, status } = await attach(options);
    assert.match(stderr, message);
    assert.deepEqual({ stdout, status }, { stdout: '', status: 1 });
  }

  /** The checks that are not `ok`, but for the modules that the VM itself has loaded. */
  async function doctor(options) {
    const { stdout, status } = await vm.run(['inlinetrace', 'doctor', '--json', ...metadata], options);
    const { ready, checks } = JSON.parse(stdout);
    assert.equal(status, ready ? 0 : 1);
    const found = checks.filter((each) => each.status !== 'ok' && each.check !== 'module metadata');
    return Object.fromEntries(found.map((each) => [each.check, each.status]));
  }

  await suite.test('an ordinary user is told to use sudo', async () => {
    await assertRefused(/needs root.*sudo/, { user: 'nobody' });
  });

  await suite.test('hidden kallsyms and disarmed kprobes are named', async () => {
    await vm.check('echo 2 > /proc/sys/kernel/kptr_restrict');
    await assertRefused(/kptr_restrict=2 hides.*sysctl kernel\.kptr_restrict=1/);
    await vm.check('echo 0 > /sys/kernel/debug/kprobes/enabled');
    assert.deepEqual(await doctor(), { ...limits, 'kernel addresses': 'problem', 'kprobes armed': 'problem' });
    await vm.check('echo 1 > /proc/sys/kernel/kptr_restrict; echo 1 > /sys/kernel/debug/kprobes/enabled');
  });

  await suite.test('it counts without tracefs, in a PID namespace, under integrity lockdown', async () => {
    await vm.check(['insmod', buildModule(vm.kernel, fixture('vm/patch.c'))]);
    await vm.check('umount -R /sys/kernel/tracing /sys/kernel/debug; echo integrity > /sys/kernel/security/lockdown');
    const command = ['inlinetrace', ...countFsyncs(...metadata)];
    command.splice(2, 0, 'version_proc_show');
    // As in a container. 6.1 deadlocks if a namespace's first process exits while another in it removes kprobes.
    const contained = ['unshare', '--pid', '--fork', '--mount-proc', ...command];
    const report = assertFsyncsCounted(await vm.run(contained, { timeoutSeconds: 90 }));
    const [patched] = report.functions.find(({ name }) => name === 'version_proc_show').sites;
    assert.deepEqual([patched.hits, patched.refused.code], [null, 'livepatched']);
    assert.deepEqual(await doctor(), { ...limits, tracefs: 'warning', 'live patches': 'warning' });
  });

  await suite.test('confidentiality lockdown is named', async () => {
    await vm.check('echo confidentiality > /sys/kernel/security/lockdown');
    await assertRefused(/locked down in confidentiality mode.*lockdown=integrity/);
  });
});
