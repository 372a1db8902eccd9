// `inlinetrace top`: its flags and help.

import type { Command } from 'commander';
import { addOutputFlags } from '../shared/output-flags';
import { addExcludeFlag, addSourceFlags, PATTERN_HELP } from '../shared/selection-flags';
import type { AttachFlags } from './attach/flags';
import { addSamplingFlags, addScopeFlags, splitAtDashes } from './attach/run-flags';

const EXAMPLES = `
Examples:
  inlinetrace top                                  the whole machine, live; c on a row counts its calls
  inlinetrace top -d 10 -f text                    ten seconds, then a table
  inlinetrace top -p 4242 -d 10 -f svg -o cpu.svg  a flame graph of one process and its system calls
  inlinetrace top -- ./bench --quick               a command and its descendants
  inlinetrace top tcp_ack -d 10 -f text            one function, by copy, caller and line

Exit status: 0 done; 1 failed; 2 wrong usage; 3 incomplete under --strict; else a failing COMMAND's own.`;

export function registerTop(program: Command): void {
  const command = program
    .command('top')
    .description('show where the CPU time goes, by source function, inlined or not (needs root)')
    .usage('[options] [PATTERN...] [-- COMMAND...]')
    .argument('[PATTERN...]', 'list only these functions; shares are still of all samples')
    .option('-r, --regex', 'the name in each pattern is a regular expression');
  addSourceFlags(addExcludeFlag(command));
  addScopeFlags(command, 'sample');
  addSamplingFlags(command, 'cycles if the machine has a PMU');
  addOutputFlags(command)
    .option('--strict', 'exit with status 3 if samples were lost or found the map full')
    .addHelpText('after', `${PATTERN_HELP}\n${EXAMPLES}`)
    .action(async (operands: string[], flags: AttachFlags) => {
      const { runAttach } = await import('./attach/run');
      const { patterns, command: words } = splitAtDashes(operands);
      await runAttach(patterns, words, { ...flags, top: true });
    });
}
