// The debug sections of one ELF file, as plain data that can be sent to worker threads.

import { Cursor } from '../../src/base/cursor';
import { findHoles } from '../../src/base/holes';
import type { DwarfInput } from '../../src/dwarf/debug-file';
import { type PackedUnit, readPackageIndex } from '../../src/dwarf/package-index';
import { DWARF_SECTIONS, type DwarfBytes, type DwarfHoles, type DwarfSection } from '../../src/dwarf/sections';
import { findUnits, requireReferable } from '../../src/dwarf/unit-table';
import { type ElfFile, type ElfSection, SHT_NOBITS } from '../../src/elf/elf-file';
import { sectionContents } from '../../src/host/elf-source';
import type { ImageLayout } from './layout';
import { type StoredBytes, sourceOf } from './section-data';

const SHF_GROUP = 0x200;
const BLANK_UNTIL_RELOCATED: readonly DwarfSection[] = ['addr', 'line', 'ranges', 'str_offsets'];

export interface DwarfData extends Omit<DwarfInput, 'info'> {
  readonly file: string;
  readonly info: StoredBytes;
}

/** An object that was not linked has a section for each type unit. Offsets in other units count from the one that is in no group. */
function sectionsNamed(elf: ElfFile, name: string): ElfSection[] {
  const names = [`.debug_${name}`, `.zdebug_${name}`];
  return elf.sections
    .filter((section) => names.includes(section.name) && section.type !== SHT_NOBITS)
    .sort((left, right) => (left.flags & SHF_GROUP) - (right.flags & SHF_GROUP));
}

function readUnits(layout: ImageLayout, suffix: string): { info: StoredBytes; typesStart: number } {
  const { elf } = layout;
  const [infos, types] = ['info', 'types'].map((name) => sectionsNamed(elf, name + suffix));
  if (infos.length === 1 && types.length === 0) {
    const info = layout.locate(infos[0]);
    return { info, typesStart: sourceOf(elf.name, info).size };
  }
  const parts = [...infos, ...types].map((section) => sourceOf(elf.name, layout.locate(section)));
  const starts = [0];
  for (const [index, { size }] of parts.entries()) starts.push(starts[index] + size);
  const size = starts[parts.length];
  requireReferable(elf.name, size);
  const info = new Uint8Array(layout.shared ? new SharedArrayBuffer(size) : new ArrayBuffer(size));
  for (const [index, part] of parts.entries()) part.readInto(info.subarray(starts[index], starts[index + 1]), 0);
  return { info, typesStart: starts[infos.length] };
}

function readIndexes(layout: ImageLayout, typesStart: number): Map<number, PackedUnit> | null {
  const { elf } = layout;
  if (sectionsNamed(elf, 'cu_index').length === 0) return null;
  const units = new Map<number, PackedUnit>();
  for (const name of ['cu_index', 'tu_index']) {
    for (const section of sectionsNamed(elf, name))
      readPackageIndex(new Cursor(layout.load(section), elf.origin(`.debug_${name}`)), typesStart, units);
  }
  return units;
}

export function readDwarf(
  layout: ImageLayout,
  suffix: '' | '.dwo' = '',
  wanted: readonly DwarfSection[] = DWARF_SECTIONS,
): DwarfData {
  const { elf } = layout;
  const sections: DwarfBytes = {};
  const holes: DwarfHoles = {};
  for (const name of wanted) {
    const [section] = sectionsNamed(elf, name + suffix);
    if (section === undefined) continue;
    const bytes = sectionContents(elf, section, layout.shared);
    // Relocations would write addresses into a hole and so hide it.
    if (!BLANK_UNTIL_RELOCATED.includes(name)) holes[name] = findHoles(bytes);
    sections[name] = layout.relocate(section, bytes);
    holes[name] ??= findHoles(bytes);
  }
  const { info, typesStart } = readUnits(layout, suffix);
  const table = findUnits({ info: sourceOf(elf.name, info), typesStart, suffix });
  const packed = suffix === '' ? null : readIndexes(layout, typesStart);
  return { file: elf.name, sections, holes, info, typesStart, suffix, packed, ...table };
}

export function dwarfInput(data: DwarfData): DwarfInput {
  return { ...data, info: sourceOf(data.file, data.info) };
}
