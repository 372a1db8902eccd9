// Decides whether a node is a type that the base BTF has already. A name and size are not enough: two drivers may each
// have a `struct priv` of 16 bytes, and the wrong one would give plausible, wrong fields.

import type { Btf } from '../../src/btf/btf';
import { Kind } from '../../src/btf/kinds';
import { MAX_TYPE_DEPTH } from '../../src/btf/types';
import { Item, TypeNode, type TypeTable } from './type-table';

export interface MatchSources {
  /** Where the base has a string of the table; 0 if it has not. */
  nameOffset(stringId: number): number;
  /** The node that has a leaf's members; any other node is its own. */
  definition(node: number): number;
  /** Ids below this are a distilled base's, whose structs and enums keep only their name and size. */
  readonly distilledEnd: number;
}

function isQualifier(kind: Kind): boolean {
  return kind === Kind.CONST || kind === Kind.VOLATILE || kind === Kind.RESTRICT || kind === Kind.TYPE_TAG;
}

export class TypeMatcher {
  /** Keeps a comparison of types that share their parts from taking exponential time. */
  private readonly verdicts = new Map<number, boolean>();

  constructor(
    private readonly table: TypeTable,
    private readonly base: Btf,
    private readonly sources: MatchSources,
  ) {}

  /**
   * Compares the members of named aggregates down to `reach` levels (3 at most), and only name and size below that.
   * Qualifiers are ignored, since compilers differ in where they put an array's.
   */
  matches(start: number, startId: number, reach: number, depth = 0): boolean {
    const { table, base } = this;
    let node = start;
    let id = startId;
    while (isQualifier(table.get(node, TypeNode.kind))) node = table.get(node, TypeNode.target);
    for (let hops = 0; isQualifier(base.kind(id)) && hops < MAX_TYPE_DEPTH; hops++) id = base.sizeOrType(id);
    const name = table.get(node, TypeNode.name);
    if (depth > MAX_TYPE_DEPTH || !this.sameName(name, base.word(id, 0))) return false;
    const key = (node * 2 ** 24 + id) * 4 + reach;
    let verdict = this.verdicts.get(key);
    if (verdict === undefined) {
      verdict = this.compare(node, id, reach, depth + 1);
      this.verdicts.set(key, verdict);
    }
    return verdict;
  }

  private sameName(stringId: number, offset: number): boolean {
    return stringId === 0 ? offset === 0 : offset !== 0 && this.sources.nameOffset(stringId) === offset;
  }

  private compare(node: number, id: number, reach: number, depth: number): boolean {
    const { table, base } = this;
    const kind: Kind = table.get(node, TypeNode.kind);
    const baseKind = base.kind(id) === Kind.ENUM64 ? Kind.ENUM : base.kind(id);
    const isRecord = (candidate: Kind): boolean =>
      candidate === Kind.STRUCT || candidate === Kind.UNION || candidate === Kind.FWD;
    if (kind === Kind.FWD || baseKind === Kind.FWD) return isRecord(kind) && isRecord(baseKind);
    if (kind !== baseKind) return false;
    const target = table.get(node, TypeNode.target);
    const size = table.get(node, TypeNode.size) >>> 0;
    switch (kind) {
      case Kind.VOID:
        return true;
      case Kind.INT:
      case Kind.FLOAT:
        return size === base.sizeOrType(id);
      case Kind.ARRAY:
        return size === base.word(id, 5) && this.matches(target, base.word(id, 3), reach, depth);
      case Kind.FUNC_PROTO:
        return table.itemCount(node) === base.vlen(id);
      case Kind.STRUCT:
      case Kind.UNION:
      case Kind.ENUM: {
        const named = table.get(node, TypeNode.name) !== 0;
        // An enum that is only declared has no true size.
        if (size !== base.sizeOrType(id)) return kind === Kind.ENUM && named && reach === 0;
        if (named && id < this.sources.distilledEnd) return true;
        return (
          (named && reach === 0) || this.sameItems(this.sources.definition(node), id, named ? reach - 1 : reach, depth)
        );
      }
      default:
        return this.matches(target, base.sizeOrType(id), reach, depth);
    }
  }

  private sameItems(node: number, id: number, reach: number, depth: number): boolean {
    const { table, base } = this;
    const count = table.itemCount(node);
    const isEnum = table.get(node, TypeNode.kind) === Kind.ENUM;
    // An enum that is only declared is the one of its name.
    if (count !== base.vlen(id)) return isEnum && count === 0 && table.get(node, TypeNode.name) !== 0;
    const record = base.record(id);
    const stride = base.kind(id) === Kind.ENUM ? 2 : 3;
    for (let index = 0, at = 3; index < count; index++, at += stride) {
      if (!this.sameName(table.item(node, index, Item.name), record[at])) return false;
      const first = table.item(node, index, Item.first) >>> 0;
      if (isEnum) {
        if (first !== record[at + 1]) return false;
      } else if (first !== (base.kindFlag(id) ? record[at + 2] & 0xffffff : record[at + 2])) return false;
      else if (!this.matches(table.item(node, index, Item.type), record[at + 1], reach, depth)) return false;
    }
    return true;
  }
}
