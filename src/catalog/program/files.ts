// From `-x BINARY` and `libname:` to files. A uprobe belongs to an inode, so with a process or a command the file
// has to be the very one that it runs: a copy, or a newer build at the same path, would count a silent 0.

import { realpathSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { InlinetraceError } from '../../base/error';
import { someOf } from '../../base/text';
import { elfFacts } from '../../host/debug-files';
import { statusOf } from '../../host/files';
import { executableOf, findCommand, installedLibraries, startupLibraries } from '../../host/loader';
import { codeMappings, isSameFile, pathToMapped } from '../../host/mappings';
import type { Note } from '../../sites/model';
import { qualifierMatcher } from '../../sites/names';
import { isElfFile } from '../metadata-folder';
import type { CatalogOptions } from '../options';
import { orSkip } from '../skipped';

export interface ProgramFile {
  /** What reports call it. */
  readonly name: string;
  /** Absolute, as the traced process sees it. */
  readonly path: string;
  /** The folder at which that process's paths start. */
  readonly root: string;
  /** Opens the very file, also where `path` does not. */
  readonly access: string;
  /** Another file of the same build that the user named, and which may have the DWARF that this one lacks. */
  readonly twin?: string;
}

/** Whether `libc`, `libc.so` or `libc.so.6` was written for the file `libc.so.6`, or `libc` for `libc-2.31.so`. */
export function namesFile(qualifier: string, file: string): boolean {
  const matches = qualifierMatcher(qualifier);
  const versions = [...file.matchAll(/\.so\b|(?<=\.so[.\d]*)\.\d+/g)].map(({ index, 0: part }) => index + part.length);
  const stem = file.replace(/\.so\b.*/, '');
  const unversioned = stem === file ? [] : [stem, stem.replace(/-[\d.]+$/, '')];
  return [file, ...versions.map((end) => file.slice(0, end)), ...unversioned].some(matches);
}

function fileAt(path: string): ProgramFile {
  return { name: basename(path), path: resolve(path), root: '/', access: resolve(path) };
}

function filesOfProcess(pid: number): ProgramFile[] {
  const mappings = codeMappings(pid);
  if (mappings === null) {
    throw new InlinetraceError('not-found', `There is no process ${pid}. Check the ID; it may have exited.`);
  }
  const files: ProgramFile[] = [];
  for (const mapping of mappings) {
    const { task, path } = mapping;
    const access = pathToMapped(mapping);
    if (access === null || files.some((file) => file.path === path && isSameFile(file.access, access))) continue;
    const file = { name: basename(path), path, root: access === path ? '/' : `${task}/root`, access };
    if (isSameFile(access, `${task}/exe`)) files.unshift(file);
    else files.push(file);
  }
  return files;
}

function librariesOf(executable: string): ProgramFile[] {
  return startupLibraries(executable).map(fileAt);
}

function buildIdAt(path: string): string | null {
  return orSkip([], () => (isElfFile(path) ? elfFacts(path).buildId : null));
}

/** The files of one run. What the user should know about the choices is added to `notes`. */
export class ProgramFiles {
  private known: ProgramFile[] | null = null;
  private readonly executable: string | null;

  constructor(
    private readonly options: Pick<CatalogOptions, 'binary' | 'pid' | 'command'>,
    private readonly notes: Note[],
  ) {
    this.executable = options.command?.length ? executableOf(options.command[0]) : null;
  }

  /** What the process has loaded, or the command will at its start; the executable first. */
  loaded(): ProgramFile[] {
    const { executable, options } = this;
    if (options.pid !== undefined) this.known ??= filesOfProcess(options.pid);
    else this.known ??= executable === null ? [] : [fileAt(executable), ...librariesOf(executable)];
    return this.known;
  }

  /** The file of `-x`, or without it the executable of the process or command. */
  main(): ProgramFile {
    const { binary } = this.options;
    const file = binary === undefined ? this.loaded()[0] : this.fromWord(binary);
    if (file !== undefined) return file;
    throw new InlinetraceError(
      'usage',
      'A pattern names no library, and there is no program to look for it in. Give one with -x.',
    );
  }

  /** What `qualifier:` stands for. Throws if that is nothing. */
  named(qualifier: string): ProgramFile[] {
    if (qualifier.includes('/')) return [this.fromWord(qualifier)];
    const { binary, pid } = this.options;
    const own = binary === undefined ? [] : [this.main()];
    const matching = (files: ProgramFile[]): ProgramFile[] => files.filter(({ name }) => namesFile(qualifier, name));
    const known = [...own, ...this.loaded()];
    if (matching(known).length > 0) return matching(known);
    // A command may be a wrapper (env, make) round the program of -x. Either may open a library later.
    const later =
      pid !== undefined
        ? []
        : [...matching(own.flatMap(({ access }) => librariesOf(access))), ...this.installed(qualifier)];
    if (later.length > 0) return later.slice(0, 1);
    const names = someOf([...new Set(known.map(({ name }) => name))]);
    const cause =
      pid === undefined
        ? `No library '${qualifier}' is installed${names && `, or among ${names}`}`
        : `Process ${pid} has not loaded '${qualifier}'${names && `, only ${names}`}`;
    throw new InlinetraceError('not-found', `${cause}. Give its file with -x, or its path before the colon.`);
  }

  private installed(qualifier: string): ProgramFile[] {
    // A development package's libc.so is a linker script.
    const path = installedLibraries().find((each) => namesFile(qualifier, basename(each)) && buildIdAt(each) !== null);
    return path === undefined ? [] : [fileAt(path)];
  }

  /** A path, or else the name of something that is loaded, on PATH or an installed library. */
  private fromWord(word: string): ProgramFile {
    const status = statusOf(word);
    if (word.includes('/') || status?.isFile()) return this.asLoaded(fileAt(word));
    const loaded = this.loaded().find(({ name }) => namesFile(word, name));
    const command = findCommand(word);
    return loaded ?? this.asLoaded(command === null ? (this.installed(word)[0] ?? fileAt(word)) : fileAt(command));
  }

  /** The process's or command's own instance of the file. */
  private asLoaded(given: ProgramFile): ProgramFile {
    const { pid } = this.options;
    if (this.executable !== null && isSameFile(this.executable, given.access)) return given;
    const loaded = this.loaded();
    if (loaded.some(({ access }) => isSameFile(access, given.access))) return given;
    const exists = statusOf(given.access) !== null;
    const buildId = exists && loaded.length > 0 ? buildIdAt(given.access) : null;
    const copy = loaded.find(({ access }) => buildId !== null && buildIdAt(access) === buildId);
    if (copy !== undefined) return { ...copy, twin: given.access };
    if (pid === undefined) return given;

    const paths = [given.path, exists ? realpathSync(given.path) : given.path];
    const older = loaded.find(({ path }) => paths.includes(path));
    if (older !== undefined) {
      const text = `${given.path} is not the file that process ${pid} loaded from that path, so the loaded one is traced.`;
      if (exists && !this.notes.some((note) => note.text === text)) this.notes.push({ code: 'other-file', text });
      return older;
    }
    const namesake = loaded.find(({ name }) => name === given.name);
    if (namesake === undefined) return given;
    throw new InlinetraceError(
      'mismatch',
      `Process ${pid} runs ${namesake.path}, which is not the same build as ${given.path}. Give that path with -x.`,
    );
  }
}
