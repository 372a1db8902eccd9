// Encodes what BTF has no field for as the tables of a `.sites` file (docs/sites.proto).

import { IntList } from '../../src/base/int-list';
import { ABSENT, IntTable } from '../../src/base/int-map';
import { StringInterner } from '../../src/base/interners';
import { stableOrder } from '../../src/base/order';
import { compareText } from '../../src/base/text';
import {
  ALIAS,
  DECLARATION,
  HOST,
  NO_SYMBOL,
  Role,
  SCOPE,
  SitesField,
  type Status,
  StatusTable,
} from '../../src/sites/sites-file/schema';
import { type ColumnSource, encodeTable } from '../../src/sites/sites-file/table';
import type { FunctionSymbol } from '../image/function-symbols';
import type { MappedImage } from '../image/mapped-image';
import { Row } from '../scan/results';
import { TypeNode, type TypeTable } from '../types/type-table';
import type { EncodedBtf } from './btf-encoder';
import type { MergedScan } from './merge';

export interface EncodedSites {
  readonly parts: ReadonlyMap<SitesField, Uint8Array>;
  readonly statuses: readonly Status[];
  readonly aliases: readonly string[];
  /** By scan row: its scope number. */
  readonly scopeOf: Int32Array;
  /** Source functions that have a site, and sites that are out-of-line copies. */
  readonly functions: number;
  readonly outlineSites: number;
}

/** The names of C++ and Rust symbols, which nobody types. */
const MANGLED = /^_[ZR]/;

function isCopyOf(symbol: string, functionName: string): boolean {
  return symbol === functionName || (symbol.startsWith(functionName) && symbol[functionName.length] === '.');
}

export class SitesEncoder {
  private readonly strings = new StringInterner();
  private readonly statuses = new StatusTable();
  private readonly statusNumbers: number[] = [];
  /** By function node: its row of declarations, and its rank among the rows that have the same FUNC. */
  private readonly declarationOf: Int32Array;
  private readonly variantOf: Int32Array;
  /** By scan row: its scope number. */
  private readonly scopeOf: Int32Array;
  /** By entry: the scope number of its host's body. */
  private readonly hostBodies: Int32Array;
  /** The rows of out-of-line sites, by address. */
  private readonly copies: Int32Array;
  private readonly aliases: string[] = [];
  private readonly pathNumbers: Int32Array;
  private functions = 0;

  constructor(
    private readonly image: MappedImage,
    private readonly types: TypeTable,
    private readonly scan: MergedScan,
    private readonly btf: Pick<EncodedBtf, 'functions' | 'funcIds'>,
  ) {
    const { entries, scopes } = scan;
    this.declarationOf = new Int32Array(types.nodes.count);
    this.pathNumbers = new Int32Array(types.strings.strings.length);
    this.variantOf = new Int32Array(types.nodes.count);
    this.scopeOf = new Int32Array(entries.length + scopes.length);
    this.copies = scopes.filter((row) => scan.statuses[this.cell(row, Row.status)].role === Role.outline);
    this.hostBodies = new Int32Array(entries.length);
    for (let index = 0; index < entries.length; index++) this.scopeOf[entries[index]] = index;
    for (let index = 0; index < scopes.length; index++) this.scopeOf[scopes[index]] = entries.length + index;
  }

  encode(): EncodedSites {
    const { scan } = this;
    const tables: [SitesField, Uint8Array][] = [
      [SitesField.declarations, this.encodeDeclarations()],
      [SitesField.hosts, this.encodeHosts()],
      [SitesField.entries, this.encodeScopes(scan.entries, true)],
      [SitesField.scopes, this.encodeScopes(scan.scopes, false)],
      [SitesField.aliases, this.encodeAliases()],
    ];
    const strings = Buffer.from(`${this.strings.strings.join('\0')}\0`);
    const outlineSites = this.copies.length;
    return {
      parts: new Map([[SitesField.strings, strings], ...tables]),
      statuses: this.statuses.statuses,
      aliases: this.aliases,
      scopeOf: this.scopeOf,
      functions: this.functions,
      outlineSites,
    };
  }

