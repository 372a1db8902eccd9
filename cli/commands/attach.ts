import type { Command } from 'commander';

export function registerAttach(program: Command): void {
  program.command('attach');
}
