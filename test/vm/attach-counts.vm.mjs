// Known answers on real kernels, with KASLR on and nothing but btfgen's files at hand.

import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import {
  assertNothingLeft,
  attachCommand,
  attachJson,
  callsProgram,
  functionNamed,
  loopFinder,
} from '../support/attach.mjs';
import { lacks } from '../support/features.mjs';
import { ALL_SERIES, buildModule, fixture, guest, kernel, kernelMetadata } from '../support/index.mjs';

/** Each count is another prime, so that a probe on the wrong path cannot pass. */
const KNOWN = [
  { name: 'vfs_fsync', step: 'fsync', calls: 1000 },
  { name: 'vfs_fsync_range', step: null, calls: 1000 },
  { name: '__do_sys_umask', step: 'umask', calls: 101 },
  { name: 'ksys_dup3', step: 'dup3', calls: 103 },
  // The canary is in this one's host.
  { name: '__do_sys_getpgid', step: 'getpgid', calls: 107 },
  { name: 'vfs_llseek', step: 'lseek', calls: 109 },
  { name: 'do_fcntl', step: 'fcntl', calls: 113 },
  { name: '__do_pipe_flags', step: 'pipe', calls: 127 },
];

after(async () => assertNothingLeft(await guest()));

for (const series of ALL_SERIES) {
  test(`${series}: a command's calls are counted exactly while another process makes the same`, async () => {
    const vm = await guest({ kernel: series });
    const steps = KNOWN.filter(({ step }) => step !== null).map(({ step, calls }) => `${step}=${calls}`);
    const other = await vm.start([callsProgram(), 'fsync=20', 'umask=20', 'say=busy', 'sleep=2', 'again']);
    try {
      await other.waitForOutput(/busy/);
      const result = await attachJson(vm, [
        ...KNOWN.map(({ name }) => name),
        '--',
        callsProgram(),
        'sleep=50',
        ...steps,
      ]);
      assert.deepEqual(
        KNOWN.map(({ name }) => [name, functionNamed(result, name).hits]),
        KNOWN.map(({ name, calls }) => [name, calls]),
      );
      const fsync = functionNamed(result, 'vfs_fsync');
      const hit = fsync.sites.filter(({ hits }) => hits > 0);
      assert.deepEqual(
        hit.map(({ kind, frames, hits }) => [kind, frames[0].name, hits]),
        [['inline', 'do_fsync', 1000]],
      );
      assert.equal(fsync.accuracy, 'exact');
      assert.equal(result.lostHits, lacks('lost hits', series) ? null : 0);
      assert.ok(result.overhead.nanosecondsPerHit > 0);
    } finally {
      other.kill('KILL');
      await other.result;
    }
  });

  test(`${series}: a function that is inlined in a real module is counted exactly`, async () => {
    const vm = await guest({ kernel: series });
    await vm.check(['modprobe', 'loop']);
    try {
      const command = [callsProgram(), 'open=/dev/loop-control', 'ioctl=131'];
      const result = await attachJson(vm, [`loop:${loopFinder(series)}`, '--', ...command]);
      const { hits, sites } = functionNamed(result, loopFinder(series));
      assert.equal(hits, 131);
      assert.deepEqual(
        sites.filter((site) => site.hits > 0).map(({ kind, module }) => [kind, module]),
        [['inline', 'loop']],
      );
    } finally {
      await vm.check(['rmmod', 'loop']);
    }
  });
}

test("tcp_v4_rcv agrees with the kernel's count of segments, and shows what is inlined into it", async () => {
  const vm = await guest();
  const command = ['node', fixture('trace/traffic.mjs')];
  const args = ['--json', 'tcp_v4_rcv', '--max-overhead', '100', '-a', '--', ...command];
  const { stdout, stderr, status } = await vm.run(attachCommand(vm, args));
  assert.equal(status, 0, stderr);
  const segments = Number(/segments (\d+)/.exec(stderr)[1]);
  const result = JSON.parse(stdout);
  assert.ok(segments >= 400);
  assert.equal(functionNamed(result, 'tcp_v4_rcv').hits, segments);
  assert.deepEqual(result.inside, { depth: 1, implied: true });
  // Every segment is looked up once, by a function that exists only inlined.
  assert.equal(functionNamed(result, '__inet_lookup_skb').hits, segments);
});

