// The flags that `attach` and `top` share: when to run and over which tasks, and how to sample.

import { type Command, InvalidArgumentError, Option } from 'commander';
import { SAMPLING_EVENTS } from '../../../src/counts/sampling';
import { DEFAULT_FREQUENCY, HIGHEST_FREQUENCY } from '../../../src/run/request';
import { parseCpus, parseDuration, parseWholeNumber } from './flags';

/** Commander hands over the words before and after `--` as one list. */
export function splitAtDashes(operands: readonly string[]): { patterns: string[]; command: string[] | undefined } {
  const dashes = process.argv.indexOf('--');
  if (dashes < 0) return { patterns: [...operands], command: undefined };
  const command = process.argv.slice(dashes + 1);
  return { patterns: operands.slice(0, operands.length - command.length), command };
}

export function addScopeFlags(command: Command, verb: 'count' | 'sample'): Command {
  return command
    .option('-d, --duration <SECONDS>', 'end the run after this long (500ms and 2m work too)', parseDuration)
    .option('-i, --interval <SECONDS>', 'print a result for each interval', parseDuration)
    .option('-T, --time-of-day', `show the time of day of each interval${verb === 'count' ? ' and event' : ''}`)
    .addOption(
      new Option('-a, --all', `with COMMAND, ${verb} the whole system while it runs`).conflicts(['pid', 'tid']),
    )
    .option('-p, --pid <PID>', 'only this process, with all its threads', parseWholeNumber)
    .option('-t, --tid <TID>', 'only this thread', parseWholeNumber)
    .option('-C, --cpu <CPUS>', 'only these CPUs (0,2-5)', parseCpus)
    .option('--comm <NAME>', 'only tasks of this name')
    .option('--cgroup <PATH>', 'only tasks in this version 2 cgroup, or below it');
}

function parseFrequency(text: string): number {
  if (/^\d+$/.test(text) && Number(text) > 0 && Number(text) <= HIGHEST_FREQUENCY) return Number(text);
  throw new InvalidArgumentError(`Give a whole number of samples a second, from 1 to ${HIGHEST_FREQUENCY}.`);
}

export function addSamplingFlags(command: Command, defaultEvent: string): Command {
  return command
    .option('-F, --frequency <HZ>', `samples a second on each CPU (default: ${DEFAULT_FREQUENCY})`, parseFrequency)
    .addOption(
      new Option('--sample-event <EVENT>', `what to sample; by default ${defaultEvent}`).choices(SAMPLING_EVENTS),
    );
}
