// The layouts of a kernel's tables. They change with its version and options, so they come from the image's own types.

import { instructionSetOf } from '../../src/arch/instruction-sets';
import type { PatchMembers, PatchTable, PatchTableName, PatchTables, TableLayout } from '../../src/arch/patch-tables';
import type { Btf } from '../../src/btf/btf';
import { structLayoutOf } from '../../src/btf/struct-layout';
import { Attribute, DW_TAG } from '../../src/dwarf/constants';
import type { Dwarf } from '../../src/dwarf/dwarf';
import { Entry } from '../../src/dwarf/entry';
import type { CodeImage } from '../image/code-image';
import { type KernelTable, readTable } from './kernel-tables';

/** The offsets in the table of one record's members. */
type Row<Name extends PatchTableName> = Record<PatchMembers[Name], number>;

/** A wrong layout shows within the first few. */
const CHECKED_RECORDS = 32;

function readStruct(struct: Entry): TableLayout {
  const offsets: Record<string, number> = {};
  const member = new Entry();
  for (let more = member.firstChildOf(struct); more; more = member.nextSibling()) {
    if (member.tag !== DW_TAG.member || !member.isConstant(Attribute.memberLocation)) continue;
    offsets[member.string(Attribute.name)] = member.number(Attribute.memberLocation);
  }
  return { size: struct.number(Attribute.byteSize), offsets };
}

/** It reads only as far as the last of them, and a kernel's first few units have them all. */
function findStructs(dwarf: Dwarf, names: readonly string[]): Map<string, TableLayout> {
  const found = new Map<string, TableLayout>();
  const [root, entry] = [new Entry(), new Entry()];
  for (let index = 0; index < dwarf.unitCount && found.size < names.length; index++) {
    const unit = dwarf.scanUnit(index);
    for (let more = entry.firstChildOf(root.readAt(unit, unit.rootPosition)); more; more = entry.nextSibling()) {
      // The records are small, and a size is quicker to read than a name.
      if (entry.tag !== DW_TAG.structure_type || !entry.hasChildren || entry.number(Attribute.byteSize) > 64) continue;
      const name = entry.string(Attribute.name);
      if (names.includes(name) && !found.has(name)) found.set(name, readStruct(entry));
    }
  }
  return found;
}

function renamed({ members, names }: PatchTable, { size, offsets }: TableLayout): TableLayout {
  return {
    size,
    offsets: Object.fromEntries(Object.keys(members).map((name) => [name, offsets[names?.[name] ?? name]])),
  };
}

/** The last record may lack its padding. */
function recordStarts({ bytes }: KernelTable, { members }: PatchTable, { size, offsets }: TableLayout): number[] {
  const used = Math.max(...Object.entries(members).map(([name, width]) => offsets[name] + width));
  return Array.from({ length: Math.floor((bytes.length - used) / size) + 1 }, (_, index) => index * size);
}

export class KernelLayouts {
  /** The sections of the tables that cannot be read. */
  readonly unknown: string[] = [];
  private readonly tables: PatchTables;
  private readonly layouts = new Map<PatchTable, TableLayout>();

  /** A module's own code names few of the structs, so `kernelTypes`, its kernel's, are asked first. */
  constructor(
    private readonly image: CodeImage,
    dwarf: Dwarf,
    kernelTypes: Btf | null = null,
  ) {
    this.tables = instructionSetOf(image.architecture).patchTables;
    const present = Object.values<PatchTable>(this.tables).filter((table) => this.open(table).bytes.length > 0);
    const inBtf = (type: string): TableLayout | null => kernelTypes && structLayoutOf(kernelTypes, type);
    const inDwarf = findStructs(
      dwarf,
      present.flatMap(({ type }) => (type === null || inBtf(type) !== null ? [] : [type])),
    );
    for (const table of present) {
      const typed = table.type === null ? undefined : (inBtf(table.type) ?? inDwarf.get(table.type));
      const candidates =
        typed === undefined ? table.known.filter((layout) => this.isLikely(table, layout)) : [renamed(table, typed)];
      const layout = candidates.find((candidate) => this.fits(table, candidate));
      if (layout === undefined) this.unknown.push(table.section);
      else this.layouts.set(table, layout);
    }
  }

  /** Shows each record to `visit`. A table that is absent or unknown has none. */
  read<Name extends PatchTableName>(name: Name, visit: (table: KernelTable, row: Row<Name>) => void): void {
    const table: PatchTable | undefined = this.tables[name];
    const layout = table && this.layouts.get(table);
    if (table === undefined || layout === undefined) return;
    const contents = this.open(table);
    const members = Object.keys(table.members);
    const row: Record<string, number> = {};
    for (const start of recordStarts(contents, table, layout)) {
      for (const member of members) row[member] = start + layout.offsets[member];
      visit(contents, row as Row<Name>);
    }
  }

  private open({ section, symbols }: PatchTable): KernelTable {
    return readTable(this.image, section, ...symbols);
  }

  /** Whether it has the members, and each record points to code. */
  private fits(table: PatchTable, layout: TableLayout): boolean {
    const members = Object.entries(table.members);
    if (!members.every(([name, width]) => layout.offsets[name] + width <= layout.size)) return false;
    const contents = this.open(table);
    const [first, width] = members[0];
    const starts = recordStarts(contents, table, layout).slice(0, CHECKED_RECORDS);
    const codeOf = (at: number): number => (width === 8 ? contents.pointerAt(at) : contents.relativeAt(at));
    return (
      starts.length > 0 && starts.every((at) => this.image.sectionAt(codeOf(at + layout.offsets[first]))?.executable)
    );
  }

  /** With no type to go by, the table has to show that it has this layout and no other. */
  private isLikely(table: PatchTable, layout: TableLayout): boolean {
    const contents = this.open(table);
    if (table === this.tables.paravirtualCalls) return true;
    if (contents.bytes.length % layout.size !== 0) return false;
    // Another layout of the same size has padding where this one has its flags.
    const hasFlags = (at: number): boolean => contents.bytes[at + layout.offsets.flags] !== 0;
    return table !== this.tables.bugs || recordStarts(contents, table, layout).some(hasFlags);
  }
}
