// Our cache of metadata: one folder, an entry, for each build, under $XDG_CACHE_HOME.

import { accessSync, chmodSync, constants, mkdtempSync, rmSync, utimesSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { fileError, InlinetraceError } from '../../base/error';
import { makeDirectory, namesIn, statusOf } from '../../host/files';
import { isTrusted, requireTrusted } from '../../host/trust';
import { GENERATOR_REVISION } from '../../host/version';
import type { Note } from '../../sites/model';
import { diskFolder, type MetadataFolder, trustedFolder } from '../metadata-folder';
import type { CatalogOptions, GenerateJob, Machine } from '../options';
import { orSkip, skip } from '../skipped';

const OWNER_WRITES = 0o755;

function userCacheHome(): string {
  const configured = process.env.XDG_CACHE_HOME ?? '';
  if (isAbsolute(configured)) return configured;
  try {
    return join(homedir(), '.cache');
  } catch {
    // A container's user may have neither $HOME nor an entry in /etc/passwd.
    return '/var/cache';
  }
}

function temporaryFolder(): string {
  // Under sudo, $TMPDIR may be the invoking user's.
  const parent = isTrusted(tmpdir()) ? tmpdir() : '/tmp';
  try {
    requireTrusted(parent);
    const folder = mkdtempSync(join(parent, 'inlinetrace-'));
    process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
    return folder;
  } catch (error) {
    throw fileError(`create a cache, or a folder in ${parent}`, error);
  }
}

function canWrite(folder: string): boolean {
  try {
    requireTrusted(folder);
    makeDirectory(folder, OWNER_WRITES);
    accessSync(folder, constants.W_OK);
  } catch {
    return false;
  }
  // Again, for someone may have made the missing part first.
  return isTrusted(folder);
}

/** Eviction goes by this time. */
function markUsed(entry: string): void {
  try {
    utimesSync(entry, new Date(), new Date());
  } catch {
    // A cache that we can only read is not ours to evict from.
  }
}

export class Cache {
  /** For each key, one in each home. Under sudo the first home is often the invoking user's, which root must not use. */
  private readonly entries: string[][];
  private target: string | undefined;

  /** The entries of all `keys` are read, and only the first is written. What is passed over is added to `notes`. */
  constructor(
    keys: readonly string[],
    private readonly options: CatalogOptions,
    machine: Pick<Machine, 'root'>,
    private readonly notes: Note[],
  ) {
    const homes = [userCacheHome(), join(machine.root, 'var/cache')];
    const edition = `${options.generator.version}-${GENERATOR_REVISION}`;
    this.entries = keys.map((key) => homes.map((home) => join(home, 'inlinetrace', edition, key)));
  }

  /** The entries that exist and may be believed, as they are now. */
  folders(): MetadataFolder[] {
    const paths = new Set([this.target ?? [], ...this.entries].flat());
    const folders = [...paths].flatMap((path) => orSkip(this.notes, () => trustedFolder(path)) ?? []);
    for (const { place } of folders) markUsed(place);
    return folders;
  }

  /** Gives `work` the folder that new files go into, and afterwards brings the cache back within its bound. */
  async write<Result>(work: (folder: string) => Promise<Result>): Promise<Result> {
    const { cacheBound, evict } = await import('./eviction');
    const bound = cacheBound();
    const [own] = this.entries;
    if (this.target === undefined || !canWrite(this.target)) this.target = own.find(canWrite);
    if (this.target === undefined) {
      const text = `${own[0]} cannot be used, so the metadata is made anew on every run. Set XDG_CACHE_HOME.`;
      this.notes.push({ code: 'no-cache', text });
      this.target = temporaryFolder();
    }
    const folder = this.target;
    try {
      return await work(folder);
    } finally {
      // With a lax umask, root would refuse on the next run what it has just written.
      for (const file of namesIn(folder).filter((name) => !name.startsWith('.'))) {
        const mode = Number(statusOf(join(folder, file))?.mode ?? 0);
        if ((mode & 0o022) !== 0) chmodSync(join(folder, file), mode & OWNER_WRITES);
      }
      if (own.includes(folder)) evict(folder, bound);
    }
  }

  /** Runs btfgen into the cache. */
  async generate(step: string, job: Omit<GenerateJob, 'outputDirectory' | 'onProgress'>): Promise<MetadataFolder> {
    if (this.options.readyOnly) throw new InlinetraceError('not-found', 'The metadata has not been generated yet.');
    const onProgress = (fraction: number): void => this.options.onProgress?.(step, fraction);
    return this.write(async (outputDirectory) => {
      onProgress(0);
      const result = await this.options.generator
        .run({ ...job, outputDirectory, onProgress })
        .finally(() => onProgress(1));
      for (const { error } of result?.failures ?? []) skip(this.notes, error);
      const folder = diskFolder(outputDirectory);
      if (folder !== null) return folder;
      throw new InlinetraceError('io', `${outputDirectory} was removed while in use. Try again.`);
    });
  }
}
