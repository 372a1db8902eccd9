// Whole-file reads and atomic writes, with errors that name the file.

import {
  type BigIntStats,
  closeSync,
  existsSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { errnoOf, fileError } from '../base/error';

export function readBytes(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw fileError(`read ${path}`, error);
  }
}

/** The first bytes of a file, or all of a shorter one. */
export function readHead(path: string, length: number): Buffer {
  let descriptor: number | null = null;
  try {
    descriptor = openSync(path, 'r');
    const head = Buffer.alloc(length);
    // A pipe gives only what has been written so far.
    for (let filled = 0; ; ) {
      const count = readSync(descriptor, head, filled, length - filled, null);
      if (count === 0) return head.subarray(0, filled);
      filled += count;
    }
  } catch (error) {
    throw fileError(`read ${path}`, error);
  } finally {
    if (descriptor !== null) closeSync(descriptor);
  }
}

/** Null if the file cannot be read, for whatever reason. */
export function tryReadText(path: string): string | null {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return null;
  }
}

/** Null if the path leads nowhere that this process may look. */
export function statusOf(path: string): BigIntStats | null {
  try {
    return statSync(path, { bigint: true });
  } catch {
    return null;
  }
}

/** Changes whenever the file at the path is written or replaced. */
export function stampOf(path: string): string | null {
  const status = statusOf(path);
  return status && `${status.dev}:${status.ino}:${status.size}:${status.ctimeNs}`;
}

/** None if the folder cannot be read. */
export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

/** With its parents. Node's own `recursive` never returns where a parent exists and still says ENOENT, as /proc does. */
export function makeDirectory(path: string, mode?: number): void {
  try {
    if (dirname(path) !== path && !existsSync(dirname(path))) makeDirectory(dirname(path), mode);
    mkdirSync(path, { mode });
  } catch (error) {
    if (errnoOf(error) !== 'EEXIST' || !statusOf(path)?.isDirectory())
      throw fileError(`create the folder ${path}`, error);
  }
}

const swept = new Set<string>();

/** A new hidden name in the folder. What killed processes left there under such names is removed first. */
export function scratchPath(folder: string): string {
  for (const name of swept.has(folder) ? [] : namesIn(folder)) {
    const owner = /^\.inlinetrace-(\d+)-\w+\.part$/.exec(name)?.[1];
    if (owner === undefined || (Number(owner) !== process.pid && existsSync(`/proc/${owner}`))) continue;
    try {
      // A newer one belongs to another of our threads, or to a process in another PID namespace.
      if (lstatSync(join(folder, name)).mtimeMs < performance.timeOrigin)
        rmSync(join(folder, name), { recursive: true });
    } catch {
      // It is another user's, or has just gone.
    }
  }
  swept.add(folder);
  return join(folder, `.inlinetrace-${process.pid}-${Math.random().toString(36).slice(2)}.part`);
}

/** Writes every file beside its place and renames them only once all are whole, so that a failure changes none. */
export function writeAtomically(files: ReadonlyMap<string, Uint8Array | string>): void {
  const staged = new Map<string, string>();
  let path = '';
  try {
    for (const [target, contents] of files) {
      path = target;
      const existing = statSync(path, { throwIfNoEntry: false });
      // A rename would replace /dev/null or a named pipe.
      if (existing !== undefined && !existing.isFile()) {
        writeFileSync(path, contents);
        continue;
      }
      // Through a symbolic link, it is the file that is replaced and not the link.
      if (existing !== undefined) path = realpathSync(path);
      const temporary = scratchPath(dirname(path));
      const descriptor = openSync(temporary, 'wx');
      staged.set(path, temporary);
      try {
        writeFileSync(descriptor, contents);
      } finally {
        closeSync(descriptor);
      }
    }
    for (const [target, temporary] of staged) {
      path = target;
      renameSync(temporary, target);
    }
  } catch (error) {
    for (const temporary of staged.values()) rmSync(temporary, { force: true });
    throw fileError(`write ${path}`, error);
  }
}

export function writeFileAtomically(path: string, contents: Uint8Array | string): void {
  writeAtomically(new Map([[path, contents]]));
}
