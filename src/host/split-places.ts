// Where the files of split DWARF may be: where the compiler wrote them, or beside a program that was moved with them.

import { readlinkSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { fileError } from '../base/error';
import { DEBUG_ROOT, ownRealPath } from './debug-files';

const THROUGH_PROCESS = /^(\/proc\/\d+(?:\/task\/\d+)?)\/(?:root(\/.*)|exe|map_files\/.*)$/s;

/** A file's path as its process sees it, and the folder at which that process's paths start. */
function homesOf(file: string): { root: string; path: string }[] {
  const [, task, below] = THROUGH_PROCESS.exec(file) ?? [];
  if (task === undefined) return [resolve(file), ownRealPath(file)].map((path) => ({ root: '/', path }));
  try {
    return [{ root: `${task}/root`, path: below ?? readlinkSync(file).replace(/ \(deleted\)$/, '') }];
  } catch (error) {
    throw fileError(`read the link ${file}`, error);
  }
}

export class SplitPlaces {
  readonly packages: readonly string[];
  private readonly homes: readonly { root: string; path: string }[];

  /** `files` are a program and its debug file. */
  constructor(files: readonly string[]) {
    this.homes = [...new Set(files)].flatMap(homesOf);
    const packages = this.homes.flatMap(({ root, path }) => {
      const name = `${path.replace(/\.(xz|zst|gz|debug)$/, '')}.dwp`;
      return [join(root, name), join(root, `${path}.dwp`), join(root, DEBUG_ROOT, name)];
    });
    this.packages = [...new Set(packages)];
  }

  /** The likeliest first. `path` is as the compiler recorded it, which ran in `directory`. */
  objects({ path, directory }: { path: string; directory: string }): Set<string> {
    const recorded = isAbsolute(path) ? path : join(directory, path);
    const candidates = this.homes.flatMap(({ root, path: file }) => {
      const folder = dirname(file);
      const found = [resolve(folder, recorded), join(folder, basename(path))];
      // In a build tree that was moved, a module lies some folders below the one that the compiler ran in.
      for (let above = folder; !isAbsolute(path); above = dirname(above)) {
        found.push(resolve(above, path), resolve(above, recorded));
        if (above === '/') break;
      }
      return found.map((each) => join(root, each));
    });
    return new Set(candidates);
  }
}
