// Our cache of generated metadata: one folder for each build ID, under $XDG_CACHE_HOME.

import {
  accessSync,
  chmodSync,
  constants,
  createReadStream,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  statSync,
} from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { fileError, InlinetraceError } from '../../base/error';
import type { Note } from '../../sites/model';
import { diskFolder, type MetadataFolder } from '../metadata-folder';
import type { CatalogOptions, GenerateJob, Machine } from '../options';
import { requireTrusted } from '../trust';

const OWNER_WRITES = 0o755;
const MAX_KEY_LENGTH = 128;

/** Records, once, why something was passed over. */
export function skip(notes: Note[], text: string): null {
  if (!notes.some((note) => note.text === text)) notes.push({ code: 'metadata-skipped', text });
  return null;
}

/** What `attempt` returns, or null with a note if it fails for a reason that leaves other places worth trying. */
export function orSkip<Result>(notes: Note[], attempt: () => Result | null): Result | null {
  try {
    return attempt();
  } catch (error) {
    if (!(error instanceof InlinetraceError)) throw error;
    return skip(notes, error.message);
  }
}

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
  let folder: string;
  try {
    folder = mkdtempSync(join(tmpdir(), 'inlinetrace-'));
  } catch (error) {
    throw fileError(`create a cache, or a folder in ${tmpdir()}`, error);
  }
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The build ID, or for a file without one a hash of its bytes. */
export async function cacheKeyOf(path: string, buildId: string | null): Promise<string> {
  if (buildId !== null) return buildId.slice(0, MAX_KEY_LENGTH);
  const hash = (await import('node:crypto')).createHash('sha256');
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return `sha256-${hash.digest('hex')}`;
}

export class Cache {
  /** Under sudo, the first is often the invoking user's, which root must not use. */
  private readonly folders: string[];
  private target: string | undefined;

  /** `key` is a build ID. What is passed over, and why, is added to `notes`. */
  constructor(
    key: string,
    private readonly options: CatalogOptions,
    machine: Machine,
    private readonly notes: Note[],
  ) {
    const homes = [userCacheHome(), join(machine.root, 'var/cache')];
    this.folders = homes.map((home) => join(home, 'inlinetrace', options.generator.version, key));
  }

  /** The folders that exist and may be believed, as they are now. */
  stores(): MetadataFolder[] {
    const folders = new Set([...(this.target === undefined ? [] : [this.target]), ...this.folders]);
    return [...folders].flatMap((folder) => orSkip(this.notes, () => trustedStore(folder)) ?? []);
  }

  /** The folder that new files go into. */
  writable(): string {
    this.target ??= this.folders.find(canWrite);
    if (this.target === undefined) {
      const text = `${this.folders[0]} cannot be used, so the metadata is made anew on every run. Set XDG_CACHE_HOME.`;
      this.notes.push({ code: 'no-cache', text });
      this.target = temporaryFolder();
    }
    return this.target;
  }

  /** Runs btfgen into the cache. */
  async generate(step: string, job: Omit<GenerateJob, 'outputDirectory' | 'onProgress'>): Promise<MetadataFolder> {
    if (this.options.readyOnly) throw new InlinetraceError('not-found', 'The metadata has not been generated yet.');
    const outputDirectory = this.writable();
    const onProgress = (fraction: number): void => this.options.onProgress?.(step, fraction);
    onProgress(0);
    try {
      const result = await this.options.generator.run({ ...job, outputDirectory, onProgress });
      for (const { error } of result?.failures ?? []) skip(this.notes, error);
    } finally {
      onProgress(1);
    }
    // With a lax umask, root would refuse on the next run what it has just written.
    for (const file of readdirSync(outputDirectory)) {
      const path = join(outputDirectory, file);
      const mode = statSync(path, { throwIfNoEntry: false })?.mode ?? 0;
      if ((mode & 0o022) !== 0 && !file.startsWith('.')) chmodSync(path, mode & OWNER_WRITES);
    }
    const store = diskFolder(outputDirectory);
    if (store === null) throw new InlinetraceError('io', `${outputDirectory} was removed while in use. Try again.`);
    return store;
  }
}

/** A folder that was found, not named. Null if it does not exist. */
export function trustedStore(folder: string): MetadataFolder | null {
  const store = diskFolder(folder, requireTrusted);
  if (store !== null) requireTrusted(folder);
  return store;
}

function canWrite(folder: string): boolean {
  try {
    requireTrusted(folder);
    mkdirSync(folder, { recursive: true, mode: OWNER_WRITES });
    // Again, for someone may have made the missing part first.
    requireTrusted(folder);
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
