// What /proc and /sys say about the running kernel and its modules. Only section addresses need root.

import { readdirSync, readFileSync, statSync } from 'node:fs';
import { release } from 'node:os';
import { buildIdInNotes } from '../elf/notes';
import { tryReadText } from './files';

function readBuildId(path: string): string | null {
  try {
    return buildIdInNotes(readFileSync(path), { file: path, section: 'notes' });
  } catch {
    return null;
  }
}

export function runningKernel(): { release: string; buildId: string | null } {
  return { release: release(), buildId: readBuildId('/sys/kernel/notes') };
}

/** The modules that are fully loaded, by the kernel's names for them (`_`, never `-`). */
export function loadedModules(): string[] {
  const lines = (tryReadText('/proc/modules') ?? '').split('\n').map((line) => line.split(' '));
  return lines.filter((fields) => fields[4] === 'Live').map((fields) => fields[0]);
}

function moduleFolder(name: string): string {
  return `/sys/module/${name.replaceAll('-', '_')}`;
}

export function moduleBuildId(name: string): string | null {
  return readBuildId(`${moduleFolder(name)}/notes/.note.gnu.build-id`);
}

/** A number that differs each time the module is loaded; null while it is not. */
export function moduleIncarnation(name: string): bigint | null {
  if (tryReadText(`${moduleFolder(name)}/initstate`) !== 'live\n') return null;
  return statSync(moduleFolder(name), { bigint: true, throwIfNoEntry: false })?.ino ?? null;
}

/** Null if the module has no such section, or its address is hidden from the reader. */
export function moduleSectionAddress(name: string, section: string): bigint | null {
  const text = tryReadText(`${moduleFolder(name)}/sections/${section}`)?.trim() ?? '';
  return /^0x[0-9a-f]+$/.test(text) && BigInt(text) !== 0n ? BigInt(text) : null;
}

/** By name. Empty if the module is not loaded, or its addresses are hidden from the reader. */
export function moduleSections(name: string): Map<string, bigint> {
  const sections = new Map<string, bigint>();
  if (moduleIncarnation(name) === null) return sections;
  for (const section of readdirSync(`${moduleFolder(name)}/sections`)) {
    const address = moduleSectionAddress(name, section);
    if (address !== null) sections.set(section, address);
  }
  return sections;
}
