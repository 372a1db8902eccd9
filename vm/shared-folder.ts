// The folder that the host and every guest can both write, at the same path. Temporary folders live in it.

import { lstatSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { InlinetraceError } from '../src/base/error';

/** QEMU's sockets are in this folder, and a socket's whole path must fit in 107 bytes. */
const LONGEST_PARENT = 40;

const owned = new Set<string>();

export function sharedFolder(): string {
  const user = process.getuid?.();
  const parent = realpathSync(tmpdir());
  const folder = join(parent.length <= LONGEST_PARENT ? parent : '/tmp', `inlinetrace-dev-${user}`);
  mkdirSync(folder, { recursive: true, mode: 0o755 });
  const status = lstatSync(folder);
  if (!status.isDirectory() || status.uid !== user) {
    throw new InlinetraceError('permission', `${folder} belongs to another user. Remove it, or set TMPDIR.`);
  }
  return folder;
}

/** Removes what killed processes left. A folder's name starts with its owner's process id. */
function sweep(root: string): void {
  for (const name of readdirSync(root)) {
    const owner = /^(\d+)-/.exec(name)?.[1];
    if (owner !== undefined && lstatSync(`/proc/${owner}`, { throwIfNoEntry: false }) === undefined) {
      removeFolder(join(root, name));
    }
  }
}

export function removeFolder(folder: string): void {
  try {
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  } catch {
    // A process is still writing there, or sweeping it too. The next sweep gets it.
  }
}

/** A new empty folder, removed when this process exits. */
export function temporaryFolder(label: string): string {
  const root = sharedFolder();
  if (owned.size === 0) {
    sweep(root);
    process.on('exit', () => owned.forEach(removeFolder));
  }
  const folder = mkdtempSync(join(root, `${process.pid}-${label}-`));
  owned.add(folder);
  return folder;
}
