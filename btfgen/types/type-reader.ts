// Turns DWARF's type entries into nodes of a `TypeTable`, in BTF's terms.

import { INT_BOOL, INT_SIGNED, Kind } from '../../src/btf/kinds';
import { MAX_TYPE_DEPTH } from '../../src/btf/types';
import { Attribute, DW_ATE, DW_FORM, DW_OP, DW_TAG } from '../../src/dwarf/constants';
import { type Dwarf, NO_REFERENCE, type Reference } from '../../src/dwarf/dwarf';
import { blockAt, constantAt, Entry, forEachChild } from '../../src/dwarf/entry';
import { qualifierAt } from '../../src/dwarf/qualified-names';
import type { Unit } from '../../src/dwarf/unit';
import type { SourcePaths } from '../scan/source-paths';
import { Item, Node, type TypeTable, VOID_NODE } from './type-table';

const WRAPPERS: Readonly<Partial<Record<DW_TAG, Kind>>> = {
  [DW_TAG.pointer_type]: Kind.PTR,
  [DW_TAG.reference_type]: Kind.PTR,
  [DW_TAG.rvalue_reference_type]: Kind.PTR,
  [DW_TAG.const_type]: Kind.CONST,
  [DW_TAG.volatile_type]: Kind.VOLATILE,
  [DW_TAG.restrict_type]: Kind.RESTRICT,
};
const INT_SIZES: ReadonlySet<number> = new Set([1, 2, 4, 8, 16]);

export function nodeWords(kind: Kind, name: number, size: number, target: number, flags = 0): number[] {
  return [kind, name, size | 0, target, 0, 0, flags, 0];
}

export class TypeReader {
  private readonly known = new Map<Reference, number>();
  /** Two for each level of nesting: a type and its current child. */
  private readonly entries: Entry[] = [];
  private depth = 0;

  constructor(
    private readonly table: TypeTable,
    private readonly paths: SourcePaths,
  ) {}

  /** Drops what was remembered of the last unit's entries. */
  forget(): void {
    this.known.clear();
  }

  /** The node of the entry's `DW_AT_type`. */
  typeOf(entry: Entry): number {
    return this.nodeAt(entry.unit, entry.link(Attribute.type));
  }

  /** A node like `leaf` that has its members or enumerators. */
  readDefinition(dwarf: Dwarf, leaf: number, reference: Reference): number {
    const words = Array.from(this.table.nodes.at(leaf));
    words[Node.file] = words[Node.line] = 0;
    this.depth = 1;
    this.addItems(words, this.entry(0).follow(dwarf.unitOf(reference), reference), this.entry(1));
    this.depth = 0;
    return this.table.nodes.intern(words);
  }

  private entry(index: number): Entry {
    this.entries[index] ??= new Entry();
    return this.entries[index];
  }

  private nodeAt(from: Unit, reference: Reference): number {
    if (reference === NO_REFERENCE) return VOID_NODE;
    let node = this.known.get(reference);
    if (node !== undefined) return node;
    const entry = this.entry(this.depth * 2).follow(from, reference);
    const child = this.entry(this.depth * 2 + 1);
    if (++this.depth > MAX_TYPE_DEPTH) throw entry.error(`types are nested more than ${MAX_TYPE_DEPTH} deep`);
    node = this.read(entry, child);
    this.depth--;
    this.known.set(reference, node);
    return node;
  }

  private read(entry: Entry, child: Entry): number {
    const { nodes } = this.table;
    switch (entry.tag) {
      case DW_TAG.typedef:
        return entry.has(Attribute.name)
          ? nodes.intern(nodeWords(Kind.TYPEDEF, this.nameOf(entry), 0, this.typeOf(entry)))
          : this.typeOf(entry);
      case DW_TAG.base_type:
        return nodes.intern(this.baseType(entry));
      case DW_TAG.structure_type:
      case DW_TAG.class_type:
        return this.aggregate(Kind.STRUCT, entry, child);
      case DW_TAG.union_type:
        return this.aggregate(Kind.UNION, entry, child);
      case DW_TAG.enumeration_type:
        return this.aggregate(Kind.ENUM, entry, child);
      case DW_TAG.array_type:
        return this.array(entry, child);
      case DW_TAG.subroutine_type: {
        const words = nodeWords(Kind.FUNC_PROTO, 0, 0, this.typeOf(entry));
        forEachChild(entry, child, () => {
          if (child.tag === DW_TAG.formal_parameter) words.push(0, this.typeOf(child), 0, 0);
          else if (child.tag === DW_TAG.unspecified_parameters) words.push(0, VOID_NODE, 0, 0);
        });
        return nodes.intern(words);
      }
      case DW_TAG.ptr_to_member_type: {
        const toMethod = this.table.get(this.typeOf(entry), Node.kind) === Kind.FUNC_PROTO;
        return nodes.intern(nodeWords(Kind.STRUCT, 0, toMethod ? 16 : 8, VOID_NODE));
      }
      case DW_TAG.unspecified_type:
        // With a name it is the type of C++'s nullptr; without, the result of an assembly function.
        return entry.has(Attribute.name) ? nodes.intern(nodeWords(Kind.PTR, 0, 0, VOID_NODE)) : VOID_NODE;
      default: {
        // Qualifiers that BTF lacks, such as _Atomic, stand for their target.
        const kind = WRAPPERS[entry.tag as DW_TAG];
        return kind === undefined ? this.typeOf(entry) : nodes.intern(nodeWords(kind, 0, 0, this.typeOf(entry)));
      }
    }
  }

