// `attach --cost` against the time for each call that the fixture measures by itself, with no probe attached.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { median } from '../support/bench.mjs';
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
  for (const { target, work, rounds } of results) {
    await context.test(`${target}: ${work}`, () => {
      for (const { alone, cost } of rounds) {
        context.diagnostic(
          `${target} ${work}: ${alone} ns alone; ${cost.nanoseconds} (${cost.low}..${cost.high}), ${cost.samples} samples, ${cost.note?.code ?? ''}`,
        );
      }
      const declined = { tiny: 'too-small', masked: 'interrupts-off' }[work];
      if (declined) return assert.deepEqual([rounds[0].cost.nanoseconds, rounds[0].cost.note.code], [null, declined]);
      const ratio = median(rounds.map(({ alone, cost }) => cost.nanoseconds / alone));
      assert.ok(Math.abs(ratio - 1) <= 0.15, `the ratio is ${ratio}`);
    });
  }
});
