// Turns DWARF's type entries into nodes of a `TypeTable`, in BTF's terms.

import { IntList } from '../../src/base/int-list';
import { ABSENT, IntMap } from '../../src/base/int-map';
import { INT_BOOL, INT_SIGNED, Kind } from '../../src/btf/kinds';
import { MAX_TYPE_DEPTH } from '../../src/btf/types';
import { TAG_MEMBER, VARIANTS_MEMBER } from '../../src/btf/variants';
import { virtualBaseName } from '../../src/btf/virtual-bases';
import { Attribute, DW_ATE, DW_FORM, DW_OP, DW_TAG } from '../../src/dwarf/constants';
import type { Dwarf } from '../../src/dwarf/dwarf';
import { NO_REFERENCE, type Reference } from '../../src/dwarf/encoding';
import { blockAt, constantAt, Entry } from '../../src/dwarf/entry';
import { qualifierAt } from '../../src/dwarf/qualified-names';
import type { Unit } from '../../src/dwarf/unit';
import { Names } from '../scan/names';
import type { SourcePaths } from '../scan/source-paths';
import { Item, TypeNode, type TypeTable, VOID_NODE } from './type-table';

const DW_OP_const2u = 0x0a;
const INT_SIZES: ReadonlySet<number> = new Set([1, 2, 4, 8, 16]);

function constantOf(entry: Entry, attribute: Attribute): bigint | null {
  return entry.has(attribute) ? constantAt(entry.unit, entry.form(attribute), entry.number(attribute)) : null;
}

export class TypeReader {
  readonly names: Names;
  private readonly known = new IntMap();
  /** Two for each level of nesting: a type and its current child. */
  private readonly entries: Entry[] = [];
  private depth = 0;
  /** A stack of the nodes under construction: reading an item's type pushes and pops another. */
  private readonly words = new IntList();

  constructor(
    private readonly table: TypeTable,
    private readonly paths: SourcePaths,
  ) {
    this.names = new Names(table.strings);
  }

  /** Drops what was remembered of the last unit's entries. */
  forget(): void {
    this.known.clear();
  }

  /** The node of the entry's `DW_AT_type`. */
  typeOf(entry: Entry): number {
    const reference = entry.link(Attribute.type);
    if (reference === NO_REFERENCE) return VOID_NODE;
    const node = this.known.get(reference);
    return node === ABSENT ? this.readAt(entry.unit, reference) : node;
  }

  /** A node like `leaf` that has its members or enumerators. */
  readDefinition(dwarf: Dwarf, leaf: number, reference: Reference): number {
    const field = (name: TypeNode): number => this.table.get(leaf, name);
    const start = this.begin(
      field(TypeNode.kind),
      field(TypeNode.name),
      field(TypeNode.size),
      VOID_NODE,
      field(TypeNode.flags),
    );
    this.depth = 1;
    this.addItems(start, this.entry(0).follow(dwarf.unitOf(reference), reference), this.entry(1));
    this.depth = 0;
    return this.finish(start);
  }

  private entry(index: number): Entry {
    while (this.entries.length <= index) this.entries.push(new Entry());
    return this.entries[index];
  }

  private begin(kind: Kind, name: number, size: number, target: number, flags: number): number {
    const start = this.words.extend(TypeNode.ITEMS);
    const words = this.words.data;
    words[start + TypeNode.kind] = kind;
    words[start + TypeNode.name] = name;
    words[start + TypeNode.size] = size;
    words[start + TypeNode.target] = target;
    words[start + TypeNode.flags] = flags;
    words[start + TypeNode.file] = words[start + TypeNode.line] = words[start + TypeNode.fullName] = 0;
    return start;
  }

  private addItem(name: number, type: number, first: number, second: number): void {
    const at = this.words.extend(Item.END);
    const words = this.words.data;
    words[at + Item.name] = name;
    words[at + Item.type] = type;
    words[at + Item.first] = first;
    words[at + Item.second] = second;
  }

  private finish(start: number): number {
    const node = this.table.nodes.intern(this.words.data, start, this.words.length);
    this.words.length = start;
    return node;
  }

