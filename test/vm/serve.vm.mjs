// The exporter on a real kernel. test/slow/serve.slow.mjs has a real Prometheus read it.

import assert from 'node:assert/strict';
import { after, before, test as testAnywhere } from 'node:test';
import { assertNothingLeft, callsProgram } from '../support/attach.mjs';
import { lacks, testsNeeding } from '../support/features.mjs';
import { guest } from '../support/index.mjs';
import { fsyncsUnderNames, startServe } from '../support/serve.mjs';

const test = testsNeeding('arguments');
const IN_LOOP = { function: 'loop_control_get_free' };
const tasks = {
  name: 'tasks',
  patterns: ['^(vfs_fsync|loop_control_get_free)$'],
  regex: true,
  by: { task: 'comm' },
  maxGroups: 4,
  maxSeries: 12,
  maxOverhead: 100,
};
let vm;
let served;
let starting;
const calls = (...steps) => vm.check([callsProgram(), ...steps]);
const ioctls = (count) => calls('name=looper', 'open=/dev/loop-control', `ioctl=${count}`);

before(async () => {
  vm = await guest();
  await vm.check('modprobe -r loop');
});
after(async () => {
  await served?.stop();
  await assertNothingLeft(vm);
});

/** The tests go on from one another, with one exporter. */
async function started() {
  starting ??= startServe(vm, { probes: [tasks] });
  served = await starting;
}

if (lacks('arguments')) {
  testAnywhere('counts without labels are served all the same', async (context) => {
    const plain = await startServe(vm, { probes: [{ name: 'plain', patterns: ['vfs_fsync'], maxOverhead: 100 }] });
    context.after(() => plain.stop());
    await calls('fsync=7');
    assert.equal((await plain.scrape()).hits({ function: 'vfs_fsync' }), 7);
  });
}

test('a module that is loaded later is counted', async () => {
  await started();
  await vm.check('modprobe loop');
  await served.until((scrape) => scrape.hits(IN_LOOP) === 0);
  await ioctls(7);
  const scrape = await served.scrape();
  assert.equal(scrape.hits({ ...IN_LOOP, task: 'looper' }), 7);
  assert.equal(scrape.sum('inlinetrace_gap', { ...IN_LOOP, code: 'module-loaded' }), 1);
  assert.equal(scrape.sum('inlinetrace_accuracy', { function: 'vfs_fsync', accuracy: 'exact' }), 1);
});

test('when it is loaded again, its count goes on', async () => {
  await started();
  await vm.check('rmmod loop && modprobe loop');
  await served.untilProbed('loop');
  await ioctls(5);
  assert.equal((await served.scrape()).hits(IN_LOOP), 12);
});

test('idle groups make room for new ones, and what finds no series is in the overflow', async () => {
  await started();
  let made = 0;
  for (let round = 0; (await served.scrape()).sum('inlinetrace_series') < 6; round++) {
    assert.ok(round < 100, 'no group was evicted');
    await calls(...fsyncsUnderNames(`r${round}-`, 4), 'sleep=500');
    made += 4;
  }
  const scrape = await served.scrape();
  assert.equal(scrape.hits({ function: 'vfs_fsync' }), made);
  assert.ok(scrape.hits({ function: 'vfs_fsync', overflow: 'true' }) > 0);
});

test('a bad file changes nothing, and a changed probe keeps its counters', async () => {
  await started();
  const refused = await served.reload('probes:\n  - name: tasks\n    pattern: [vfs_fsync]\n');
  assert.equal(refused.sum('inlinetrace_config_last_reload_successful'), 0);
  assert.match(await served.log(), /Not reloaded.*yaml:3: There is no option 'pattern'/);
  await ioctls(1);
  const changed = await served.reload({ probes: [{ ...tasks, regex: false, patterns: [IN_LOOP.function] }] });
  assert.equal(changed.sum('inlinetrace_config_last_reload_successful'), 1);
  await ioctls(10);
  const scrape = await served.scrape();
  assert.deepEqual([scrape.hits(IN_LOOP), scrape.hits({ function: 'vfs_fsync' })], [23, undefined]);
  // The single call may have found the four groups taken, and is then in the overflow.
  assert.ok(scrape.hits({ task: 'looper' }) >= 22, scrape.text);
});
