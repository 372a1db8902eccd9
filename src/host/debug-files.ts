// Finds the files into which distributions move debug info: by build ID, by `.gnu_debuglink`, and dwz's shared file.

import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { crc32 } from 'node:zlib';
import { Cursor } from '../base/cursor';
import { InlinetraceError } from '../base/error';
import type { ElfFile } from '../elf/elf-file';
import { buildIdOf, debugAltLinkOf, debugLinkOf } from '../elf/notes';
import { sectionContents, withElf } from './elf-source';
import { readBytes, statusOf } from './files';
import { requireTrustedBeside } from './trust';

export const DEBUG_ROOT = '/usr/lib/debug';

export function hasDebugInfo(elf: ElfFile): boolean {
  return (elf.section('.debug_info') ?? elf.section('.zdebug_info')) !== null;
}

export interface ElfFacts {
  readonly buildId: string | null;
  readonly hasDwarf: boolean;
  /** False for a separate debug file, whose code sections are empty. */
  readonly hasCode: boolean;
}

export function elfFacts(path: string): ElfFacts {
  return withElf(path, (elf) => ({
    buildId: buildIdOf(elf),
    hasDwarf: hasDebugInfo(elf),
    hasCode: elf.section('.text') !== null,
  }));
}

function byBuildId(buildId: string): string {
  return join(DEBUG_ROOT, '.build-id', buildId.slice(0, 2), `${buildId.slice(2)}.debug`);
}

/** Links below /proc lead into other mount namespaces, and resolving them would give a path of ours. */
export function ownRealPath(path: string): string {
  return path.startsWith('/proc/') || !existsSync(path) ? resolve(path) : realpathSync(path);
}

/** `.debug_sup`, the standard's form of dwz's link (`dwz -5`). Both files have one, with a checksum for a build ID. */
function supplementLinkOf(elf: ElfFile, ofSharedFile: boolean): { path: string; buildId: string } | null {
  const section = elf.section('.debug_sup');
  if (section === null) return null;
  const cursor = new Cursor(sectionContents(elf, section), elf.origin(section.name));
  if (cursor.u16() !== 5) throw cursor.error('the version is not 5', 0);
  if ((cursor.u8() !== 0) !== ofSharedFile) return null;
  return { path: cursor.string(), buildId: cursor.take(cursor.uleb()).toString('hex') };
}

function hasBuildId(path: string, buildId: string): boolean {
  return (
    statusOf(path)?.isFile() === true &&
    withElf(
      path,
      (elf) =>
        (supplementLinkOf(elf, true)?.buildId ?? buildIdOf(elf)) === buildId &&
        elf.sections.some(({ name }) => /^\.z?debug_/.test(name)),
    )
  );
}

/** A debug file that provably belongs to `elf`, or null. `root` is the root of the mount namespace that `elf` is from. */
export function findDebugFile(elf: ElfFile, root = '/'): string | null {
  const buildId = buildIdOf(elf);
  const link = debugLinkOf(elf);
  const candidates = buildId === null ? [] : [byBuildId(buildId)];
  for (const path of new Set([resolve(elf.name), root === '/' ? ownRealPath(elf.name) : resolve(elf.name)])) {
    const folder = dirname(path);
    if (link !== null)
      candidates.push(join(folder, link.name), join(folder, '.debug', link.name), join(DEBUG_ROOT, folder, link.name));
    const unpacked = path.replace(/\.(xz|zst|gz)$/, '');
    candidates.push(`${unpacked}.debug`, join(DEBUG_ROOT, unpacked), join(DEBUG_ROOT, `${unpacked}.debug`));
  }
  const belongs = (path: string): boolean =>
    buildId === null
      ? link !== null && statusOf(path)?.isFile() === true && crc32(readBytes(path)) === link.crc
      : hasBuildId(path, buildId);
  const found = candidates.map((path) => join(root, path)).find(belongs) ?? null;
  if (found !== null) requireTrustedBeside(found, join(root, elf.name));
  return found;
}

/** Null when `elf` was not processed by dwz with a shared file. */
export function findSupplementaryFile(elf: ElfFile): string | null {
  const link = debugAltLinkOf(elf) ?? supplementLinkOf(elf, false);
  if (link === null) return null;
  const folder = dirname(ownRealPath(elf.name));
  // A debug package that was unpacked somewhere else keeps its layout, but not its absolute paths.
  const root = folder.includes(DEBUG_ROOT) ? folder.slice(0, folder.lastIndexOf(DEBUG_ROOT)) : '/';
  // debuginfod-find keeps each file as BUILD_ID/debuginfo.
  const downloaded = basename(elf.name) === 'debuginfo' ? [join(folder, '..', link.buildId, 'debuginfo')] : [];
  const candidates = [...downloaded, resolve(folder, link.path), join(root, link.path), byBuildId(link.buildId)];
  const found = candidates.find((path) => hasBuildId(path, link.buildId));
  if (found !== undefined) {
    requireTrustedBeside(found, elf.name);
    return found;
  }
  throw new InlinetraceError(
    'not-found',
    `${elf.name} keeps part of its debug info in ${link.path} (build ID ${link.buildId}), which is missing or from another build. ` +
      'Install the whole debug package.',
  );
}
