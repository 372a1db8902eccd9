// `--lines` and `--calls` on SQLite, against callgrind, objdump and gcov.

import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { solveBody } from '../../dist/src/counts/code/figures.js';
import { openMetadata } from '../../dist/src/index/index.js';
import { buildProgram, optimisedRun, trueCalls } from '../accuracy/builds.mjs';
import { COVERAGE_FLAGS, run } from '../accuracy/ground-truth.mjs';
import { guest, needPackages, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';
import { hostTruths, metadataOf, probesOf, simulate } from '../support/lines.mjs';
import { callgrindCounts } from '../support/profile-readers.mjs';

needPackages(['gcc', 'valgrind', 'lcov']);
const built = optimisedRun('sqlite', 'gcc');
const sqlite = { ...built, btf: metadataOf(built.binary) };
const truths = hostTruths(sqlite);
let simulated;
const simulateAll = () =>
  (simulated ??= simulate(sqlite, { patterns: ['*'], lines: true, calls: true, maxProbes: 1e6 }));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const percent = (part, all) => `${part} of ${all} (${((100 * part) / all).toFixed(1)}%)`;

test("every host, with callgrind's counts in place of the probes'", async (context) => {
  const whole = await simulateAll();
  const ran = whole.code.filter(({ symbol }) => truths.get(symbol).instructions > 0 && !truths.get(symbol).repeats);
  const totals = ran.map((body) => ({ symbol: body.symbol, ...solveBody(body, whole).totals[0] }));
  const known = totals.filter(({ margin }) => margin === 0);
  assert.deepEqual(
    known.filter(({ symbol, value }) => value !== truths.get(symbol).instructions),
    [],
  );
  const blocks = sum(whole.code.map(({ symbol }) => truths.get(symbol).leaders.size));
  const probes = probesOf({ ...whole, functions: [] }).length;
  context.diagnostic(`exact: ${percent(known.length, ran.length)}; probes on blocks: ${percent(probes, blocks)}`);
  context.diagnostic(`not exact: ${totals.filter(({ margin }) => margin > 0).map(({ symbol }) => symbol)}`);
  assert.ok(known.length > 0.98 * ran.length);
});

test('every call instruction is a site, with the count that callgrind gives it', async (context) => {
  const whole = await simulateAll();
  const listing = runTool('objdump', ['-d', '--no-show-raw-insn', sqlite.binary], { maxBuffer: 1 << 30 });
  const sites = new Map(
    whole.functions
      .flatMap((entry) => entry.sites.filter(({ call }) => call))
      .map((site) => [Number(site.address), site]),
  );
  const hosts = new Set(whole.code.map(({ symbol }) => symbol));
  const calls = listing.split('\n\n').flatMap((text) => {
    const host = /^\w+ <(.+?)(?:\.cold)?>:/.exec(text)?.[1];
    return hosts.has(host) ? [...text.matchAll(/^ +(\w+):\tcall +(?:\w+ <([^@>]+)|\*)/gm)] : [];
  });
  for (const [, address, callee = null] of calls.filter(([, , symbol]) => !symbol?.includes('.part.'))) {
    const site = sites.get(Number(`0x${address}`));
    assert.equal(site?.call.symbol, callee, address);
  }
  const counted = [...sites].filter(([, { hits }]) => hits !== null);
  assert.deepEqual(
    counted.filter(([address, { hits }]) => hits !== (sqlite.executions[address] ?? 0)),
    [],
  );
  context.diagnostic(`counted: ${percent(counted.length, sites.size)}`);
});

test("lines, against gcov's counts of an unoptimised build", async (context) => {
  const whole = await simulateAll();
  trueCalls('sqlite');
  const { folder } = buildProgram('sqlite', 'gcc', COVERAGE_FLAGS);
  const [data] = readdirSync(folder).filter((name) => name.endsWith('.gcda'));
  const { files } = JSON.parse(run('gcov', ['--json-format', '--stdout', data], folder));
  const counts = new Map(
    files.find(({ file }) => basename(file) === 'sqlite3.c').lines.map((line) => [line.line_number, line.count]),
  );
  const lines = whole.functions
    .flatMap((entry) => entry.lines ?? [])
    .filter(
      ({ file, line, hits }) =>
        file?.endsWith('sqlite3.c') && hits !== null && counts.has(line) && hits + counts.get(line) > 0,
    );
  const [sure, doubted] = [false, true].map((isDoubted) => {
    const some = lines.filter(({ doubt }) => (doubt !== undefined) === isDoubted);
    return [some.filter(({ line, hits }) => hits === counts.get(line)).length, some.length];
  });
  context.diagnostic(`equal without a doubt: ${percent(...sure)}; with one: ${percent(...doubted)}`);
  assert.ok(sure[0] > 0.9 * sure[1]);
});

test('50 functions with real probes', async (context) => {
  // Spread evenly over the sizes of those that have one copy, and are cheap enough for an emulated CPU.
  const metadata = await openMetadata({ binary: sqlite.binary, btf: sqlite.btf });
  const affordable = [...truths.values()].filter(
    ({ instructions, repeats }) => instructions > 0 && instructions < 30_000 && !repeats,
  );
  const { functions } = await metadata.select('*');
  const lone = new Set(
    functions.flatMap(({ name, sites }) => (sites.length === 1 && sites[0].symbol === name ? name : [])),
  );
  const candidates = affordable
    .filter(({ symbol, leaders }) => lone.has(symbol) && !truths.has(`${symbol}.part.0`) && leaders.size >= 10)
    .sort((left, right) => left.leaders.size - right.leaders.size);
  const chosen = Array.from({ length: 50 }, (_, index) => candidates[Math.floor((index * candidates.length) / 50)]);
  const cwd = temporaryDirectory('sqlite');
  const saved = join(cwd, 'lines.json');
  const flags = ['--lines', '--max-overhead', '100', '-x', sqlite.binary, '--btf', sqlite.btf, '-o', saved];
  const vm = await guest();
  const output = await vm.check(
    ['inlinetrace', 'attach', ...flags, ...chosen.map(({ symbol }) => symbol), '--', sqlite.binary],
    { timeoutSeconds: 600 },
  );
  assert.equal(output, sqlite.output);
  const result = JSON.parse(runInlinetrace(['report', saved, '--json'], { maxBuffer: 1 << 30 }).stdout);
  for (const format of ['callgrind', 'lcov']) runInlinetrace(['report', saved, '-f', format, '-o', join(cwd, format)]);
  const annotated = new Map(
    [...callgrindCounts(join(cwd, 'callgrind'), true)].map(([name, count]) => [name.split(':').at(-1), count]),
  );
  for (const { symbol, instructions } of chosen) {
    assert.equal(result.functions.find(({ name }) => name === symbol).instructions.total, instructions, symbol);
    assert.equal(annotated.get(symbol), instructions, symbol);
  }
  const [probes, blocks] = [probesOf(result).length, sum(chosen.map(({ leaders }) => leaders.size))];
  context.diagnostic(
    `${sum(chosen.map(({ instructions }) => instructions))} instructions; probes on blocks: ${percent(probes, blocks)}`,
  );
  assert.ok(probes <= 0.6 * blocks);
  assert.match(runTool('genhtml', ['-o', 'html', 'lcov'], { cwd }), /lines\.+: [1-9]/);
});
