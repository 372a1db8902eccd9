// One unit of `.debug_info`: its header, its abbreviations, and what its root entry says about the whole.

import type { Cursor } from '../base/cursor';
import type { Abbreviations } from './abbreviations';
import { type Reference, readOffset } from './encoding';
import type { DebugSections } from './sections';
import type { UnitHeader } from './unit-table';

/** The file that a unit is in. */
export interface UnitFinder {
  /** What is added to an offset in this file to make a reference. */
  readonly firstReference: number;
  unitOf(reference: Reference): Unit;
  typeSigned(signature: bigint): Reference | null;
}

export class Unit {
  readonly bytes: Buffer;
  /** The same, for values of several bytes. */
  readonly words: DataView;
  readonly version: number;
  readonly offsetSize: number;
  /** Positions count from the unit's first byte. */
  readonly rootPosition: number;
  /** Whether it is in a `.dwo` or `.dwp`. */
  readonly isSplit: boolean;
  // What follows is in the root entry, which can be read only once the unit exists.
  /** The half of a split unit that was linked. It has the line program, the ranges and the table of addresses. */
  skeleton: Unit | null = null;
  strOffsetsBase = 0;
  addrBase = 0;
  rnglistsBase = 0;
  loclistsBase = 0;
  /** What a split unit's offsets of range lists, location lists and lists of views count from. */
  rangesStart = 0;
  locationsStart = 0;
  viewsStart = 0;
  /** Where its line program is in `.debug_line`, or -1. */
  lineOffset = -1;
  /** What range and location lists count from. */
  baseAddress = 0;
  directory = '';
  producer = '';
  /** Whether names need no qualifying and types hold no functions. A dwz partial unit does not say, so it is not flat. */
  flat = false;

  /** `cursor` holds the whole unit, and stands after its header. */
  constructor(
    readonly dwarf: DebugSections,
    readonly finder: UnitFinder,
    readonly cursor: Cursor,
    readonly header: UnitHeader,
    readonly abbreviations: Abbreviations,
    /** The reference of its first byte, without the sign. */
    readonly start: number,
  ) {
    this.bytes = cursor.bytes;
    this.words = new DataView(this.bytes.buffer, this.bytes.byteOffset, this.bytes.length);
    this.version = header.version;
    this.offsetSize = header.offsetSize;
    this.rootPosition = cursor.position;
    this.isSplit = dwarf.role === 'split';
  }

  holds(offset: number): boolean {
    return offset >= this.start && offset < this.start + this.bytes.length;
  }

  indexedAddress(index: number): number {
    const { dwarf, addrBase } = this.skeleton ?? this;
    return dwarf.address(dwarf.cursors.addr.seek(addrBase + index * 8));
  }

  /** Looks an index up in the table of offsets that begins at `base` in a section. */
  indexedOffset(section: Cursor, base: number, index: number): number {
    return readOffset(section.seek(base + index * this.offsetSize), this.offsetSize);
  }
}
