// The TUI attached to the real kernel, driven through tmux in the guest.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { inlinesDoFsync } from '../support/attach.mjs';
import { lacks } from '../support/features.mjs';
import {
  compileStatic,
  fixture,
  guest,
  kernelMetadata,
  runInlinetrace,
  temporaryDirectory,
} from '../support/index.mjs';
import { openTerminal, PROMPT } from '../support/tmux.mjs';

test('the live TUI counts, attaches and detaches inlined calls, resets, saves and leaves its table', async (context) => {
  const vm = await guest();
  const hundredFsyncs = compileStatic(fixture('vm/fsyncs.c'));
  const comm = hundredFsyncs.split('/').at(-1).slice(0, 15);
  const cwd = temporaryDirectory('tui');
  const terminal = await openTerminal({ vm, cwd });
  context.after(() => terminal.close());

  await terminal.run([
    'inlinetrace',
    'attach',
    'vmlinux:do_fsync',
    '--no-inside',
    '--comm',
    comm,
    '--btf',
    kernelMetadata(vm.kernel),
  ]);
  const first = await terminal.waitFor(/\? help/);
  assert.ok(first.includes(`Linux ${vm.kernel.release}`));
  const lost = lacks('lost hits') ? 'lost unknown' : '0 lost';
  assert.match(first, new RegExp(`^\\d+ sites? attached  0 refused  ${lost}  overhead `, 'm'));
  assert.match(first, /^ +0 .* do_fsync/m);

  await vm.check([hundredFsyncs]);
  await terminal.waitFor(/^ +100 .* do_fsync/m);
  await terminal.keys('i');
  await terminal.waitFor(/^ +0 .* vfs_fsync since \d/m);
  await vm.check([hundredFsyncs]);
  const copies = inlinesDoFsync() ? 4 : 1;
  await terminal.waitFor(
    new RegExp(`^ +200 .* do_fsync[^]*^ +100 .* ${copies}/\\d+ +100% +▸ vfs_fsync since \\d`, 'm'),
  );

  await terminal.type('w\x15live.json\r');
  await terminal.waitFor(/Saved live\.json/);
  const report = runInlinetrace(['report', join(cwd, 'live.json')]).stdout;
  assert.match(report, /^ +100 .* vfs_fsync +sync\.c:\d+ +since \d/m);

  await terminal.keys('i');
  await terminal.waitFor((screen) => !screen.includes('vfs_fsync'));
  await terminal.keys('r');
  await terminal.waitFor(/since reset[\s\S]*^ +0 .* do_fsync/m);
  await vm.check([hundredFsyncs]);
  await terminal.keys('q');
  assert.match(await terminal.waitFor(PROMPT), /\n +100 .* do_fsync[\s\S]*\n {2}100 hits in total \(exact\)/);
  assert.equal(await terminal.state('#{alternate_on} #{cursor_flag} #{mouse_any_flag}'), '0 1 0');
});
