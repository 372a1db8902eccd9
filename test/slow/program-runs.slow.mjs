// The command on programs: --events, -K, --hist, -t, kill -9 and the overhead cut. Each test starts Node in the guest.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { observe } from '../support/arguments.mjs';
import { assertNothingLeft, functionNamed } from '../support/attach.mjs';
import { testsNeeding } from '../support/features.mjs';
import { compileStatic, fixture, guest, guestTool, onArm64, runTool } from '../support/index.mjs';
import { generate } from '../support/safety.mjs';

const sources = ['steps', 'scale', 'threads'].map((name) => fixture(`programs/${name}.c`));
const [steps, threads] = [compileStatic(sources[0], { flags: [sources[1]] }), compileStatic(sources[2])];
const btf = generate([steps]).folder;
const threadsBtf = generate([threads]).folder;
const vm = await guest();
const testOfValues = testsNeeding('arguments');

after(() => assertNothingLeft(vm));

testOfValues('--events gives each call in order, with its task and arguments', async () => {
  const { records, events } = await observe(vm, btf, ['-x', steps, 'step', '--events'], [steps, 'family', '5']);
  assert.deepEqual(events, { delivered: 45, lost: 0, skipped: 0 });
  const strides = [0, 1, 2, 3, 0].flatMap((stride) => [String(stride), '10', '100']);
  const tasks = [...new Set(records.map(({ pid, tid }) => `${pid} ${tid}`))];
  // The first thread, a second one, and a thread of the child.
  assert.deepEqual([tasks.length, new Set(records.map(({ pid }) => pid)).size], [3, 2]);
  for (const task of tasks) {
    const own = records.filter(({ pid, tid }) => `${pid} ${tid}` === task);
    assert.deepEqual(
      own.map(({ args }) => args.find(({ name }) => name === 'stride').value),
      strides,
    );
    assert.ok(own.every(({ comm, time }, index) => comm === 'steps' && (index === 0 || time >= own[index - 1].time)));
  }
});

testOfValues("--hist buckets an argument, and -K gives each site's inline chain alone", async () => {
  const result = await observe(vm, btf, ['-x', steps, 'step', '--hist', 'stride', '-K'], [steps, 'run', '101']);
  const { hits, histogram, stacks } = functionNamed(result, 'step');
  assert.equal(hits, 303);
  assert.deepEqual(
    histogram.filter((bucket) => bucket.hits > 0).map(({ low, high, hits }) => `${low}..${high} ${hits}`),
    ['0..0 26', '1..1 25', '2..3 50', '8..15 101', '64..127 101'],
  );
  assert.deepEqual(
    stacks.map(({ frames, hits }) => `${hits} ${frames.map(({ name }) => name).join(' ')}`),
    Array(3).fill('101 step visit'),
  );
  assert.equal(new Set(stacks.map(({ frames }) => frames[1].line)).size, 3);
});

if (!onArm64) {
  testOfValues("a uprobe's program, which can be preempted, runs on its task's stack and not the CPU's", async () => {
    const file = join(vm.scratch, 'jited');
    const dump = [compileStatic(fixture('programs/jited.c')), 'it_uprobe', file];
    await observe(vm, btf, ['-x', steps, 'step', '--by', 'stride'], dump);
    const code = readFileSync(file).toString('hex');
    assert.ok(code.length > 1000);
    // For such a stack, the prologue adds the CPU's offset to r9.
    assert.doesNotMatch(code, /^.{0,200}654c030c25/);
  });
}

/** A running `threads`. `probed` names the hosts whose code differs from what it was at the start. */
async function startThreads(context, ...words) {
  const child = await vm.start([threads, ...words], { timeoutSeconds: 300 });
  context.after(() => child.kill('KILL'));
  const [, tid] = await child.waitForOutput(/thread (\d+)\n/);
  const hosts = [...runTool(guestTool('nm'), ['-S', threads]).matchAll(/^(\w+) (\w+) T (\w+)_host$/gm)];
  const dump = ([, address, size]) =>
    `dd status=none bs=1 if=/proc/${child.pid}/mem skip=$((0x${address})) count=$((0x${size})) | od -An -tx1 -w64`;
  const readCode = async () => (await vm.check(hosts.map(dump).join('\n'))).split('\n');
  const original = await readCode();
  let rounds = 0;
  return {
    pid: String(child.pid),
    tid,
    async probed() {
      const code = await readCode();
      return hosts.filter((_, index) => code[index] !== original[index]).map((host) => host[3]);
    },
    async round() {
      child.kill('USR1');
      const [, calls] = await child.waitForOutput(new RegExp(`round ${++rounds}: (\\d+) calls`));
      assert.equal(Number(calls), 18 * rounds);
    },
  };
}

/** It is counting by the time that this resolves. */
async function startAttach(context, ...words) {
  const flags = ['--json', '-i', '0.5', '--no-inside', '-x', threads, '--btf', threadsBtf];
  const run = await vm.start(['inlinetrace', 'attach', ...flags, ...words]);
  context.after(() => run.kill('KILL'));
  await run.waitForOutput(/"interval"/);
  return run;
}

/** Ends the run, and gives a function's records in each of its intervals. */
async function intervalsOf(run) {
  run.kill('INT');
  const { stdout, stderr, status } = await run.result;
  assert.equal(status, 0, stderr);
  const lines = stdout.trim().split('\n');
  const intervals = lines.map((line) => JSON.parse(line)).filter(({ type }) => type === 'interval');
  return (name) => intervals.map((interval) => functionNamed(interval, name));
}

const totalOf = (records) => records.reduce((sum, { hits }) => sum + hits, 0);

test('-t counts one thread of a process', async (context) => {
  const traced = await startThreads(context);
  const run = await startAttach(context, 'rare', '-t', traced.tid);
  for (let round = 0; round < 3; round++) await traced.round();
  const records = (await intervalsOf(run))('rare');
  assert.equal(totalOf(records), 33);
  assert.ok(records.every(({ accuracy }) => accuracy === 'exact'));
});

test('after kill -9 the program has its own code back, and goes on', async (context) => {
  const traced = await startThreads(context, 'spin');
  const run = await startAttach(context, 'rare', 'frequent', '-p', traced.pid, '--max-overhead', '100');
  assert.deepEqual(await traced.probed(), ['frequent', 'rare']);
  run.kill('KILL');
  assert.equal((await run.result).status, 137);
  await assertNothingLeft(vm);
  assert.deepEqual(await traced.probed(), []);
  await traced.round();
});

test('past --max-overhead the hot probe leaves the program, and the other misses nothing', async (context) => {
  const traced = await startThreads(context, 'spin');
  const run = await startAttach(context, 'rare', 'frequent', '-p', traced.pid, '--max-overhead', '1');
  await run.waitForOutput(/cut-short/);
  // The kernel takes a moment to remove it.
  for (let looks = 0; (await traced.probed()).includes('frequent'); looks++) assert.ok(looks < 100, 'it has stayed');
  assert.deepEqual(await traced.probed(), ['rare']);
  for (let round = 0; round < 2; round++) await traced.round();
  const recordsOf = await intervalsOf(run);
  assert.equal(totalOf(recordsOf('rare')), 36);
  assert.ok(recordsOf('rare').every(({ accuracy }) => accuracy === 'exact'));
  assert.ok(totalOf(recordsOf('frequent')) > 0);
  assert.equal(recordsOf('frequent').at(-1).accuracy, 'lower-bound');
});
