// What an ELF file says about itself: its build ID, where its debug info is, and a module's `.modinfo`.

import { Cursor } from '../base/cursor';
import type { ByteOrigin } from '../base/error';
import { type ElfFile, SHT_NOTE } from './elf-file';

const NT_GNU_BUILD_ID = 3;

/** In hex, from a run of notes such as a note section or /sys/kernel/notes. */
export function buildIdInNotes(notes: Uint8Array, origin: ByteOrigin): string | null {
  const cursor = new Cursor(notes, origin);
  const padded = (size: number): Buffer => {
    const bytes = cursor.take(size);
    cursor.position += -size & 3;
    return bytes;
  };
  while (cursor.position + 12 <= cursor.end) {
    const nameSize = cursor.u32();
    const descriptionSize = cursor.u32();
    const type = cursor.u32();
    const name = padded(nameSize).toString('latin1');
    const description = padded(descriptionSize);
    if (type === NT_GNU_BUILD_ID && name === 'GNU\0' && descriptionSize > 0) return description.toString('hex');
  }
  return null;
}

export function buildIdOf(elf: ElfFile): string | null {
  for (const section of elf.sections) {
    if (section.type !== SHT_NOTE) continue;
    const buildId = buildIdInNotes(elf.read(section), elf.origin(section.name));
    if (buildId !== null) return buildId;
  }
  return null;
}

/** `.gnu_debuglink`: the name and CRC-32 of the separate debug file. */
export function debugLinkOf(elf: ElfFile): { name: string; crc: number } | null {
  const section = elf.section('.gnu_debuglink');
  if (section === null) return null;
  const cursor = elf.cursor(section);
  const name = cursor.string();
  return { name, crc: cursor.seek((cursor.position + 3) & ~3).u32() };
}

/** `.gnu_debugaltlink`: the file into which dwz moved what several debug files share. */
export function debugAltLinkOf(elf: ElfFile): { path: string; buildId: string } | null {
  const section = elf.section('.gnu_debugaltlink');
  if (section === null) return null;
  const cursor = elf.cursor(section);
  return { path: cursor.string(), buildId: cursor.take(cursor.end - cursor.position).toString('hex') };
}

/** The first value of each key. Empty for anything but a kernel module. */
export function modinfoOf(elf: ElfFile): Map<string, string> {
  const section = elf.section('.modinfo');
  const values = new Map<string, string>();
  for (const line of section === null ? [] : elf.read(section).toString('utf8').split('\0')) {
    const split = line.indexOf('=');
    if (split > 0 && !values.has(line.slice(0, split))) values.set(line.slice(0, split), line.slice(split + 1));
  }
  return values;
}
