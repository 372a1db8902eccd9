// `--lines` and `--calls` on real programs, against callgrind, objdump and gcov.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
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

/** Probes for each block, where a call ends one as it does for callgrind and gcov, and where only jumps do. */
function probeShare(context, probes, hosts) {
  const blocks = sum(hosts.map(({ leaders, returnPoints }) => new Set([...leaders, ...returnPoints]).size));
  context.diagnostic(
    `probes on blocks: ${percent(probes, blocks)}; between jumps: ${percent(probes, sum(hosts.map(({ leaders }) => leaders.size)))}`,
  );
  return probes / blocks;
}

test("every host, with callgrind's counts in place of the probes'", async (context) => {
  const whole = await simulateAll();
  const ran = whole.code.filter(({ symbol }) => truths.get(symbol).instructions > 0 && !truths.get(symbol).repeats);
  const totals = ran.map((body) => ({ symbol: body.symbol, ...solveBody(body, whole).totals[0] }));
  const known = totals.filter(({ margin }) => margin === 0);
  assert.deepEqual(
    known.filter(({ symbol, value }) => value !== truths.get(symbol).instructions),
    [],
  );
  assert.deepEqual(
    totals.filter(({ margin }) => margin > 0),
    [],
  );
  context.diagnostic(`${known.length} hosts ran`);
  assert.ok(
    probeShare(
      context,
      probesOf({ ...whole, functions: [] }).length,
      whole.code.map(({ symbol }) => truths.get(symbol)),
    ) <= 0.6,
  );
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

for (const name of ['cmark', 'duktape']) {
  test(`the lines of ${name}, against gcov's counts of an unoptimised build`, async (context) => {
    trueCalls(name);
    const { folder } = buildProgram(name, 'gcc', COVERAGE_FLAGS);
    const counts = new Map();
    const placeOf = (file, line) => `${basename(file)}:${line}`;
    for (const data of readdirSync(folder).filter((each) => each.endsWith('.gcda')))
      for (const { file, lines } of JSON.parse(run('gcov', ['--json-format', '--stdout', data], folder)).files)
        for (const { line_number: line, count } of lines)
          counts.set(placeOf(file, line), (counts.get(placeOf(file, line)) ?? 0) + count);
    const optimised = optimisedRun(name, 'gcc');
    const { functions } = await simulate(
      { ...optimised, btf: metadataOf(optimised.binary) },
      { patterns: ['*'], lines: true, maxProbes: 1e6 },
    );
    const ran = functions
      .flatMap(({ lines = [] }) => lines)
      .flatMap(({ file, line, hits, doubt }) =>
        hits === null ? [] : { hits, doubt, truth: counts.get(placeOf(file ?? '', line)) },
      )
      .filter(({ hits, truth }) => hits + truth > 0);
    const [sure, doubted] = [false, true].map((isDoubted) => {
      const some = ran.filter(({ doubt }) => (doubt !== undefined) === isDoubted);
      return [some.filter(({ hits, truth }) => hits === truth).length, some.length];
    });
    context.diagnostic(`equal without a doubt: ${percent(...sure)}; with one: ${percent(...doubted)}`);
    assert.ok(sure[0] > 0.88 * sure[1]);
  });
}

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
  const flags = ['--lines', '--json', '-x', sqlite.binary, '--btf', sqlite.btf, '-o', saved];
  const vm = await guest();
  const output = await vm.check(
    ['inlinetrace', 'attach', ...flags, ...chosen.map(({ symbol }) => symbol), '--', sqlite.binary],
    { timeoutSeconds: 600 },
  );
  assert.equal(output, sqlite.output);
  const result = JSON.parse(readFileSync(saved, 'utf8'));
  for (const format of ['callgrind', 'lcov']) runInlinetrace(['report', saved, '-f', format, '-o', join(cwd, format)]);
  const annotated = new Map(
    [...callgrindCounts(join(cwd, 'callgrind'), true)].map(([name, count]) => [name.split(':').at(-1), count]),
  );
  for (const { symbol, instructions } of chosen) {
    assert.equal(result.functions.find(({ name }) => name === symbol).instructions.total, instructions, symbol);
    assert.equal(annotated.get(symbol), instructions, symbol);
  }
  assert.ok(probeShare(context, probesOf(result).length, chosen) <= 0.6);
  assert.match(runTool('genhtml', ['-o', 'html', 'lcov'], { cwd }), /lines\.+: [1-9]/);
});
