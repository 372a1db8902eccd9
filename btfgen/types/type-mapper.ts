// Gives each node a BTF id: that of the same type in the base, or else a new record.

import { ABSENT, IntTable } from '../../src/base/int-map';
import type { BtfBuilder } from '../../src/btf/builder';
import { INT_SIGNED, infoWord, Kind, MAX_VLEN } from '../../src/btf/kinds';
import type { Definitions } from './definitions';
import { type MatchSources, TypeMatcher } from './type-matcher';
import { Item, TypeNode, type TypeTable, VOID_NODE } from './type-table';

const GLOBAL_LINKAGE = 1;
/** How many levels of named structs are compared when several of the base's agree at the first. */
const DEEPEST_REACH = 3;

export class TypeMapper implements MatchSources {
  private readonly matcher: TypeMatcher | null;
  /** By string: where the base has it, and where the new blob refers to it. */
  private readonly inheritedOffsets = new IntTable();
  private readonly offsets = new IntTable();
  /** Structs whose members' types are still to be filled in. A queue, since a kernel's structs form chains of thousands. */
  private readonly unfinished: [node: number, id: number][] = [];

  constructor(
    private readonly table: TypeTable,
    private readonly definitions: Definitions,
    private readonly builder: BtfBuilder,
    readonly distilledEnd: number,
    /** Whether the base was made from this very DWARF, so that it has every type. */
    private readonly baseIsOwn: boolean,
    /** By node. A mapper for the blob below may have begun it. */
    readonly ids = new IntTable(),
  ) {
    this.matcher = builder.parent && new TypeMatcher(table, builder.parent, this);
  }

  /** The id of a type or function, with everything that it reaches encoded. */
  encode(node: number): number {
    const id = this.idOf(node);
    for (let next = this.unfinished.pop(); next !== undefined; next = this.unfinished.pop()) {
      const [struct, structId] = next;
      for (let index = 0; index < this.table.itemCount(struct); index++) {
        this.builder.patch(structId, 4 + index * 3, this.idOf(this.table.item(struct, index, Item.type)));
      }
    }
    return id;
  }

  nameOffset(stringId: number): number {
    let offset = this.inheritedOffsets.get(stringId);
    if (offset === ABSENT) {
      offset = this.builder.inherited.stringOffset(this.table.strings.strings[stringId]);
      this.inheritedOffsets.set(stringId, offset);
    }
    return offset;
  }

  definition(node: number): number {
    return this.definitions.of(node);
  }

  private idOf(node: number): number {
    if (node === VOID_NODE) return 0;
    let id = this.ids.get(node);
    if (id === ABSENT) {
      id = this.map(node);
      this.ids.set(node, id);
    }
    return id;
  }

  private name(stringId: number): number {
    let offset = this.offsets.get(stringId);
    if (offset === ABSENT) {
      offset = this.nameOffset(stringId) || this.builder.ownString(this.table.strings.strings[stringId]);
      this.offsets.set(stringId, offset);
    }
    return offset;
  }

  private map(node: number): number {
    const { table, builder } = this;
    const kind: Kind = table.get(node, TypeNode.kind);
    const nameId = table.get(node, TypeNode.name);
    const size = table.get(node, TypeNode.size);
    const target = table.get(node, TypeNode.target);
    switch (kind) {
      case Kind.INT:
        return (
          this.inherited(node) ||
          builder.intern([
            this.name(nameId),
            infoWord(kind, 0),
            size,
            (table.get(node, TypeNode.flags) << 24) | (size * 8),
          ])
        );
      case Kind.FLOAT:
        return builder.intern([this.name(nameId), infoWord(kind, 0), size]);
      case Kind.ARRAY: {
        const indexType = builder.intern([builder.string('int'), infoWord(Kind.INT, 0), 4, (INT_SIGNED << 24) | 32]);
        return builder.intern([0, infoWord(kind, 0), 0, this.idOf(target), indexType, size]);
      }
      case Kind.FUNC_PROTO:
        return this.prototype(node);
      case Kind.FUNC: {
        const name = this.name(nameId);
        const prototype = this.prototype(node);
        return (
          builder.inherited.recordId([name, infoWord(kind, GLOBAL_LINKAGE), prototype]) ||
          builder.intern([name, infoWord(kind, 0), prototype])
        );
      }
      case Kind.FWD:
        return this.forward(node);
      case Kind.STRUCT:
      case Kind.UNION:
      case Kind.ENUM: {
        const sole = this.baseIsOwn ? this.soleNamesake(node) : 0;
        if (sole !== 0) return sole;
        const definition = this.definition(node);
        return definition === node ? this.inherited(node) || this.addAggregate(node) : this.idOf(definition);
      }
      default:
        // An anonymous struct is found in the base through the typedef that names it.
        return (
          (kind === Kind.TYPEDEF && this.reachesAnonymous(target) && this.inherited(node)) ||
          builder.intern([this.name(nameId), infoWord(kind, 0), this.idOf(target)])
        );
    }
  }

