// Writes an image's files, without destroying blobs of the same names that another tool wrote.

import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { InlinetraceError } from '../src/base/error';
import { makeDirectory, readBytes, writeAtomically } from '../src/host/files';
import { readSitesHeader } from '../src/sites/stored/header';
import type { BlobDigest } from '../src/sites/stored/schema';

export interface Destination {
  readonly directory: string;
  readonly force: boolean;
}

/** The blobs that an earlier run wrote are those that its `.sites` vouches for. */
function earlierBlobs(sitesPath: string): readonly BlobDigest[] {
  try {
    return readSitesHeader(readBytes(sitesPath), sitesPath).blobs;
  } catch {
    return [];
  }
}

export function writeImageFiles(
  name: string,
  files: ReadonlyMap<string, Uint8Array>,
  { directory, force }: Destination,
): void {
  const ours = earlierBlobs(join(directory, `${name}.sites`));
  const writes = new Map([...files].map(([file, bytes]) => [join(directory, file), bytes]));
  const stale: string[] = [];
  for (const path of ['.BTF', '.BTF.inline', '.BTF.base']
    .map((suffix) => join(directory, name + suffix))
    .filter(existsSync)) {
    const present = readBytes(path);
    const wanted = writes.get(path);
    const isOurs = ours.some(({ size, crc }) => size === present.length && crc === crc32(present));
    if (wanted === undefined) {
      if (isOurs) stale.push(path);
    } else if (!isOurs && !force && !present.equals(wanted)) {
      throw new InlinetraceError(
        'io',
        `${path} exists, and btfgen did not write it. Choose another folder with -o, or replace it with --force.`,
      );
    }
  }
  makeDirectory(directory);
  writeAtomically(writes);
  for (const path of stale) rmSync(path, { force: true });
}
