// The VM itself: what every other VM test relies on.

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ALL_SERIES, buildModule, fixture, guest, temporaryDirectory } from '../support/index.mjs';

test('a command gives its stdout, stderr and status', async () => {
  const vm = await guest();
  assert.deepEqual(
    await vm.run('cat; echo "$WORD $PWD" >&2; exit 7', { input: 'in', env: { WORD: 'é' }, cwd: '/etc' }),
    {
      stdout: 'in',
      stderr: 'é /etc\n',
      status: 7,
    },
  );
  assert.equal(await vm.check(['printf', '%s|', 'a b', '', '$HOME']), 'a b||$HOME|');
  assert.equal(await vm.check(['id', '-un'], { user: 'nobody' }), 'nobody\n');
  assert.equal((await vm.run(['no-such-program'])).status, 127);
  await assert.rejects(vm.check('echo why >&2; false'), /status 1 in the guest:\nwhy/);
});

test('a background command takes signals, and one that hangs is a failure', async () => {
  const vm = await guest();
  const sleeper = await vm.start('echo asleep; exec sleep 1000');
  await sleeper.waitForOutput(/asleep/);
  sleeper.kill('INT');
  assert.equal((await sleeper.result).status, 130);
  await assert.rejects(vm.run(['sleep', '1000'], { timeoutSeconds: 0.1 }), /did not end within 0.1 s/);
});

test('temporary folders are shared both ways, and no other write reaches the host', async () => {
  const vm = await guest();
  const file = join(temporaryDirectory(), 'note');
  for (const text of ['first', 'again']) {
    writeFileSync(file, text);
    assert.equal(await vm.check(`cat ${file}; echo ' and back' >> ${file}`), text);
    assert.equal(readFileSync(file, 'utf8'), `${text} and back\n`);
  }
  await vm.check('touch /etc/inlinetrace-guest');
  assert.throws(() => readFileSync('/etc/inlinetrace-guest'), /ENOENT/);
  await vm.check('rm /etc/inlinetrace-guest');
});

for (const series of ALL_SERIES) {
  test(`${series} boots with two CPUs and KASLR, without its debug files, and loads modules`, async () => {
    const vm = await guest({ kernel: series });
    assert.equal(await vm.check(['uname', '-r']), `${vm.kernel.release}\n`);
    assert.equal(await vm.check(['nproc']), '2\n');
    assert.doesNotMatch(await vm.check(['cat', '/proc/cmdline']), /nokaslr/);
    assert.match(readFileSync(vm.kernel.config, 'utf8'), /^CONFIG_RANDOMIZE_BASE=y$/m);
    assert.equal((await vm.run(['test', '-e', vm.kernel.vmlinux])).status, 1);
    await vm.check('modprobe binfmt_misc && rmmod binfmt_misc');
    for (const compiler of ['gcc', 'clang']) {
      const module = buildModule(vm.kernel, fixture('vm/greeting.c'), { compiler });
      const script = `insmod ${module} & wait $!; echo $!; cat /sys/module/greeting/parameters/loader; rmmod greeting`;
      assert.match(await vm.check(script), /^(\d+)\n\1\n$/);
    }
    // Unreadable once ftrace has shut itself down over a module that it cannot patch.
    await vm.check('head -1 /sys/kernel/tracing/available_filter_functions');
  });
}

test('a panic is a failure that shows the console log', async () => {
  const vm = await guest({ fresh: true, cpus: 1 });
  await assert.rejects(vm.run('echo c > /proc/sysrq-trigger'), /gave no status[\s\S]*Kernel panic/);
  await assert.rejects(vm.run('true'), /The guest has stopped/);
  await vm.close();
});
