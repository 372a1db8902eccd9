// Latency in every view of a result: its sums, text, CSV, intervals and saved results.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { joinIntervals, profileSince } from '../../dist/src/counts/periods.js';
import { csvHeading, csvRows } from '../../dist/src/report/csv.js';
import { compareProfiles } from '../../dist/src/report/diff.js';
import { diffCsv, diffText } from '../../dist/src/report/diff-formats.js';
import { eventLine } from '../../dist/src/report/events.js';
import { durationText } from '../../dist/src/report/latency-text.js';
import { profileFromJson } from '../../dist/src/report/saved-shape.js';
import { textReport } from '../../dist/src/report/text.js';
import { ASCII_GLYPHS } from '../../dist/src/tui/canvas.js';
import { View } from '../../dist/src/tui/view.js';
import { makeProfile, note, OTHER, observations, PUT, RECEIVE, tally } from '../report/made-run.mjs';
import { fatesOf } from '../support/latency.mjs';

const TIMING = {
  untimed: null,
  resultUnavailable: null,
  exits: 1,
  instructions: 9,
  callersInstructions: 0,
  caveats: [],
};
const lasting = (low, nanoseconds) => ({ duration: { low: String(low), high: String(2 * low - 1), nanoseconds } });

/** A site with quick failures, slow successes, unfinished calls and calls that found no room; and an untimed one. */
function timedProfile([quick, slow, unfinished, untallied, untimed] = [30, 10, 2, 0, 5], fields = {}) {
  const tallies = [
    tally(0, quick, { values: ['-2'], ...lasting(256, 300 * quick) }),
    tally(0, slow, { values: ['0'], ...lasting(2 ** 20, 2e6 * slow) }),
    tally(0, unfinished, { values: [null], unfinished: true }),
    tally(1, untimed, { values: [null] }),
  ].filter(({ hits }) => hits > 0);
  const timings = new Map([
    ['vmlinux:0', { timing: { ...TIMING, probeNanoseconds: 100 }, untalliedNanoseconds: 1000 * untallied }],
    [
      'vmlinux:1',
      { timing: { ...TIMING, untimed: note('tail-call'), probeNanoseconds: null }, untalliedNanoseconds: 0 },
    ],
  ]);
  const specs = [
    [PUT, [[RECEIVE, 120]], { hits: quick + slow + unfinished + untallied }],
    [PUT, [[OTHER, 210]], { hits: untimed }],
  ];
  const observed = { by: ['$retval'], latency: true, tallies, timings, untallied: new Map([['vmlinux:0', untallied]]) };
  return makeProfile(specs, { observations: observations(observed), ...fields });
}

test('functions, sites and groups each have their own figures', () => {
  const [put] = timedProfile([30, 10, 2, 1, 5]).functions;
  assert.deepEqual(fatesOf(put), { calls: 41, unfinished: 2, untimed: 5 });
  assert.equal(put.latency.totalNanoseconds, 9000 + 2e7 + 1000);
  assert.deepEqual(put.sites.map(fatesOf)[1], { calls: 0, unfinished: 0, untimed: 5 });
  const groups = put.groups.map(({ key, latency }) => [key.$retval, latency.meanNanoseconds, latency.caveats.length]);
  assert.deepEqual(groups, [
    ['-2', 300, 1],
    ['0', 2e6, 0],
    [null, null, 0],
  ]);
});