test('xa_load, which takes no kprobe, is counted through a breakpoint unless that is forbidden', async () => {
  const vm = await guest();
  await vm.check(['insmod', buildModule(vm.kernel, fixture('trace/lookups.c'))]);
  const warnings = () => vm.check('dmesg | grep -c "probe notrace" || true');
  try {
    const warningsBefore = await warnings();
    const steps = ['open=/sys/module/lookups/parameters/count', 'name=measured'];
    const command = ['--', callsProgram(), ...steps, 'cpu=0', 'write=700', 'cpu=1', 'write=77', 'name=done'];
    const args = ['vmlinux:xa_load', '--no-inside', '--comm', 'measured', '--strict'];
    const counted = await attachJson(vm, [...args, ...command]);
    const { hits, sites } = functionNamed(counted, 'xa_load');
    assert.equal(hits, 777);
    assert.ok(sites.some(({ probes }) => probes.some(({ via }) => via === 'breakpoint')));
    assert.ok(counted.notes.some(({ code }) => code === 'breakpoints'));

    const forbidden = await vm.run(attachCommand(vm, ['--json', '--no-breakpoints', ...args, ...command]));
    assert.equal(forbidden.status, 3);
    assert.match(forbidden.stderr, /incomplete \(\d+ sites? refused/);
    const refused = functionNamed(JSON.parse(forbidden.stdout), 'xa_load');
    assert.equal(refused.accuracy, 'lower-bound');
    assert.deepEqual([refused.sites[0].hits, refused.sites[0].refused.code], [null, 'notrace']);
    assert.equal(await warnings(), warningsBefore, 'a point that is known to be refused is never submitted');
  } finally {
    await vm.check(['rmmod', 'lookups']);
  }
});

test("a run without root, or with another kernel's metadata, says why and runs no command", async () => {
  const vm = await guest();
  const command = ['--', callsProgram(), 'say=ran'];
  const unprivileged = await vm.run(attachCommand(vm, ['vfs_fsync', ...command]), { user: 'nobody' });
  assert.deepEqual([unprivileged.status, unprivileged.stdout], [1, '']);
  assert.match(unprivileged.stderr, /root|sudo/);

  const other = kernel(vm.kernel.series === '6.1' ? '6.12' : '6.1');
  const args = ['vfs_fsync', '--btf', kernelMetadata(other, ['loop']), '-o', '/tmp/mismatch.txt', ...command];
  const mismatched = await vm.run(['inlinetrace', 'attach', ...args]);
  assert.deepEqual([mismatched.status, mismatched.stdout], [1, '']);
  assert.ok(mismatched.stderr.includes(other.release) && mismatched.stderr.includes(vm.kernel.release));
  assert.match(mismatched.stderr, /btfgen/);
  assert.equal((await vm.run(['test', '-e', '/tmp/mismatch.txt'])).status, 1);
});

test("a command's status, signal and absence are passed on", async () => {
  const vm = await guest();
  const run = (...command) => vm.run(attachCommand(vm, ['vfs_fsync', '--', ...command]));
  const failing = await run(callsProgram(), 'fsync=1234', 'say=own output', 'exit=42');
  assert.equal(failing.status, 42);
  assert.match(failing.stdout, /^own output\n[\s\S]*1,234/);
  // It inherits no descriptor of ours, and dies of a signal.
  const killed = await run('sh', '-c', 'ls /proc/$$/fd; kill -USR1 $$');
  assert.equal(killed.status, 138);
  assert.match(killed.stdout, /^0\n1\n2\n\D/);
  const missing = await run('no-such-command');
  assert.deepEqual([missing.status, missing.stdout], [1, '']);
  assert.match(missing.stderr, /Cannot run no-such-command: no such command/);
});
