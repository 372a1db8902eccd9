// --latency, $duration and $retval on a real kernel. test/slow/latency.slow.mjs has more.

import assert from 'node:assert/strict';
import { callsProgram, functionNamed } from '../support/attach.mjs';
import { testsNeeding } from '../support/features.mjs';
import { guest, kernel, onArm64 } from '../support/index.mjs';
import { fatesOf, runJobs, timedModule, timedProgram } from '../support/latency.mjs';
import {
  assertEntryValuesKept,
  assertExceptions,
  assertForeignTail,
  assertSharedFunctions,
  CONSUMED,
  moduleJob,
  programJob,
} from '../support/latency-cases.mjs';

const test = testsNeeding('arguments');
const [program, module] = [timedProgram(), timedModule(kernel())];
const fsyncs = { latency: true, command: [callsProgram(), 'fsync=1000'] };
// ksys_dup3 returns through do_dup2. The kernel makes a trap into a jump in its own time, except on arm64,
// and on 6.1, where a branch lands so near the return that a jump has no room.
const AWAIT_JUMP =
  onArm64 || kernel().series === '6.1'
    ? 'true'
    : `until grep -q "do_dup2.*OPTIMIZED" /sys/kernel/debug/kprobes/list; do sleep 0.1; done`;
const dups = { latency: true, command: ['timeout', '120', 'sh', '-c', `${AWAIT_JUMP}; ${callsProgram()} dup3=1000`] };

test('calls are timed', async (suite) => {
  const vm = await guest();
  await vm.check(['insmod', module.file]);
  const results = await runJobs(vm, {
    program: programJob(program),
    kept: programJob(program, ['consume'], CONSUMED),
    module: moduleJob(module),
    fsync: { source: { btf: module.btf }, patterns: ['vmlinux:vfs_fsync'], options: fsyncs },
    dup: { source: { btf: module.btf }, patterns: ['vmlinux:ksys_dup3'], options: dups },
  }).finally(() => vm.run(['rmmod', 'timed']));

  await suite.test('in a program', () => assertSharedFunctions(results.program));
  await suite.test('and an exception makes no wrong pair', () => assertExceptions(results.program));
  await suite.test('with the arguments as they were at the entry', () => assertEntryValuesKept(results.kept));
  await suite.test('in a module', () => assertSharedFunctions(results.module));
  await suite.test("and through a module's tail call into the kernel", () => assertForeignTail(results.module));
  await suite.test('in the inlined vfs_fsync', () => {
    const counted = functionNamed(results.fsync.counts, 'vfs_fsync');
    assert.deepEqual(fatesOf(counted), { calls: 1000, unfinished: 0, untimed: 0 });
    assert.equal(counted.missedBySymbol, 1000);
  });
  await suite.test('by a jump before the return if the kernel makes one, when no result is read', () => {
    // On arm64 one of its exits takes no probe, and every call has to be accounted for as untimed.
    const untimed = onArm64 ? 1000 : 0;
    const fates = fatesOf(functionNamed(results.dup.counts, 'ksys_dup3'));
    assert.deepEqual(fates, { calls: 1000 - untimed, unfinished: 0, untimed });
  });
});
