// `node scripts/picture.mjs`, after a build: makes docs/tui.svg from a real run of
// `inlinetrace attach tcp_v4_rcv` in the VM, under the demo's traffic.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { compileStatic, guest, kernelMetadata, PROJECT_ROOT } from '../test/support/index.mjs';
import { openTerminal } from '../test/support/tmux.mjs';
import { captureToSvg } from './picture-svg.mjs';

const SIZE = { width: 112, height: 25 };
/** Long enough to fill the sparklines. */
const SECONDS = 16;

const vm = await guest({ fresh: true });
try {
  await vm.check(['cp', '-r', kernelMetadata(vm.kernel, ['overlay']), `/lib/modules/${vm.kernel.release}/inlinetrace`]);
  await vm.start([compileStatic(join(PROJECT_ROOT, 'vm/guest/traffic.c'))]);
  const terminal = await openTerminal({ ...SIZE, vm, cwd: '/root' });
  await terminal.run('inlinetrace attach tcp_v4_rcv');
  await terminal.waitFor(/\? help/);
  await sleep(SECONDS * 1000);
  await terminal.keys('j', 'Enter', 'j');
  await terminal.waitFor(/─ tcp_v4_rcv\+0x/);
  const svg = captureToSvg(await terminal.screen('-e', '-N'), SIZE, 'inlinetrace attach tcp_v4_rcv');
  writeFileSync(join(PROJECT_ROOT, 'docs/tui.svg'), svg);
} finally {
  await vm.close();
}
