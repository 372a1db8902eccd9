// One unit of `.debug_info`: its header, its abbreviations, and what its root entry says about the whole.

import { Cursor } from '../base/cursor';
import { InlinetraceError } from '../base/error';
import type { Abbreviations } from './abbreviations';
import { type Reference, readInitialLength, readOffset } from './encoding';
import type { DebugSections } from './sections';

const DW_UT_compile = 1;
const DW_UT_type = 2;
const DW_UT_partial = 3;
const DW_UT_split_type = 6;

export interface UnitFinder {
  unitOf(reference: Reference): Unit;
}

export class Unit {
  readonly cursor: Cursor;
  readonly version: number;
  readonly offsetSize: number;
  readonly abbreviations: Abbreviations;
  /** Positions count from the unit's first byte. */
  readonly rootPosition: number;
  // What follows is in the root entry, which can be read only once the unit exists.
  strOffsetsBase = 0;
  addrBase = 0;
  rnglistsBase = 0;
  loclistsBase = 0;
  /** Where its line program is in `.debug_line`, or -1. */
  lineOffset = -1;
  /** What range and location lists count from. */
  baseAddress = 0;
  directory = '';
  producer = '';
  /** Whether names need no qualifying and types hold no functions. A dwz partial unit does not say, so it is not flat. */
  flat = false;

  constructor(
    readonly dwarf: DebugSections,
    readonly finder: UnitFinder,
    readonly bytes: Buffer,
    /** In `.debug_info`. */
    readonly start: number,
  ) {
    const cursor = new Cursor(bytes, { file: dwarf.file, section: '.debug_info' }, start);
    this.cursor = cursor;
    this.offsetSize = readInitialLength(cursor).offsetSize;
    this.version = cursor.u16();
    if (this.version < 2 || this.version > 5) throw cursor.error(`DWARF version ${this.version} is not known`, 4);
    const type = this.version >= 5 ? cursor.u8() : DW_UT_compile;
    let addressSize = this.version >= 5 ? cursor.u8() : 0;
    const abbreviationOffset = readOffset(cursor, this.offsetSize);
    if (this.version < 5) addressSize = cursor.u8();
    if (addressSize !== 8) throw cursor.error(`the unit has ${addressSize}-byte addresses in a 64-bit file`, 0);
    if (type < DW_UT_compile || type > DW_UT_split_type) throw cursor.error(`unit type ${type} is not known`, 0);
    if (type === DW_UT_type) throw this.typeUnitsError();
    if (type > DW_UT_partial) throw this.splitDwarfError();
    this.rootPosition = cursor.position;
    this.abbreviations = dwarf.abbreviations(abbreviationOffset, this.offsetSize, this.version);
  }

  holds(sectionOffset: number): boolean {
    return sectionOffset >= this.start && sectionOffset < this.start + this.bytes.length;
  }

  indexedAddress(index: number): number {
    return this.dwarf.address(this.dwarf.cursors.addr.seek(this.addrBase + index * 8));
  }

  /** Looks an index up in the table of offsets that begins at `base` in a section. */
  indexedOffset(section: Cursor, base: number, index: number): number {
    return readOffset(section.seek(base + index * this.offsetSize), this.offsetSize);
  }

  typeUnitsError(): InlinetraceError {
    return this.unsupported('type units are not supported. Build without -fdebug-types-section.');
  }

  splitDwarfError(): InlinetraceError {
    return this.unsupported(
      'split DWARF (.dwo files) is not supported. Build without -gsplit-dwarf (CONFIG_DEBUG_INFO_SPLIT).',
    );
  }

  private unsupported(problem: string): InlinetraceError {
    return new InlinetraceError(
      'unsupported',
      `${this.dwarf.file}: .debug_info at offset 0x${this.start.toString(16)}: ${problem}`,
    );
  }
}
