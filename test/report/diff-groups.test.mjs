// Comparing the groups of two results.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { compareProfiles } from '../../dist/src/report/diff.js';
import { diffCsv, diffText } from '../../dist/src/report/diff-formats.js';
import { runInlinetrace } from '../support/index.mjs';
import { makeProfile, observations, PUT, RECEIVE, saved, tally } from './made-run.mjs';

/** One call line, with hits by the values of `by` joined with commas. */
function grouped(by, groups, untallied = 0) {
  const tallies = Object.entries(groups).map(([values, hits]) => tally(0, hits, { values: values.split(',') }));
  const hits = tallies.reduce((sum, each) => sum + each.hits, untallied);
  return makeProfile([[PUT, [[RECEIVE, 110]], { hits }]], {
    observations: observations({ by, tallies, untallied: new Map([['vmlinux:0', untallied]]) }),
  });
}

const rowsOf = ({ groups }) =>
  groups.map(({ key, before, after, change, accuracy }) => [
    key && Object.values(key).join(),
    before.hits,
    after.hits,
    change,
    accuracy,
  ]);

test('a port that only one run kept in network byte order is pointed out', () => {
  const raw = { ...grouped(['port'], { 37151: 5 }), notes: [{ code: 'network-order', text: 'port is raw' }] };
  assert.match(compareProfiles(raw, grouped(['port'], { 8081: 5 })).warnings.join(), /network byte order/);
  assert.deepEqual(compareProfiles(raw, raw).warnings, []);
});

test('groups are compared in text, JSON and CSV, also when the total is the same', () => {
  const files = [grouped(['port'], { 80: 70, 22: 30 }), grouped(['port'], { 80: 10, 22: 30, 443: 60 })].map(saved);
  const output = (format) => runInlinetrace(['diff', ...files, '-f', format]).stdout;
  assert.match(
    output('text'),
    /0 +60 +\+60 +new +new +exact +by port=443\n +70 +10 +-60 .* by port=80\n +30 +30 +0 .* by port=22\n/,
  );
  const { by, functions } = JSON.parse(output('json'));
  const expected = [
    ['443', 0, 60, 60, 'exact'],
    ['80', 70, 10, -60, 'exact'],
    ['22', 30, 30, 0, 'exact'],
  ];
  assert.deepEqual([by, rowsOf(functions[0]), rowsOf(functions[0].calls[0])], [['port'], expected, expected]);
  const [heading, ...rows] = output('csv')
    .trim()
    .split('\n')
    .map((line) => line.split(','));
  const columns = ['by:port', 'before_hits', 'after_hits', 'change'].map((name) => heading.indexOf(name));
  assert.deepEqual(
    rows.map((row) => columns.map((at) => row[at])),
    expected.map((row) => row.slice(0, 4).map(String)),
  );
});

test('the order of the expressions makes no difference, and other expressions are pointed out', () => {
  const before = grouped(['a', 'b'], { '1,2': 5 });
  assert.deepEqual(rowsOf(compareProfiles(before, grouped(['b', 'a'], { '2,1': 7 })).functions[0]), [
    ['1,2', 5, 7, 2, 'exact'],
  ]);
  const unlike = compareProfiles(before, grouped(['a'], { 1: 5 }));
  assert.equal(unlike.functions[0].groups, undefined);
  assert.match(unlike.warnings.join(), /not compared, since one run was grouped by a, b and the other by a\./);
});

test('hits that found no room make every group a lower bound, and have a row of their own', () => {
  const comparison = compareProfiles(grouped(['k'], { 1: 9 }), grouped(['k'], { 2: 1 }, 4));
  assert.deepEqual(rowsOf(comparison.functions[0]), [
    ['1', 9, 0, -9, 'approximate'],
    [null, 0, 4, 4, 'exact'],
    ['2', 0, 1, 1, 'approximate'],
  ]);
  assert.match(diffCsv(comparison), /,4,\(not tallied: map full\)\n/);
});

test('text keeps to the largest changes, and values stay text', () => {
  const many = Object.fromEntries(Array.from({ length: 25 }, (_, index) => [`=\x1b${index}`, index + 1]));
  const comparison = compareProfiles(grouped(['k'], {}), grouped(['k'], many));
  assert.match(diffText(comparison, false), /and 5 more groups, which -v shows/);
  assert.equal(diffText(comparison, true).match(/by k=/g).length, 25);
  assert.ok(!(diffText(comparison, true) + diffCsv(comparison)).includes('\x1b'));
  assert.doesNotMatch(diffCsv(comparison), /,"?=/);
});
