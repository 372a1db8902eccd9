// Known answers on Debian's arm64 kernel. One process makes all the runs, since Node takes long to start in this guest.

import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { PASSED, runForms } from '../support/arguments.mjs';
import { callsProgram, functionNamed, tracerMetadata } from '../support/attach.mjs';
import {
  buildModule,
  compileStatic,
  fixture,
  guest,
  kernel,
  runTool,
  SIGNING,
  temporaryDirectory,
} from '../support/index.mjs';
import { fatesOf, hitsByKey, runJobs, timedProgram } from '../support/latency.mjs';
import { assertExceptions, assertSharedFunctions, programJob } from '../support/latency-cases.mjs';
import { generate } from '../support/safety.mjs';

const [syncs, packets] = ['arguments/calls.c', 'lines/packets.c'].map((file) => compileStatic(fixture(file)));
const modules = ['arguments/forms.c', 'accuracy/entries.c', 'trace/lookups.c'].map((file) =>
  buildModule(kernel(), fixture(file)),
);
const btf = temporaryDirectory('arm64');
runTool('cp', ['-r', `${tracerMetadata({ kernel: kernel() })}/.`, btf]);
generate(['--base', `${btf}/vmlinux.BTF`, ...modules], btf);

/** Each count is another prime, so that a probe on the wrong path cannot pass. */
const KNOWN = {
  vfs_fsync: 1000,
  __do_sys_umask: 101,
  ksys_dup3: 103,
  vfs_llseek: 109,
  __do_pipe_flags: 127,
  loop_control_get_free: 131,
};
const STEPS = 'fsync=1000 umask=101 dup3=103 lseek=109 pipe=127 open=/dev/loop-control ioctl=131'.split(' ');
const ENTRIES = { loop_header: 83, unrolled: 332, split: 249, jump_label: 166, by_difference: 54, static_caller: 83 };
const ROUNDS =
  'cd /sys/module/entries/parameters; echo 31 > rounds; echo 1 > key; echo 47 > rounds; echo 0 > key; echo 5 > rounds';
const SEGMENTS = "awk '/^Tcp: [0-9]/ { print $11 }' /proc/net/snmp";
const TRAFFIC = `before=$(${SEGMENTS}); ${packets}; sleep 0.3; echo $(($(${SEGMENTS}) - before)) > /tmp/segments`;

const job = (patterns, options, rest = {}) => ({ source: { btf }, patterns, options, ...rest });
const shell = (text) => ['sh', '-c', text];
const stacksOf = ({ stacks }) =>
  stacks.map(({ frames, hits }) => `${hits} ${frames.map(({ name }) => name).join(' ')}`).sort();
let results;
const counted = (name, wanted) => functionNamed(results[name].counts, wanted);

before(async () => {
  const vm = await guest(SIGNING);
  await vm.check(`modprobe loop; ${modules.map((module) => `insmod ${module}`).join('; ')}`);
  results = await runJobs(vm, {
    known: job(Object.keys(KNOWN), { command: [callsProgram(), ...STEPS] }),
    syncs: job(['vfs_fsync', 'vfs_fsync_range'], {
      by: 'datasync',
      stacks: true,
      latency: true,
      command: [syncs, 'syncs'],
    }),
    tcp: job(['tcp_v4_rcv'], { all: true, lines: true, command: shell(TRAFFIC) }, { seen: '/tmp/segments' }),
    entries: job(
      Object.keys(ENTRIES).map((name) => `entries:${name}`),
      { command: shell(ROUNDS) },
    ),
    forms: job(['forms:form_*'], { events: true, command: runForms(1) }),
    breakpoint: job(['vmlinux:xa_load'], {
      comm: 'measured',
      command: [callsProgram(), 'open=/sys/module/lookups/parameters/count', 'name=measured', 'write=777', 'name=done'],
    }),
    program: programJob(timedProgram()),
  }).finally(() => vm.usable && vm.run('rmmod forms entries lookups loop'));
});

