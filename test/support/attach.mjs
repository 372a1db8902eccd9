// Running `inlinetrace attach` in a guest, and seeing what it has left there.

import assert from 'node:assert/strict';
import { compileStatic, DEFAULT_SERIES, fixture, kernelMetadata, needPackages } from './index.mjs';

// Without it, the search for leftover BPF objects would find none.
needPackages(['bpftool']);

export const KPROBE_EVENTS = '/sys/kernel/tracing/kprobe_events';

/** The workload of test/fixtures/trace/calls.c. */
export function callsProgram() {
  return compileStatic(fixture('trace/calls.c'));
}

/** The function that is inlined where the loop module serves calls.c's `ioctl`. */
export const loopFinder = (series = DEFAULT_SERIES) => (series === '5.10' ? 'loop_lookup' : 'loop_control_get_free');

/** Whether each of the four system calls has its own copy of do_fsync. */
export const inlinesDoFsync = () => ['5.10', '6.1'].includes(DEFAULT_SERIES);

export function tracerMetadata(vm) {
  return kernelMetadata(vm.kernel, ['loop']);
}

export function attachCommand(vm, args) {
  return ['inlinetrace', 'attach', '--btf', tracerMetadata(vm), ...args];
}

/** The JSON result of a run that has to succeed. */
export async function attachJson(vm, args, options) {
  return JSON.parse(await vm.check(attachCommand(vm, ['--json', ...args]), options));
}

/** Starts a run that is counting by the time this resolves, and counts the whole system until it gets a signal. */
export async function startCounting(vm, args) {
  const command = [callsProgram(), 'say=counting', 'sleep=900000'];
  const run = await vm.start(attachCommand(vm, ['--json', '-a', ...args, '--', ...command]), { timeoutSeconds: 900 });
  await run.waitForOutput(/counting/);
  return run;
}

export async function finishCounting(run, signal = 'INT') {
  run.kill(signal);
  const { stdout, stderr, status } = await run.result;
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

export function functionNamed(result, name) {
  const found = result.functions.filter((each) => each.name === name);
  assert.equal(found.length, 1, `${name} should be in the result once`);
  return found[0];
}

/** The kprobes that are armed, anybody's. */
export async function armedKprobes(vm) {
  const listing = await vm.check(['cat', '/sys/kernel/debug/kprobes/list']);
  return listing.split('\n').filter((line) => line !== '' && !/\[(DISABLED|GONE)\]/.test(line));
}

const LEFTOVERS = `
  leftovers() {
    grep inlinetrace_ ${KPROBE_EVENTS} | head -n 3
    { bpftool prog; bpftool map; } | grep ' name it_'
    grep -H '^inlinetrace-' /proc/[0-9]*/comm 2>/dev/null
  }`;

/** Waits for the reapers, and fails if a probe, BPF object or process of ours outlasts them. */
export async function assertNothingLeft(vm, { seconds = 60 } = {}) {
  const script = `${LEFTOVERS}
    while [ -n "$(leftovers)" ] && [ $SECONDS -lt ${seconds} ]; do sleep 0.3; done; leftovers; true`;
  assert.equal(await vm.check(script, { timeoutSeconds: seconds + 60 }), '');
}
