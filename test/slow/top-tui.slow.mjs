// The live view of `top` in tmux, in the VM: a row is opened, counted, and no longer counted.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { armedKprobes, assertNothingLeft } from '../support/attach.mjs';
import { busyFixtures } from '../support/busy.mjs';
import { guest } from '../support/index.mjs';
import { openTerminal, PROMPT } from '../support/tmux.mjs';

test('c counts the function under the cursor, and x stops that', async (context) => {
  const vm = await guest({ fresh: true });
  context.after(() => vm.close());
  const { module, program, metadata } = busyFixtures(vm.kernel);
  await vm.check(['insmod', module]);
  const terminal = await openTerminal({ vm, width: 110, height: 30 });
  const see = async (wanted) => context.diagnostic(`\n${await terminal.waitFor(wanted)}`);
  // Without the filter, the emulator's time would go to sampling this test's own polling.
  await terminal.run(['inlinetrace', 'top', '--btf', metadata, '-x', program, '-F', '251', '--comm', 'busy-program']);
  await terminal.waitFor(/cpu-clock 251 Hz/);
  assert.deepEqual(await armedKprobes(vm), []);

  const loads = {
    heavy: 'printf busy-program > /proc/self/comm; while :; do echo shares 300 > /sys/module/busy/parameters/run; done',
    long_call: [program, 'long', '600000'],
  };
  for (const [name, command] of Object.entries(loads)) {
    const load = await vm.start(command);
    await see(new RegExp(`${name} \\(inlined\\)`));
    await terminal.type(`/${name}\r\rc`);
    await see(new RegExp(`[\\d.]+k? +[\\d.]+[mu]s . ${name} \\(inlined\\)[^]*copies[^]*in run_[^]*lines`));
    await terminal.keys('x');
    await terminal.waitFor((screen) => /Stopped counting/.test(screen) && !/CALLS\/s/.test(screen));
    // The canaries stay until the run ends.
    const others = (await armedKprobes(vm)).filter((line) => !/sys_get(sid|pgid)/.test(line));
    assert.deepEqual(others, []);
    await terminal.keys('Escape');
    load.kill('KILL');
  }
  await terminal.waitFor(/heavy/);
  await terminal.keys('q');
  await terminal.waitFor(PROMPT);
  assert.match(await terminal.history(), /SELF +TOTAL +FUNCTION\n.* heavy \(inlined\)/);
  await assertNothingLeft(vm);
});