  private reachesAnonymous(start: number): boolean {
    const { table } = this;
    let node = start;
    while (table.get(node, TypeNode.name) === 0 && table.get(node, TypeNode.target) !== VOID_NODE)
      node = table.get(node, TypeNode.target);
    const kind = table.get(node, TypeNode.kind);
    return table.get(node, TypeNode.name) === 0 && (kind === Kind.STRUCT || kind === Kind.UNION || kind === Kind.ENUM);
  }

  private namesakes(node: number): number[] {
    const offset = this.nameOffset(this.table.get(node, TypeNode.name));
    return offset === 0 ? [] : this.builder.inherited.idsNamed(offset);
  }

  /** In a base that has every type, the only one of a name and size is the one, and its members need not be read. */
  private soleNamesake(node: number): number {
    const alike = this.namesakes(node).filter(
      (id) => this.builder.parent?.kind(id) !== Kind.FWD && this.matcher?.matches(node, id, 0),
    );
    return alike.length === 1 ? alike[0] : 0;
  }

  /** The base's id for a named type, or 0. */
  private inherited(node: number): number {
    const { matcher, builder } = this;
    if (matcher === null) return 0;
    let candidates = this.namesakes(node).filter(
      (id) => builder.parent?.kind(id) !== Kind.FWD && matcher.matches(node, id, 1),
    );
    for (let reach = 2; candidates.length > 1 && reach <= DEEPEST_REACH; reach++) {
      const closer = candidates.filter((id) => matcher.matches(node, id, reach));
      if (closer.length === 0) break;
      candidates = closer;
    }
    return candidates[0] ?? 0;
  }

  /** A struct that a unit only declares is the one of its name, if there is just one. */
  private forward(node: number): number {
    const { table, builder } = this;
    const isUnion = table.get(node, TypeNode.flags) !== 0;
    const kind = isUnion ? Kind.UNION : Kind.STRUCT;
    const nameId = table.get(node, TypeNode.name);
    const inBase = this.namesakes(node).filter((id) => builder.parent?.kind(id) === kind);
    if (inBase.length === 1) return inBase[0];
    const defined = inBase.length === 0 ? this.definitions.onlyNamed(nameId, kind) : null;
    return defined === null
      ? builder.intern([this.name(nameId), infoWord(Kind.FWD, 0, isUnion), 0])
      : this.idOf(defined);
  }

  private prototype(node: number): number {
    const { table } = this;
    const count = table.itemCount(node);
    const record = [0, infoWord(Kind.FUNC_PROTO, count), this.idOf(table.get(node, TypeNode.target))];
    for (let index = 0; index < count; index++) {
      record.push(this.name(table.item(node, index, Item.name)), this.idOf(table.item(node, index, Item.type)));
    }
    return this.builder.intern(record);
  }

  private addAggregate(node: number): number {
    const { table, builder } = this;
    const kind: Kind = table.get(node, TypeNode.kind);
    const size = table.get(node, TypeNode.size);
    const items = Array.from({ length: Math.min(table.itemCount(node), MAX_VLEN) }, (_, index) => ({
      name: this.name(table.item(node, index, Item.name)),
      type: table.item(node, index, Item.type),
      first: table.item(node, index, Item.first),
      second: table.item(node, index, Item.second),
    }));
    const head = (recordKind: Kind, flag: boolean): number[] => [
      this.name(table.get(node, TypeNode.name)),
      infoWord(recordKind, items.length, flag),
      size,
    ];
    if (kind === Kind.ENUM) {
      const wide = size > 4;
      const values = items.flatMap(({ name, first, second }) => (wide ? [name, first, second] : [name, first]));
      return builder.intern(head(wide ? Kind.ENUM64 : kind, table.get(node, TypeNode.flags) !== 0).concat(values));
    }
    const record = (idOf: (type: number) => number): number[] =>
      head(
        kind,
        items.some(({ second }) => second !== 0),
      ).concat(items.flatMap(({ name, type, first, second }) => [name, idOf(type), first | (second << 24)]));
    // Only a named struct can lead back to itself, so only that needs its id before its members have theirs.
    if (table.get(node, TypeNode.name) === 0) return builder.intern(record((type) => this.idOf(type)));
    const id = builder.append(record(() => 0));
    this.unfinished.push([node, id]);
    return id;
  }
}
