// Whole-file reads and atomic writes, with errors that name the file.

import {
  closeSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileError } from '../base/error';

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
    return head.subarray(0, readSync(descriptor, head));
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

export function makeDirectory(path: string): void {
  try {
    mkdirSync(path, { recursive: true });
  } catch (error) {
    throw fileError(`create the folder ${path}`, error);
  }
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
      const temporary = join(dirname(path), `.${basename(path)}.${process.pid}.${Math.random().toString(36).slice(2)}`);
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
