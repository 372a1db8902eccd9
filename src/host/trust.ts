// Metadata says where root puts probes and which memory they read. So root takes none that it merely found
// if another user could have written it.

import { lstatSync, readlinkSync, type Stats } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { fileError, InlinetraceError } from '../base/error';

const WRITABLE_BY_OTHERS = 0o022;
const STICKY = 0o1000;
const MAX_LINKS = 40;

const isThroughProc = (path: string): boolean => path.startsWith('/proc/');

function weakness(path: string, status: Stats): string | null {
  if (status.uid !== 0) return `${path} belongs to user ${status.uid}`;
  // In a sticky folder such as /tmp, others can add entries but cannot replace root's.
  const isShielded = status.isSymbolicLink() || (status.isDirectory() && (status.mode & STICKY) !== 0);
  return isShielded || (status.mode & WRITABLE_BY_OTHERS) === 0 ? null : `other users can write ${path}`;
}

/**
 * Why someone other than root could decide what is read at `path`, or null. Every folder and link on the way counts,
 * so a null stays true between this check and the read. Of a path that does not exist, the part that does is judged.
 */
export function foreignControl(path: string): string | null {
  const remaining = resolve(path).split('/');
  let folder = '/';
  for (let links = 0; remaining.length > 0; ) {
    const name = remaining.shift() ?? '';
    const current = name === '..' ? dirname(folder) : join(folder, name);
    // A link there leads into a process's own view of the files, which its text does not show.
    if (isThroughProc(current)) return `${path} is reached through a process`;
    const status = lstatSync(current, { throwIfNoEntry: false });
    if (status === undefined) return null;
    const problem = weakness(current, status);
    if (problem !== null) return problem;
    if (!status.isSymbolicLink()) folder = current;
    else if (++links > MAX_LINKS) return `${current} is a loop of links`;
    else {
      const target = readlinkSync(current);
      remaining.unshift(...target.split('/'));
      if (isAbsolute(target)) folder = '/';
    }
  }
  return null;
}

/** Throws if we are root and `path` is not root's alone. Never applied to what the command line names. */
export function requireTrusted(path: string): void {
  if (process.geteuid?.() !== 0) return;
  let problem: string | null;
  try {
    problem = foreignControl(path);
  } catch (error) {
    throw fileError(`examine ${path}`, error);
  }
  if (problem === null) return;
  throw new InlinetraceError(
    'permission',
    `${path} is not trusted, because ${problem}. Make it root's alone, or name the metadata with --btf or -k.`,
  );
}

export function isTrusted(path: string): boolean {
  try {
    requireTrusted(path);
    return true;
  } catch {
    return false;
  }
}

/**
 * For a file that was found by way of `named`: a debug file, dwz's shared file, split DWARF. If another user or a
 * container controls `named`, naming it has accepted that, and the cache keeps the result for that file alone.
 */
export function requireTrustedBeside(path: string, named: string): void {
  if (isThroughProc(named) ? !isThroughProc(path) : isTrusted(named)) requireTrusted(path);
}
