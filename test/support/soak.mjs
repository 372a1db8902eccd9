// The tracer under abuse. `npm test` runs a short form of it, and the slow suite `soak` the full one.

import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import {
  armedKprobes,
  assertNothingLeft,
  attachCommand,
  attachJson,
  callsProgram,
  finishCounting,
  functionNamed,
  KPROBE_EVENTS,
  loopFinder,
  startCounting,
} from './attach.mjs';
import { guest, quote } from './index.mjs';

const SIGNALS = ['INT', 'TERM', 'HUP', 'KILL'];
const SEED = Number(process.env.SEED ?? 20);
const FOREIGN_SYMBOL = '__x64_sys_umask';
/** At the very address of the foreign probe. */
const SHARED = [FOREIGN_SYMBOL, '--no-inside'];
const TROUBLE = /WARNING|BUG|Oops|Call Trace|stall|lockup|Could not probe|hung|blocked for/;
const REAPING_SECONDS = 600;

const gapsOf = (counted) => [...new Set(counted.sites.flatMap(({ gaps }) => gaps.map(({ code }) => code)))];

async function until(vm, condition) {
  await vm.check(`until ${condition}; do sleep 0.05; done`, { timeoutSeconds: 120 });
}

/** `load` and `interrupted` are the arguments that choose what is traced under load, and in the signal rounds. */
export function soak({ series, load, loadSeconds, leastSites, interrupted, rounds }) {
  describe(`the tracer under abuse on ${series}`, () => {
    let vm;
    const calls = (...steps) => vm.check([callsProgram(), ...steps]);

    before(async () => {
      // Its own guest, since it takes a CPU offline and reads the whole kernel log.
      vm = await guest({ kernel: series, fresh: true });
      await vm.check(`echo 'p:foreign/umask ${FOREIGN_SYMBOL}' >> ${KPROBE_EVENTS}
        echo 'p:foreign/idle __x64_sys_sync' >> ${KPROBE_EVENTS}
        echo 1 > /sys/kernel/tracing/events/foreign/umask/enable; dmesg --clear`);
    });
    after(() => vm?.close());

    test('spin_lock runs under load on both CPUs', async () => {
      const onCpu = (cpu) => `${quote(callsProgram())} cpu=${cpu} pipe=50 dup3=50 sleep=1 again`;
      const script = `timeout ${loadSeconds} ${onCpu(0)} & timeout ${loadSeconds} ${onCpu(1)} & ls -R /proc/sys; wait`;
      const args = [...load, '--max-overhead', '100', '-a', '--', 'sh', '-c', `{ ${script}; } > /dev/null`];
      const { sites, hits } = functionNamed(await attachJson(vm, args, { timeoutSeconds: 600 }), 'spin_lock');
      assert.ok(sites.filter((site) => site.hits !== null).length >= leastSites);
      assert.ok(hits > 1000, `only ${hits} hits`);
      assert.equal((await armedKprobes(vm)).length, 1, 'only the foreign probe is armed once the prompt is back');
    });

    test(`${rounds} signals at random moments leave nothing armed (SEED=${SEED})`, async () => {
      // The moments are shares of one whole start, so that they fall in every phase however slow the machine is.
      const began = performance.now();
      const whole = await startCounting(vm, interrupted);
      const startMilliseconds = performance.now() - began;
      await finishCounting(whole, 'HUP');
      const shares = fc.sample(fc.noBias(fc.integer({ min: 30, max: 120 })), { seed: SEED, numRuns: rounds });
      for (const [round, share] of shares.entries()) {
        const signal = SIGNALS[(round + 3) % SIGNALS.length];
        const run = await vm.start(attachCommand(vm, ['--json', ...interrupted]), { timeoutSeconds: 600 });
        await sleep((startMilliseconds * share) / 100);
        run.kill(signal);
        const { stdout, stderr, status } = await run.result;
        const context = `SIG${signal} at ${share}%: status ${status}: ${stderr}`;
        assert.doesNotMatch(stderr, /Internal error|Cannot/, context);
        if (status === 0) assert.equal(JSON.parse(stdout).schema, 1, context);
        else assert.equal(status, 128 + { HUP: 1, INT: 2, KILL: 9, TERM: 15 }[signal], context);
        assert.equal((await armedKprobes(vm)).length, 1, context);
      }
      await assertNothingLeft(vm, { seconds: REAPING_SECONDS });
    });

    test('two runs side by side count alike, and one dying with its reaper harms neither', async () => {
      const survivor = await startCounting(vm, [...SHARED, '--comm', 'measured']);
      const reapers = "grep -l '^inlinetrace-rea' /proc/[0-9]*/comm | cut -d/ -f3";
      const [survivorsReaper] = (await vm.check(reapers)).split('\n');
      const victim = await startCounting(vm, SHARED);
      await calls('name=measured', 'umask=100');
      await vm.check(`kill -KILL $(${reapers} | grep -vx ${survivorsReaper})`);
      victim.kill('KILL', { group: true });
      await victim.result;
      const groups = async () => new Set((await vm.check(['cat', KPROBE_EVENTS])).match(/inlinetrace_\w+/g)).size;
      assert.equal(await groups(), 2, "the victim's group is left for the next run");

      const next = await attachJson(vm, [...SHARED, '--', callsProgram(), 'name=measured', 'umask=11']);
      assert.equal(functionNamed(next, FOREIGN_SYMBOL).hits, 11);
      await until(vm, `[ $(${reapers} | wc -l) = 1 ]`);
      assert.equal(await groups(), 1);
      const { hits, accuracy } = functionNamed(await finishCounting(survivor, 'TERM'), FOREIGN_SYMBOL);
      assert.deepEqual([hits, accuracy], [111, 'exact']);
    });

    test('Ctrl-Z disarms, and counting goes on after fg', async () => {
      const run = await startCounting(vm, ['vfs_fsync', '--comm', 'measured']);
      const isArmed = 'grep -E "(do|sys)_fsync" /sys/kernel/debug/kprobes/list | grep -qv DISABLED';
      await calls('name=measured', 'fsync=5');
      await vm.check(isArmed);
      run.kill('TSTP');
      await until(vm, `grep -q '^State:.T' /proc/${run.pid}/status`);
      assert.equal((await vm.run(isArmed)).status, 1);
      await calls('name=measured', 'fsync=1000');
      run.kill('CONT');
      await until(vm, isArmed);
      await calls('name=measured', 'fsync=1', 'sleep=100', 'fsync=1', 'sleep=400', 'fsync=1', 'sleep=1000', 'fsync=1');
      const counted = functionNamed(await finishCounting(run), 'vfs_fsync');
      assert.ok(counted.hits > 5 && counted.hits <= 9, `${counted.hits} hits`);
      assert.deepEqual([counted.accuracy, gapsOf(counted)], ['lower-bound', ['suspended']]);
    });

    test('a module that is unloaded and a CPU that goes offline cut the counts short', async () => {
      await vm.check(['modprobe', 'loop']);
      const run = await startCounting(vm, [`loop:${loopFinder(series)}`, 'vmlinux:xa_load', '--comm', 'measured']);
      await calls('open=/dev/loop-control', 'name=measured', 'ioctl=7');
      const cpu = '/sys/devices/system/cpu/cpu1/online';
      await vm.check(`rmmod loop && echo 0 > ${cpu} && echo 1 > ${cpu}`);
      const result = await finishCounting(run);
      const inModule = functionNamed(result, loopFinder(series));
      assert.deepEqual([inModule.hits, inModule.accuracy], [7, 'lower-bound']);
      assert.ok(gapsOf(functionNamed(result, 'xa_load')).includes('cut-short'));
      const notes = result.notes.map(({ text }) => text).join('\n');
      assert.match(notes, /module loop was unloaded/);
      assert.match(notes, /CPU 1, which went offline/);
    });

    test('nothing of ours is left, the foreign probes survive, and the kernel log is clean', async () => {
      await assertNothingLeft(vm, { seconds: REAPING_SECONDS });
      assert.equal(
        await vm.check(['cat', KPROBE_EVENTS]),
        `p:foreign/umask ${FOREIGN_SYMBOL}\np:foreign/idle __x64_sys_sync\n`,
      );
      const foreignHits = async () =>
        Number(/umask +(\d+)/.exec(await vm.check(['cat', '/sys/kernel/tracing/kprobe_profile']))[1]);
      const earlier = await foreignHits();
      await calls('umask=50');
      assert.ok((await foreignHits()) >= earlier + 50);
      assert.doesNotMatch(await vm.check(['dmesg']), TROUBLE);
    });
  });
}