  private cell(row: number, field: Row): number {
    return this.scan.rows[row * Row.END + field];
  }

  /** From a path's number in the scan to its number here. */
  private pathNumber(path: number): number {
    if (path !== 0) this.pathNumbers[path] ||= this.strings.intern(this.types.strings.strings[path]);
    return this.pathNumbers[path];
  }

  /** By file and line, so that the columns here, and the declarations of neighbouring bodies, differ little. */
  private encodeDeclarations(): Uint8Array {
    const { types } = this;
    const { functions, funcIds } = this.btf;
    const paths = new Set(functions.map((node) => types.get(node, TypeNode.file)));
    for (const path of [...paths].sort((left, right) =>
      compareText(types.strings.strings[left], types.strings.strings[right]),
    ))
      this.pathNumber(path);
    const [funcs, lines, files] = [0, 1, 2].map(() => new Int32Array(functions.length));
    for (let index = 0; index < functions.length; index++) {
      const node = functions[index];
      funcs[index] = funcIds[node];
      files[index] = this.pathNumber(types.get(node, TypeNode.file));
      lines[index] = files[index] === 0 ? 0 : Math.max(0, types.get(node, TypeNode.line));
    }
    const sorted = stableOrder(funcs, lines, files);

    const columns = { func: new IntList(), file: new IntList(), line: new IntList() };
    const variants = new IntTable();
    let namesHere: number[] = [];
    for (let index = 0; index < sorted.length; index++) {
      const at = sorted[index];
      const node = functions[at];
      const func = funcs[at];
      const last = columns.func.length - 1;
      if (last < 0 || columns.file.data[last] !== files[at] || columns.line.data[last] !== lines[at]) namesHere = [];
      if (namesHere.length === 0 || columns.func.data[last] !== func) {
        columns.func.push(func);
        columns.file.push(files[at]);
        columns.line.push(lines[at]);
        const variant = variants.get(func);
        variants.set(func, variant === ABSENT ? 0 : variant + 1);
      }
      const name = types.get(node, TypeNode.name);
      if (!namesHere.includes(name)) {
        namesHere.push(name);
        this.functions++;
      }
      this.declarationOf[node] = columns.func.length - 1;
      this.variantOf[node] = variants.get(func);
    }
    return encodeTable(columns.func.length, [
      [DECLARATION.func, columns.func.view()],
      [DECLARATION.file, columns.file.view()],
      [DECLARATION.line, columns.line.view()],
    ]);
  }

  /** Walks sites of both kinds in address order, and starts a row wherever the symbol changes. */
  private encodeHosts(): Uint8Array {
    const { scan, image } = this;
    const { entries } = scan;
    const { copies } = this;
    const [starts, bodies, names] = [new IntList(), new IntList(), new IntList()];
    let current: FunctionSymbol | null | undefined;
    let body = 0;
    for (let entry = 0, copy = 0; entry < entries.length || copy < copies.length; ) {
      const isCopy =
        entry === entries.length ||
        (copy < copies.length && this.cell(copies[copy], Row.address) <= this.cell(entries[entry], Row.address));
      const row = isCopy ? copies[copy++] : entries[entry++];
      const address = this.cell(row, Row.address);
      const symbol = image.functionAt(address);
      if (symbol !== current) {
        let root = row;
        while (this.cell(root, Row.parent) >= 0) root = this.cell(root, Row.parent);
        current = symbol;
        body = this.scopeOf[root];
        starts.push(symbol?.start ?? address);
        bodies.push(body - entries.length);
        names.push(
          symbol === null
            ? NO_SYMBOL
            : this.hostName(symbol, this.types.text(this.cell(root, Row.function), TypeNode.name)),
        );
      }
      if (!isCopy) this.hostBodies[entry - 1] = body;
    }
    return encodeTable(starts.length, [
      [HOST.start, starts.view()],
      [HOST.body, bodies.view()],
      [HOST.name, names.view()],
    ]);
  }

