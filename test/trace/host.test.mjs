// The readers of /proc and /sys that the tracer relies on, and the launcher. None of this loads a probe.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { formatCpuList, parseCpuList } from '../../dist/src/host/cpus.js';
import { findKernelSymbols, parseKallsyms } from '../../dist/src/host/kallsyms.js';
import { findTask, isRunning } from '../../dist/src/host/tasks.js';
import { parseKprobeProfile } from '../../dist/src/host/tracefs.js';
import { TaskFilter } from '../../dist/src/trace/filters.js';
import { LaunchedCommand } from '../../dist/src/trace/launcher.js';
import { temporaryDirectory } from '../support/index.mjs';

test('a list of CPUs survives being written and read, and nonsense is not one', () => {
  const property = fc.property(fc.uniqueArray(fc.nat(40), { minLength: 1 }), (cpus) => {
    cpus.sort((left, right) => left - right);
    assert.deepEqual(parseCpuList(formatCpuList(cpus)), cpus);
  });
  fc.assert(property, { seed: 7 });
  assert.equal(formatCpuList([0, 2, 3, 4]), '0,2-4');
  for (const text of ['', '1,', '3-1', '-1', 'a', '0-99999999999']) assert.equal(parseCpuList(text), null, text);
});

test("symbols are found whole, across the reader's blocks, and never a module's of the same name", () => {
  const path = join(temporaryDirectory(), 'kallsyms');
  const address = (index) => 0xffff_ffff_8100_0001n + BigInt(index);
  const lines = Array.from({ length: 5000 }, (_, index) => `${address(index).toString(16)} T f${index}\n`);
  writeFileSync(path, `ffffffffc0000000 t f7\t[loop]\n${lines.join('')}`);
  const names = lines.map((_, index) => `f${index}`);
  const found = findKernelSymbols([...names, 'absent'], path);
  assert.deepEqual(found, new Map(names.map((name, index) => [name, address(index)])));
  assert.deepEqual(parseKallsyms(readFileSync(path, 'latin1')).slice(0, 2), [
    { address: 0xffff_ffff_c000_0000n, type: 't', name: 'f7', module: 'loop' },
    { address: address(0), type: 'T', name: 'f0', module: null },
  ]);
});

test("the kprobe profile keeps each event's points in order", () => {
  const profile = parseKprobeProfile('  a       5     0\n  b   1   1\n  a      70     2\n');
  assert.deepEqual(profile.get('a'), [
    { hits: 5, missed: 0 },
    { hits: 70, missed: 2 },
  ]);
});

test('a task runs until it exits, and a filter that could count nothing is an error', async () => {
  const child = spawn('sleep', ['100']);
  const task = findTask(child.pid);
  assert.ok(isRunning(task, 'process'));
  const filter = (filters) => () => new TaskFilter(filters, null);
  assert.throws(filter({ pid: process.pid, tid: child.pid }), /is not in process/);
  child.kill();
  await once(child, 'exit');
  assert.ok(!isRunning(task, 'process'));
  assert.throws(filter({ pid: child.pid }), /There is no process/);
  assert.throws(filter({ cpus: [8000] }), /CPU 8000 is not online/);
  assert.throws(filter({ cgroup: '/etc' }), /not a version 2 cgroup/);
  assert.throws(filter({ comm: '' }), /empty/);
});

test('a command runs only once it is released, under the PID that was announced', async () => {
  const marker = join(temporaryDirectory(), 'ran');
  const abandoned = await LaunchedCommand.start(['touch', marker], 2);
  abandoned.terminate();
  const command = await LaunchedCommand.start(['sh', '-c', 'touch "$0.$$"; exit 9', marker], 2);
  assert.ok(!existsSync(`${marker}.${command.pid}`));
  command.release();
  await command.running;
  assert.equal(await command.exited, 9);
  assert.ok(existsSync(`${marker}.${command.pid}`));
  assert.ok(!existsSync(marker));
});

test('a command that cannot be run says why', async () => {
  for (const [program, message] of [
    ['no-such-command', /no such command/],
    ['/etc/passwd', /not executable/],
  ]) {
    const command = await LaunchedCommand.start([program], 2);
    command.release();
    await assert.rejects(command.running, message);
  }
});
