// `-i` and `--events` in the formats that stream.

import assert from 'node:assert/strict';
import { fork, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { printable } from '../../dist/src/base/text.js';
import { intervalsOf } from '../../dist/src/run/streams.js';
import { runInlinetrace, runTool } from '../support/index.mjs';
import { csvRecords } from '../support/profile-readers.mjs';
import { HOSTILE_NAMES, makeSelection, makeSites, NESTED_SPECS, steppedRun } from './made-run.mjs';

const PRESENT = fileURLToPath(new URL('present-made-run.mjs', import.meta.url));
const present = (...flags) => runTool(process.execPath, [PRESENT, ...flags]);
const objectsOf = (lines) => lines.trimEnd().split('\n').map(JSON.parse);

test('JSON intervals are one object a line, each with its own hits, and report adds them up', () => {
  const stream = present('--json', '-i', '0.01', '--steps', '4');
  assert.deepEqual(
    objectsOf(stream).map(({ type, start, duration, functions }) => [type, start, duration, functions[0].hits]),
    [0, 1, 2, 3].map((start) => ['interval', start, 1, 1000]),
  );
  assert.match(runInlinetrace(['report', '-'], { input: stream }).stdout, /4,000 hits in total[\s\S]*4\.0s/);
});

test('CSV intervals share one heading, and text ends with the whole run', () => {
  const rows = csvRecords(present('-f', 'csv', '-i', '0.01', '--steps', '3'));
  assert.deepEqual(
    rows.map((row) => `${row.start} ${row.hits}`),
    ['0 1000', '1 1000', '2 1000'],
  );
  assert.match(present('-i', '0.01', '--steps', '3'), /from 2\.0s[\s\S]*The whole run:[\s\S]*3,000 hits in total/);
});

test('events are one record each, whatever the process is called, and the losses are told', () => {
  const objects = objectsOf(present('--json', '--events', '--steps', '1'));
  assert.deepEqual(
    objects.slice(0, -1).map((event) => event.comm),
    HOSTILE_NAMES,
  );
  assert.deepEqual(objects.at(-1).events, { delivered: 6, lost: 3, skipped: 0 });

  const lines = present('--events', '--steps', '1').split('\n');
  assert.equal(lines.filter((line) => line.includes('receive(flags=(unavailable))  receive+0x0')).length, 6);
  assert.ok(lines.includes('6 events delivered, 3 lost'));
  assert.deepEqual(lines.map(printable), lines);
  assert.equal(csvRecords(present('-f', 'csv', '--events', '--steps', '1'))[3].comm, "'=cmd|calc");
});

test('-T gives intervals and events their local time of day, and CSV a column', () => {
  const timed = (...flags) => runTool('env', ['TZ=Asia/Kolkata', process.execPath, PRESENT, '-T', ...flags]);
  assert.match(
    timed('-i', '0.01', '--steps', '3'),
    /^--- 03:43:21\.250 {2}1\.0s\n[\s\S]*^--- 03:43:22\.250 {2}1\.0s from 1/m,
  );
  assert.match(timed('--events', '--steps', '1'), /^ {11}TIME CPU .*\n03:43:20\.750000 {3}1 /);
  const times = (...flags) => csvRecords(timed('-f', 'csv', ...flags)).map((row) => row.time_of_day);
  assert.deepEqual(times('-i', '0.01', '--steps', '3').slice(0, 2), [
    '2023-11-14T22:13:21.250Z',
    '2023-11-14T22:13:22.250Z',
  ]);
  assert.equal(times('--events', '--steps', '1')[0], '2023-11-14T22:13:20.750Z');
  assert.match(spawnSync(process.execPath, [PRESENT, '-T'], { encoding: 'utf8' }).stderr, /Add -i or --events/);
});

test('events that a stalled reader cannot take are counted as lost, and not kept in memory', async () => {
  const child = fork(PRESENT, ['--json', '--events', '--steps', '5000'], { silent: true });
  await once(child, 'message');
  const objects = objectsOf(await text(child.stdout));
  const { delivered, lost } = objects.pop().events;
  assert.equal(objects.length, delivered);
  assert.equal(delivered + lost, 30_000 + 3);
  assert.ok(delivered < 20_000);
});

test('a stream ends quietly on a closed pipe, and with the cause on a full disk', () => {
  const run = (script) => spawnSync('bash', ['-c', script, 'bash', process.execPath, PRESENT], { encoding: 'utf8' });
  const closed = run('set -o pipefail; "$@" -i 0.01 | head -n 1');
  assert.deepEqual([closed.stderr, closed.status], ['', 0]);
  const full = run('"$@" -i 0.01 -o /dev/full');
  assert.deepEqual([full.stderr, full.status], ['inlinetrace: Cannot write /dev/full: no space left on device.\n', 1]);
  const single = run('"$@" -i 1 -f folded');
  assert.match(single.stderr, /holds one result/);
  assert.equal(single.status, 2);
});

test('the sliver after the last interval is printed if the end of the run found a loss', async () => {
  const accuracies = async (lostHits) => {
    const fields = {};
    const stop = async () => Object.assign(fields, { lostHits });
    const run = steppedRun(makeSelection(makeSites(NESTED_SPECS.slice(0, 1))), fields, { stop });
    const seen = [];
    for await (const { functions } of intervalsOf(run, 0.001)) {
      seen.push(functions[0].accuracy);
      await run.stop();
    }
    return seen;
  };
  assert.deepEqual(await accuracies(0), ['exact']);
  assert.deepEqual(await accuracies(4), ['exact', 'lower-bound']);
});