  private hostName(symbol: FunctionSymbol, functionName: string): number {
    if (symbol.isOnly(functionName)) return 0;
    const name = isCopyOf(symbol.name, functionName)
      ? symbol.name
      : symbol.aliases.find((alias) => isCopyOf(alias, functionName));
    return name === undefined
      ? this.strings.intern(symbol.name) * 2 + 1
      : this.strings.intern(name.slice(functionName.length)) * 2;
  }

  private encodeAliases(): Uint8Array {
    const { copies } = this;
    const [names, declarations] = [new IntList(), new IntList()];
    const nameOf = (row: number): string => this.types.text(this.cell(row, Row.function), TypeNode.name);
    for (let first = 0, end = 0; first < copies.length; first = end) {
      const address = this.cell(copies[first], Row.address);
      while (end < copies.length && this.cell(copies[end], Row.address) === address) end++;
      const symbol = this.image.functionAt(address);
      if (symbol?.start !== address || symbol.isOnly(nameOf(copies[first]))) continue;
      const unversioned = [symbol.name, ...symbol.aliases].map((name) => name.replace(/@.*/, ''));
      for (const name of new Set(unversioned)) {
        if (name === '' || MANGLED.test(name) || copies.subarray(first, end).some((row) => isCopyOf(name, nameOf(row))))
          continue;
        this.aliases.push(name);
        names.push(this.strings.intern(name));
        declarations.push(this.declarationOf[this.cell(copies[first], Row.function)]);
      }
    }
    return encodeTable(names.length, [
      [ALIAS.name, names.view()],
      [ALIAS.declaration, declarations.view()],
    ]);
  }

  private encodeScopes(order: Int32Array, areEntries: boolean): Uint8Array {
    const { scan, types, scopeOf } = this;
    const [declaration, parent, callFile, callLine, callColumn, status, address] = Array.from(
      { length: 7 },
      () => new Int32Array(order.length),
    );
    for (let index = 0; index < order.length; index++) {
      const row = order[index];
      const scanStatus = this.cell(row, Row.status);
      this.statusNumbers[scanStatus] ??= this.statuses.intern(scan.statuses[scanStatus]);
      status[index] = this.statusNumbers[scanStatus];
      declaration[index] = (areEntries ? this.variantOf : this.declarationOf)[this.cell(row, Row.function)];
      address[index] = this.cell(row, Row.address);
      const parentRow = this.cell(row, Row.parent);
      if (parentRow < 0) continue;
      parent[index] =
        areEntries && scopeOf[parentRow] === this.hostBodies[index] ? 0 : scopeOf[row] - scopeOf[parentRow];
      const caller = this.cell(parentRow, Row.function);
      const file = this.cell(row, Row.callFile);
      const inCallersFile = file !== 0 && file === types.get(caller, TypeNode.file);
      callFile[index] = inCallersFile ? 0 : this.pathNumber(file) + 1;
      callLine[index] =
        this.cell(row, Row.callLine) - (inCallersFile ? Math.max(0, types.get(caller, TypeNode.line)) : 0);
      callColumn[index] = this.cell(row, Row.callColumn);
    }
    const details = (first: number, end: number): Int32Array => {
      const words = new IntList(8192);
      const { starts, words: all } = scan.details.sequences();
      for (let index = first; index < end; index++) {
        const id = this.cell(order[index], Row.details);
        if (id < 0) continue;
        words.push(starts[id + 1] - starts[id]);
        words.append(all, starts[id], starts[id + 1]);
      }
      return words.view();
    };
    const columns: ColumnSource[] = [
      [areEntries ? SCOPE.variant : SCOPE.declaration, declaration],
      [SCOPE.parent, parent],
      [SCOPE.callFile, callFile],
      [SCOPE.callLine, callLine],
      [SCOPE.callColumn, callColumn],
      [SCOPE.status, status],
      [SCOPE.details, details],
    ];
    return encodeTable(order.length, areEntries ? columns : [...columns, [SCOPE.address, address]]);
  }
}
