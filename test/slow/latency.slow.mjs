// Timing beyond test/vm/latency.vm.mjs: against bpftrace's kretprobe, through the command, and in clang's code.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertNothingLeft, attachCommand, callsProgram, functionNamed } from '../support/attach.mjs';
import { compileStatic, fixture, guest, kernel, kernelMetadata, needPackages } from '../support/index.mjs';
import { fatesOf, hitsByKey, MILLISECOND, runJobs, timedProgram } from '../support/latency.mjs';
import { assertExceptions, assertSharedFunctions, programJob } from '../support/latency-cases.mjs';

needPackages(['bpftrace', 'clang']);
const failures = compileStatic(fixture('latency/failures.c'));
const clang = timedProgram('clang', ['-lstdc++']);
const source = { btf: kernelMetadata(kernel('6.12'), ['loop']) };
const FAILING = 'do_faccessat';
const failing = (options) => ({ source, patterns: [FAILING], options: { ...options, command: [failures] } });

test('results and durations', async (suite) => {
  const vm = await guest();
  const results = await runJobs(vm, {
    groups: failing({ by: '$retval' }),
    slow: programJob(clang, ['outline_several'], { where: '$duration > 7ms', events: true }),
    clang: { ...programJob(clang), interval: 0.2 },
    open: {
      source,
      patterns: ['do_nanosleep'],
      options: { latency: true, duration: 3, command: [callsProgram(), 'sleep=10', 'sleep=900000'] },
    },
  });

  await suite.test("$retval has the known groups, which are those of bpftrace's kretprobe", async () => {
    const ours = hitsByKey(functionNamed(results.groups.counts, FAILING));
    assert.deepEqual(ours, { 0: 600, '-2': 300, '-20': 100 });
    const script = `kretprobe:${FAILING} /pid == cpid/ { @[(int64)retval] = count(); }`;
    const output = await vm.check(['bpftrace', '-e', script, '-c', failures], { timeoutSeconds: 300 });
    const peer = [...output.matchAll(/@\[(-?\d+)\]: (\d+)/g)].map(([, result, hits]) => [result, Number(hits)]);
    assert.deepEqual(ours, Object.fromEntries(peer));
  });

  await suite.test('$duration finds the slow calls', () => {
    const { events } = results.slow;
    assert.ok(events.every(({ duration }) => duration > 7 * MILLISECOND));
    assert.equal(events.filter(({ retval }) => retval === '0' || retval === '-22').length, 10);
  });

  await suite.test("clang's code is timed, and its intervals add up", () => {
    assertSharedFunctions(results.clang);
    assertExceptions(results.clang);
    const { counts, intervals } = results.clang;
    for (const { name, latency } of counts.functions)
      for (const figure of ['calls', 'unfinished', 'totalNanoseconds']) {
        const sum = intervals.reduce((total, each) => total + functionNamed(each, name).latency[figure], 0);
        assert.equal(sum, latency[figure], `${name}: ${figure}`);
      }
  });

  await suite.test('a call that outlasts the run is unfinished', () => {
    assert.deepEqual(fatesOf(functionNamed(results.open.counts, 'do_nanosleep')), {
      calls: 1,
      unfinished: 1,
      untimed: 0,
    });
  });

  await suite.test('text names the errors, and CSV has the plain number', async () => {
    const run = (...flags) => vm.check(attachCommand(vm, [FAILING, '--latency', ...flags, '--', failures]));
    const text = await run('--by', '$retval', '--where', '$retval < 0', '--events');

    assert.equal(text.match(/do_faccessat\(.*\) = -20 \(ENOTDIR\) {2}<[\d.]+[num]?s>/g).length, 100);
    assert.match(text, /300 +75\.0% +~?[\d.]+[num]?s +-2 \(ENOENT\)/);
    const [heading, ...rows] = (await run('--events', '-f', 'csv')).trim().split('\n');
    assert.match(heading, /,nanoseconds,retval$/);
    assert.equal(rows.filter((row) => /,\d+,-2$/.test(row)).length, 300);
  });

  await suite.test('nothing is left', () => assertNothingLeft(vm));
});
