// Each format, written by `inlinetrace report` and read by the tool that it is meant for.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { printable } from '../../dist/src/base/text.js';
import { fixture, runInlinetrace, temporaryDirectory } from '../support/index.mjs';
import {
  callgrindAnnotate,
  callgrindCounts,
  csvRecords,
  pprof,
  pprofCounts,
  textCounts,
} from '../support/profile-readers.mjs';
import {
  HOSTILE_NAMES,
  hostileProfile,
  makeProfile,
  nestedProfile,
  observations,
  PUT,
  RECEIVE,
  saved,
  sourceFunction,
  tally,
} from './made-run.mjs';

function converted(result, format) {
  const path = join(temporaryDirectory('format'), 'out');
  assert.deepEqual(runInlinetrace(['report', result, '-f', format, '-o', path]), { stdout: '', stderr: '', status: 0 });
  return path;
}

const convertedText = (result, format) => readFileSync(converted(result, format), 'utf8');

/** Cumulative figures too: that is where nested sites would inflate a count. */
function assertViewersAgree(result) {
  const expected = [...textCounts(runInlinetrace(['report', result, '-v']).stdout)].filter(([, hits]) => hits > 0);
  assert.ok(expected.length > 1);
  const [pprofFile, callgrindFile] = [converted(result, 'pprof'), converted(result, 'callgrind')];
  const pprofTables = [pprofCounts(pprofFile, 'flat'), pprofCounts(pprofFile, 'cum')];
  const callgrindTables = [callgrindCounts(callgrindFile, false), callgrindCounts(callgrindFile, true)];
  const stacks = convertedText(result, 'folded')
    .trimEnd()
    .split('\n')
    .map((line) => /^(.*) (\d+)$/.exec(line));
  for (const [name, hits] of expected) {
    for (const table of pprofTables) assert.equal(table.get(name), hits, `pprof: ${name}`);
    for (const table of callgrindTables) {
      const counts = [...table].filter(([label]) => label.endsWith(`:${name}`)).map(([, count]) => count);
      assert.deepEqual(counts, [hits], `callgrind: ${name}`);
    }
    const under = stacks.filter(([, stack]) => stack.split(';').some((frame) => unfold(frame) === name));
    assert.equal(
      under.reduce((sum, [, , count]) => sum + Number(count), 0),
      hits,
      `folded: ${name}`,
    );
  }
}

const RESERVATIONS = /( \[(approximate|lower-bound|\d+ of \d+ sites)\])+$/;
const unfold = (frame) => frame.replace(RESERVATIONS, '').replaceAll('\\x3b', ';').replaceAll('\\x20', ' ');

test('viewers show the counts of the text report, with nested sites', () => {
  assertViewersAgree(saved(nestedProfile()));
});

test('and with the stacks and groups of a real run', () => {
  assertViewersAgree(fixture('report/schema-1-linux-6.12.json'));
});

test('and with recursion, both kinds of copy, namesakes and counts past 32 bits', () => {
  const namesake = sourceFunction('put', 'fs/other.c', 9);
  const profile = makeProfile([
    [PUT, [], { hits: 7 }],
    [PUT, [[PUT, 42]], { hits: 3 }],
    [PUT, [[RECEIVE, 120]], { hits: 5_000_000_000 }],
    [namesake, [], { hits: 11 }],
  ]);
  assertViewersAgree(saved(profile));
});

test('pprof sees inline frames with their files and lines, and the accuracy', () => {
  const file = converted(saved(nestedProfile()), 'pprof');
  const raw = pprof('-raw', file);
  assert.match(
    raw,
    /hash lib\/hash\.h:5 .*\n +lookup \[caller\] net\/table\.h:22 .*\n +receive \[caller\] net\/input\.c:110 /,
  );
  assert.match(raw, /put: At least 750 hits at 3 of 4 sites \(lower-bound\)/);
  assert.match(pprof('-tags', file), /1800\.0 .*: approximate/);
});

