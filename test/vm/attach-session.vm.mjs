// The session on a real kernel: filters, weights, refusals, breakpoints, live changes and guards.
// test/fixtures/trace/scenarios.mjs runs them all in one guest process. A site shows as its hits or its refusal, and
// then the codes of its gaps and caveats.

import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { assertNothingLeft, callsProgram, loopFinder, tracerMetadata } from '../support/attach.mjs';
import { fixture, guest } from '../support/index.mjs';

let found;

before(async () => {
  const vm = await guest();
  // In a mount namespace, because the last case unmounts tracefs.
  const command = [
    'unshare',
    '--mount',
    'node',
    fixture('trace/scenarios.mjs'),
    tracerMetadata(vm),
    callsProgram(),
    loopFinder(),
  ];
  found = JSON.parse(await vm.check(command, { timeoutSeconds: 600 }));
});

test('-p counts every thread and no child, and the run ends with the process', () => {
  assert.deepEqual(found.pid, { umask: `${2 * 111}`, notes: ['target-exited'] });
});

test('-t counts one thread', () => {
  assert.deepEqual(found.tid, { umask: '13', notes: ['target-exited'] });
});

test('-C and --comm both have to match, and a long name is cut as the kernel cuts it', () => {
  assert.deepEqual(found.cpuAndComm, { umask: '17', notes: [] });
});

test('--cgroup counts the cgroups below it', () => {
  assert.deepEqual(found.cgroup, { umask: '19', notes: [] });
});

test("a command's children, grandchildren and threads are counted, across exec", () => {
  assert.deepEqual(found.descendants, { umask: `${8 * 23}`, notes: [] });
});

test('hits are the weighted sum of shared probes, and never below 0', () => {
  assert.deepEqual(found.weights, { difference: '93', negative: '0 unbalanced', shared: '50', notes: [] });
});

test('an unpredicted refusal gets its real reason, and takes its whole site with it', () => {
  assert.deepEqual(found.refusals, {
    umask: '29',
    notrace: 'notrace',
    partly: 'notrace',
    blacklist: 'blacklist',
    midInstruction: 'not-an-instruction',
    unmapped: 'not-text',
    // One probe and two canaries: the other half of the refused site is not left armed.
    armed: 3,
    notes: [],
  });
});

test('breakpoints complete a function or are not used, and never go round the blacklist', () => {
  assert.deepEqual(found.breakpoints, {
    rescued: '37',
    tooMany: 'jump-label',
    blacklist: 'blacklist',
    mispredicted: 'jump-label',
    notes: ['breakpoints', 'no-breakpoints', 'no-breakpoints'],
  });
});

test('sites that are added live count from then on, and removing some disturbs no other', () => {
  assert.deepEqual(found.live, {
    added: { umask: '13', fsync: '5', again: '3', notes: [] },
    startedLater: true,
    overLimit: 'limit',
    partlyRemoved: { umask: '14', fsync: '6', notes: [] },
    end: { umask: '16', fsync: '2', again: '2', notes: [] },
  });
});

test('a suspended run has only its canaries armed, and its counts say that they have a gap', () => {
  assert.deepEqual(found.suspended, {
    umask: '41 suspended',
    difference: '41 suspended unbalanced',
    armed: 2,
    notes: ['suspended'],
  });
});

test('past --max-overhead the hot probe is taken out, and the cold one misses nothing', () => {
  assert.deepEqual(found.overhead, { umask: 'some cut-short', fsync: '43', fewerArmed: 1, notes: ['overhead'] });
});

test('kprobes that are switched off for part of a run cut it short', () => {
  assert.deepEqual(found.switchedOff, { umask: '3 cut-short', notes: ['cut-short'] });
});

test('a module is probed only if it is the same build, and only until it is unloaded', () => {
  assert.deepEqual(found.modules, {
    site: '41 cut-short module-loaded',
    amongOthers: 'module-mismatch',
    absent: 'module-absent',
    alone: 'mismatch',
    notes: ['cut-short', 'module-loaded'],
  });
});

test('without tracefs, each site gets a kprobe of its own', () => {
  assert.deepEqual(found.withoutTracefs, {
    umask: '43 suspended',
    fsync: '47 suspended',
    notrace: 'notrace',
    notes: ['per-site-kprobes', 'suspended'],
  });
});

test('the sessions leave nothing behind', async () => {
  await assertNothingLeft(await guest());
});
