import type { Command } from 'commander';
import { addOutputFlags, type OutputFlags } from '../shared/output-flags';

const EXAMPLES = `
Examples:
  inlinetrace attach tcp_v4_rcv -d 10 --json -o run.json   save a result (or press w in the TUI)
  inlinetrace report run.json --source ~/linux             browse it, with the code around each call
  inlinetrace report run.json -f pprof -o run.pb.gz        convert it for pprof
  inlinetrace report run.json -f svg -o run.svg            draw a flame graph`;

export function registerReport(program: Command): void {
  const command = program
    .command('report')
    .summary('open a saved result in the TUI, or convert it')
    .description('Open a saved JSON result in the TUI, or convert it to another format. It needs no root.')
    .argument('<file>', 'what attach --json or top --json wrote, or - for the standard input');
  addOutputFlags(command)
    .addHelpText('after', EXAMPLES)
    .action(async (file: string, flags: OutputFlags) => (await import('../shared/saved-results')).report(file, flags));
}
