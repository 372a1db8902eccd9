// What both commands share: parsing, the exit status, and errors as sentences.

import { type Command, CommanderError } from 'commander';
import { errnoOf, InlinetraceError, messageOf } from '../../src/base/error';
import { printable } from '../../src/base/text';

const EXIT_FAILED = 1;
const EXIT_USAGE = 2;
const EXIT_INCOMPLETE = 3;

/** Prints a line for the user on stderr. */
export function tell(program: string, message: string): void {
  process.stderr.write(`${program}: ${message.split('\n').map(printable).join('\n')}\n`);
}

function exitStatus(program: string, error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_USAGE;
  if (error instanceof InlinetraceError) {
    tell(program, error.message);
    return error.code === 'usage' ? EXIT_USAGE : error.code === 'incomplete' ? EXIT_INCOMPLETE : EXIT_FAILED;
  }
  if (process.env.INLINETRACE_DEBUG) console.error(error);
  else
    tell(program, `Internal error: ${messageOf(error)}. Please report it; INLINETRACE_DEBUG=1 shows where it arose.`);
  return EXIT_FAILED;
}

function throwInsteadOfExiting(command: Command): void {
  command.exitOverride().showHelpAfterError('Add --help for the usage.');
  for (const subcommand of command.commands) throwInsteadOfExiting(subcommand);
}

/** Runs the command line. An action that fails throws; one that only wants a status sets `process.exitCode`. */
export async function runProgram(program: Command): Promise<void> {
  const name = program.name();
  process.stdout.on('error', (error) => {
    if (errnoOf(error) === 'EPIPE') process.exit(0);
    tell(name, `Cannot write the output: ${messageOf(error)}.`);
    process.exit(EXIT_FAILED);
  });
  process.on('uncaughtException', (error) => process.exit(exitStatus(name, error)));
  throwInsteadOfExiting(program);
  try {
    await program.parseAsync();
  } catch (error) {
    process.exitCode = exitStatus(name, error);
  }
}
