// The wording and the order of the diagnoses, for hosts that the VM cannot be made into. test/vm/diagnoses.vm.mjs
// has the cases that a real kernel can show.

import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { InlinetraceError } from '../../dist/src/base/error.js';
import {
  addonProblem,
  explainFailure,
  hiddenKallsymsError,
  preflight,
  requireBpfProgram,
  silentProbeError,
} from '../../dist/src/host/diagnose/attach-errors.js';
import { checkLivepatch, checkPidNamespace } from '../../dist/src/host/diagnose/checks.js';
import { readHostFacts } from '../../dist/src/host/diagnose/facts.js';
import { temporaryDirectory } from '../support/host.mjs';

const ROOT_STATUS = 'CapEff:\t000001ffffffffff\nSeccomp:\t0\n';
const HEALTHY = {
  'proc/self/status': ROOT_STATUS,
  'proc/self/uid_map': '         0          0 4294967295\n',
  'proc/kallsyms': '',
  'proc/sys/kernel/osrelease': '6.12.0\n',
  'proc/sys/kernel/unprivileged_bpf_disabled': '2\n',
  'proc/sys/kernel/perf_event_paranoid': '2\n',
  'sys/kernel/security/lockdown': '[none] integrity confidentiality\n',
  'sys/bus/event_source/devices/kprobe/type': '6\n',
  'sys/bus/event_source/devices/uprobe/type': '7\n',
};

/** A tree like /proc and /sys. A file given as null is left out. */
function tree(changes = {}) {
  const root = temporaryDirectory();
  for (const [path, text] of Object.entries({ ...HEALTHY, ...changes })) {
    if (text === null) continue;
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return root;
}

const host = (changes) => readHostFacts(tree(changes));
const failure = (code, log) => Object.assign(new Error('refused'), { code, log });

test('root passes, as does a process with only the tracing capabilities', () => {
  assert.equal(preflight('kernel', host()), undefined);
  assert.equal(preflight('kernel', host({ 'proc/self/status': 'CapEff:\t000000c400000000\n' })), undefined);
  assert.throws(() => preflight('kernel', host({ 'proc/self/status': 'CapEff:\t0000008000000000\n' })), /sudo/);
});

test("root in a user namespace is told that it is not the host's root", () => {
  assert.throws(() => preflight('kernel', host({ 'proc/self/uid_map': '0 1000 1\n' })), /user namespace/);
});

test('a missing kernel option is named, and stops only the kind of target that needs it', () => {
  const facts = host({ 'sys/bus/event_source/devices/kprobe/type': null });
  assert.throws(() => preflight('kernel', facts), { code: 'unsupported', message: /without CONFIG_KPROBE_EVENTS\./ });
  preflight('program', facts);
});

test('a chroot without /proc is not mistaken for a lack of rights', () => {
  assert.throws(() => preflight('kernel', readHostFacts(temporaryDirectory())), /mounted at \/proc or \/sys/);
});

test('lockdown is read from the command line when securityfs is not mounted', () => {
  const files = { 'sys/kernel/security/lockdown': null, 'sys/kernel/notes': '' };
  const facts = host({ ...files, 'proc/cmdline': 'ro lockdown=confidentiality\n' });
  assert.throws(() => preflight('kernel', facts), /confidentiality mode/);
  assert.match(explainFailure(failure('EINVAL'), 'load it', facts).message, /confidentiality mode/);
});

test('what would count a silent 0 stops the run', () => {
  assert.throws(() => preflight('kernel', host({ 'proc/sys/kernel/ftrace_enabled': '0\n' })), /ftrace_enabled=1/);
  assert.match(silentProbeError(host()).message, /did not fire.*kprobes\/enabled/);
});

test('hidden addresses are blamed on the setting or on the missing capability', () => {
  assert.match(hiddenKallsymsError(host({ 'proc/sys/kernel/kptr_restrict': '2\n' })).message, /kptr_restrict=1/);
  assert.match(hiddenKallsymsError(host({ 'proc/self/status': 'CapEff:\t000000c000000000\n' })).message, /CAP_SYSLOG/);
});

test('a bare errno gets a remedy', () => {
  const explain = (error, changes) => explainFailure(error, 'load it', host(changes)).message;
  assert.match(explain(failure('EMFILE')), /^Cannot load it: refused\. Raise the limit/);
  assert.match(explain(failure('EPERM'), { 'proc/self/status': ROOT_STATUS.replace('\t0\n', '\t2\n') }), /seccomp/);
  assert.match(explain(failure('EPERM')), /SELinux/);
  assert.match(explain(failure('ENODEV')), /ftrace may have shut itself down/);
  assert.match(explain(failure('EINVAL', 'R1 is bad\nprocessed 9 insns\n')), /refused \(R1 is bad\)\. .*doctor/);
  const ours = new InlinetraceError('limit', 'Too many.');
  assert.equal(explainFailure(ours, 'load it', host()), ours);
});

test('a disabled live patch does not count, and a PID namespace is noticed', () => {
  const root = tree({
    'sys/kernel/livepatch/on/enabled': '1\n',
    'sys/kernel/livepatch/on/ext4/ext4_sync_fs,1/.keep': '',
    'sys/kernel/livepatch/off/enabled': '0\n',
    'sys/kernel/livepatch/off/vmlinux/vfs_read,1/.keep': '',
    'proc/self/ns/.keep': '',
  });
  symlinkSync('pid:[4026532001]', join(root, 'proc/self/ns/pid'));
  const facts = readHostFacts(root);
  assert.deepEqual(facts.livepatched, [{ patch: 'on', module: 'ext4', symbol: 'ext4_sync_fs' }]);
  assert.match(checkLivepatch(facts).text, /1 function \(ext4_sync_fs\)/);
  assert.equal(checkPidNamespace(facts).status, 'warning');
});

test('a missing native part says what to install', () => {
  assert.match(addonProblem(new Error("Cannot find module 'x.node'\nRequire stack")).message, /libbpf.*install\.mjs/);
  const lost = new Error('libbpf.so.1: cannot open shared object file: No such file or directory');
  assert.match(addonProblem(lost).message, /needs libbpf, which is not installed/);
  assert.throws(() => requireBpfProgram(join(temporaryDirectory(), 'probe.bpf.o')), /clang/);
});
