import { Argument, type Command } from 'commander';
import { SCRIPTS, SHELLS, type Shell } from './scripts';

export function registerCompletion(program: Command): void {
  program
    .command('completion')
    .description('print a script that completes the flags and function names of inlinetrace and btfgen')
    .addArgument(new Argument('<SHELL>', 'the shell').choices(SHELLS))
    .addHelpText(
      'after',
      `
Function names come from metadata that is already there; completing never generates any.

Examples:
  source <(inlinetrace completion bash)      in ~/.bashrc
  source <(inlinetrace completion zsh)       in ~/.zshrc, after compinit
  inlinetrace completion fish | source       in ~/.config/fish/config.fish`,
    )
    .action((shell: Shell) => {
      process.stdout.write(SCRIPTS[shell]);
    });

  // What those scripts call, with the words of the command line up to the cursor.
  program
    .command('__complete', { hidden: true })
    .argument('<WORD...>')
    .action(async ([name, ...words]: string[]) => {
      const { completionText } = await import('./candidates');
      const tree = name.endsWith('btfgen') ? (await import('../../btfgen/command')).btfgenCommand() : program;
      process.stdout.write(await completionText(tree, words));
    });
}
