// What an entry of the cache is called, which decides who is served from it. Anyone can give a file any build ID and
// any checksum. So what comes of a file that another user or a container controls is kept for that one file.

import { dirname } from 'node:path';
import { stampOf, tryReadText } from '../../host/files';
import { isTrusted } from '../../host/trust';

/** A key must fit in a file name. */
export const MAX_BUILD_ID_DIGITS = 128;

export function shortHash(...facts: readonly unknown[]): string {
  const { createHash } = require('node:crypto') as typeof import('node:crypto');
  return createHash('sha256').update(JSON.stringify(facts)).digest('hex').slice(0, 32);
}

/**
 * The keys for metadata that is made from `files`. `path` and `root` say where the first of them lies, and so where its
 * debug files are looked for: a hard link or a mount shows one inode beside other ones.
 */
export function cacheKeys(build: string, files: readonly string[], path: string, root = '/'): string[] {
  if (files.every(isTrusted)) return [build];
  const view = root === '/' ? null : [stampOf(root), tryReadText(`${dirname(root)}/mountinfo`)];
  return [`${build}-only-${shortHash(files.map(stampOf), path, view)}`, build];
}
