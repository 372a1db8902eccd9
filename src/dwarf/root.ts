// What a unit's root entry says about the whole unit, and how the two halves of a split unit are joined.

import { Attribute, FLAT_LANGUAGES } from './constants';
import { constantAt, Entry } from './entry';
import type { Contribution } from './package-index';
import type { Unit } from './unit';

/** What a linked file says about a unit whose entries the compiler left in a `.dwo`. */
export interface Skeleton {
  readonly id: bigint;
  /** Of the `.dwo`. It may be relative to `directory`. */
  readonly path: string;
  readonly directory: string;
}

function rootOf(unit: Unit): Entry {
  return new Entry().readAt(unit, unit.rootPosition);
}

/** The number that both halves of a split unit have. */
export function splitIdOf(unit: Unit): bigint {
  const root = rootOf(unit);
  const id = unit.header.id ?? constantAt(unit, root.form(Attribute.dwoId), root.number(Attribute.dwoId));
  if (id === null) throw root.error('a unit of split DWARF has no ID');
  return id;
}

/** Null for a whole unit, and for a skeleton without code, whose `.dwo` can hold no site. */
export function skeletonOf(unit: Unit): Skeleton | null {
  const root = rootOf(unit);
  if (!root.has(Attribute.dwoName) || !(root.has(Attribute.highPc) || root.has(Attribute.ranges))) return null;
  return { id: splitIdOf(unit), path: root.string(Attribute.dwoName), directory: unit.directory };
}

function readSource(unit: Unit, root: Entry): void {
  unit.producer = root.string(Attribute.producer);
  unit.flat = FLAT_LANGUAGES.has(root.number(Attribute.language));
}

export function readRoot(unit: Unit): void {
  const root = rootOf(unit);
  const { addressBase, cursors } = unit.dwarf;
  unit.strOffsetsBase = root.number(Attribute.strOffsetsBase);
  unit.addrBase = root.number(Attribute.addrBase);
  // The table of a unit whose code was all discarded is zeros too, but it keeps its header.
  if (
    unit.version >= 5 &&
    unit.addrBase > 0 &&
    unit.addrBase < cursors.addr.end &&
    cursors.addr.seek(unit.addrBase - 4).u16() === 0
  )
    throw cursors.addr.error('a table of addresses has no header', unit.addrBase - 4);
  unit.rnglistsBase = root.number(Attribute.rnglistsBase);
  unit.loclistsBase = root.number(Attribute.loclistsBase);
  unit.lineOffset = root.has(Attribute.stmtList) ? root.number(Attribute.stmtList) : -1;
  unit.baseAddress = root.has(Attribute.lowPc) ? root.address(Attribute.lowPc) : -addressBase;
  unit.directory = root.string(Attribute.compDir);
  readSource(unit, root);
}

/** A split unit names no bases: each of its tables comes first in its `.dwo`, after a header in DWARF 5. */
export function readSplitRoot(unit: Unit, contribution: Contribution): void {
  const root = rootOf(unit);
  const lengthSize = unit.offsetSize === 4 ? 4 : 12;
  unit.strOffsetsBase = contribution.strOffsets + (unit.version >= 5 ? lengthSize + 4 : 0);
  unit.rangesStart = contribution.rnglists;
  unit.rnglistsBase = contribution.rnglists + lengthSize + 8;
  unit.locationsStart = contribution.locations;
  unit.loclistsBase = contribution.locations + lengthSize + 8;
  // GCC counts from the label that follows the header, which no standard says.
  unit.viewsStart = unit.version >= 5 ? unit.loclistsBase : contribution.locations;
  unit.lineOffset = root.has(Attribute.stmtList) ? contribution.line + root.number(Attribute.stmtList) : -1;
  readSource(unit, root);
}

export function joinSkeleton(unit: Unit, skeleton: Unit): void {
  unit.directory = skeleton.directory;
  if (unit.header.typePosition > 0) return;
  unit.skeleton = skeleton;
  unit.lineOffset = skeleton.lineOffset;
  unit.baseAddress = skeleton.baseAddress;
  if (unit.version < 5) unit.rangesStart = rootOf(skeleton).number(Attribute.rangesBase);
}
