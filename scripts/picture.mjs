// `node scripts/picture.mjs [KERNEL_SOURCE_DIR]`, after a build: makes docs/tui.svg from a real run of
// `inlinetrace attach tcp_v4_rcv` in the VM, under the demo's traffic.

import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { compileStatic, guest, kernelMetadata, PROJECT_ROOT } from '../test/support/index.mjs';
import { openTerminal } from '../test/support/tmux.mjs';
import { captureToSvg } from './picture-svg.mjs';

const SIZE = { width: 112, height: 34 };
/** Long enough to fill the sparklines. */
const SECONDS = 16;

const sources = process.argv.slice(2, 3).map((folder) => resolve(folder));
const vm = await guest({ fresh: true, hostFolders: sources });
try {
  await vm.check(['cp', '-r', kernelMetadata(vm.kernel, ['overlay']), `/lib/modules/${vm.kernel.release}/inlinetrace`]);
  for (const source of sources) await vm.check(['ln', '-sfn', source, '/root/linux']);
  await vm.start([compileStatic(join(PROJECT_ROOT, 'vm/guest/traffic.c'))]);
  const terminal = await openTerminal({ ...SIZE, vm, cwd: '/root' });
  await terminal.run(`inlinetrace attach tcp_v4_rcv${sources.length > 0 ? ' --source linux' : ''}`);
  await terminal.waitFor(/\? help/);
  await sleep(SECONDS * 1000);
  await terminal.keys('j', 'Enter');
  await terminal.waitFor(/ tcp_v4_rcv\+0x[0-9a-f]+ /);
  const svg = captureToSvg(await terminal.screen('-e', '-N'), SIZE, 'inlinetrace attach tcp_v4_rcv');
  writeFileSync(join(PROJECT_ROOT, 'docs/tui.svg'), svg);
} finally {
  await vm.close();
}
