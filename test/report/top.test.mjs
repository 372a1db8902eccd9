// A saved result of `top` in every format, by each format's own reader; in `diff`; and in the TUI's view.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { judgeCost, poissonBounds } from '../../dist/src/counts/cost.js';
import { joinIntervals, profileSince } from '../../dist/src/counts/periods.js';
import { functionShares } from '../../dist/src/counts/shares.js';
import { perCallText } from '../../dist/src/report/cost-text.js';
import { renderProfile } from '../../dist/src/report/formats.js';
import { parseSavedResult } from '../../dist/src/report/saved.js';
import { UNICODE_GLYPHS } from '../../dist/src/tui/canvas.js';
import { handleInput } from '../../dist/src/tui/controls.js';
import { decodeInput } from '../../dist/src/tui/input.js';
import { View } from '../../dist/src/tui/view.js';
import { runInlinetrace, temporaryDirectory } from '../support/index.mjs';
import { callgrindCounts, csvRecords, pprof } from '../support/profile-readers.mjs';
import { HOSTILE_NAMES, nestedProfile, saved } from './made-run.mjs';

const NAMES = ['main', 'walk', 'hash'];

/** A stack is [samples, ...places in `names`], innermost first. The last name is inlined. */
function documentWith(stacks, names = NAMES, fields = {}) {
  return {
    schema: 1,
    duration: 1,
    sampling: { event: 'cpu-clock', hz: 1000, samples: stacks.reduce((sum, [samples]) => sum + samples, 0), lost: 3 },
    functions: [],
    paths: {
      functions: names.map((name, line) => ({ name, declared: { file: 'a.c', line }, space: 'program', chosen: true })),
      frames: names.map((_, at) => ({
        function: at,
        file: 'a.c',
        line: 10 + at,
        inlined: at === names.length - 1,
        symbol: 'walk',
      })),
      stacks: stacks.map(([samples, ...frames]) => ({ comm: 'app', frames, samples })),
    },
    ...fields,
  };
}

const opened = (document) => parseSavedResult(Buffer.from(JSON.stringify(document)), 'top.json');
const sharesOf = ({ paths }) =>
  Object.fromEntries(functionShares(paths).map(({ code, samples }) => [code.name, samples]));
const RECURSIVE = [
  [600, 2, 1, 1, 0],
  [300, 1, 0],
  [100, 0],
];
const profile = opened(documentWith(RECURSIVE));

function fileWith(content) {
  const file = join(temporaryDirectory(), 'result');
  writeFileSync(file, content);
  return file;
}

test('every format gives the same times, and a recursive function counts a sample once', async () => {
  const { functions } = JSON.parse(await renderProfile(profile, 'json'));
  const expected = [
    ['hash', 600, 600],
    ['walk', 300, 900],
    ['main', 100, 1000],
  ];
  assert.deepEqual(
    functions.map(({ name, samples }) => [name, samples.self, samples.total]),
    expected,
  );
  const rows = csvRecords(await renderProfile(profile, 'csv'));
  assert.deepEqual(
    rows.map((row) => [row.function, row.self_nanoseconds / 1e6, row.total_nanoseconds / 1e6]),
    expected,
  );
  const table = pprof('-top', '-unit=ms', fileWith(await renderProfile(profile, 'pprof')));
  const inPprof = [...table.matchAll(/^ *(\d+)ms +\S+% +\S+% +(\d+)ms +\S+% +(\w+)/gm)];
  assert.deepEqual(
    inPprof.map(([, self, total, name]) => [name, Number(self), Number(total)]),
    expected,
  );
  const callgrind = fileWith(await renderProfile(profile, 'callgrind'));
  const [self, total] = [false, true].map((inclusive) => callgrindCounts(callgrind, inclusive));
  assert.deepEqual(
    expected.map(([name]) => [name, self.get(`a.c:${name}`) / 1e6, total.get(`a.c:${name}`) / 1e6]),
    expected,
  );
  assert.match(await renderProfile(profile, 'folded'), /^\[app\];main;walk;walk;hash 600000000$/m);
  assert.match(await renderProfile(profile, 'svg'), /hash \(inlined\): 600ms, 60.00%/);
  assert.match(
    await renderProfile(profile, 'text'),
    /1,000 samples of cpu-clock at 1,000 Hz, 3 lost\n[\s\S]*30.0% +90.0% +300 +walk/,
  );
});

test('names from a binary stay text', async () => {
  const hostile = opened(
    documentWith(
      HOSTILE_NAMES.map((_, at) => [1, at]),
      HOSTILE_NAMES,
    ),
  );
  for (const format of ['text', 'json', 'csv', 'callgrind', 'folded', 'svg']) {
    assert.doesNotMatch((await renderProfile(hostile, format)).replaceAll('\n', ''), /\p{Cc}/u, format);
  }
});

