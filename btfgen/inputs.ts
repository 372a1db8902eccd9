// The files that the command line names: folders of modules, and base BTF.

import { readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileError, InlinetraceError } from '../src/base/error';
import { compareText } from '../src/base/text';
import { Btf } from '../src/btf/btf';
import { isElf } from '../src/elf/elf-file';
import { withElf } from '../src/host/elf-source';
import { readBytes, readHead } from '../src/host/files';

const MODULE_FILE = /\.ko(\.(xz|zst|gz|debug))?$/;

export function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch (error) {
    throw fileError(`open ${path}`, error);
  }
}

/** Links to folders are not followed: `build` and `source` in a module tree lead to a whole kernel. */
function modulesBelow(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true })
      .sort((left, right) => compareText(left.name, right.name))
      .flatMap((entry) => {
        const path = join(folder, entry.name);
        return entry.isDirectory() ? modulesBelow(path) : MODULE_FILE.test(entry.name) ? [path] : [];
      });
  } catch (error) {
    throw fileError(`read the folder ${folder}`, error);
  }
}

export function expandModules(paths: readonly string[]): string[] {
  const modules = paths.flatMap((path) => {
    if (!isFolder(path)) return [path];
    const found = modulesBelow(path);
    if (found.length === 0)
      throw new InlinetraceError('not-found', `There is no module (*.ko) below ${path}. Check the path.`);
    return found;
  });
  const byFile = new Map<string, string>();
  for (const path of modules) if (!byFile.has(resolve(path))) byFile.set(resolve(path), path);
  // A debug file beside its module is read with that module, and is no second one.
  for (const file of byFile.keys()) byFile.delete(`${file.replace(/\.(xz|zst|gz)$/, '')}.debug`);
  return [...byFile.values()];
}

/** The name that kbuild gives the module in a file. */
export function moduleNameOf(path: string): string {
  return path
    .slice(path.lastIndexOf('/') + 1)
    .replace(MODULE_FILE, '')
    .replaceAll('-', '_');
}

export function namesakeText(path: string, kept: string): string {
  return `${path} is left out, because ${kept} has the same module name. Give only the one that is loaded.`;
}

/** A raw BTF file, or the `.BTF` section of an ELF file. */
export function readBase(path: string): Btf {
  if (!isElf(readHead(path, 4))) return new Btf(readBytes(path), path);
  return withElf(path, (elf) => {
    const section = elf.section('.BTF');
    if (section === null)
      throw new InlinetraceError('not-found', `${path} has no .BTF section. Give --base a file that has BTF.`);
    return new Btf(elf.read(section), path);
  });
}
