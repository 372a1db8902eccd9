// A window that moves over debugging information entries. One object serves millions of them.

import { type Cursor, TWO_TO_32 } from '../base/cursor';
import type { InlinetraceError } from '../base/error';
import { Field, Op } from './abbreviations';
import { Attribute, DW_FORM, type DW_TAG } from './constants';
import { NO_REFERENCE, type Reference } from './encoding';
import type { Unit } from './unit';

export class Entry {
  unit!: Unit;
  /** Where the entry begins in its unit. */
  position = 0;
  /** After `open`, where its attributes begin; after `read` or `skip`, where the next entry does. */
  next = 0;
  /** 0 for the null entry that ends a list of children. */
  tag: DW_TAG | 0 = 0;
  hasChildren = false;
  /** Where the parent says that the children which are being read end, or -1. */
  private siblingsEnd = -1;
  private fieldsAt = 0;
  private formsAt = 0;
  private forms: Uint16Array = new Uint16Array(0);
  private readonly values = new Float64Array(Attribute.END);

  /** Reads the abbreviation code only. `tag`, `hasChildren`, `has` and `form` work from here on. */
  open(unit: Unit, position: number): void {
    const { bytes, abbreviations } = unit;
    // Storing a pointer costs more than comparing it.
    if (this.unit !== unit) {
      this.unit = unit;
      this.forms = abbreviations.forms;
    }
    this.position = position;
    if (!(position < bytes.length)) throw this.error('an entry lies past the end of its unit');
    let code = bytes[position];
    this.next = position + 1;
    if (code >= 0x80) {
      code = unit.cursor.seek(position).uleb();
      this.next = unit.cursor.position;
    }
    if (code === 0) {
      this.tag = 0;
      this.hasChildren = false;
      return;
    }
    const index = code < abbreviations.indexOf.length ? abbreviations.indexOf[code] - 1 : -1;
    if (index < 0) throw this.error(`abbreviation ${code} does not exist`);
    this.fieldsAt = index * Field.END;
    this.formsAt = index * Attribute.END;
    const tag = abbreviations.fields[this.fieldsAt + Field.tag];
    if (tag === 0) throw this.error('an entry has no tag');
    this.tag = tag;
    this.hasChildren = abbreviations.fields[this.fieldsAt + Field.hasChildren] !== 0;
  }

  readAt(unit: Unit, position: number): this {
    this.open(unit, position);
    if (this.tag === 0) throw this.error('an entry is expected here');
    this.read();
    return this;
  }

  /** Moves to the entry that `reference` names, which may be in another unit than `from`. */
  follow(from: Unit, reference: Reference): this {
    const offset = reference * from.dwarf.sign;
    const unit = from.holds(offset) ? from : from.finder.unitOf(reference);
    return this.readAt(unit, Math.abs(reference) - unit.start);
  }

  get reference(): Reference {
    return (this.unit.start + this.position) * this.unit.dwarf.sign;
  }

  /** Steps over the attributes of an opened entry. */
  skip(): void {
    const size = this.unit.abbreviations.fields[this.fieldsAt + Field.fixedSize];
    if (size >= 0) this.next += size;
    else this.read();
  }

