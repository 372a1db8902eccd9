// `npm run demo [-- ARGUMENTS]`: traces tcp_v4_rcv in the VM under loopback traffic. ARGUMENTS replace those of `attach`.

import { join } from 'node:path';
import { messageOf } from '../src/base/error';
import { PROJECT_ROOT } from './cache';
import { compileStatic } from './compile';
import { guestOf } from './guest';
import { debianKernel } from './kernels';
import { VirtualMachine } from './machine';
import { kernelMetadata } from './metadata';
import { runOnTerminal, runStreaming } from './terminal';
import { announce, quote } from './tools';

const TIMEOUT_SECONDS = 600;

async function main(given: readonly string[]): Promise<number> {
  const onTerminal = process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== 'dumb';
  const words = given.length > 0 ? given : ['tcp_v4_rcv', ...(onTerminal ? [] : ['-d', '5'])];
  const command = ['inlinetrace', 'attach', ...words].map(quote).join(' ');

  const kernel = debianKernel();
  // The one module that the guest loads. Without its metadata, a header's function would count as a lower bound.
  const metadata = kernelMetadata(kernel, ['overlay']);
  const traffic = compileStatic(join(PROJECT_ROOT, 'vm/guest/traffic.c'));
  announce(`Booting Linux ${kernel.release} in QEMU`);
  const machine = await VirtualMachine.start({ kernel });
  const guest = guestOf(machine);
  try {
    // The guest gets what a production machine would have: the generated files, and no DWARF.
    await guest.check(['cp', '-r', metadata, `/lib/modules/${kernel.release}/inlinetrace`]);
    await guest.start([traffic]);
    announce(`Making loopback TCP traffic\n\nguest# ${command}`);
    if (onTerminal) return await runOnTerminal(machine, guest, command);
    return await runStreaming(guest, command, '/', TIMEOUT_SECONDS);
  } finally {
    await guest.close();
  }
}

main(process.argv.slice(2)).then(
  (status) => {
    process.exitCode = status;
  },
  (error: unknown) => {
    process.stderr.write(`demo: ${messageOf(error)}\n`);
    process.exitCode = 1;
  },
);
