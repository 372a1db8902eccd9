// A window that moves over debugging information entries. One object serves millions of them.

import { asInteger, type Cursor, TWO_TO_32 } from '../base/cursor';
import type { InlinetraceError } from '../base/error';
import { Field, Op } from './abbreviations';
import { Attribute, DW_FORM, type DW_TAG } from './constants';
import { NO_REFERENCE, type Reference } from './encoding';
import type { Unit } from './unit';

/** Among an entry's values, it says that the value is in `wideValues`: one that does not fit 32 bits, or this very one. */
const WIDE = -0x8000_0000;
const RUNS_PAST = 'an entry runs past the end of its unit';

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
  private readonly values = new Int32Array(Attribute.END);
  private readonly wideValues = new Float64Array(Attribute.END);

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

  /** Decodes the attributes of an opened entry. Single bytes are checked once at the end: a read past it yields none. */
  read(): void {
    const { bytes, words, abbreviations } = this.unit;
    const { programs } = abbreviations;
    const { values } = this;
    const { length } = bytes;
    let step = abbreviations.fields[this.fieldsAt + Field.program];
    let at = this.next;
    for (let instruction = programs[step++]; instruction !== Op.end; instruction = programs[step++]) {
      const attribute = instruction >> 8;
      const op: Op = instruction & 0xff;
      if (op === Op.u32 && at + 4 <= length) {
        const word = words.getInt32(at, true);
        if (word >= 0) values[attribute] = word;
        else this.store(attribute, word >>> 0);
        at += 4;
      } else if (op === Op.u8) values[attribute] = bytes[at++];
      else if (op === Op.skip) at += programs[step++];
      else if (op === Op.implicit) this.store(attribute, programs[step++]);
      else if (op === Op.u16) {
        values[attribute] = bytes[at] | (bytes[at + 1] << 8);
        at += 2;
      } else at = this.readOther(op, attribute, at);
    }
    if (at > length) throw this.error(RUNS_PAST);
    this.next = at;
  }

  /** The less common steps of `read`. Returns where the value ends. */
  private readOther(op: Op, attribute: Attribute, start: number): number {
    const { bytes, words, cursor } = this.unit;
    let at = start;
    switch (op) {
      case Op.u24:
        this.values[attribute] = bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16);
        return at + 3;
      case Op.u32:
        throw this.error(RUNS_PAST);
      case Op.i64:
        if (at + 8 > bytes.length) throw this.error(RUNS_PAST);
        this.store(attribute, (words.getInt32(at, true) >>> 0) + words.getInt32(at + 4, true) * TWO_TO_32);
        return at + 8;
      case Op.uleb:
      case Op.sleb:
        cursor.seek(at);
        this.store(attribute, op === Op.uleb ? cursor.uleb() : cursor.sleb());
        return cursor.position;
      case Op.position:
        this.store(attribute, at);
        return at;
      case Op.skipLeb:
        while (bytes[at++] & 0x80);
        return at;
      case Op.skipString:
        while (bytes[at++]);
        return at;
      default:
        cursor.skip(blockLength(cursor.seek(at), op));
        return cursor.position;
    }
  }

  private store(attribute: Attribute, value: number): void {
    this.values[attribute] = (value | 0) === value ? value : WIDE;
    this.wideValues[attribute] = value;
  }

  /** Of an attribute that the entry has. */
  private value(attribute: Attribute): number {
    const value = this.values[attribute];
    return value === WIDE ? this.wideValues[attribute] : value;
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
    return this.has(attribute) ? this.value(attribute) : 0;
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
    if (this.form(attribute) !== DW_FORM.addr) return this.unit.indexedAddress(this.value(attribute));
    return asInteger(this.wideValues[attribute] - this.unit.dwarf.addressBase);
  }

  link(attribute: Attribute): Reference {
    const form = this.form(attribute);
    if (form === 0) return NO_REFERENCE;
    const { unit } = this;
    const value = this.value(attribute);
    const isLocal = form === DW_FORM.ref4 && value > 0 && value <= unit.bytes.length;
    return isLocal ? (unit.start + value) * unit.dwarf.sign : this.otherLink(form, value);
  }

  private otherLink(form: DW_FORM, value: number): Reference {
    const { unit } = this;
    switch (form) {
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
    return form === 0 ? '' : stringOf(this.unit, form, this.value(attribute), this.position);
  }

  /** A number that is equal only for equal strings, found without reading the string; 0 if there is no such number. */
  stringKey(attribute: Attribute): number {
    const { unit } = this;
    const { dwarf, bytes } = unit;
    const form = this.form(attribute);
    const value = this.value(attribute);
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
