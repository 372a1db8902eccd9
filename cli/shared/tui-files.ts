// Finding source code, and saving a result from the TUI.

import { existsSync, statSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { fileError, InlinetraceError } from '../../src/base/error';
import type { Profile } from '../../src/counts/profile';
import { tryReadText, writeFileAtomically } from '../../src/host/files';
import { formatOfName, renderProfile } from '../../src/report/formats';
import type { SourceFinder } from '../../src/report/source';
import type { Files } from '../../src/tui/app';

/** Above the largest generated header of a kernel, and SQLite's one file. */
const LARGEST_SOURCE = 32 << 20;

export function checkSourceDirectory(directory: string | undefined): void {
  if (directory === undefined) return;
  try {
    if (statSync(directory).isDirectory()) return;
  } catch (error) {
    throw fileError(`read the source tree ${directory}`, error);
  }
  throw new InlinetraceError('usage', `${directory} is not a folder. Give --source the top of the source tree.`);
}

/** The name comes from metadata or a saved result, so it may well be that of a pipe or a device. */
function readSourceFile(path: string): string[] | null {
  try {
    const status = statSync(path);
    return status.isFile() && status.size <= LARGEST_SOURCE ? (tryReadText(path)?.split(/\r?\n/) ?? null) : null;
  } catch {
    return null;
  }
}

/** A path from the build machine may lie under `directory` with any number of its leading folders gone. */
function candidatePaths(file: string, directory: string | undefined, kernel: string): string[] {
  const parts = file.split('/').filter((part) => part !== '' && part !== '.' && part !== '..');
  const isRelocatable = isAbsolute(file) || file.startsWith('..');
  const endings = (isRelocatable ? parts : ['']).map((_, index) => parts.slice(index).join('/'));
  if (directory !== undefined) return endings.map((ending) => join(directory, ending));
  if (isAbsolute(file)) return [file];
  return [`/lib/modules/${kernel}/source`, `/lib/modules/${kernel}/build`, '.'].map((root) => join(root, file));
}

export function sourceFinder(directory: string | undefined, kernel: string): SourceFinder {
  const found = new Map<string, ReturnType<SourceFinder>>();
  return (file) => {
    if (!found.has(file)) {
      found.set(file, null);
      for (const path of candidatePaths(file, directory, kernel)) {
        const lines = readSourceFile(path);
        if (lines === null) continue;
        found.set(file, { path, lines });
        break;
      }
    }
    return found.get(file) ?? null;
  };
}

export function tuiFiles(sourceDirectory: string | undefined, kernel: string): Files {
  const readSource = sourceFinder(sourceDirectory, kernel);
  return {
    readSource,
    exists: existsSync,
    async save(profile: Profile, path: string): Promise<string> {
      const format = formatOfName(path) ?? 'json';
      writeFileAtomically(path, await renderProfile(profile, format, true, readSource));
      return format;
    },
  };
}
