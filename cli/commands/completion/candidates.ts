// What may stand at the end of a half-typed command line, worked out from the command tree and from the metadata.

import { homedir } from 'node:os';
import type { Argument, Command, Option } from 'commander';
import { compareText } from '../../../src/base/text';

type Candidate = readonly [word: string, description?: string];
type Answer = 'files' | 'commands' | readonly Candidate[];

/** A name comes from a binary and ends up on a command line, so one that a shell would act on is not offered. */
const PLAIN_NAME = /^[\w.:]+$/;
const PATH_PLACEHOLDER = /file|dir|path|elf|vmlinux|binary|parent|before|after|module|input/i;

interface Typed {
  readonly command: Command;
  /** By the options' attribute names. */
  readonly values: ReadonlyMap<string, string>;
  readonly operands: number;
  /** The option whose value comes next. */
  readonly awaiting: Option | undefined;
  /** How many words follow `--`; null without one. */
  readonly afterDashes: number | null;
}

function optionNamed(command: Command, flag: string): Option | undefined {
  return command.options.find((option) => option.long === flag || option.short === flag);
}

function readTyped(program: Command, words: readonly string[]): Typed {
  let command = program;
  let operands = 0;
  let awaiting: Option | undefined;
  const values = new Map<string, string>();
  for (const [index, word] of words.entries()) {
    if (awaiting !== undefined) {
      values.set(awaiting.attributeName(), word);
      awaiting = undefined;
    } else if (word === '--') {
      return { command, values, operands, awaiting, afterDashes: words.length - index - 1 };
    } else if (word.startsWith('-')) {
      const [flag, ...value] = word.split('=');
      const option = optionNamed(command, flag);
      if (option !== undefined && value.length > 0) values.set(option.attributeName(), value.join('='));
      else if (option?.required) awaiting = option;
    } else {
      const subcommand = operands === 0 ? command.commands.find((each) => each.name() === word) : undefined;
      if (subcommand === undefined) operands++;
      else command = subcommand;
    }
  }
  return { command, values, operands, awaiting, afterDashes: null };
}

async function functionNames(typed: Typed, current: string): Promise<Candidate[]> {
  // The shell has not yet expanded these words.
  const path = (name: string): string | undefined =>
    typed.values
      .get(name)
      ?.replace(/^(['"])(.*)\1$/, '$2')
      .replace(/^~(?=\/)/, homedir());
  const qualifier = /^([^:]+):(?!:)/.exec(current);
  const prefix = qualifier?.[0] ?? '';
  const start = current.slice(prefix.length);
  try {
    const { openImages } = await import('../../../src/run/choose');
    const places = { btf: path('btf'), kernel: path('kernel'), binary: path('binary') };
    const images = await openImages({ ...places, patterns: ['*'] }, { readyOnly: true });
    const names = new Set<string>();
    for (const image of qualifier === null ? images.searched() : images.named(qualifier[1])) {
      for (const name of image.functionNames()) if (name.startsWith(start) && PLAIN_NAME.test(name)) names.add(name);
    }
    return [...names].sort(compareText).map((name) => [prefix + name]);
  } catch {
    // The command itself explains what is wrong with the metadata; a completion has nowhere to say it.
    return [];
  }
}

async function valuesFor(slot: Option | Argument | undefined, typed: Typed, current: string): Promise<Answer> {
  if (slot === undefined) return [];
  if (slot.argChoices !== undefined) return slot.argChoices.map((choice) => [choice]);
  const placeholder = 'flags' in slot ? slot.flags.replace(/^[^<[]*/, '') : slot.name();
  if (/pattern/i.test(placeholder)) return functionNames(typed, current);
  return PATH_PLACEHOLDER.test(placeholder) ? 'files' : [];
}

async function answerFor(typed: Typed, current: string): Promise<Answer> {
  const { command } = typed;
  const help = command.createHelp();
  if (typed.afterDashes !== null) return typed.afterDashes === 0 && !current.includes('/') ? 'commands' : 'files';
  if (typed.awaiting !== undefined) return valuesFor(typed.awaiting, typed, current);
  const [joined, flag] = /^(--[^=]+)=/.exec(current) ?? [];
  if (joined !== undefined) {
    const answer = await valuesFor(optionNamed(command, flag), typed, current.slice(joined.length));
    return typeof answer === 'string' ? answer : answer.map(([word]) => [joined + word]);
  }
  if (current.startsWith('-')) {
    return help.visibleOptions(command).map((option) => [option.long ?? option.short ?? '', option.description]);
  }
  const subcommands = (typed.operands === 0 ? help.visibleCommands(command) : [])
    .filter((subcommand) => subcommand.name().startsWith(current))
    .map((subcommand): Candidate => [subcommand.name(), subcommand.description()]);
  const slots = command.registeredArguments;
  // btfgen takes a file or `dump`, and files are what is wanted until the word says otherwise.
  if (subcommands.length > 0 && (slots.length === 0 || current.length > 1)) return subcommands;
  return valuesFor(slots[typed.operands] ?? slots.findLast((slot) => slot.variadic), typed, current);
}

/** The answer for the last of `words`, in the form that the scripts read. */
export async function completionText(program: Command, words: readonly string[]): Promise<string> {
  const current = words.at(-1) ?? '';
  const answer = await answerFor(readTyped(program, words.slice(0, -1)), current);
  if (typeof answer === 'string') return `${answer}\n`;
  const lines = answer.filter(([word]) => word.startsWith(current)).map((candidate) => candidate.join('\t'));
  return `${['words', ...lines].join('\n')}\n`;
}