test('text has units, error names, the probes’ time and the reasons', () => {
  const text = textReport(timedProfile(), 'summary');
  assert.match(text, /40 calls, mean 500us \(about 100ns is the probes' own\), total 20\.0ms, 2 unfinished, 5 untimed/);
  assert.match(text, /1\.05ms\.\.2\.10ms +10 /);
  assert.match(text, /30 +63\.8% +~300ns +-2 \(ENOENT\)/);
  assert.match(textReport(timedProfile(), 'all'), /5 +untimed +other.*\[untimed: tail-call\]/);
  assert.equal(text.match(/caveat \[probe-time\]/gi).length, 1);
  assert.match(text, /Untimed \[tail-call\], 5 hits at 1 site/);
  assert.deepEqual([0, 999, 1000, 999_499, 999_500, 61e9].map(durationText), [
    '0ns',
    '999ns',
    '1.00us',
    '999us',
    '1.00ms',
    '61.0s',
  ]);
});

test("a program's -1 is no error's number", () => {
  const lineFor = (via) => {
    const site = { ...timedProfile().functions[0].sites[0], probes: [{ via }] };
    return eventLine({
      time: 0,
      cpu: 0,
      pid: 1,
      comm: 'a',
      function: 'put',
      site,
      args: [],
      retval: '-1',
      duration: 5200,
    });
  };
  assert.match(lineFor('kprobe'), /put\(\) = -1 \(EPERM\) {2}<5\.20us>/);
  assert.match(lineFor('uprobe'), /put\(\) = -1 {2}<5\.20us>/);
});

test('CSV has a row for each bucket, with plain numbers', () => {
  const profile = timedProfile();
  const from = csvHeading(profile).split(',').indexOf('hits');
  const cellsOf = (line) =>
    line
      .split(',')
      .slice(from, from + 4)
      .join(' ');
  assert.deepEqual((csvHeading(profile) + csvRows(profile)).trim().split('\n').map(cellsOf), [
    'hits by:$retval latency total_nanoseconds',
    '30 -2 256..511 9000',
    '10 0 1048576..2097151 20000000',
    '2 (unavailable) unfinished ',
    '5 (unavailable) untimed ',
  ]);
});

test('diff compares the means, and makes none up', () => {
  const comparison = compareProfiles(timedProfile([30, 10, 0, 0, 5]), timedProfile([0, 40, 0, 0, 5]));
  assert.equal(comparison.functions[0].after.latency.meanNanoseconds, 2e6);
  const text = diffText(comparison, false);
  assert.match(text, /45 +45 .* 500us +2\.00ms +\+300% +exact +put/);
  assert.match(text, /5 +5 .* untimed +untimed +- +exact/);
  assert.match(diffCsv(comparison), /,after_nanoseconds\n(.*\n)*.*,0,10,20000000,40,80000000\n/);
  assert.match(text, /30 +0 .* ~300ns +- +- +exact +by \$retval=-2/);

  const plain = makeProfile([[PUT, [[RECEIVE, 120]], { hits: 7 }]]);
  assert.match(diffText(compareProfiles(plain, timedProfile()), false), / - +500us +- +exact +put/);
  assert.doesNotMatch(diffText(compareProfiles(plain, plain), false), /MEAN/);
});

test('the TUI has the mean of each function, value and site, and the histogram below', () => {
  const view = new View(timedProfile(), false, ASCII_GLYPHS, () => null);
  view.size = { width: 120, height: 50 };
  const screen = view
    .frame()
    .map((line) => line.map(({ text }) => text).join(''))
    .join('\n');
  for (const row of [
    /47 +500us .* put/,
    /\$retval *\n +30 +~300ns .* -2 \(ENOENT\)/,
    /5 +untimed .* other/,
    /1\.05ms\.\.2\.10ms +10 /,
  ])
    assert.match(screen, row);
});

test('intervals add up to the run, and a saved result loses nothing', () => {
  const counts = fc.array(fc.nat(5), { minLength: 5, maxLength: 5 });
  const holds = (first, more) => {
    const [earlier, later] = [timedProfile(first), timedProfile(first.map((count, at) => count + more[at]))];
    const interval = profileSince(later, earlier);
    assert.deepEqual(interval.functions[0].latency, timedProfile(more).functions[0].latency);
    fatesOf(interval.functions[0]);
    const reread = (profile) => profileFromJson(JSON.parse(JSON.stringify(profile)));
    assert.deepEqual(joinIntervals(reread(earlier), reread(interval)).functions[0].latency, later.functions[0].latency);
    assert.equal(textReport(reread(later), 'all'), textReport(later, 'all'));
  };
  fc.assert(fc.property(counts, counts, holds), { seed: 14, numRuns: 100 });
});
