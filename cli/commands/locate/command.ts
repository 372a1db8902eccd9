import type { Command } from 'commander';
import { addSourceFlags } from '../../shared/selection-flags';
import { parseWholeNumber } from '../attach/flags';
import type { LocateFlags } from './run';

const EXAMPLES = `
Examples:
  inlinetrace locate do_fsync+0x31                       the inlined functions and the line there
  inlinetrace locate 'ext4_sync_fs+0x5c/0x1d0 [ext4]'    as an oops prints it; the size checks the build
  inlinetrace locate -x ./server 0x4a31f                 a link-time address
  dmesg | inlinetrace locate                             every frame of every oops and warning
  sudo cat /proc/1/stack | inlinetrace locate            also bpftrace's stacks, and perf script's`;

export function registerLocate(program: Command): void {
  const command = program
    .command('locate')
    .summary('show the inline chain and line of an address, or of every frame in a stack trace')
    .description(
      'Show the inline chain and source line of places in code. With no WHERE, copy the standard input and add them ' +
        'below every frame of a stack trace. It needs no root and no DWARF.',
    )
    .argument('[WHERE...]', 'SYMBOL+OFFSET[/SIZE] [MODULE], or a link-time address');
  addSourceFlags(command)
    .option('-p, --pid <PID>', 'the process whose library a libname: before a symbol means', parseWholeNumber)
    .option('--json', 'print JSON')
    .addHelpText('after', EXAMPLES)
    .action(async (words: string[], flags: LocateFlags) => (await import('./run')).runLocate(words, flags));
}
