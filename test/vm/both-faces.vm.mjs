// One set of scenarios through the command and through the library, which have to agree, and to be right.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertNothingLeft, callsProgram, tracerMetadata } from '../support/attach.mjs';
import { assertRefusedFor, lacks } from '../support/features.mjs';
import { fixture, guest, runBtfgen, temporaryDirectory } from '../support/index.mjs';
import { stepsProgram } from '../support/programs.mjs';

const VARYING = ['type', 'duration', 'phases', 'overhead', 'time', 'unixTime', 'cpu', 'pid', 'tid', 'filters'];

/** Without what differs between any two runs: times, IDs and the addresses of kernel objects. */
function stable(outcome) {
  const text = JSON.stringify(outcome, (key, value) => (VARYING.includes(key) ? undefined : value));
  return JSON.parse(text.replace(/process \d+/g, 'process N').replace(/"value":"0x\w+"/g, '"value":"pointer"'));
}

test('the command and the library give equal results', async (context) => {
  const vm = await guest();
  const [steps, stepsMetadata] = [stepsProgram(), temporaryDirectory('metadata')];
  assert.equal(runBtfgen(['--split', '-o', stepsMetadata, steps]).status, 0);
  const command = ['node', fixture('run/both-faces.mjs'), tracerMetadata(vm), callsProgram(), steps, stepsMetadata];
  const { aborted, intervals, ...outcomes } = JSON.parse(await vm.check(command, { timeoutSeconds: 400 }));

  const first = ({ results }) => results[0].functions[0];
  const expectations = {
    plain: (outcome) => assert.deepEqual([first(outcome).hits, outcome.status], [41, 7]),
    observed(outcome) {
      const { groups, stacks } = first(outcome);
      const histogram = [{ low: '4', high: '7', hits: 43 }];
      assert.deepEqual(groups, [{ key: { datasync: '0', comm: 'calls' }, hits: 43, histogram }]);
      assert.deepEqual([stacks[0].hits, stacks[0].frames[1].name], [43, 'do_fsync']);
    },
    events: ({ events, results }) => assert.deepEqual([events.length, results[0].events.delivered], [5, 5]),
    process: (outcome) =>
      assert.deepEqual([first(outcome).hits, outcome.results[0].notes.at(-1).code], [47, 'target-exited']),
    duration: ({ results }) => assert.ok(results[0].duration >= 0.29),
    strict: (outcome) => assert.deepEqual([outcome.error.code, first(outcome).accuracy], ['incomplete', 'lower-bound']),
    limit: ({ error, results }) => assert.deepEqual([error.code, results], ['limit', []]),
    program: (outcome) => assert.equal(first(outcome).hits, 9),
  };
  for (const [name, expect] of Object.entries(expectations)) {
    const isRefused = lacks('arguments') && ['observed', 'events'].includes(name);
    await context.test(isRefused ? `refused for lack of arguments: ${name}` : name, async () => {
      assert.deepEqual(stable(outcomes[name].library), stable(outcomes[name].command));
      if (isRefused) await assertRefusedFor('arguments', outcomes[name].library.error?.message);
      else for (const outcome of Object.values(outcomes[name])) expect(outcome);
    });
  }
  await context.test('intervals', () => {
    for (const { results } of Object.values(intervals)) {
      assert.ok(results.length > 1);
      assert.equal(
        results.reduce((sum, { functions }) => sum + functions[0].hits, 0),
        7,
      );
    }
  });
  await context.test('an AbortSignal cancels or ends a run', () => {
    assert.deepEqual(aborted, { early: 'not now', hits: [53, 53] });
  });
  await assertNothingLeft(vm);
});
