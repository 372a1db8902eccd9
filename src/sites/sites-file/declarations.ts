// The source functions of a `.sites` file, and its strings.

import type { Cursor } from '../../base/cursor';
import { PositionFinder, SEARCHES_BEFORE_INDEX } from '../../base/search';
import type { Btf } from '../../btf/btf';
import { functionKey, type SourceFunction } from '../model';
import { ALIAS, DECLARATION } from './schema';
import type { Table } from './table';

export class StoredStrings {
  private readonly starts: number[] = [0];
  private readonly decoded: (string | null)[] = [null];

  constructor(private readonly cursor: Cursor) {}

  at(index: number): string {
    const { starts, decoded, cursor } = this;
    if (index < 0) throw cursor.error(`there is no string ${index}`, 0);
    while (starts.length <= index) {
      cursor.seek(starts[starts.length - 1]).skipString();
      starts.push(cursor.position);
      decoded.push(null);
    }
    decoded[index] ??= cursor.seek(starts[index]).string();
    return decoded[index];
  }
}

export class Declarations {
  private readonly funcIds: Int32Array;
  private readonly byFunc: PositionFinder;
  private byName: Map<string, number[]> | null = null;
  private byAlias: Map<string, number[]> | null = null;
  private nameLookups = 0;
  private readonly functions: (SourceFunction | undefined)[];

  constructor(
    private readonly table: Table,
    private readonly aliasTable: Table,
    private readonly strings: StoredStrings,
    private readonly btf: Btf,
  ) {
    this.funcIds = table.column(DECLARATION.func);
    this.functions = new Array(table.rows);
    this.byFunc = new PositionFinder(this.funcIds);
  }

  funcId(row: number): number {
    return this.table.cell(DECLARATION.func, row);
  }

  /** The rows that share a FUNC, because BTF merges functions that agree in name and prototype. */
  rowsWithFunc(funcId: number): readonly number[] {
    return this.byFunc.positionsOf(funcId);
  }

  /** One of those, which is undefined if there are too few. */
  rowWithFunc(funcId: number, variant: number): number | undefined {
    return this.byFunc.nthPositionOf(funcId, variant);
  }

  rowsNamed(name: string): readonly number[] {
    if (this.byName === null && ++this.nameLookups > SEARCHES_BEFORE_INDEX) this.indexNames();
    if (this.byName !== null) return this.byName.get(name) ?? [];
    return this.btf.idsNamed(name).flatMap((id) => this.rowsWithFunc(id));
  }

  rowsOf({ name, key }: SourceFunction): number[] {
    return this.rowsNamed(name).filter((row) => this.function(row).key === key);
  }

  names(): Iterable<string> {
    const byName = this.byName ?? this.indexNames();
    return [...byName.keys(), ...[...this.aliases().keys()].filter((alias) => !byName.has(alias))];
  }

  /** By symbol name: the rows of the functions that it is another name for. */
  aliases(): ReadonlyMap<string, readonly number[]> {
    const { aliasTable } = this;
    this.byAlias ??= groupBy(aliasTable.column(ALIAS.declaration), (row) =>
      this.strings.at(aliasTable.cell(ALIAS.name, row)),
    );
    return this.byAlias;
  }

  function(row: number): SourceFunction {
    let found = this.functions[row];
    if (found === undefined) {
      const name = this.btf.name(this.funcId(row));
      const file = this.strings.at(this.table.cell(DECLARATION.file, row));
      const declared = file === '' ? null : { file, line: this.table.cell(DECLARATION.line, row) };
      found = { key: functionKey(name, declared), name, declared };
      this.functions[row] = found;
    }
    return found;
  }

  private indexNames(): Map<string, number[]> {
    this.byName = groupBy(
      this.funcIds.map((_, row) => row),
      (row) => this.btf.name(this.funcIds[row]),
    );
    return this.byName;
  }
}

function groupBy(values: Int32Array, nameAt: (index: number) => string): Map<string, number[]> {
  const groups = new Map<string, number[]>();
  for (let index = 0; index < values.length; index++) {
    const name = nameAt(index);
    if (groups.get(name)?.push(values[index]) === undefined) groups.set(name, [values[index]]);
  }
  return groups;
}
