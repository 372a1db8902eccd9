// The flags that `list` and `attach` share: where the metadata is, and which sites to take from it.

import { type Command, InvalidArgumentError, Option } from 'commander';
import type { QueryRequest } from '../../src/run/request';

export interface SelectionFlags {
  readonly btf?: string;
  readonly allowHttp?: boolean;
  readonly kernel?: string;
  readonly binary?: string;
  readonly regex?: boolean;
  /** False for `--no-inside`, Infinity for a bare `--inside`. */
  readonly inside?: number | false;
  readonly in?: readonly string[];
  readonly exclude?: readonly string[];
  readonly calls?: boolean;
}

export const PATTERN_HELP = `
Patterns:
  tcp_v4_rcv          a function by its source name (f.isra.0 means f)
  'tcp_*'             a glob; with -r, a regular expression
  ext4:ext4_sync_fs   only in that module ('vmlinux:' for the kernel itself)
  libc:malloc         in a library of the program or process
  show@fs/proc/*.c    only if declared in that file (a path suffix or a glob)
  fs/sync.c:212       every copy of that source line`;

function parseDepth(text: string): number {
  if (text === 'all') return Infinity;
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Give a whole number, as in --inside=2.');
  return Number(text);
}

/** Commander gives an optional value the next word, which here is usually the pattern. No name is a number. */
function keepInsideFromTakingPattern(command: Command): void {
  const parseOptions = command.parseOptions.bind(command);
  command.parseOptions = (words) => {
    const end = words.includes('--') ? words.indexOf('--') : words.length;
    const isBare = (index: number): boolean =>
      index < end && words[index] === '--inside' && !/^\d+$/.test(words[index + 1] ?? '');
    return parseOptions(words.map((word, index) => (isBare(index) ? '--inside=all' : word)));
  };
}

export function addSourceFlags(command: Command): Command {
  return command
    .option('--btf <DIR|FILE>', "metadata made by btfgen, a carrier module, or a store's URL")
    .option('--allow-http', 'read a store over plain HTTP, trusting the network')
    .addOption(
      new Option('-k, --kernel <VMLINUX>', 'a kernel with DWARF; its metadata is made once and cached').conflicts([
        'btf',
        'binary',
      ]),
    )
    .option('-x, --binary <BINARY>', 'a user-space program or library; its metadata is made once and cached');
}

const repeated = (text: string, earlier?: string[]): string[] => [...(earlier ?? []), text];

export function addExcludeFlag(command: Command): Command {
  return command.option('--exclude <PATTERN>', 'leave out the functions that match (may be repeated)', repeated);
}

export function addSelectionFlags(command: Command): Command {
  const inside = new Option(
    '--inside [DEPTH]',
    "also the calls inlined into the function's copies (default: any depth)",
  );
  inside.flags = '--inside[=DEPTH]';
  keepInsideFromTakingPattern(command);
  command
    .option('-r, --regex', 'the name in each pattern is a regular expression')
    .addOption(inside.argParser(parseDepth))
    .option('--no-inside', 'only the function itself, even if it is never inlined')
    .option('--calls', 'also the real calls that the functions make, counted at each call site')
    .option('--in <PATTERN>', 'only sites whose host or inline parent matches (may be repeated)', repeated);
  return addSourceFlags(addExcludeFlag(command));
}

export function queryOf(
  patterns: readonly string[],
  { regex, inside, calls, exclude, in: within }: SelectionFlags,
): QueryRequest & { readonly inside: number | undefined } {
  return { patterns, regex, within, exclude, calls, inside: inside === false ? 0 : inside };
}
