// Reads the members of named structs, unions and enums from DWARF, each once.

import type { Kind } from '../../src/btf/kinds';
import type { Dwarf } from '../../src/dwarf/dwarf';
import type { TypeReader } from './type-reader';
import { TypeNode, type TypeTable } from './type-table';

export class Definitions {
  private readonly known = new Map<number, number>();
  private byName: Map<number, number[]> | null = null;

  constructor(
    private readonly table: TypeTable,
    private readonly reader: TypeReader,
    private readonly dwarf: Dwarf,
  ) {}

  /** The node that has a leaf's members; any other node is its own. */
  of(node: number): number {
    let definition = this.known.get(node);
    if (definition === undefined) {
      const reference = this.table.definitions.get(node);
      definition = reference === undefined ? node : this.reader.readDefinition(this.dwarf, node, reference);
      this.known.set(node, definition);
    }
    return definition;
  }

  /** Reads every leaf known so far in the order of the file, which loads each unit once. Returns whether there was any. */
  readPending(): boolean {
    const pending = [...this.table.definitions].filter(([node]) => !this.known.has(node));
    for (const [node] of pending.sort((left, right) => left[1] - right[1])) this.of(node);
    return pending.length > 0;
  }

  /** The one definition of that name among those read before the first call, or null. */
  onlyNamed(name: number, kind: Kind): number | null {
    const { table } = this;
    if (this.byName === null) {
      this.byName = new Map();
      for (const node of new Set(this.known.values())) {
        const key = table.get(node, TypeNode.name);
        if (this.byName.get(key)?.push(node) === undefined) this.byName.set(key, [node]);
      }
    }
    const found = (this.byName.get(name) ?? []).filter((node) => table.get(node, TypeNode.kind) === kind);
    return found.length === 1 ? found[0] : null;
  }
}
