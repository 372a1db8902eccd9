// Comparing results from two builds.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { compareProfiles } from '../../dist/src/report/diff.js';
import { runInlinetrace } from '../support/index.mjs';
import { makeProfile, note, OTHER, PUT, RECEIVE, saved, sourceFunction } from './made-run.mjs';

const callsAt = (owner, hitsByLine) =>
  Object.entries(hitsByLine).map(([line, hits]) => [owner, [[RECEIVE, Number(line)]], { hits }]);
const pairedLines = ({ calls }) => calls.map(({ before, after }) => `${before?.line}>${after?.line}`).sort();

test('calls pair up although lines, addresses and hosts have changed', () => {
  const moved = sourceFunction('put', 'net/sock.h', 55);
  const before = makeProfile([...callsAt(PUT, { 110: 100, 120: 40, 135: 7 }), [PUT, [], { hits: 9 }]]);
  const after = makeProfile(
    [
      [
        moved,
        [
          [RECEIVE, 120],
          [OTHER, 3],
        ],
        { hits: 50 },
      ],
      ...callsAt(moved, { 120: 100, 125: 1, 130: 40, 145: 7 }),
    ],
    { kernel: '6.13.0' },
  );
  const { functions } = compareProfiles(before, after);
  assert.deepEqual(
    functions.map(({ name, change, accuracy }) => [name, change, accuracy]),
    [['put', 42, 'exact']],
  );
  assert.deepEqual(pairedLines(functions[0]), ['110>120', '120>130', '135>145', 'null>undefined', 'undefined>125']);
  const { stdout } = runInlinetrace(['diff', saved(before), saved(after)]);
  assert.match(stdout, /^After: {2}Linux 6\.13\.0/m);
  assert.match(stdout, /100 +150 +\+50 +\+50% +\+50% +exact +net\/input\.c:110 -> 120 in receive/);
  assert.match(stdout, /9 +absent +- .* out of line/);
});

test('namesakes are kept apart', () => {
  const [left, right] = [sourceFunction('init', 'a.c'), sourceFunction('init', 'b.c')];
  const before = makeProfile([
    [left, [], { hits: 1 }],
    [right, [], { hits: 20 }],
  ]);
  const after = makeProfile([
    [right, [], { hits: 25 }],
    [left, [], { hits: 2 }],
  ]);
  assert.deepEqual(
    compareProfiles(before, after).functions.map((entry) => entry.change),
    [5, 1],
  );
  const unrelated = compareProfiles(makeProfile([[left, [], {}]]), makeProfile([[right, [], {}]]));
  assert.deepEqual(
    unrelated.functions.map((entry) => entry.change),
    [null, null],
  );
});

test('a refusal is no drop to zero, a doubt makes the change approximate, and unlike runs are pointed out', () => {
  const before = makeProfile(callsAt(PUT, { 110: 100, 120: 40 }));
  const refused = [PUT, [[RECEIVE, 120]], { refused: note('notrace') }];
  const after = makeProfile([...callsAt(PUT, { 110: 100 }), refused], { duration: 20, filters: ['pid 4'] });
  const { functions, warnings } = JSON.parse(runInlinetrace(['diff', saved(before), saved(after), '--json']).stdout);
  assert.equal(functions[0].accuracy, 'approximate');
  assert.deepEqual(
    functions[0].calls.map((call) => call.change),
    [null, 0],
  );
  assert.match(warnings.join(), /lasted 10\.0s and 20\.0s.*different tasks/);
});

test('every hit of either result is in exactly one call line', () => {
  const calls = fc.dictionary(fc.integer({ min: 1, max: 30 }).map(String), fc.nat(100), { minKeys: 1 });
  const property = fc.property(calls, calls, (from, to) => {
    const [entry] = compareProfiles(makeProfile(callsAt(PUT, from)), makeProfile(callsAt(PUT, to))).functions;
    for (const [side, expected] of Object.entries({ before: from, after: to })) {
      const found = entry.calls.flatMap((call) => (call[side] ? [[String(call[side].line), call[side].hits]] : []));
      assert.deepEqual(found.sort(), Object.entries(expected).sort());
    }
  });
  fc.assert(property, { seed: 5 });
});

test("a function's gap shows in its call lines, which are all that CSV has", () => {
  const [whole, partial] = [0, 1].map(() => makeProfile(callsAt(PUT, { 110: 100 })));
  partial.functions[0].gaps.push(note('module-without-metadata'));
  const [call] = compareProfiles(whole, partial).functions[0].calls;
  assert.deepEqual([call.before.accuracy, call.after.accuracy, call.accuracy], ['exact', 'lower-bound', 'approximate']);
});

test('filters that differ in a number are unlike, unless it is a pid or a tid', () => {
  const warningsFor = (...filters) =>
    compareProfiles(...filters.map((filter) => makeProfile(callsAt(PUT, { 110: 1 }), { filters: [filter] }))).warnings;
  assert.deepEqual(warningsFor('pid 4', 'pid 77'), []);
  assert.match(warningsFor('cpu 0-1', 'cpu 0-63').join(), /different tasks/);
  assert.match(warningsFor('comm worker1', 'comm worker2').join(), /different tasks/);
});

test('--per compares the hits for each call, and lists only what has changed', () => {
  const run = (calls, puts, fields) =>
    saved(
      makeProfile([
        [RECEIVE, [], { hits: calls, ...fields }],
        [OTHER, [[RECEIVE, 105]], { hits: 10 * calls }],
        ...callsAt(PUT, { 110: calls, 120: puts }),
      ]),
    );
  const diff = (after, ...flags) => runInlinetrace(['diff', run(200, 100), after, '--per', ...flags]);
  const after = run(400, 600);
  const { stdout } = diff(after, 'receive');
  assert.match(stdout, /each call of receive, of which there were 200 and 400/);
  assert.match(
    stdout,
    /LINE\n +1\.5 +2\.5 +\+1 +\+66\.7% +exact +put\n +0\.5 +1\.5 .*:120 in receive\nNot listed: 2 f/,
  );
  const [first] = JSON.parse(diff(after, 'receive', '--json').stdout).functions;
  assert.deepEqual([first.change, first.perCall], [700, { before: 1.5, after: 2.5, change: 1, accuracy: 'exact' }]);
  assert.match(diff(after, 'receive', '-f', 'csv').stdout, /per_call_accuracy\r?\nput,.*,0\.5,1\.5,1,exact/);
  assert.match(diff(run(400, 600, { gaps: [note('cut-short')] }), 'receive').stdout, /approximate +put/);
  assert.match(diff(run(0, 1), 'receive').stderr, /receive has no hits in the second result/);
  assert.match(diff(after, 'recieve').stderr, /Give one of receive, other, put/);
});
