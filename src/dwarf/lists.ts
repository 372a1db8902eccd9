// Range lists and location lists, in the forms of DWARF 4 (pairs of addresses), of DWARF 5 (tagged entries), and of the
// `.dwo` files of DWARF 4, whose location lists are tagged but have numbers of fixed size.

import type { Cursor } from '../base/cursor';
import { Attribute, DW_FORM } from './constants';
import { readSigned64 } from './encoding';
import { Entry } from './entry';
import type { Unit } from './unit';

/** DW_RLE_*. The DW_LLE_* codes are the same up to `offsetPair`, then one higher. */
const enum ListEntry {
  end,
  baseAddressx,
  startxEndx,
  startxLength,
  offsetPair,
  baseAddress,
  startEnd,
  startLength,
}
const DW_LLE_default_location = 5;
const DW_LLE_GNU_view_pair = 9;
const BASE_ADDRESS_SELECTION = -1;

/** Walks one list at a time. After `next`, a location list's expression is `expressionLength` bytes at `expressionAt`. */
export class ListReader {
  cursor!: Cursor;
  begin = 0;
  end = 0;
  expressionAt = 0;
  expressionLength = 0;
  /** Of the next entry. */
  position = 0;
  unit!: Unit;
  private base = 0;

  constructor(private readonly locations: boolean) {}

  /** `form` and `value` are those of the attribute that names the list. */
  open(unit: Unit, form: DW_FORM | 0, value: number): this {
    const { cursors } = unit.dwarf;
    if (this.locations) this.cursor = unit.version >= 5 ? cursors.loclists : cursors.loc;
    else this.cursor = unit.version >= 5 ? cursors.rnglists : (unit.skeleton ?? unit).dwarf.cursors.ranges;
    const tableBase = this.locations ? unit.loclistsBase : unit.rnglistsBase;
    const start = this.locations ? unit.locationsStart : unit.rangesStart;
    const indexed = form === DW_FORM.loclistx || form === DW_FORM.rnglistx;
    this.position = indexed ? tableBase + unit.indexedOffset(this.cursor, tableBase, value) : start + value;
    this.unit = unit;
    this.base = unit.baseAddress;
    return this;
  }

  next(): boolean {
    const cursor = this.cursor.seek(this.position);
    const modern = this.unit.version >= 5;
    const tagged = modern || (this.locations && this.unit.isSplit);
    if (!(tagged ? this.nextTagged(cursor) : this.nextPair(cursor))) return false;
    if (this.locations) {
      this.expressionLength = modern ? cursor.uleb() : cursor.u16();
      this.expressionAt = cursor.skip(this.expressionLength);
    }
    this.position = cursor.position;
    return true;
  }

  private nextPair(cursor: Cursor): boolean {
    for (;;) {
      const first = readSigned64(cursor);
      const second = readSigned64(cursor);
      if (first === 0 && second === 0) return false;
      if (first !== BASE_ADDRESS_SELECTION) return this.found(this.base + first, this.base + second);
      this.base = second - this.unit.dwarf.addressBase;
    }
  }

  private nextTagged(cursor: Cursor): boolean {
    const { unit } = this;
    for (;;) {
      let kind = cursor.u8();
      if (this.locations && kind >= DW_LLE_default_location) {
        // A default location has no range, and is given an empty one that matches nothing.
        if (kind === DW_LLE_default_location) return this.found(-1, -1);
        if (kind === DW_LLE_GNU_view_pair) {
          cursor.uleb();
          cursor.uleb();
          continue;
        }
        kind--;
      }
      switch (kind) {
        case ListEntry.offsetPair:
          return this.found(this.base + this.distance(cursor), this.base + this.distance(cursor));
        case ListEntry.end:
          return false;
        case ListEntry.baseAddress:
          this.base = unit.dwarf.address(cursor);
          break;
        case ListEntry.baseAddressx:
          this.base = unit.indexedAddress(cursor.uleb());
          break;
        case ListEntry.startxEndx:
          return this.found(unit.indexedAddress(cursor.uleb()), unit.indexedAddress(cursor.uleb()));
        case ListEntry.startEnd:
          return this.found(unit.dwarf.address(cursor), unit.dwarf.address(cursor));
        case ListEntry.startxLength:
        case ListEntry.startLength: {
          const begin =
            kind === ListEntry.startLength ? unit.dwarf.address(cursor) : unit.indexedAddress(cursor.uleb());
          return this.found(begin, begin + this.distance(cursor));
        }
        default:
          throw cursor.error('a list entry is of no known kind', cursor.position - 1);
      }
    }
  }

  private distance(cursor: Cursor): number {
    return this.unit.version >= 5 ? cursor.uleb() : cursor.u32();
  }

  private found(begin: number, end: number): true {
    this.begin = clampAddress(begin);
    this.end = clampAddress(end);
    return true;
  }
}

/** Whether a location of this form names a list. DWARF 2 and 3 do so by a plain constant. */
export function isList(form: DW_FORM | 0): boolean {
  return form === DW_FORM.sec_offset || form === DW_FORM.loclistx || form === DW_FORM.data4 || form === DW_FORM.data8;
}

/** Keeps addresses small integers. Whatever lies outside the 2 GiB above the base, such as discarded code, becomes -1. */
export function clampAddress(address: number): number {
  return address >= 0 && address <= 0x7fffffff ? address | 0 : -1;
}

const rangeReader = new ListReader(false);
/** An array that grows by `push` takes several times the room of one that is copied from here. */
const collected: number[] = [];

/** The entry's code as pairs of begin and end, in DWARF's order and with empty ranges kept. */
export function rangesOf(entry: Entry): number[] {
  if (entry.has(Attribute.ranges)) {
    let count = 0;
    const list = rangeReader.open(entry.unit, entry.form(Attribute.ranges), entry.number(Attribute.ranges));
    while (list.next()) {
      if (list.begin < 0 || list.end < list.begin) continue;
      collected[count++] = list.begin;
      collected[count++] = list.end;
    }
    return collected.slice(0, count);
  }
  if (!entry.has(Attribute.lowPc)) {
    const { skeleton, rootPosition } = entry.unit;
    if (skeleton === null || entry.position !== rootPosition) return [];
    return rangesOf(new Entry().readAt(skeleton, skeleton.rootPosition));
  }
  const low = entry.address(Attribute.lowPc);
  let high = low + entry.number(Attribute.highPc);
  if (entry.has(Attribute.highPc) && !entry.isConstant(Attribute.highPc)) high = entry.address(Attribute.highPc);
  const begin = clampAddress(low);
  const end = clampAddress(high);
  return begin >= 0 && end >= begin ? [begin, end] : [];
}

/**
 * Moves `list` to the entry that holds in one state of the program. Several source states can share an address; GCC
 * numbers them with views, and gives each entry's pair of views in a list of its own at `viewsAt` (-1 for none).
 */
export function seekLocation(list: ListReader, viewsAt: number, address: number, view: number): boolean {
  for (let index = 0; list.next(); index++) {
    if (address < list.begin || address > list.end) continue;
    if (address > list.begin && address < list.end) return true;
    if (viewsAt < 0) {
      if (address < list.end) return true;
      continue;
    }
    const cursor = list.cursor.seek(list.unit.viewsStart + viewsAt);
    for (let skipped = 0; skipped < index * 2; skipped++) cursor.uleb();
    const beginView = cursor.uleb();
    const endView = cursor.uleb();
    if ((address > list.begin || view >= beginView) && (address < list.end || view < endView)) return true;
  }
  return false;
}
