// Fetches files by build ID with elfutils' debuginfod-find, which knows $DEBUGINFOD_URLS and the variables beside it.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { errnoOf, InlinetraceError, messageOf } from '../../base/error';
import { debugAltLinkOf } from '../../elf/notes';
import { elfFacts, findSupplementaryFile } from '../../host/debug-files';
import { withElf } from '../../host/elf-source';
import { makeDirectory, scratchPath } from '../../host/files';
import type { CatalogOptions } from '../options';
import { orSkip } from '../skipped';
import type { Cache } from './cache';

/** Several times the largest vmlinux, and short of filling a disk. */
const DEFAULT_MAX_BYTES = 8 * 2 ** 30;
/** The elfutils 0.N that began to check signatures. Earlier ones take `ima:enforcing` for a server that is down. */
const FIRST_WITH_SIGNATURES = 192;

export type Download = (artifact: 'debuginfo' | 'executable', buildId: string) => Promise<string>;

export function hasDebuginfod({ readyOnly }: CatalogOptions): boolean {
  return !readyOnly && Boolean(process.env.DEBUGINFOD_URLS?.trim());
}

/** Its standard output. Its other lines can hold a URL's password, so only numbers and the verdict are taken from them. */
async function runClient(args: string[], folder: string, onProgress?: (fraction: number) => void): Promise<string> {
  // Its own cache may be another user's under sudo, and would keep every download.
  const settings = { DEBUGINFOD_CACHE_PATH: folder, DEBUGINFOD_PROGRESS: '1', DEBUGINFOD_VERBOSE: undefined };
  // The server answers a path that begins with two slashes with its front page.
  const DEBUGINFOD_URLS = process.env.DEBUGINFOD_URLS?.replace(/\/+(?=\s|$)/g, '');
  const env = { DEBUGINFOD_MAXSIZE: String(DEFAULT_MAX_BYTES), ...process.env, ...settings, DEBUGINFOD_URLS };
  const child = spawn('debuginfod-find', args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  const stop = (): boolean => child.kill();
  process.once('exit', stop);
  let verdict = 'debuginfod-find failed';
  createInterface(child.stderr).on('line', (line) => {
    verdict = /Server query failed: ([\w ]+)$/.exec(line)?.[1] ?? verdict;
    const [, done, size] = / (\d+)\/(\d+)$/.exec(line)?.map(Number) ?? [];
    if (done < size) onProgress?.(done / size);
  });
  try {
    const [[status], output] = await Promise.all([once(child, 'close'), child.stdout.toArray()]);
    if (status === 0) return Buffer.concat(output).toString().trimEnd();
  } catch (error) {
    const isMissing = errnoOf(error) === 'ENOENT';
    verdict = isMissing
      ? 'debuginfod-find is missing: install debuginfod, or elfutils-debuginfod-client'
      : messageOf(error);
  } finally {
    process.off('exit', stop);
  }
  throw new Error(verdict);
}

async function fetchFile(artifact: string, buildId: string, folder: string, options: CatalogOptions): Promise<string> {
  const onProgress = (fraction: number): void =>
    options.onProgress?.(`Asking debuginfod for the ${artifact} file`, fraction);
  onProgress(0);
  try {
    if (process.env.DEBUGINFOD_URLS?.includes('ima:enforcing')) {
      const version = /\b0\.(\d+)/.exec(await runClient(['--version'], folder))?.[1];
      if (Number(version) < FIRST_WITH_SIGNATURES)
        throw new Error(`ima:enforcing needs elfutils 0.${FIRST_WITH_SIGNATURES}, and this is 0.${version}`);
    }
    const path = await runClient([artifact, buildId], folder, onProgress);
    if (orSkip([], () => elfFacts(path).buildId) === buildId) return path;
    throw new Error('it sent a file that does not have that build ID');
  } catch (error) {
    throw new InlinetraceError(
      'not-found',
      `debuginfod gave no ${artifact} file for ${buildId} (${messageOf(error)}).`,
    );
  } finally {
    onProgress(1);
  }
}

/** The files last as long as `use` runs. A debug file comes with the file that dwz made it share. */
export function withDownloads<Result>(
  cache: Cache,
  options: CatalogOptions,
  use: (download: Download) => Promise<Result>,
): Promise<Result> {
  return cache.write(async (entry) => {
    const folder = scratchPath(entry);
    makeDirectory(folder, 0o700);
    const discard = (): void => rmSync(folder, { recursive: true, force: true });
    process.once('exit', discard);
    return use(async (artifact, buildId) => {
      const path = await fetchFile(artifact, buildId, folder, options);
      const shared = withElf(path, (elf) =>
        orSkip([], () => findSupplementaryFile(elf)) ? null : debugAltLinkOf(elf),
      );
      if (shared !== null) await fetchFile('debuginfo', shared.buildId, folder, options);
      return path;
    }).finally(() => {
      process.off('exit', discard);
      discard();
    });
  });
}
