// Damage that would read as valid. In DWARF a zero ends a list of children, a range list or a string, and is the
// address of discarded code, so zeroed bytes lose sites without a word unless they are looked for.

import { findHoles, type Hole, refuseHoles } from '../base/holes';
import { lastAtOrBelow } from '../base/search';
import { Attribute, DW_FORM } from './constants';
import { Entry } from './entry';
import { emptyRows, LineProgram } from './line-program';
import { isList, ListReader } from './lists';
import type { DebugSections } from './sections';
import type { Unit } from './unit';

/** No compiler or linker writes a long run of zeros into these. In range lists, linkers mark discarded code with 1. */
const NEVER_BLANK = ['abbrev', 'str', 'line_str', 'str_offsets', 'line', 'ranges', 'rnglists'] as const;

/** The end of one list, after a constant as wide as a vector register, and the start of the next. */
const MAX_ZEROS_IN_LIST = 112;

/** Checks that the unit's tree, which ends at `position`, is all of the unit. */
export function requireUnitEnd(unit: Unit, position: number): void {
  if (!unit.cursor.isPadding(position, unit.bytes.length))
    throw unit.cursor.error(`the unit's entries end ${unit.bytes.length - position} bytes early`, position - 1);
}

/** Reads every entry, trusting no sibling link. */
function* entriesOf(unit: Unit): Generator<Entry> {
  const entry = new Entry();
  let depth = 0;
  entry.next = unit.rootPosition;
  do {
    entry.open(unit, entry.next);
    if (entry.tag === 0) depth--;
    else {
      entry.read();
      if (entry.hasChildren) depth++;
      yield entry;
    }
  } while (depth > 0);
  requireUnitEnd(unit, entry.next);
}

/** A constant may be a long run of zeros. A hole anywhere else ends the tree early, also in parts that a scan jumps over. */
export function checkUnit(unit: Unit): void {
  if (findHoles(unit.bytes).length > 0) for (const _ of entriesOf(unit));
}

type LocationSection = 'loc' | 'loclists';

export interface FileUnits {
  readonly unitCount: number;
  /** The unit is valid until the next call. */
  scanUnit(index: number): Unit;
}

/** Where zeros may be: GCC's views before each of the unit's location lists, and the list if it is empty. */
function* blankSpans(unit: Unit, section: LocationSection): Generator<Hole> {
  if (unit.version >= 5 !== (section === 'loclists')) return;
  const list = new ListReader(true);
  const terminatorSize = unit.version >= 5 || unit.isSplit ? 1 : 16;
  for (const entry of entriesOf(unit)) {
    if (!isList(entry.form(Attribute.location))) continue;
    const { position } = list.open(unit, entry.form(Attribute.location), entry.number(Attribute.location));
    const start = entry.has(Attribute.locviews) ? unit.viewsStart + entry.number(Attribute.locviews) : position;
    yield { start, end: position + terminatorSize };
  }
}

/** The indexes of the units that the holes belong to, if the lists are in the order of the units, as linkers leave them. */
function likelyOwners(holes: readonly Hole[], section: LocationSection, file: FileUnits): Set<number> {
  const starts = new Map<number, number>([[file.unitCount, Number.POSITIVE_INFINITY]]);
  // A unit without lists has the start of the next that has some.
  const startOf = (index: number): number => {
    let next = index;
    for (; !starts.has(next); next++) {
      const [first] = blankSpans(file.scanUnit(next), section);
      if (first === undefined) continue;
      starts.set(next, first.start);
      break;
    }
    const start = starts.get(next) ?? 0;
    for (let skipped = index; skipped < next; skipped++) starts.set(skipped, start);
    return start;
  };
  const owners = holes.map(({ start, end }) => lastAtOrBelow(file.unitCount, startOf, (start + end) / 2));
  return new Set(owners.filter((index) => index >= 0));
}

/** The holes among location lists that are neither views, which can all be 0, nor a row of empty lists. */
function unexplained(holes: readonly Hole[], section: LocationSection, file: FileUnits): Hole[] {
  const left = holes.map(({ start, end }) => end - start);
  const explain = (unitIndex: number): void => {
    for (const { start, end } of blankSpans(file.scanUnit(unitIndex), section))
      for (let at = lastAtOrBelow(holes.length, (index) => holes[index].start, end); holes[at]?.end > start; at--)
        left[at] -= Math.min(end, holes[at].end) - Math.max(start, holes[at].start);
  };
  const remaining = (): Hole[] => holes.filter((_, index) => left[index] >= MAX_ZEROS_IN_LIST);
  // Kernels have such holes, and a pass over all units would cost each thread a fifth of the whole scan.
  const owners = likelyOwners(holes, section, file);
  for (const index of owners) explain(index);
  if (remaining().length > 0)
    for (let index = 0; index < file.unitCount; index++) if (!owners.has(index)) explain(index);
  return remaining();
}

/** Units are read only if there is a hole that they might explain. */
export function checkSections({ cursors, holes }: DebugSections, file: FileUnits): void {
  for (const name of NEVER_BLANK) refuseHoles(cursors[name], holes[name] ?? []);
  for (const name of ['loc', 'loclists'] as const) {
    if (holes[name]?.length) refuseHoles(cursors[name], unexplained(holes[name], name, file));
  }
}

/** Whether the linker kept the code of a unit that has it all in one range. Its line program has addresses of its own. */
export function isKeptWhole(unit: Unit): boolean {
  const linked = unit.skeleton ?? unit;
  if (linked.lineOffset < 0 || !new Entry().readAt(linked, linked.rootPosition).has(Attribute.highPc)) return false;
  const isKept = (address: number): boolean => address >= 0 && address !== -linked.dwarf.addressBase;
  if (isKept(linked.baseAddress)) return true;
  const rows = emptyRows();
  new LineProgram(linked).run(rows, () => 0);
  return rows.count > 0 && isKept(rows.address[0]);
}

/**
 * For a function or instance within code that the linker kept. `.debug_addr` has holes wherever much code was discarded,
 * but this entry's address cannot be in one.
 */
export function requireKeptAddress(entry: Entry): void {
  const { dwarf, addrBase } = entry.unit.skeleton ?? entry.unit;
  const holes = dwarf.holes.addr ?? [];
  for (const attribute of [Attribute.lowPc, Attribute.entryPc]) {
    if (!entry.has(attribute) || entry.form(attribute) === DW_FORM.addr || entry.isConstant(attribute)) continue;
    const position = addrBase + entry.number(attribute) * 8;
    const hole = holes[lastAtOrBelow(holes.length, (index) => holes[index].start, position)];
    if (hole?.end >= position + 8) refuseHoles(dwarf.cursors.addr, [hole]);
  }
}
