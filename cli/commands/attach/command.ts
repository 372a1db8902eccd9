// `inlinetrace attach`: its flags and help.

import type { Command } from 'commander';
import { addOutputFlags } from '../../shared/output-flags';
import { addSelectionFlags, PATTERN_HELP } from '../../shared/selection-flags';
import type { AttachFlags } from './flags';
import { parsePercent, parseWholeNumber } from './flags';
import { addObserveFlags, EXPRESSION_HELP } from './observe-flags';
import { addSamplingFlags, addScopeFlags, splitAtDashes } from './run-flags';

const EXAMPLES = `
Examples:
  inlinetrace attach tcp_v4_rcv                    the function, and what is inlined into it, live
  inlinetrace attach vfs_fsync -- make install     only that command and its descendants
  inlinetrace attach folio_put -p 4242 -d 10       one process, for ten seconds
  inlinetrace attach 'skb_*' --in tcp_ack -i 1     a table each second
  inlinetrace attach vfs_fsync --by datasync,comm  grouped by an argument and by task
  inlinetrace attach handle_mm_fault --calls       the real calls that it makes
  inlinetrace attach --lines tcp_v4_rcv -d 10      how often each of its lines runs
  inlinetrace attach tcp_ack --cost -d 10          slow, or only frequent?
  inlinetrace attach spin_lock --dry-run           the probes that a run would place

Exit status: 0 done; 1 failed; 2 wrong usage; 3 incomplete under --strict; else a failing COMMAND's own.`;

export function registerAttach(program: Command): void {
  const command = program
    .command('attach')
    .description('count the hits of every copy of some functions, inlined or not (needs root)')
    .usage('[options] PATTERN... [-- COMMAND...]')
    .argument('<PATTERN...>', 'the functions to count');
  addSelectionFlags(command);
  addScopeFlags(command, 'count');
  command.option('--lines', 'count every source line and instruction of the functions');
  addObserveFlags(command);
  command.option('--cost', 'also sample, for the CPU time of each call');
  addSamplingFlags(command, 'cpu-clock');
  addOutputFlags(command);
  command
    .option('--max-probes <N>', 'refuse a run that needs more probes (default: 5000)', parseWholeNumber)
    .option(
      '--max-overhead <PERCENT>',
      "take out the hottest probes when they cost more of all CPUs' time, or half of one CPU's (default: 20; 100 never does)",
      parsePercent,
    )
    .option('--no-breakpoints', 'use no hardware breakpoints where kprobes are refused')
    .option('--strict', 'exit with status 3 if a site was refused, hits were lost or a count was cut short')
    // A flag of its own: as an optional value, the pattern after `--strict` would be taken for one.
    .option('--strict=exact', 'also if a caveat bears on a count')
    .option('--dry-run', 'print the plan and attach nothing')
    .addHelpText('after', `${PATTERN_HELP}\n${EXPRESSION_HELP}\n${EXAMPLES}`)
    .action(async (operands: string[], flags: AttachFlags) => {
      const { runAttach } = await import('./run');
      const { patterns, command: words } = splitAtDashes(operands);
      await runAttach(patterns, words, 'strict=exact' in flags ? { ...flags, strict: 'exact' } : flags);
    });
}