test('callgrind_annotate sees the callers and the accuracy', () => {
  const text = callgrindAnnotate(converted(saved(nestedProfile()), 'callgrind'), '--tree=caller');
  assert.match(text, /750 {2}< net\/input\.c:receive \[caller\] \(750x\).*\n *750 {2}\* {2}net\/sock\.h:put/);
  assert.match(text, /early: Not counted: 1 site refused/);
});

test('folded stacks stay one tree, and mark the function whose count is in doubt or of a subset', () => {
  const text = convertedText(saved(nestedProfile()), 'folded');
  assert.doesNotMatch(text, /^\[/m);
  assert.match(text, /^receive \[caller\];put \[lower-bound\] \[3 of 4 sites\] 750$/m);
  assert.match(text, /^receive \[caller\];.* \[approximate\] \d+$/m);
});

test('CSV has a row a site, and an empty count where there is none', () => {
  const rows = csvRecords(convertedText(saved(nestedProfile()), 'csv'));
  assert.deepEqual(
    rows
      .filter((row) => ['put', 'drop', 'gone'].includes(row.function))
      .map((row) => [row.hits, row.status, row.accuracy].join()),
    [',no-sites,exact', '700,counted,lower-bound', '50,counted,lower-bound', ',refused,lower-bound', '0,counted,exact'],
  );
});

test('groups and stacks reach the formats, and untallied hits are not lost', () => {
  const frame = (name, offset) => ({ name, module: null, offset, file: null, line: null });
  const stack = [frame('put', null), frame('receive', 16), frame('softirq', 32)];
  const tallies = [tally(0, 6, { values: ['-1'], stack }), tally(0, 3, { values: [null] })];
  const fields = { by: ['flags'], stacks: true, tallies, untallied: new Map([['vmlinux:0', 1]]) };
  const result = saved(makeProfile([[PUT, [[RECEIVE, 120]], { hits: 10 }]], { observations: observations(fields) }));
  assert.equal(
    convertedText(result, 'folded'),
    '[flags=(unavailable)];receive;put 3\n[flags=-1];softirq;receive;put 6\n[group=(not tallied: map full)];receive;put 1\n',
  );
  assert.deepEqual(
    csvRecords(convertedText(result, 'csv')).map((row) => `${row['by:flags']} ${row.hits}`),
    ['-1 6', '(unavailable) 3', '(not tallied: map full) 1'],
  );
  const file = converted(result, 'pprof');
  assert.equal(pprofCounts(file, 'flat').get('put'), 10);
  assert.equal(pprofCounts(file, 'cum').get('softirq'), 6);
  assert.match(pprof('-tags', file), /flags: Total 9/);
});

test('hostile names stay text in every format', () => {
  const result = saved(hostileProfile());
  const outputs = ['text', 'json', 'csv', 'callgrind', 'folded'].map((format) => convertedText(result, format));
  outputs.push(pprof('-raw', converted(result, 'pprof')));
  for (const format of ['text', 'json', 'csv'])
    outputs.push(runInlinetrace(['diff', result, result, '-f', format]).stdout);
  for (const output of outputs) {
    assert.match(output, /tags/);
    for (const line of output.split('\n')) assert.equal(printable(line), line);
  }
  assertViewersAgree(result);
  assert.deepEqual(
    JSON.parse(outputs[1]).functions.map((entry) => entry.name),
    HOSTILE_NAMES,
  );
  const rows = csvRecords(outputs[2]).reverse();
  assert.deepEqual(
    rows.map((row) => row.function),
    HOSTILE_NAMES.map((name) => printable(name).replace(/^=/, "'=")),
  );
  for (const cell of rows.flatMap(Object.values)) assert.doesNotMatch(cell, /^[=+@-]/);
});

test('a result without hits opens in the viewers too', () => {
  const result = saved(makeProfile([[PUT, [], {}]]));
  assert.match(pprof('-raw', converted(result, 'pprof')), /hits\/count/);
  assert.match(callgrindAnnotate(converted(result, 'callgrind')), /1 site attached/);
});
