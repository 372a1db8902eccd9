// `inlinetrace attach`: its flags and help.

import { type Command, Option } from 'commander';
import { addOutputFlags } from '../../shared/output-flags';
import { addSelectionFlags, PATTERN_HELP } from '../../shared/selection-flags';
import type { AttachFlags } from './flags';
import { parseCpus, parseDuration, parsePercent, parseWholeNumber } from './flags';
import { addObserveFlags, EXPRESSION_HELP } from './observe-flags';

const EXAMPLES = `
Examples:
  inlinetrace attach tcp_v4_rcv                    the function, and what is inlined into it, live
  inlinetrace attach vfs_fsync -- make install     only that command and its descendants
  inlinetrace attach folio_put -p 4242 -d 10       one process, for ten seconds
  inlinetrace attach 'skb_*' --in tcp_ack -i 1     a table each second
  inlinetrace attach vfs_fsync --by datasync,comm  grouped by an argument and by task
  inlinetrace attach --lines tcp_v4_rcv -d 10      how often each of its lines runs
  inlinetrace attach spin_lock --dry-run           the probes that a run would place

Exit status: 0 done; 1 failed; 2 wrong usage; 3 incomplete under --strict; else a failing COMMAND's own.`;

/** Commander hands over the words before and after `--` as one list. */
function splitAtDashes(operands: readonly string[]): { patterns: string[]; command: string[] | undefined } {
  const dashes = process.argv.indexOf('--');
  if (dashes < 0) return { patterns: [...operands], command: undefined };
  const command = process.argv.slice(dashes + 1);
  return { patterns: operands.slice(0, operands.length - command.length), command };
}

export function registerAttach(program: Command): void {
  const command = program
    .command('attach')
    .description('count the hits of every copy of some functions, inlined or not (needs root)')
    .usage('[options] PATTERN... [-- COMMAND...]')
    .argument('<PATTERN...>', 'the functions to count');
  addSelectionFlags(command)
    .option('-d, --duration <SECONDS>', 'end the run after this long (500ms and 2m work too)', parseDuration)
    .option('-i, --interval <SECONDS>', 'print what was counted in each interval', parseDuration)
    .addOption(new Option('-a, --all', 'with COMMAND, count the whole system while it runs').conflicts(['pid', 'tid']))
    .option('-p, --pid <PID>', 'only this process, with all its threads', parseWholeNumber)
    .option('-t, --tid <TID>', 'only this thread', parseWholeNumber)
    .option('-C, --cpu <CPUS>', 'only these CPUs (0,2-5)', parseCpus)
    .option('--comm <NAME>', 'only tasks of this name')
    .option('--cgroup <PATH>', 'only tasks in this version 2 cgroup, or below it');
  command.option('--lines', 'count every source line and instruction of the functions');
  addObserveFlags(command);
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
    .option('--dry-run', 'print the plan and attach nothing')
    .addHelpText('after', `${PATTERN_HELP}\n${EXPRESSION_HELP}\n${EXAMPLES}`)
    .action(async (operands: string[], flags: AttachFlags) => {
      const { runAttach } = await import('./run');
      const { patterns, command: words } = splitAtDashes(operands);
      await runAttach(patterns, words, flags);
    });
}