test('vfs_fsync and others are counted exactly, in the kernel and in a module below it', () => {
  assert.deepEqual(Object.fromEntries(Object.keys(KNOWN).map((name) => [name, counted('known', name).hits])), KNOWN);
  assert.deepEqual(
    [counted('known', 'vfs_fsync').accuracy, counted('known', 'vfs_fsync').missedBySymbol],
    ['exact', 1000],
  );
});

test('--by splits fsync from fdatasync, and --latency pairs every call', () => {
  // GCC 12 gives the argument no location in the copy of vfs_fsync, which passes it on to vfs_fsync_range.
  for (const name of ['vfs_fsync', 'vfs_fsync_range']) {
    assert.deepEqual(hitsByKey(counted('syncs', name)), { 0: 750, 1: 250 }, name);
    assert.deepEqual(fatesOf(counted('syncs', name)), { calls: 1000, unfinished: 0, untimed: 0 }, name);
  }
});

test('-K has each caller once, whether or not the function has made its frame', () => {
  const callers = (call) => `vfs_fsync do_fsync __do_sys_${call} __se_sys_${call} __arm64_sys_${call} .* el0t_64_sync$`;
  for (const [name, own] of Object.entries({ vfs_fsync: '', vfs_fsync_range: 'vfs_fsync_range ' })) {
    const stacks = stacksOf(counted('syncs', name));
    assert.equal(stacks.length, 2, String(stacks));
    assert.match(stacks[0], new RegExp(`^250 ${own}${callers('fdatasync')}`));
    assert.match(stacks[1], new RegExp(`^750 ${own}${callers('fsync')}`));
  }
});

test("tcp_v4_rcv agrees with the kernel's count of segments, and --lines finds the ten that are answered by a reset", () => {
  const { hits, lines } = counted('tcp', 'tcp_v4_rcv');
  assert.ok(hits >= 220);
  assert.equal(hits, results.tcp.seen);
  for (const wanted of [hits, 10])
    assert.ok(
      lines.some((line) => line.hits === wanted),
      `no line ran ${wanted} times`,
    );
});

test("awkward entries agree with a module's known calls, with its static key off and on", () => {
  assert.deepEqual(
    Object.fromEntries(Object.keys(ENTRIES).map((name) => [name, counted('entries', name).hits])),
    ENTRIES,
  );
});

test('every form of location gives the value that a module passed', () => {
  const { counts, events } = results.forms;
  assert.deepEqual(events.map((event) => event.function).sort(), Object.keys(PASSED).sort());
  const seen = events.flatMap((event) => {
    const { params } = counts.functions.flatMap(({ sites }) => sites).find(({ id }) => id === event.site.id);
    const expected = params.map(({ name, location }) => [name, location && String(PASSED[event.function][name])]);
    assert.deepEqual(
      event.args.map(({ name, value }) => [name, value]),
      expected,
      event.function,
    );
    return params.flatMap(({ location }) => location ?? []);
  });
  for (const form of [/^x\d$/, /^x\d+:x\d+$/, /^\[x/, /^\[sp/, /^=/, /^&/, /^\(x/])
    assert.ok(
      seen.some((location) => form.test(location)),
      `no ${form} in ${seen}`,
    );
});

test('xa_load, which takes no kprobe, is counted through a breakpoint', (context) => {
  const { hits, accuracy, sites } = counted('breakpoint', 'xa_load');
  context.diagnostic(`${hits} hits for 777 calls`);
  // It fires again for each interrupt that meets it.
  assert.ok(hits >= 777 && hits < 2 * 777);
  assert.equal(accuracy, 'approximate');
  assert.deepEqual([sites[0].probes[0].via, sites[0].caveats.at(-1).code], ['breakpoint', 'breakpoint-repeats']);
});

test("a program's calls are counted and timed, through exceptions too", () => {
  assertSharedFunctions(results.program);
  assertExceptions(results.program);
});
