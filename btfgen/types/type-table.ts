// Types and functions as numbered nodes, equal across units when they are the same thing.
//
// A named struct, union or enum is a leaf here, known by name, size and declaration. Its members are read from DWARF only
// when it is encoded, once for the whole image. That is what keeps the scan far cheaper than a full BTF encoder.

import { SequenceInterner, type Sequences, StringInterner } from '../../src/base/interners';
import { INT_SIGNED, Kind } from '../../src/btf/kinds';
import type { Reference } from '../../src/dwarf/encoding';

/** A node's words. Its items follow: members, parameters or enumerators. */
export const enum TypeNode {
  kind,
  name,
  /** In bytes; an array's number of elements. */
  size,
  target,
  file,
  line,
  /** An INT's encoding, whether an ENUM is signed, whether a FWD is a union. */
  flags,
  /** A function's name with its template arguments, which keeps instances apart. */
  fullName,
  ITEMS,
}

export const enum Item {
  name,
  type,
  /** A member's bit offset and bit size, or an enumerator's low and high words. */
  first,
  second,
  END,
}

export const VOID_NODE = 0;
const POINTER_SIZE = 8;

export interface TypeTableData {
  readonly strings: readonly string[];
  readonly nodes: Sequences;
  readonly definitions: ReadonlyMap<number, Reference>;
}

export class TypeTable {
  readonly strings = new StringInterner();
  /** A node refers to lower nodes only. */
  readonly nodes = new SequenceInterner();
  /** For each leaf: the first entry that defines it. Taking the first makes the result independent of thread timing. */
  readonly definitions = new Map<number, Reference>();

  constructor() {
    this.nodes.intern(new Int32Array(TypeNode.ITEMS));
  }

  define(node: number, reference: Reference): void {
    const known = this.definitions.get(node);
    if (known === undefined || reference < known) this.definitions.set(node, reference);
  }

  get(node: number, field: TypeNode): number {
    return this.nodes.word(node, field);
  }

  text(node: number, field: TypeNode): string {
    return this.strings.strings[this.get(node, field)];
  }

  itemCount(node: number): number {
    const starts = this.nodes.starts.data;
    return (starts[node + 1] - starts[node] - TypeNode.ITEMS) / Item.END;
  }

  item(node: number, index: number, field: Item): number {
    return this.nodes.word(node, TypeNode.ITEMS + index * Item.END + field);
  }

  /** Looks through typedefs and qualifiers. */
  underlying(start: number): number {
    let node = start;
    for (
      let kind = this.get(node, TypeNode.kind);
      kind >= Kind.TYPEDEF && kind <= Kind.RESTRICT;
      kind = this.get(node, TypeNode.kind)
    ) {
      node = this.get(node, TypeNode.target);
    }
    return node;
  }

  sizeOf(start: number): number {
    const node = this.underlying(start);
    const kind = this.get(node, TypeNode.kind);
    if (kind === Kind.PTR) return POINTER_SIZE;
    return (
      (this.get(node, TypeNode.size) >>> 0) * (kind === Kind.ARRAY ? this.sizeOf(this.get(node, TypeNode.target)) : 1)
    );
  }

  isSigned(start: number): boolean {
    const node = this.underlying(start);
    const kind = this.get(node, TypeNode.kind);
    return (kind === Kind.INT || kind === Kind.ENUM) && (this.get(node, TypeNode.flags) & INT_SIGNED) !== 0;
  }

  data(): TypeTableData {
    return { strings: this.strings.strings, nodes: this.nodes.sequences(), definitions: this.definitions };
  }

  /** Takes in another thread's table, and returns what its strings and nodes are numbered here. */
  merge(other: TypeTableData): { strings: Int32Array; nodes: Int32Array } {
    const strings = new Int32Array(other.strings.map((text) => this.strings.intern(text)));
    const { words, starts } = other.nodes;
    const nodes = new Int32Array(starts.length - 1);
    for (let node = 0; node < nodes.length; node++) {
      const start = starts[node];
      const end = starts[node + 1];
      words[start + TypeNode.name] = strings[words[start + TypeNode.name]];
      words[start + TypeNode.file] = strings[words[start + TypeNode.file]];
      words[start + TypeNode.fullName] = strings[words[start + TypeNode.fullName]];
      words[start + TypeNode.target] = nodes[words[start + TypeNode.target]];
      for (let at = start + TypeNode.ITEMS; at < end; at += Item.END) {
        words[at + Item.name] = strings[words[at + Item.name]];
        words[at + Item.type] = nodes[words[at + Item.type]];
      }
      nodes[node] = this.nodes.intern(words, start, end);
    }
    for (const [node, reference] of other.definitions) this.define(nodes[node], reference);
    return { strings, nodes };
  }
}
