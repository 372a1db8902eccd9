// Takes each profile in a process of its own: naming its samples blocks for a while and takes memory that V8 would keep.

import { execFile } from 'node:child_process';
import { join } from 'node:path';
import type { RunRequest } from '../run/request';

const MOST_PROFILE_BYTES = 256 << 20;

export function takeProfile(request: RunRequest, signal: AbortSignal): Promise<Buffer> {
  const words = [join(__dirname, 'profile-process.js')];
  return new Promise((resolve, reject) => {
    const options = { encoding: 'buffer', maxBuffer: MOST_PROFILE_BYTES, signal } as const;
    const child = execFile(process.execPath, words, options, (error, stdout, stderr) =>
      error === null ? resolve(stdout) : reject(new Error(stderr.toString().trim() || error.message)),
    );
    // Not as an argument, since a store's URL may hold a password.
    child.stdin?.on('error', () => {}).end(JSON.stringify(request));
  });
}