  /** Decodes the attributes of an opened entry. Bounds are checked once at the end: a read past them yields no byte. */
  read(): void {
    const { bytes, cursor, abbreviations } = this.unit;
    const { programs } = abbreviations;
    const { values } = this;
    let step = abbreviations.fields[this.fieldsAt + Field.program];
    let at = this.next;
    for (let instruction = programs[step++]; instruction !== Op.end; instruction = programs[step++]) {
      const attribute = instruction >> 8;
      switch (instruction & 0xff) {
        case Op.skip:
          at += programs[step++];
          break;
        case Op.implicit:
          values[attribute] = programs[step++];
          break;
        case Op.u8:
          values[attribute] = bytes[at++];
          break;
        case Op.u16:
          values[attribute] = bytes[at] | (bytes[at + 1] << 8);
          at += 2;
          break;
        case Op.u24:
          values[attribute] = bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16);
          at += 3;
          break;
        case Op.u32:
          values[attribute] = wordAt(bytes, at) >>> 0;
          at += 4;
          break;
        case Op.i64:
          values[attribute] = (wordAt(bytes, at) >>> 0) + wordAt(bytes, at + 4) * TWO_TO_32;
          at += 8;
          break;
        case Op.uleb:
          values[attribute] = cursor.seek(at).uleb();
          at = cursor.position;
          break;
        case Op.sleb:
          values[attribute] = cursor.seek(at).sleb();
          at = cursor.position;
          break;
        case Op.position:
          values[attribute] = at;
          break;
        case Op.skipLeb:
          while (bytes[at++] & 0x80);
          break;
        case Op.skipString:
          while (bytes[at++]);
          break;
        default:
          cursor.skip(blockLength(cursor.seek(at), instruction & 0xff));
          at = cursor.position;
      }
    }
    if (at > bytes.length) throw this.error('an entry runs past the end of its unit');
    this.next = at;
  }

  /** Sets `next` past all descendants of an entry that was read. Its attributes are lost unless it has a sibling link. */
  skipChildren(): void {
    const { unit } = this;
    let depth = 0;
    do {
      if (this.hasChildren) {
        const sibling = this.siblingPosition();
        if (sibling > this.next && sibling <= unit.bytes.length) this.next = sibling;
        else depth++;
      } else if (this.tag === 0) depth--;
      if (depth <= 0) return;
      this.open(unit, this.next);
      if (this.hasChildren) this.read();
      else if (this.tag !== 0) this.skip();
    } while (depth > 0);
  }

  /** Reads the first child of `parent` into this entry. False if there is none. */
  firstChildOf(parent: Entry): boolean {
    this.siblingsEnd = parent.siblingPosition();
    return parent.hasChildren && this.readSibling(parent.unit, parent.next);
  }

  nextSibling(): boolean {
    if (this.hasChildren) this.skipChildren();
    return this.readSibling(this.unit, this.next);
  }

  private siblingPosition(): number {
    return this.has(Attribute.sibling) ? Math.abs(this.link(Attribute.sibling)) - this.unit.start : -1;
  }

  private readSibling(unit: Unit, position: number): boolean {
    this.open(unit, position);
    if (this.tag !== 0) this.read();
    else if (this.next < this.siblingsEnd) throw this.error('a list of children ends early');
    return this.tag !== 0;
  }

  has(attribute: Attribute): boolean {
    return this.forms[this.formsAt + attribute] !== 0;
  }

  /** 0 when the attribute is absent. */
  form(attribute: Attribute): DW_FORM | 0 {
    return this.forms[this.formsAt + attribute];
  }

  /** A constant, offset or index; 0 when absent. For a block it is the position that `blockAt` takes. */
  number(attribute: Attribute): number {
    return this.has(attribute) ? this.values[attribute] : 0;
  }

  isConstant(attribute: Attribute): boolean {
    switch (this.form(attribute)) {
      case DW_FORM.data1:
      case DW_FORM.data2:
      case DW_FORM.data4:
      case DW_FORM.data8:
      case DW_FORM.udata:
      case DW_FORM.sdata:
      case DW_FORM.implicit_const:
        return true;
      default:
        return false;
    }
  }

  /** Relative to the address base. */
  address(attribute: Attribute): number {
    const value = this.values[attribute];
    return this.form(attribute) === DW_FORM.addr
      ? value - this.unit.dwarf.addressBase
      : this.unit.indexedAddress(value);
  }

  link(attribute: Attribute): Reference {
    const { unit } = this;
    const value = this.values[attribute];
    switch (this.form(attribute)) {
      case 0:
        return NO_REFERENCE;
      case DW_FORM.ref1:
      case DW_FORM.ref2:
      case DW_FORM.ref4:
      case DW_FORM.ref8:
      case DW_FORM.ref_udata:
        if (!(value > 0 && value < unit.bytes.length + 1)) throw this.error('a reference points outside its unit');
        return (unit.start + value) * unit.dwarf.sign;
      case DW_FORM.ref_addr:
        if (!(value > 0)) throw this.error('a reference points to no entry');
        return (unit.finder.firstReference + value) * unit.dwarf.sign;
      case DW_FORM.GNU_ref_alt:
      case DW_FORM.ref_sup4:
      case DW_FORM.ref_sup8:
        if (unit.dwarf.supplement === null || !(value > 0)) throw this.error('a reference needs a supplementary file');
        return -value;
      case DW_FORM.ref_sig8:
        return this.signedType(value);
      default:
        throw this.error('an attribute that should be a reference is not');
    }
  }

  private signedType(position: number): Reference {
    const signature = this.unit.bytes.readBigUInt64LE(position);
    const reference = this.unit.finder.typeSigned(signature);
    if (reference === null) throw this.error(`no type unit has the signature 0x${signature.toString(16)}`);
    return reference;
  }

  /** Moves from an entry that only stands in for a type to the type itself, in its type unit. */
  followSignature(): this {
    return this.has(Attribute.signature) ? this.follow(this.unit, this.link(Attribute.signature)) : this;
  }

  /** Empty when absent. */
  string(attribute: Attribute): string {
    const form = this.form(attribute);
    return form === 0 ? '' : stringOf(this.unit, form, this.values[attribute], this.position);
  }

  /** A number that is equal only for equal strings, found without reading the string; 0 if there is no such number. */
  stringKey(attribute: Attribute): number {
    const { unit } = this;
    const { dwarf, bytes } = unit;
    const form = this.form(attribute);
    const value = this.values[attribute];
    if (form === DW_FORM.string) {
      // Compilers put the shortest names, which are the commonest, into the entry itself.
      let packed = 0;
      for (let at = value | 0; at < value + 4; at++) {
        if (bytes[at] === 0) return ~packed;
        packed = (packed << 8) | bytes[at];
      }
      return 0;
    }
    const indexed = form === DW_FORM.strx || (form >= DW_FORM.strx1 && form <= DW_FORM.strx4);
    if (dwarf.role !== 'main' || !(indexed || form === DW_FORM.strp)) return 0;
    const offset = indexed ? unit.indexedOffset(dwarf.cursors.str_offsets, unit.strOffsetsBase, value) : value;
    return offset >= 0 && offset < 0x7fffffff ? (offset + 1) | 0 : 0;
  }

  error(problem: string): InlinetraceError {
    return this.unit.cursor.error(problem, this.position);
  }
}

