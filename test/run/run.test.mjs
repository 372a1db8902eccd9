// When a run ends and how it is judged, over a made session. test/vm/both-faces.vm.mjs has real ones.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { EventQueue } from '../../dist/src/run/streams.js';
import { requireComplete } from '../../dist/src/run/strict.js';
import { makeProfile, makeSelection, makeSites, note, observations, RECEIVE, steppedRun } from '../report/made-run.mjs';

const judge = (site, fields) => () => requireComplete(makeProfile([[RECEIVE, [], site]], fields));
const selectionOf = (site = {}) => makeSelection(makeSites([[RECEIVE, [], { hits: 7, ...site }]]));

test('--strict fails on whatever is missing from a result', () => {
  assert.throws(judge({ refused: note('notrace') }, { lostHits: 2 }), {
    code: 'incomplete',
    message: /1 site refused, 2 hits lost/,
  });
  assert.throws(judge({}, { observations: observations({ events: { lost: 3 } }) }), /3 events lost/);
  const untallied = new Map([['vmlinux:0', 4]]);
  assert.throws(judge({}, { observations: observations({ by: ['comm'], untallied }) }), /4 hits in no group/);
  assert.doesNotThrow(
    judge({ caveats: [note('join')] }, { observations: observations({ events: { lost: 0, skipped: 9 } }) }),
  );
});

test('--strict=exact fails on a caveat too, unless it cannot bear on the count', () => {
  const judgeAs = (level, hits, code) => () =>
    requireComplete(makeProfile([[RECEIVE, [], { hits, caveats: [note(code)] }]]), level);
  assert.throws(judgeAs('exact', 3, 'join'), { code: 'incomplete', message: /may not be exact \(join\)/ });
  assert.throws(judgeAs('exact', 0, 'no-effects'), /no-effects/);
  assert.doesNotThrow(judgeAs('exact', 0, 'join'));
  assert.doesNotThrow(judgeAs(true, 3, 'no-effects'));
});

test('a strict run with a gap fails after it has freed everything, and its counts can still be read', async () => {
  let closings = 0;
  const request = { strict: true, duration: 0.001 };
  const run = steppedRun(selectionOf({ gaps: [note('cut-short')] }), {}, { request, close: async () => closings++ });
  await assert.rejects(run.complete(), { code: 'incomplete', message: /cut-short/ });
  assert.deepEqual([closings, run.read().functions[0].hits], [1, 7]);
});

test('a run that fails gives its error to every reader, and no counts', async () => {
  const run = steppedRun(selectionOf(), {}, { ended: Promise.reject(new Error('broken')) });
  const queue = new EventQueue(run);
  await assert.rejects(run.complete(), /broken/);
  await assert.rejects(queue.events().next(), /broken/);
  assert.throws(() => run.read(), /broken/);
});

test('events wait for a late reader, and those that find no room count as lost', async () => {
  const events = { delivered: 0, lost: 0, skipped: 0 };
  let deliver;
  const onEvents = (listener) => {
    deliver = listener;
  };
  const run = steppedRun(selectionOf(), { observations: observations({ events }) }, { onEvents });
  const queue = new EventQueue(run);
  for (; events.delivered < 100_000; events.delivered += 1000) {
    deliver(Array.from({ length: 1000 }, (_, index) => ({ siteKey: 'vmlinux:0', time: events.delivered + index })));
  }
  const { delivered, lost } = (await run.stop()).events;
  let expected = 0;
  for await (const { time } of queue.events()) {
    assert.equal(time, expected++);
    if (time === 9) break;
  }
  for await (const { time } of queue.events()) assert.equal(time, expected++);
  assert.deepEqual([delivered, lost], [expected, 100_000 - expected]);
  assert.ok(lost > 0);
});
