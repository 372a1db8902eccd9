import type { Command } from 'commander';
import { addFormatFlags, type OutputFlags } from '../shared/output-flags';

const EXAMPLES = `
Examples:
  inlinetrace diff old-kernel.json new-kernel.json      the largest changes first
  inlinetrace diff a.json b.json --per tcp_v4_rcv       for each packet, however many there were
  inlinetrace diff idle.json loaded.json -f csv         one row for each call line`;

export function registerDiff(program: Command): void {
  const command = program
    .command('diff')
    .summary('compare two saved results')
    .description('Compare two saved JSON results by source function and call line. They may come from two builds.')
    .argument('<before>', 'what attach --json or top --json wrote')
    .argument('<after>', 'the result to compare with it');
  addFormatFlags(command, ['text', 'json', 'csv'], 'text by default')
    .option('--per <FUNCTION>', 'compare the hits for each call of this function')
    .option('-v, --verbose', 'also list the call lines that had no hits, and under --per what has not changed')
    .addHelpText('after', EXAMPLES)
    .action(async (before: string, after: string, flags: OutputFlags & { per?: string }) =>
      (await import('../shared/saved-results')).diff(before, after, flags),
    );
}