/** What a pass over a unit wants with the entries of one tag. */
export const enum Interest {
  /** Nothing with the entry, but it may have descendants of interest. */
  descendants,
  none,
  /** Entries that only declare something are of no interest. */
  definitions,
  entry,
}

/**
 * The position of the next entry, from `start` on, that needs a closer look. Nine entries in ten need none, and this
 * loop steps over them, or over their subtrees, without decoding anything. `interests` is indexed by tag.
 */
export function skipUninteresting(unit: Unit, start: number, interests: Uint8Array): number {
  const { bytes } = unit;
  const { indexOf, fields, forms } = unit.abbreviations;
  const end = bytes.length - 1;
  let position = start;
  while (position < end) {
    let code = bytes[position];
    let attributes = position + 1;
    if (code >= 0x80) code = (code & 0x7f) | (bytes[attributes++] << 7);
    const index = code < indexOf.length && code < 0x4000 ? indexOf[code] - 1 : -1;
    if (index < 0) break;
    const at = index * Field.END;
    let interest: Interest = interests[fields[at + Field.tag] & 0xffff];
    if (interest === Interest.definitions && forms[index * Attribute.END + Attribute.declaration] !== 0)
      interest = Interest.none;
    if (interest > Interest.none) break;
    let next = attributes + fields[at + Field.fixedSize];
    if (fields[at + Field.hasChildren] !== 0) {
      const siblingAt = fields[at + Field.siblingAt];
      next = interest === Interest.none && siblingAt >= 0 ? wordAt(bytes, attributes + siblingAt) : -1;
    }
    if (next < attributes || next > end) break;
    position = next;
  }
  return position;
}