test('intervals add up to the run, and a saved result loses nothing', async () => {
  const frames = fc.array(fc.nat(2), { minLength: 1, maxLength: 5 });
  const stacks = fc.array(
    fc.tuple(fc.integer({ min: 1, max: 50 }), frames).map(([samples, places]) => [samples, ...places]),
  );
  const property = fc.asyncProperty(stacks, stacks, async (first, second) => {
    const [earlier, later, whole] = [first, second, [...first, ...second]].map((each) => opened(documentWith(each)));
    assert.deepEqual(sharesOf(joinIntervals(earlier, later)), sharesOf(whole));
    assert.deepEqual(sharesOf(profileSince(whole, earlier)), sharesOf(later));
    assert.deepEqual(sharesOf(opened(JSON.parse(await renderProfile(whole, 'json')))), sharesOf(whole));
  });
  await fc.assert(property, { seed: 13, numRuns: 40 });
});

test('a damaged result is refused', () => {
  const document = documentWith(RECURSIVE);
  assert.throws(
    () => opened({ ...document, sampling: { ...document.sampling, samples: 7 } }),
    /stacks add up to 1,000/,
  );
  assert.throws(() => opened(documentWith([[1, 9]])), /stacks\[0\].frames should be places/);
});

test('diff tells a change from chance, and refuses a result of attach', () => {
  const [before, after] = [
    RECURSIVE,
    [
      [200, 2, 1, 0],
      [310, 1, 0],
    ],
  ].map((stacks) => fileWith(JSON.stringify(documentWith(stacks))));
  assert.match(
    runInlinetrace(['diff', before, after]).stdout,
    /600ms +200ms +-400ms .* hash[\s\S]* \(\+10ms\) .* walk/,
  );
  assert.match(runInlinetrace(['diff', before, saved(nestedProfile())]).stderr, /of top and the other of attach/);
});

test('a row of the view opens into copies, callers and lines, and c asks to count it', () => {
  const view = new View(profile, true, UNICODE_GLYPHS, () => null);
  const press = (keys) => decodeInput(keys, true).inputs.map((input) => handleInput(view, input));
  const screen = () =>
    view
      .frame()
      .map((line) => line.map(({ text }) => text).join(''))
      .join('\n');
  press('\r');
  assert.match(
    screen(),
    /60.0% +60.0% . hash \(inlined\)[\s\S]*copies[\s\S]*in walk +a.c:11[\s\S]*callers[\s\S]*lines.*\n.*a.c:12/,
  );
  assert.deepEqual(
    press('jjcx')
      .slice(2)
      .map(({ kind, code }) => `${kind} ${code.name}`),
    ['count hash', 'stop-counting hash'],
  );
  press('s');
  assert.equal(view.outline.rows()[0].node.label, 'main');
  const keys = fc.array(fc.constantFrom(...'jkhl\r +-sS/xcdbitze?nG'), { maxLength: 30 });
  const fits = fc.property(keys, fc.integer({ min: 20, max: 200 }), (typed, width) => {
    view.size = { width, height: 20 };
    press(typed.join(''));
    assert.deepEqual(
      screen()
        .split('\n')
        .map((line) => [...line].length),
      Array(20).fill(width),
    );
  });
  fc.assert(fits, { seed: 13, numRuns: 60 });
});

test('a cost has the bounds of a Poisson count, or a reason in place of a figure', () => {
  // The exact limits for 100 are 81.36 and 121.63.
  const { low, high } = poissonBounds(100);
  assert.ok(Math.abs(low - 81.36) < 0.05 && Math.abs(high - 121.63) < 0.05);
  const none = { probeSamples: 0, maybeProbe: 0, maybeCallees: 0, maybeMissed: 0 };
  const cost = (evidence) => judgeCost({ ...none, ...evidence }, null, { hits: 5000, sites: [] }, profile.sampling);
  assert.deepEqual([cost({ samples: 100 }).nanoseconds, cost({ samples: 100 }).share], [20_000, 0.1]);
  assert.equal(cost({ samples: 100, maybeMissed: 20 }).note.code, 'samples-lost');
  const few = judgeCost({ ...none, samples: 1000 }, null, { hits: 2, sites: [] }, profile.sampling);
  assert.deepEqual([few.nanoseconds, few.note.code, cost({ samples: 100 }).note], [5e8, 'few-calls', null]);
  for (const [code, evidence] of Object.entries({
    'too-few-samples': { samples: 29 },
    'too-small': { samples: 100, probeSamples: 1000 },
    'stacks-cut-short': { samples: 100, maybeCallees: 100 },
    'samples-missing': { samples: 100, maybeMissed: 100 },
  })) {
    assert.deepEqual([cost(evidence).nanoseconds, cost(evidence).note.code], [null, code]);
  }
});

test('a cost is marked unless the count that it is divided by is exact', () => {
  const marks = ['exact', 'lower-bound', 'approximate'].map((accuracy) =>
    perCallText({ accuracy, cost: { nanoseconds: 2e4, note: null } }).startsWith('~'),
  );
  assert.deepEqual(marks, [false, true, true]);
});

test('flags that would make a cost wrong are refused', () => {
  for (const flags of [
    ['--cost', '--where', 'pid == 1'],
    ['--cost', '--lines'],
    ['--cost', '--by', '$retval'],
    ['--cost', '--hist', '$duration'],
    ['-F', '99'],
  ]) {
    const { status, stderr } = runInlinetrace(['attach', 'vfs_fsync', ...flags]);
    assert.deepEqual([status, /--cost/.test(stderr)], [2, true]);
  }
});