  private nameOf(entry: Entry): number {
    const name = entry.string(Attribute.name);
    return this.table.strings.intern(
      name === '' || entry.unit.flat ? name : qualifierAt(entry.unit, entry.position) + name,
    );
  }

  private baseType(entry: Entry): number[] {
    const size = entry.number(Attribute.byteSize);
    const encoding = entry.number(Attribute.encoding);
    const name = this.table.strings.intern(entry.string(Attribute.name));
    // Complex numbers and Rust's unit type have no kind of their own.
    if (!INT_SIZES.has(size) || encoding === DW_ATE.complex_float) return nodeWords(Kind.STRUCT, 0, size, VOID_NODE);
    if (encoding === DW_ATE.float) return nodeWords(Kind.FLOAT, name, size, VOID_NODE);
    const signed = encoding === DW_ATE.signed || encoding === DW_ATE.signed_char;
    return nodeWords(Kind.INT, name, size, VOID_NODE, signed ? INT_SIGNED : encoding === DW_ATE.boolean ? INT_BOOL : 0);
  }

  /** Dimensions are multiplied into one, as pahole does. */
  private array(entry: Entry, child: Entry): number {
    let count = 1;
    forEachChild(entry, child, () => {
      if (child.tag !== DW_TAG.subrange_type) return;
      if (child.isConstant(Attribute.count)) count *= child.number(Attribute.count);
      else count *= child.isConstant(Attribute.upperBound) ? child.number(Attribute.upperBound) + 1 : 0;
    });
    return this.table.nodes.intern(nodeWords(Kind.ARRAY, 0, count, this.typeOf(entry)));
  }

  private aggregate(kind: Kind, entry: Entry, child: Entry): number {
    const { table } = this;
    const specification = entry.link(Attribute.specification);
    const name = this.nameOf(specification === NO_REFERENCE ? entry : child.follow(entry.unit, specification));
    const size = entry.number(Attribute.byteSize);
    if (kind !== Kind.ENUM && entry.has(Attribute.declaration)) {
      return table.nodes.intern(
        nodeWords(name === 0 ? kind : Kind.FWD, name, 0, VOID_NODE, kind === Kind.UNION ? 1 : 0),
      );
    }
    const signed =
      kind === Kind.ENUM && (entry.number(Attribute.encoding) === DW_ATE.signed || table.isSigned(this.typeOf(entry)));
    const words = nodeWords(kind, name, kind === Kind.ENUM ? size || 4 : size, VOID_NODE, signed ? INT_SIGNED : 0);
    if (name === 0) {
      this.addItems(words, entry, child);
      return table.nodes.intern(words);
    }
    if (entry.has(Attribute.declFile))
      words[Node.file] = this.paths.of(entry.unit).idOf(entry.number(Attribute.declFile));
    // Never 0, so that a leaf differs from the definition of an empty struct.
    words[Node.line] = entry.number(Attribute.declLine) | 0 || -1;
    const leaf = table.nodes.intern(words);
    table.define(leaf, entry.reference);
    return leaf;
  }

  private addItems(words: number[], entry: Entry, child: Entry): void {
    const items: number[][] = [];
    const { strings } = this.table;
    forEachChild(entry, child, () => {
      if (child.tag === DW_TAG.enumerator) {
        const value =
          constantAt(child.unit, child.form(Attribute.constValue), child.number(Attribute.constValue)) ?? 0n;
        const halves = [value, value >> 32n].map((half) => Number(BigInt.asIntN(32, half)));
        items.push([strings.intern(child.string(Attribute.name)), VOID_NODE, ...halves]);
      } else if (
        (child.tag === DW_TAG.member || child.tag === DW_TAG.inheritance) &&
        !child.has(Attribute.declaration)
      ) {
        // A base class becomes an anonymous member, which makes its fields the derived class's.
        const type = this.typeOf(child);
        const bitOffset = this.bitOffsetOf(child, type);
        if (bitOffset !== null)
          items.push([
            strings.intern(child.string(Attribute.name)),
            type,
            bitOffset | 0,
            child.number(Attribute.bitSize) | 0,
          ]);
      }
    });
    // BTF wants members in the order of their offsets, and Rust lists them in the source's.
    if (words[Node.kind] === Kind.STRUCT)
      items.sort((left, right) => (left[Item.first] >>> 0) - (right[Item.first] >>> 0));
    for (const item of items) words.push(...item);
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
