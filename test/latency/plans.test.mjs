// Exits, stack distances and reasons, from real compilers' code. The frame tables are the oracle for the stack.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { requireCompanion } from '../../dist/src/sites/companion.js';
import { FLOW } from '../../dist/src/sites/flow-file/reader.js';
import { stopBefore } from '../../dist/src/sites/timing/epilogue.js';
import { TimingPlanner } from '../../dist/src/sites/timing/plan.js';
import { walksOf } from '../../dist/src/sites/timing/walks.js';
import { BTFGEN, compileStatic, fixture, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';
import { timedProgram } from '../support/latency.mjs';
import { openRanges } from '../support/ranges.mjs';

function shapesBy(compiler) {
  const binary = compileStatic(fixture('latency/shapes.c'), { compiler });
  const btf = temporaryDirectory('shapes');
  runTool(process.execPath, [BTFGEN, '--split', '-o', btf, binary]);
  return { binary, btf };
}

const [timed, shapes] = [timedProgram(), shapesBy('gcc')];
const sitesIn = (image, name) => image.functionsNamed(name).flatMap((each) => image.sitesOf(each));

function timingsIn({ binary, btf }, ...names) {
  const { stdout, stderr, status } = runInlinetrace(['list', '-v', '--json', '-x', binary, '--btf', btf, ...names]);
  assert.equal(status, 0, stderr);
  return Object.fromEntries(JSON.parse(stdout).functions.map(({ name, sites }) => [name, sites[0].timing]));
}

/** Gives the distance from the stack pointer to the frame's address, or null where readelf has it by another register. */
function frameOffsets(binary) {
  const dump = execFileSync('readelf', ['--debug-dump=frames-interp', binary], {
    encoding: 'utf8',
    maxBuffer: 1 << 28,
  });
  const rows = [...dump.matchAll(/^([0-9a-f]{16}) (?:rsp\+(\d+)|\S+) |FDE .* pc=(\w+)\.\./gm)].map(
    ([, address, offset, start]) => [Number.parseInt(address ?? start, 16), start ? 8 : offset ? Number(offset) : null],
  );
  rows.sort((left, right) => left[0] - right[0]);
  return (address) => rows.findLast(([start]) => start <= Number(address))[1];
}

test('the stack pointer is where the frame tables say, at every instruction and so at every exit', () => {
  const checked = { instructions: 0, endings: 0, stops: 0 };
  for (const [{ binary, btf }, name] of [
    [timed, 'timed.cc'],
    [shapes, 'shapes'],
  ]) {
    const { image } = openRanges(btf, name);
    const [flow, offsetAt, planner] = [
      requireCompanion(image, FLOW, 'The test'),
      frameOffsets(binary),
      new TimingPlanner(),
    ];
    const sites = [...image.functionNames()].flatMap((each) => sitesIn(image, each));
    for (const host of new Set(sites.flatMap((site) => flow.hostAt(site) ?? []))) {
      for (let node = 0; node < host.graph.nodeCount; node++) {
        const [ours, theirs] = [walksOf(host).stackOffsetAt(node), offsetAt(host.placeOf(node).address)];
        const isPadding = host.graph.firstIn[node] < 0 && node !== host.entry;
        if (ours === null || theirs === null || isPadding) continue;
        assert.equal(8 - ours, theirs, `${name} at ${host.placeOf(node).address.toString(16)}`);
        checked.instructions++;
        const stop = stopBefore(walksOf(host), node, new Set(), 5);
        const atStop = stop && offsetAt(host.placeOf(stop.node).address);
        if (atStop === null) continue;
        assert.equal(stop.stackChange, atStop - theirs);
        checked.stops++;
      }
    }
    for (const site of sites) {
      for (const { address, stackDistance } of planner.planOf(site).endings) {
        const [atEntry, atExit] = [offsetAt(site.probes[0].address), offsetAt(address)];
        if (atEntry === null || atExit === null) continue;
        assert.equal(stackDistance, atExit - atEntry, `${site.function.name} at ${address.toString(16)}`);
        checked.endings++;
      }
    }
  }
  assert.ok(checked.instructions > 500 && checked.endings > 40 && checked.stops > 5, JSON.stringify(checked));
});

test('every way to an exit that an exception could take, or that follows one, gives the call up', () => {
  const { image } = openRanges(timed.btf, 'timed.cc');
  const kindsOf = (site) => new TimingPlanner().planOf(site).endings.map(({ kind }) => kind);
  for (const site of sitesIn(image, 'risky')) assert.ok(kindsOf(site).includes('finish'));
  assert.ok(sitesIn(image, 'risky').flatMap(kindsOf).includes('give-up'));
  assert.deepEqual(kindsOf(sitesIn(image, 'risky_tail')[0]), ['hand-on', 'take-over', 'finish']);
  assert.deepEqual(kindsOf(sitesIn(image, 'outline_risky')[0]), ['finish']);
});

test('list -v says why a copy is untimed, has no result, or holds its caller’s code', () => {
  const found = timingsIn(
    shapes,
    'through_pointer',
    'back_to_back',
    'dropped',
    'halved',
    'pair',
    'sunk',
    'grown',
    'chosen',
  );
  const codes = (field) => Object.fromEntries(Object.entries(found).map(([name, each]) => [name, each[field]?.code]));
  const { through_pointer, back_to_back, ...others } = codes('untimed');
  assert.deepEqual([through_pointer, back_to_back], ['tail-call', 'exit-probe']);
  assert.deepEqual(new Set(Object.values(others)), new Set([undefined]));
  const { dropped, halved, pair, sunk, grown, chosen } = codes('resultUnavailable');
  assert.deepEqual(
    [dropped, halved, pair, sunk, grown, chosen],
    ['clone', 'type', 'type', 'inlined', undefined, undefined],
  );
  assert.deepEqual(found.sunk.caveats, [], "the arithmetic below the caller's call is left out");

  const { stdout } = runInlinetrace([
    'list',
    '-v',
    '-x',
    shapes.binary,
    '--btf',
    shapes.btf,
    'through_pointer',
    'dropped',
  ]);
  assert.match(stdout, /untimed \[tail-call\]: it ends in a tail call through a pointer/);
  assert.match(stdout, /timed to 1 exit over \d+ instructions; \$retval unavailable: the compiler may have dropped/);
});

test('under clang, which drops the result of a local function in place, only the others have one', () => {
  const { dropped, chosen } = timingsIn(shapesBy('clang'), 'dropped', 'chosen');
  assert.deepEqual([dropped.resultUnavailable.code, chosen.resultUnavailable], ['local', null]);
});

test('a dry run counts the probes on exits, and names the file that is missing', () => {
  const dryRun = (btf, ...flags) =>
    runInlinetrace(['attach', '--dry-run', '-x', timed.binary, '--btf', btf, 'tail', ...flags]);
  const probesWith = (...flags) => JSON.parse(dryRun(timed.btf, '--json', ...flags).stdout).plan.probes;
  assert.deepEqual([probesWith('--by', 'ms'), probesWith('--latency'), probesWith('--by', '$retval')], [1, 4, 4]);
  assert.match(dryRun(timed.btf, '--latency', '--max-probes', '3').stderr, /takes 4 probes/);

  const without = join(temporaryDirectory('without'), 'metadata');
  cpSync(timed.btf, without, { recursive: true });
  rmSync(join(without, 'timed.cc.flow'));
  assert.equal(dryRun(without, '--by', 'ms').status, 0);
  assert.match(dryRun(without, '--latency').stderr, /Timing a call needs timed\.cc\.flow/);
});

test('a damaged optional file stops only what needs it', () => {
  const btf = temporaryDirectory('damaged');
  cpSync(shapes.btf, btf, { recursive: true });
  truncateSync(join(btf, 'shapes.flow'), 100);
  const outcomes = [
    ['list', '-v'],
    ['attach', '--dry-run'],
    ['attach', '--dry-run', '--latency'],
  ].map((words) => {
    const { status, stdout, stderr } = runInlinetrace([...words, '-x', shapes.binary, '--btf', btf, 'main']);
    return [status, /shapes\.flow.*damaged/s.test(stdout + stderr)];
  });
  assert.deepEqual(outcomes, [
    [0, true],
    [0, true],
    [1, true],
  ]);
});
