// Running the host's programs to completion, with a failure that quotes what they printed.

import { type SpawnSyncOptions, spawnSync } from 'node:child_process';
import { errnoOf, InlinetraceError } from '../src/base/error';

const QUOTED_LINES = 40;

export function lastLines(text: string, count: number = QUOTED_LINES): string {
  return text.trimEnd().split('\n').slice(-count).join('\n');
}

/** Returns the program's stdout, and throws unless it exits with 0. */
export function runTool(program: string, args: readonly string[], options: SpawnSyncOptions = {}): string {
  const result = spawnSync(program, args, {
    maxBuffer: 1 << 30,
    ...options,
    // depmod and others live in sbin, which only root's PATH has.
    env: { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin`, LC_ALL: 'C', ...options.env },
    encoding: 'utf8',
  });
  if (errnoOf(result.error) === 'ENOENT') {
    throw new InlinetraceError('not-found', `The program ${program} is not installed. Install it and try again.`);
  }
  if (result.status !== 0) {
    const ending = result.error?.message ?? result.signal ?? `status ${result.status}`;
    const output = lastLines(`${result.stdout ?? ''}${result.stderr ?? ''}`);
    throw new InlinetraceError('io', `\`${[program, ...args].join(' ')}\` failed (${ending}):\n${output}`);
  }
  return result.stdout ?? '';
}

/** Announces a slow step. */
export function announce(message: string): void {
  process.stderr.write(`${message}\n`);
}

/** One word for a POSIX shell. */
export function quote(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
