// Keeps the cache within its bound, by removing the entries that were used longest ago. Other versions' count too.

import { lstatSync, rmdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { InlinetraceError } from '../../base/error';
import { namesIn } from '../../host/files';
import { isTrusted } from '../../host/trust';

const DEFAULT_MEBIBYTES = '1024';
/** Another run may be writing an entry this fresh, or be about to open its modules. */
const IN_USE_MILLISECONDS = 5 * 60_000;

/** In bytes. */
export function cacheBound(): number {
  const text = process.env.INLINETRACE_CACHE_MIB?.trim() || DEFAULT_MEBIBYTES;
  if (/^\d+$/.test(text)) return Number(text) * 2 ** 20;
  throw new InlinetraceError('usage', `INLINETRACE_CACHE_MIB is '${text}'. Give a whole number of mebibytes.`);
}

const linkStatus = (path: string) => lstatSync(path, { throwIfNoEntry: false });

/** Links are not followed, so nothing outside the cache is counted or removed. */
function below(path: string): string[] {
  return linkStatus(path)?.isDirectory() ? namesIn(path).map((name) => join(path, name)) : [];
}

function bytesOf(path: string): number {
  return below(path).reduce((sum, each) => sum + bytesOf(each), linkStatus(path)?.size ?? 0);
}

/** `written` is the entry that has just been written, or that a failure has left empty. */
export function evict(written: string, bound: number): void {
  try {
    if (namesIn(written).length === 0) rmdirSync(written);
    const entries = namesIn(join(written, '../..'))
      .flatMap((edition) => below(join(written, '../..', edition)))
      .map((path) => ({ path, used: linkStatus(path)?.mtimeMs ?? 0, bytes: bytesOf(path) }))
      .sort((left, right) => left.used - right.used);
    let total = entries.reduce((sum, { bytes }) => sum + bytes, 0);
    for (const { path, used, bytes } of entries) {
      if (total <= bound || used > Date.now() - IN_USE_MILLISECONDS) break;
      if (path === written || !isTrusted(path)) continue;
      rmSync(path, { recursive: true, force: true });
      total -= bytes;
    }
  } catch {
    // Another run is at the same work, or the entry is not ours. The metadata is there all the same.
  }
}
