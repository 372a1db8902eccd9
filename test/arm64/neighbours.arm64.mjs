// What passes between us and other tools on an arm64 kernel: the definitions of --emit, and the stacks that `locate` reads.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { openMetadata } from '../../dist/src/index/index.js';
import { tracerMetadata } from '../support/attach.mjs';
import { compileStatic, fixture, guest, kernel, runInlinetrace } from '../support/index.mjs';

const btf = tracerMetadata({ kernel: kernel() });
const syncs = `${compileStatic(fixture('arguments/calls.c'))} syncs`;

function emitted(vm, format, change = (text) => text) {
  const { stdout, stderr, status } = runInlinetrace(['list', '--btf', btf, '--emit', format, 'vfs_fsync']);
  assert.equal(status, 0, stderr);
  const file = join(vm.scratch, format);
  writeFileSync(file, change(stdout));
  return file;
}

test('the emitted kprobe events split fsync from fdatasync under tracefs', async () => {
  const vm = await guest();
  const trace = await vm.check(`
    cd /sys/kernel/tracing
    trap 'rmdir instances/emitted; for event in events/inlined/*/; do echo "-:inlined/$(basename $event)" >> kprobe_events; done' EXIT
    mkdir instances/emitted && cat ${emitted(vm, 'kprobe-events')} >> kprobe_events || { cat error_log >&2; exit 1; }
    echo 1 > instances/emitted/events/inlined/enable && ${syncs} && cat instances/emitted/trace`);
  assert.deepEqual([trace.match(/ datasync=0/g).length, trace.match(/ datasync=1/g).length], [750, 250]);
});

test('so does the emitted script under bpftrace', async () => {
  const vm = await guest();
  const file = emitted(vm, 'bpftrace', (script) => script.replaceAll('@hits["vfs_fsync"]', '@hits[$datasync]'));
  const output = await vm.check(['bpftrace', '-c', syncs, file]);
  assert.deepEqual(output.match(/^@.*/gm).sort(), ['@hits[0]: 750', '@hits[1]: 250']);
});

test("locate finds the inlined functions in a sleeping task's stack", async () => {
  const asleep = 'sleep 20 & until grep -q nanosleep /proc/$!/stack; do :; done; cat /proc/$!/stack; kill $!';
  const { locations, notes } = await (await openMetadata({ btf })).annotate(await (await guest()).check(asleep));
  assert.deepEqual(notes, []);
  assert.match(
    locations.map(({ frames }) => frames.map(({ name }) => name).join(' ')).join('; '),
    /__do_sys_clock_nanosleep __se_sys_clock_nanosleep __arm64_sys_clock_nanosleep; __invoke_syscall invoke_syscall;/,
  );
});
