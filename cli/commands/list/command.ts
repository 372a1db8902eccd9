import { type Command, Option } from 'commander';
import { addSelectionFlags, PATTERN_HELP } from '../../shared/selection-flags';
import { parseWholeNumber } from '../attach/flags';
import type { ListFlags } from './run';

export function registerList(program: Command): void {
  const command = program
    .command('list')
    .description('show the sites of functions, and what would be refused or doubtful; needs no root')
    .argument('<PATTERN...>', 'the functions to show');
  addSelectionFlags(command)
    .option('-v, --verbose', 'every site, with its address, probes and argument locations')
    .option('-p, --pid <PID>', 'the process whose library a libname: pattern means', parseWholeNumber)
    .option('--json', 'print JSON')
    .addOption(
      new Option('--emit <FORMAT>', 'print probe definitions for another tool')
        .choices(['bpftrace', 'kprobe-events'])
        .conflicts('json'),
    )
    .addHelpText(
      'after',
      `${PATTERN_HELP}

Examples:
  inlinetrace list vfs_fsync -v              its copies, and where each keeps its arguments
  inlinetrace list 'tcp_*rtt*'               one line for each function that matches
  inlinetrace list --inside=1 tcp_v4_rcv     the calls inlined into it
  inlinetrace list spin_lock --in 'ext4_*'   only the copies in those functions
  inlinetrace list -k vmlinux folio_put      from a kernel with DWARF, running or not`,
    )
    .action(async (patterns: string[], flags: ListFlags) => {
      const { runList } = await import('./run');
      await runList(patterns, flags);
    });
}