function wordAt(bytes: Uint8Array, at: number): number {
  return bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
}

function blockLength(cursor: Cursor, op: Op): number {
  if (op === Op.skipBlock) return cursor.uleb();
  return op === Op.skipBlock1 ? cursor.u8() : op === Op.skipBlock2 ? cursor.u16() : cursor.u32();
}

function stringOf(unit: Unit, form: DW_FORM, value: number, position: number): string {
  const { dwarf } = unit;
  switch (form) {
    case DW_FORM.strp:
      return dwarf.string(value);
    case DW_FORM.string:
      return unit.cursor.seek(value).string();
    case DW_FORM.line_strp:
      return dwarf.lineString(value);
    case DW_FORM.strx:
    case DW_FORM.strx1:
    case DW_FORM.strx2:
    case DW_FORM.strx3:
    case DW_FORM.strx4:
    case DW_FORM.GNU_str_index:
      return dwarf.string(unit.indexedOffset(dwarf.cursors.str_offsets, unit.strOffsetsBase, value));
    case DW_FORM.GNU_strp_alt:
    case DW_FORM.strp_sup:
      if (dwarf.supplement === null) throw unit.cursor.error('a string needs a supplementary file', position);
      return dwarf.supplement.string(value);
    default:
      throw unit.cursor.error('an attribute that should be a string is not', position);
  }
}

/** Moves the unit's cursor to the contents of a block and returns their length, or -1 if the form is no block. */
export function blockAt(unit: Unit, form: DW_FORM | 0, position: number): number {
  switch (form) {
    case DW_FORM.exprloc:
    case DW_FORM.block:
      return unit.cursor.seek(position).uleb();
    case DW_FORM.block1:
      return unit.cursor.seek(position).u8();
    case DW_FORM.block2:
      return unit.cursor.seek(position).u16();
    case DW_FORM.block4:
      return unit.cursor.seek(position).u32();
    default:
      return -1;
  }
}

/** The exact value of a `DW_AT_const_value`, from its form and `number`; null for a string or over 16 bytes. */
export function constantAt(unit: Unit, form: DW_FORM | 0, position: number): bigint | null {
  if (form === DW_FORM.implicit_const) return BigInt(position);
  const cursor = unit.cursor.seek(position);
  if (form === DW_FORM.sdata || form === DW_FORM.udata) return cursor.bigLeb(form === DW_FORM.sdata);
  const length = CONSTANT_SIZES.get(form) ?? blockAt(unit, form, position);
  return length >= 0 && length <= 16 ? littleEndian(cursor.take(length)) : null;
}

/** How many bytes a number of that form takes at `position`; -1 for any other form. */
export function constantLength(unit: Unit, form: DW_FORM, position: number): number {
  if (form !== DW_FORM.sdata && form !== DW_FORM.udata) return CONSTANT_SIZES.get(form) ?? -1;
  unit.cursor.seek(position).uleb();
  return unit.cursor.position - position;
}

const CONSTANT_SIZES: ReadonlyMap<number, number> = new Map([
  [DW_FORM.data1, 1],
  [DW_FORM.data2, 2],
  [DW_FORM.data4, 4],
  [DW_FORM.data8, 8],
  [DW_FORM.data16, 16],
]);

export function littleEndian(bytes: Uint8Array): bigint {
  return bytes.reduceRight((value, byte) => (value << 8n) | BigInt(byte), 0n);
}
