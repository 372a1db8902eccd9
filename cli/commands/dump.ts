import type { Command } from 'commander';

export function registerDump(program: Command): void {
  program.command('dump');
}