  private plain(kind: Kind, name: number, size: number, target: number, flags = 0): number {
    return this.finish(this.begin(kind, name, size, target, flags));
  }

  private readAt(from: Unit, reference: Reference): number {
    const entry = this.entry(this.depth * 2)
      .follow(from, reference)
      .followSignature();
    const child = this.entry(this.depth * 2 + 1);
    if (++this.depth > MAX_TYPE_DEPTH) throw entry.error(`types are nested more than ${MAX_TYPE_DEPTH} deep`);
    const node = this.read(entry, child);
    this.depth--;
    this.known.set(reference, node);
    return node;
  }

  private read(entry: Entry, child: Entry): number {
    let kind: Kind;
    switch (entry.tag) {
      case DW_TAG.pointer_type:
      case DW_TAG.reference_type:
      case DW_TAG.rvalue_reference_type:
        kind = Kind.PTR;
        break;
      case DW_TAG.const_type:
        kind = Kind.CONST;
        break;
      case DW_TAG.volatile_type:
        kind = Kind.VOLATILE;
        break;
      case DW_TAG.restrict_type:
        kind = Kind.RESTRICT;
        break;
      case DW_TAG.typedef:
        kind = entry.has(Attribute.name) ? Kind.TYPEDEF : Kind.VOID;
        break;
      case DW_TAG.unspecified_type:
        // With a name it is the type of C++'s nullptr; without, the result of an assembly function.
        kind = entry.has(Attribute.name) ? Kind.PTR : Kind.VOID;
        break;
      case DW_TAG.structure_type:
      case DW_TAG.class_type:
      case DW_TAG.union_type:
      case DW_TAG.enumeration_type:
        return this.aggregate(entry, child);
      case DW_TAG.base_type:
        return this.baseType(entry);
      case DW_TAG.array_type:
        return this.array(entry, child);
      case DW_TAG.subroutine_type:
        return this.prototype(entry, child);
      case DW_TAG.ptr_to_member_type:
        return this.plain(
          Kind.STRUCT,
          0,
          this.table.get(this.typeOf(entry), TypeNode.kind) === Kind.FUNC_PROTO ? 16 : 8,
          VOID_NODE,
        );
      default:
        // Qualifiers that BTF lacks, such as _Atomic, stand for their target.
        kind = Kind.VOID;
    }
    const target = this.typeOf(entry);
    return kind === Kind.VOID ? target : this.plain(kind, kind === Kind.TYPEDEF ? this.nameOf(entry) : 0, 0, target);
  }

  private nameOf(entry: Entry): number {
    const name = this.names.of(entry);
    if (name === 0 || entry.unit.flat) return name;
    const { strings } = this.table;
    return strings.intern(qualifierAt(entry.unit, entry.position) + strings.strings[name]);
  }

  private baseType(entry: Entry): number {
    const size = entry.number(Attribute.byteSize);
    const encoding = entry.number(Attribute.encoding);
    // Complex numbers and Rust's unit type have no kind of their own.
    if (!INT_SIZES.has(size) || encoding === DW_ATE.complex_float) return this.plain(Kind.STRUCT, 0, size, VOID_NODE);
    const signed = encoding === DW_ATE.signed || encoding === DW_ATE.signed_char;
    const flags = signed ? INT_SIGNED : encoding === DW_ATE.boolean ? INT_BOOL : 0;
    return this.plain(encoding === DW_ATE.float ? Kind.FLOAT : Kind.INT, this.names.of(entry), size, VOID_NODE, flags);
  }

  /** Dimensions are multiplied into one, as pahole does. */
  private array(entry: Entry, child: Entry): number {
    let count = 1;
    for (let more = child.firstChildOf(entry); more; more = child.nextSibling()) {
      if (child.tag !== DW_TAG.subrange_type) continue;
      if (child.isConstant(Attribute.count)) count *= child.number(Attribute.count);
      else count *= child.isConstant(Attribute.upperBound) ? child.number(Attribute.upperBound) + 1 : 0;
    }
    return this.plain(Kind.ARRAY, 0, count | 0, this.typeOf(entry));
  }

