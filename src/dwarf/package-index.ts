// The indexes of a `.dwp`, which holds many `.dwo` files end to end (DWARF 5, section 7.3.5; version 2 is GNU's).

import type { Cursor } from '../base/cursor';

/** Where one unit's own `.dwo` begins in each section of the package. */
export interface Contribution {
  readonly abbrev: number;
  readonly line: number;
  readonly locations: number;
  readonly strOffsets: number;
  readonly rnglists: number;
}

export const WHOLE_FILE: Contribution = { abbrev: 0, line: 0, locations: 0, strOffsets: 0, rnglists: 0 };

export interface PackedUnit extends Contribution {
  readonly id: bigint;
}

const enum DW_SECT {
  info = 1,
  types,
  abbrev,
  line,
  locations,
  str_offsets,
  /** Macros in version 2. */
  rnglists = 8,
}
const HEADER_SIZE = 16;
const MAX_COLUMNS = 16;

/** Adds the units of `.debug_cu_index` or `.debug_tu_index` to `units`, by their offsets. */
export function readPackageIndex(cursor: Cursor, typesStart: number, units: Map<number, PackedUnit>): void {
  if (cursor.done) return;
  const version = cursor.u32();
  if (version !== 2 && version !== 5) throw cursor.error(`index version ${version} is not known`, 0);
  const [columnCount, unitCount, slotCount] = [cursor.u32(), cursor.u32(), cursor.u32()];
  if (unitCount === 0) return;
  if (columnCount > MAX_COLUMNS) throw cursor.error('the index has too many columns', 4);
  const tableAt = HEADER_SIZE + slotCount * 12;
  cursor.seek(tableAt);
  const columns = Array.from({ length: columnCount }, () => cursor.u32());
  const before = units.size;
  for (let slot = 0; slot < slotCount; slot++) {
    const row = cursor.seek(HEADER_SIZE + slotCount * 8 + slot * 4).u32();
    if (row === 0) continue;
    const offsetIn = (section: DW_SECT): number =>
      columns.includes(section) ? cursor.seek(tableAt + (row * columnCount + columns.indexOf(section)) * 4).u32() : 0;
    const inTypes = version === 2 && cursor.origin.section === '.debug_tu_index';
    units.set(inTypes ? typesStart + offsetIn(DW_SECT.types) : offsetIn(DW_SECT.info), {
      id: cursor.seek(HEADER_SIZE + slot * 8).u64(),
      abbrev: offsetIn(DW_SECT.abbrev),
      line: offsetIn(DW_SECT.line),
      locations: offsetIn(DW_SECT.locations),
      strOffsets: offsetIn(DW_SECT.str_offsets),
      rnglists: version === 5 ? offsetIn(DW_SECT.rnglists) : 0,
    });
  }
  if (units.size - before !== unitCount)
    throw cursor.error(`the index lists ${units.size - before} of its ${unitCount} units`, 8);
}
