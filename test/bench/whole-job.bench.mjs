// Counting a command's vfs_fsync calls from start to finish, beside perf probe, perf stat and the removal.
// Each side starts from what it needs on the machine: we from the metadata, perf from the debug vmlinux.

import assert from 'node:assert/strict';
import { assertNothingLeft, attachJson, callsProgram, functionNamed } from '../support/attach.mjs';
import { guest, medians, needPackages, printFigures, quote, seconds } from '../support/index.mjs';

const CALLS = 1000;

needPackages(['linux-perf']);
const vm = await guest({ fresh: true, debugFiles: true });
const command = [callsProgram(), `fsync=${CALLS}`];

const times = await medians(
  {
    async ours() {
      const taken = await seconds(async () => {
        assert.equal(functionNamed(await attachJson(vm, ['vfs_fsync', '--', ...command]), 'vfs_fsync').hits, CALLS);
      });
      await assertNothingLeft(vm);
      return taken;
    },
    peer: () =>
      seconds(async () => {
        const script = `set -e
          perf probe -q -k ${quote(vm.kernel.vmlinux)} -a vfs_fsync
          perf stat -x, -e 'probe:vfs_fsync*' -- ${command.map(quote).join(' ')} 2>&1
          perf probe -q -d 'probe:vfs_fsync*'`;
        assert.match(await vm.check(script, { timeoutSeconds: 600 }), new RegExp(`^${CALLS},`, 'm'));
      }),
  },
  { runs: Number(process.env.RUNS ?? 3) },
);
await vm.close();

const peerName = 'perf probe, stat, probe -d';
printFigures([
  { name: 'count vfs_fsync in a command', ours: times.ours, unit: 's', peer: times.peer, peerName, target: 0.5 },
]);