  private prototype(entry: Entry, child: Entry): number {
    const start = this.begin(Kind.FUNC_PROTO, 0, 0, this.typeOf(entry), 0);
    for (let more = child.firstChildOf(entry); more; more = child.nextSibling()) {
      if (child.tag === DW_TAG.formal_parameter || child.tag === DW_TAG.unspecified_parameters)
        this.addItem(0, this.typeOf(child), 0, 0);
    }
    return this.finish(start);
  }

  private aggregate(entry: Entry, child: Entry): number {
    const { table } = this;
    const kind =
      entry.tag === DW_TAG.enumeration_type ? Kind.ENUM : entry.tag === DW_TAG.union_type ? Kind.UNION : Kind.STRUCT;
    const specification = entry.link(Attribute.specification);
    const name = this.nameOf(specification === NO_REFERENCE ? entry : child.follow(entry.unit, specification));
    if (kind !== Kind.ENUM && entry.has(Attribute.declaration)) {
      return this.plain(name === 0 ? kind : Kind.FWD, name, 0, VOID_NODE, kind === Kind.UNION ? 1 : 0);
    }
    const size = entry.number(Attribute.byteSize) | 0;
    const signed =
      kind === Kind.ENUM && (entry.number(Attribute.encoding) === DW_ATE.signed || table.isSigned(this.typeOf(entry)));
    const start = this.begin(kind, name, kind === Kind.ENUM ? size || 4 : size, VOID_NODE, signed ? INT_SIGNED : 0);
    if (name === 0) {
      this.addItems(start, entry, child);
      return this.finish(start);
    }
    this.words.data[start + TypeNode.file] = this.paths.declaredFile(entry);
    // Never 0, so that a leaf differs from the definition of an empty struct.
    this.words.data[start + TypeNode.line] = entry.number(Attribute.declLine) | 0 || -1;
    const leaf = this.finish(start);
    table.define(leaf, entry.reference);
    return leaf;
  }

  private addItems(start: number, entry: Entry, child: Entry): void {
    let ordered = true;
    let previousOffset = 0;
    for (let more = child.firstChildOf(entry); more; more = child.nextSibling()) {
      if (child.tag === DW_TAG.enumerator)
        this.addEnumerator(this.names.of(child), constantOf(child, Attribute.constValue) ?? 0n);
      else if (child.tag === DW_TAG.variant_part) this.addVariants(start, child);
      else if ((child.tag === DW_TAG.member || child.tag === DW_TAG.inheritance) && !child.has(Attribute.declaration)) {
        // A base class becomes an anonymous member, which makes its fields the derived class's.
        const type = this.typeOf(child);
        const bitOffset = this.bitOffsetOf(child, type);
        if (bitOffset === null) this.addVirtualBase(child, type);
        else this.addItem(this.names.of(child), type, bitOffset | 0, child.number(Attribute.bitSize) | 0);
        ordered &&= (bitOffset ?? 0) >= previousOffset;
        previousOffset = bitOffset ?? 0;
      }
    }
    if (!ordered) this.sortMembers(start + TypeNode.ITEMS);
  }

  /** Its offset is in the vtable: the location is `dup deref CONSTANT minus deref plus`. */
  private addVirtualBase(member: Entry, type: number): void {
    const { cursor } = member.unit;
    const length = blockAt(member.unit, member.form(Attribute.memberLocation), member.number(Attribute.memberLocation));
    if (length < 6 || cursor.u8() !== DW_OP.dup || cursor.u8() !== DW_OP.deref) return;
    const op = cursor.u8();
    let slot = op - DW_OP.lit0;
    if (op === DW_OP.constu) slot = cursor.uleb();
    else if (op === DW_OP.const1u) slot = cursor.u8();
    else if (op === DW_OP_const2u) slot = cursor.u16();
    else if (op < DW_OP.lit0 || op > DW_OP.lit31) return;
    if (cursor.u8() !== DW_OP.minus || cursor.u8() !== DW_OP.deref || cursor.u8() !== DW_OP.plus) return;
    const noBytes = this.plain(Kind.ARRAY, 0, 0, this.plain(Kind.PTR, 0, 0, type));
    this.addItem(this.table.strings.intern(virtualBaseName(slot)), noBytes, 0, 0);
  }

