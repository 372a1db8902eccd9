// `attach --cost` against the time for each call that the fixture measures by itself, with no probe attached.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { busyFixtures } from '../support/busy.mjs';
import { fixture, guest } from '../support/index.mjs';

test('the cost of a call is within 15%, or is declined', async (context) => {
  const vm = await guest({ fresh: true });
  context.after(() => vm.close());
  const { module, program, metadata } = busyFixtures(vm.kernel);
  await vm.check(['insmod', module]);
  // Both emulated CPUs share one thread, so whatever runs on one slows the other.
  const script = ['taskset', '-c', '0', 'node', fixture('sample/costs.mjs'), metadata, program];
  const results = JSON.parse(await vm.check(script, { timeoutSeconds: 600 }));
  for (const { target, work, alone, cost } of results) {
    await context.test(`${target}: ${work}`, () => {
      context.diagnostic(`${target} ${work}: ${alone} ns alone; ${JSON.stringify(cost)}`);
      const declined = { tiny: 'too-small', masked: 'interrupts-off' }[work];
      if (declined) assert.deepEqual([cost.nanoseconds, cost.note.code], [null, declined]);
      else assert.ok(Math.abs(cost.nanoseconds / alone - 1) <= 0.15);
    });
  }
});
