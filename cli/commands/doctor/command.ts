import type { Command } from 'commander';
import type { DoctorFlags } from './run';

export function registerDoctor(program: Command): void {
  program
    .command('doctor')
    .description('check that this machine can trace, and say what to do where it cannot; changes nothing')
    .option('--btf <DIR|FILE>', 'check this metadata instead of looking for some')
    .option('--allow-http', 'read a store over plain HTTP, trusting the network')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      `
The exit status is 1 if something would stop \`attach\`.

Examples:
  sudo inlinetrace doctor                  before the first run on a machine
  sudo inlinetrace doctor --btf ./meta     do these files fit the running kernel?`,
    )
    .action(async (flags: DoctorFlags) => {
      const { runDoctor } = await import('./run');
      await runDoctor(flags);
    });
}