  private addEnumerator(name: number, value: bigint): void {
    this.addItem(name, VOID_NODE, Number(BigInt.asIntN(32, value)), Number(BigInt.asIntN(32, value >> 32n)));
  }

  /** A Rust enum. Where its variants cannot be told apart, the struct gets no members and shows as its bytes. */
  private addVariants(start: number, part: Entry): void {
    const [child, member] = [new Entry(), new Entry()];
    const variants: { name: number; type: number; value: bigint | null }[] = [];
    let tag: { size: number; bitOffset: number } | null = null;
    for (let more = child.firstChildOf(part); more; more = child.nextSibling()) {
      if (child.tag === DW_TAG.member) {
        const type = this.typeOf(child);
        tag = { size: this.table.sizeOf(type), bitOffset: this.bitOffsetOf(child, type) ?? 0 };
      } else if (child.tag === DW_TAG.variant) {
        if (!member.firstChildOf(child) || member.number(Attribute.memberLocation) !== 0) return;
        variants.push({
          name: this.names.of(member),
          type: this.typeOf(member),
          value: constantOf(child, Attribute.discrValue),
        });
      }
    }
    const untagged = variants.filter(({ value }) => tag === null || value === null).length;
    // A BTF enum has 64 bits at most, which are enough unless the tag lies in a field's unused values.
    const isTooWide =
      tag !== null && tag.size > 8 && (untagged > 0 || variants.some(({ value }) => (value ?? 0n) >> 64n !== 0n));
    if (untagged > 1 || isTooWide || (tag !== null && !INT_SIZES.has(tag.size))) return;
    const { strings } = this.table;
    const union = this.begin(Kind.UNION, 0, this.words.data[start + TypeNode.size], VOID_NODE, 0);
    for (const { name, type } of variants) this.addItem(name, type, 0, 0);
    this.addItem(strings.intern(VARIANTS_MEMBER), this.finish(union), 0, 0);
    if (tag === null || untagged === variants.length) return;
    const size = Math.min(tag.size, 8);
    const names = this.begin(Kind.ENUM, 0, size, VOID_NODE, 0);
    for (const { name, value } of variants)
      if (value !== null) this.addEnumerator(name, BigInt.asUintN(size * 8, value));
    this.addItem(strings.intern(TAG_MEMBER), this.finish(names), tag.bitOffset, 0);
  }

  /** BTF wants members in the order of their offsets, and Rust lists them in the source's. */
  private sortMembers(start: number): void {
    const { data, length } = this.words;
    const members: Int32Array[] = [];
    for (let at = start; at < length; at += Item.END) members.push(data.slice(at, at + Item.END));
    members.sort((left, right) => (left[Item.first] >>> 0) - (right[Item.first] >>> 0));
    for (const [index, member] of members.entries()) data.set(member, start + index * Item.END);
  }

  /** Null for a virtual base class, whose place is known only at run time. */
  private bitOffsetOf(member: Entry, type: number): number | null {
    if (member.has(Attribute.dataBitOffset)) return member.number(Attribute.dataBitOffset);
    let byteOffset = member.number(Attribute.memberLocation);
    if (member.has(Attribute.memberLocation) && !member.isConstant(Attribute.memberLocation)) {
      const { cursor } = member.unit;
      if (
        blockAt(member.unit, member.form(Attribute.memberLocation), byteOffset) < 2 ||
        cursor.u8() !== DW_OP.plus_uconst
      )
        return null;
      byteOffset = cursor.uleb();
    }
    if (!member.has(Attribute.bitOffset)) return byteOffset * 8;
    // Before DWARF 5, a bitfield's offset counts from the most significant bit of its storage unit.
    const storageBits = (member.number(Attribute.byteSize) || this.table.sizeOf(type)) * 8;
    const fromTop =
      member.form(Attribute.bitOffset) === DW_FORM.data4
        ? member.number(Attribute.bitOffset) | 0
        : member.number(Attribute.bitOffset);
    return byteOffset * 8 + storageBits - fromTop - member.number(Attribute.bitSize);
  }
}
