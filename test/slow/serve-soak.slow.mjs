// The exporter over time: idle first, then with scrapes, reloads, a module that comes and goes, and ever-new values.
// INLINETRACE_SOAK_SECONDS sets the length of the second part; the default is 30 minutes.

import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertNothingLeft, callsProgram } from '../support/attach.mjs';
import { fixture, guest, runTool } from '../support/index.mjs';
import { fsyncsUnderNames, startServe } from '../support/serve.mjs';

const SECONDS = Number(process.env.INLINETRACE_SOAK_SECONDS ?? 1800);
const IDLE_SECONDS = Math.min(120, SECONDS / 4);
const NAMES_A_ROUND = 500;
const MAX_SERIES = 200;
/** A heap swings between collections, so parts of the run are compared by their lowest points. */
const MOST_GROWTH_MIB = 15;

const tasks = {
  name: 'tasks',
  patterns: ['vfs_fsync'],
  by: ['comm'],
  maxGroups: 2048,
  maxSeries: MAX_SERIES,
  maxOverhead: 100,
};
const loop = { name: 'loop', patterns: ['loop:loop_control_get_free'], maxOverhead: 100 };
const changing = (turn) => ({
  name: 'changing',
  patterns: ['vfs_fsync'],
  where: `datasync != ${turn + 2}`,
  maxOverhead: 100,
});
/** Timing and an enum's names need the most metadata. */
const others = [
  { name: 'times', patterns: ['vfs_fsync_range'], by: ['datasync'], latency: true, maxOverhead: 100 },
  { name: 'drops', patterns: ['sk_skb_reason_drop'], by: ['reason'], maxOverhead: 100 },
];
let vm;
let served;

const footprintOf = (scrape) => ({
  mebibytes: Math.round(scrape.sum('process_resident_memory_bytes') / 2 ** 20),
  descriptors: scrape.sum('process_open_fds'),
});

before(async () => {
  vm = await guest({ fresh: true });
  await vm.check('modprobe loop');
  served = await startServe(vm, { probes: [tasks, ...others] }, { timeoutSeconds: SECONDS + 900 });
});
after(() => vm?.close());

test('idle with three probes, it stays small', async (context) => {
  const nanoseconds = async () =>
    Number(await vm.check(`awk '{ sum += $1 } END { printf "%.0f", sum }' /proc/${served.pid}/task/*/schedstat`));
  // While the start's compiling dies down: how much longer such work takes in the emulator than on this machine.
  const ticks = [process.execPath, fixture('trace/ticks.cjs'), String(IDLE_SECONDS / 2)];
  const emulated = await vm.start(ticks, { timeoutSeconds: IDLE_SECONDS + 60 });
  const native = Number(runTool(ticks[0], ticks.slice(1)));
  const slowdown = Number((await emulated.result).stdout) / native;
  const [began, used] = [performance.now(), await nanoseconds()];
  await sleep(IDLE_SECONDS * 1000);
  const percent = ((await nanoseconds()) - used) / (performance.now() - began) / 1e4;
  const { mebibytes } = footprintOf(await served.scrape());
  context.diagnostic(
    `idle: ${percent.toFixed(2)}% of a core that is ${slowdown.toFixed(1)} times too slow, ${mebibytes} MiB`,
  );
  assert.ok(percent / slowdown < 1, `${percent / slowdown}% of a real core`);
  assert.ok(mebibytes < 120, `${mebibytes} MiB`);
});

test(`for ${SECONDS} s, the sums are right and memory and descriptors are flat`, async (context) => {
  await served.reload({ probes: [tasks, loop, changing(0)] });
  const footprints = [];
  let round = 0;
  for (const end = performance.now() + SECONDS * 1000; performance.now() < end; ) {
    round++;
    await vm.check([callsProgram(), ...fsyncsUnderNames(`${round}-`, NAMES_A_ROUND), 'sleep=1000']);
    if (round % 8 === 0) await served.reload({ probes: [tasks, loop, changing(round)] });
    if (round % 8 === 2) await vm.check('rmmod loop && modprobe loop');
    if (round % 8 === 5) await served.reload('probes: [');
    const scrape = await served.scrape();
    const made = round * NAMES_A_ROUND;
    assert.deepEqual([scrape.hits({ probe: 'tasks' }), scrape.hits({ probe: 'changing' })], [made, made]);
    assert.equal(scrape.matching('inlinetrace_hits_total', { probe: 'tasks' }).length, MAX_SERIES + 1);
    footprints.push(footprintOf(scrape));
  }
  const part = (index, parts) => footprints.slice((index * round) / parts, ((index + 1) * round) / parts);
  const least = (some, field) => Math.min(...some.map((each) => each[field]));
  for (const field of ['mebibytes', 'descriptors']) {
    const lows = Array.from({ length: 10 }, (_, index) => least(part(index, 10), field));
    const peak = Math.max(...footprints.map((each) => each[field]));
    context.diagnostic(`${field}, the least of each tenth of ${round} rounds: ${lows.join(' ')}; peak ${peak}`);
  }
  // The first third fills the tables.
  const growth = (field) => least(part(2, 3), field) - least(part(1, 3), field);
  assert.equal(growth('descriptors'), 0);
  assert.ok(growth('mebibytes') <= MOST_GROWTH_MIB, `${growth('mebibytes')} MiB more`);
});

test('it leaves nothing behind', async () => {
  await served.stop();
  await assertNothingLeft(vm);
  assert.doesNotMatch(await vm.check(['dmesg']), /WARNING|BUG|Oops/);
});
