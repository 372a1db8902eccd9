// Where downloads and build products live between runs, and how several processes share them.
// An entry is a folder that is filled under a lock and renamed into place, so it is either whole or absent.

import { createHash } from 'node:crypto';
import { closeSync, existsSync, mkdirSync, openSync, realpathSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { runTool } from './tools';

/** The checkout. This file runs from dist/vm/. */
export const PROJECT_ROOT: string = resolve(__dirname, '../..');

/** The path without symbolic links, which the guest cannot mount through. Its end need not exist yet. */
export function realPath(path: string): string {
  const absolute = resolve(path);
  return existsSync(absolute) ? realpathSync(absolute) : join(realPath(dirname(absolute)), basename(absolute));
}

export const CACHE_ROOT: string = realPath(
  process.env.INLINETRACE_DEV_CACHE || join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'inlinetrace-dev'),
);

/** A short name for whatever is made from these inputs. */
export function digest(...inputs: readonly (string | Uint8Array)[]): string {
  const hash = createHash('sha256');
  for (const input of inputs) hash.update(`${input.length}:`).update(input);
  return hash.digest('hex').slice(0, 16);
}

/** Runs `work` while no other process holds the lock of `path`. The kernel frees the lock if this process dies. */
export function withLock<Result>(path: string, work: () => Result): Result {
  mkdirSync(dirname(path), { recursive: true });
  const descriptor = openSync(join(dirname(path), `.${basename(path)}.lock`), 'a');
  try {
    // The lock belongs to the open file, which this process keeps after flock(1) has exited.
    runTool('flock', ['3'], { stdio: ['ignore', 'pipe', 'pipe', descriptor] });
    return work();
  } finally {
    closeSync(descriptor);
  }
}

/** The cache folder `name`. If it is absent, `fill` makes its contents in the empty folder that it is given. */
export function cached(name: string, fill: (directory: string) => void): string {
  const directory = join(CACHE_ROOT, name);
  if (existsSync(directory)) return directory;
  return withLock(directory, () => {
    if (existsSync(directory)) return directory;
    const partial = `${directory}.partial`;
    rmSync(partial, { recursive: true, force: true });
    mkdirSync(partial);
    try {
      fill(partial);
      renameSync(partial, directory);
    } finally {
      rmSync(partial, { recursive: true, force: true });
    }
    return directory;
  });
}
