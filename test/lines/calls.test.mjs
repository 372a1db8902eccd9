// `--calls` on real machine code, with callgrind's counts in place of the probes'.

import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { withCallTargets } from '../../dist/src/counts/call-targets.js';
import { joinIntervals, profileSince } from '../../dist/src/counts/periods.js';
import { siteCensus } from '../../dist/src/counts/totals.js';
import { FILE_FORMATS, renderProfile } from '../../dist/src/report/formats.js';
import { parseSavedResult } from '../../dist/src/report/saved.js';
import { textReport } from '../../dist/src/report/text.js';
import { prepareRun } from '../../dist/src/run/prepare.js';
import { Run } from '../../dist/src/run/run.js';
import { Callees } from '../../dist/src/tui/callees.js';
import { Outline } from '../../dist/src/tui/outline.js';
import { linesProgram, metadataOf, simulate, simulatedProfile } from '../support/lines.mjs';

const program = linesProgram('calls.c');
const source = { binary: program.binary, btf: program.btf };
const TOP = { patterns: ['top'], calls: true };
const rows = ({ functions }) =>
  functions
    .flatMap(({ name, sites }) =>
      sites.flatMap(({ call, hits }) => (call ? `${name} ${hits}${call.tail ? ' tail' : ''}` : [])),
    )
    .sort();

test('direct, imported, indirect and tail calls are rows', async () => {
  assert.deepEqual(rows(await simulate(program, TOP)), [
    '(indirect call) 100',
    'getpid 1',
    'relay 50',
    'sometimes 100 tail',
  ]);
  assert.deepEqual(rows(await simulate(program, { patterns: ['helper'], calls: true })), ['leaf 26']);
  assert.deepEqual(rows(await simulate(program, { patterns: ['relay', 'top'], calls: true, within: ['helper'] })), [
    'leaf 26',
  ]);
});

test('a conditional tail call counts when it is taken', async () => {
  const result = await simulate(linesProgram('calls.c', 'clang', '-Os'), { patterns: ['sometimes'], calls: true });
  assert.deepEqual(rows(result), ['rare 10 tail']);
  assert.ok(result.functions[1].sites[0].probes.some(({ weight }) => weight < 0));
});

test('the calls of a function are never added to its own count, or called its total', async () => {
  const result = await simulate(program, { ...TOP, patterns: ['top', 'relay'] });
  assert.deepEqual(
    result.functions.filter(({ name }) => name === 'relay').map(({ hits }) => hits),
    [51, 50],
  );
  assert.match(textReport(result, 'all'), /relay\(\)\n +50 hits at 1 call site /);
  const saved = parseSavedResult(Buffer.from(JSON.stringify(result)), 'saved');
  assert.deepEqual(rows(saved), rows(result));
  for (const format of FILE_FORMATS) if (format !== 'lcov') assert.ok((await renderProfile(saved, format)).length > 0);
});

test('only the formats that people read get calls unasked', async () => {
  const hasCalls = async (format, request = {}) => {
    const { selection } = await prepareRun({ ...source, patterns: ['top'], ...request }, { isDryRun: true, format });
    return selection.functions.some(({ sites }) => sites[0].call);
  };
  for (const format of ['tui', 'text']) assert.ok(await hasCalls(format));
  for (const format of ['json', 'csv', undefined]) assert.ok(!(await hasCalls(format)));
  const btf = metadataOf(program.binary);
  rmSync(join(btf, 'calls.flow'));
  for (const request of [{ inside: 0 }, { strict: true }, { maxProbes: 2 }, { btf }])
    assert.ok(!(await hasCalls('text', request)));
  await assert.rejects(hasCalls('text', { btf, calls: true }), /--calls needs calls.flow/);
  await assert.rejects(hasCalls('text', { patterns: ['calls.c:19'], calls: true }), /--calls takes functions/);
});

test("an indirect call's targets join the rows of their names, and subtract by interval", async () => {
  const counted = await simulate(program, TOP);
  const [{ id }] = counted.functions.find(({ name }) => name === '(indirect call)').sites;
  const split = (...targets) =>
    withCallTargets(
      counted,
      new Map([[id, targets.map(([name, hits]) => ({ callee: name && { name, symbol: name }, hits }))]]),
    );
  const [earlier, later] = [split(['leaf', 40]), split(['leaf', 90], ['relay', 7], [null, 3])];
  assert.deepEqual(rows(later), [
    '(indirect call) 3',
    'getpid 1',
    'leaf 90',
    'relay 50',
    'relay 7',
    'sometimes 100 tail',
  ]);
  assert.deepEqual(siteCensus(later), siteCensus(counted));
  const interval = profileSince(later, earlier);
  assert.ok(rows(interval).includes('leaf 50'));
  assert.deepEqual(rows(joinIntervals(earlier, interval)), rows(later));
});

test('the TUI hangs an opened callee below its call, and takes it away with all that was opened from it', async () => {
  const prepared = await prepareRun({ ...source, patterns: ['top'], inside: 0 }, { isDryRun: true });
  const session = {
    ended: new Promise(() => {}),
    add() {},
    async remove() {},
    read: (selection) => simulatedProfile(program, selection),
  };
  const run = new Run(prepared, session);
  const callees = new Callees(run);
  const outline = new Outline(run.read(), true);
  const tree = (shown = outline) =>
    shown
      .rows()
      .filter(({ node }) => node.kind !== 'site')
      .map((row) => `${' '.repeat(row.depth)}${row.node.label} ${shown.measure(row).figures.hits}`);
  const press = async (label) => {
    const { node } = outline.rows().find((row) => row.node.label === label);
    const message = await callees.toggle(
      node.function.name,
      node.tracks.map(({ site }) => site),
    );
    outline.arrange({ asTree: true, opened: callees.opened() });
    outline.update(run.read());
    return message;
  };
  assert.match(await press('top'), /Attached 4 calls/);
  const first = tree();
  assert.match(await press('relay()'), /include its other callers/);
  await press('leaf()');
  assert.deepEqual(tree(), [
    'top 100',
    ' (indirect call) 100',
    ' sometimes() 100',
    ' relay() 50',
    '  relay 51',
    '   helper 0',
    '    leaf() 26',
    '     leaf 126',
    ' getpid() 1',
  ]);
  assert.match(run.read().notes.at(-1).text, /counts in relay, leaf include the calls from all callers/);
  assert.deepEqual(
    tree(new Outline(run.read(), false)).filter((row) => !row.startsWith(' ')),
    ['leaf 126', 'top 100', 'relay 51'],
  );
  await assert.rejects(press('getpid()'), /library whose metadata is not open/);
  await assert.rejects(press('(indirect call)'), /not known what is called/);
  assert.match(await press('relay()'), /Detached 3 sites/);
  assert.deepEqual(tree(), first);
});
