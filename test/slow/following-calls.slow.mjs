// The TUI's key `c` on real calls, under a workload whose page faults take known ways.

import assert from 'node:assert/strict';
import { attachCommand } from '../support/attach.mjs';
import { testsNeeding } from '../support/features.mjs';
import { compileStatic, fixture, guest } from '../support/index.mjs';
import { openTerminal, PROMPT } from '../support/tmux.mjs';

const test = testsNeeding('arguments');
const faults = compileStatic(fixture('lines/faults.c'));

test('the TUI follows page faults three real calls deep', async (context) => {
  const vm = await guest();
  const terminal = await openTerminal({ vm, width: 130, height: 130 });
  context.after(() => terminal.close());
  await terminal.run(
    attachCommand(vm, [
      '--calls',
      '--no-inside',
      '--comm',
      'faulting',
      '--max-overhead',
      '100',
      'vmlinux:handle_mm_fault',
    ]),
  );
  if (!/\? help/.test(await terminal.waitFor(/\? help|inlinetrace: /))) assert.fail(await terminal.history());
  await terminal.keys('z');
  for (const [callee, hits] of [
    ['__handle_mm_fault', 500],
    ['do_fault', 200],
    ['__do_fault', 200],
  ]) {
    await vm.check([faults]);
    await terminal.waitFor(new RegExp(`^ +${hits} .* ${callee}\\(\\)`, 'm'));
    await terminal.type(`/${callee}\rGcz`);
    await terminal.waitFor(new RegExp(` ${callee} since .*from all callers`));
    await terminal.type('z/\x15\r');
  }
  await terminal.keys('r');
  await terminal.waitFor(/since reset/);
  await vm.check([faults]);
  const path = [
    [500, 'handle_mm_fault '],
    [500, '__handle_mm_fault\\(\\)'],
    [500, '__handle_mm_fault +from all callers'],
    // 6.1 inlines do_anonymous_page, so one of its calls stands for it.
    [300, `${vm.kernel.series === '6.1' ? 'page_add_new_anon_rmap' : 'do_anonymous_page'}\\(\\)`],
    [200, 'do_fault\\(\\)'],
    [200, '__do_fault\\(\\)'],
    [200, 'shmem_fault\\(\\) +indirect call'],
  ];
  await terminal.waitFor(new RegExp(path.map(([hits, row]) => `^ +${hits} .* ${row}`).join('[^]*'), 'm'));
  await terminal.type('/__handle_mm_fault\rgjc/\x15\r');
  await terminal.waitFor((screen) => /__handle_mm_fault\(\)/.test(screen) && !/do_fault|from all callers/.test(screen));
  await terminal.keys('q');
  await terminal.waitFor(PROMPT);
});
