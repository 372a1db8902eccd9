// The inline tree that a `.sites` file and its LOCSECs hold together. Scopes are known by number: first the LOCSEC
// entries, then the rows of the `scopes` table.

import type { InlinetraceError } from '../../base/error';
import { indexAtOrBelow, lastAtOrBelow, PositionFinder } from '../../base/search';
import type { Btf } from '../../btf/btf';
import { ENTRY_WORDS, locationSectionsOf } from '../../btf/location-sections';
import { Declarations, StoredStrings } from './declarations';
import type { SitesHeader } from './header';
import { type Column, HOST, NO_SYMBOL, Role, SCOPE, SitesField, type Status, type StoredSection } from './schema';
import { Table } from './table';
import type { Message } from './wire';

export const NO_SCOPE = -1;

interface EntryRun {
  readonly section: StoredSection;
  /** The number of its first entry. */
  readonly first: number;
  readonly words: Uint32Array;
  readonly byFunc: PositionFinder;
}

export class ScopeTree {
  readonly strings: StoredStrings;
  readonly declarations: Declarations;
  readonly count: number;
  private readonly entries: Table;
  private readonly scopes: Table;
  private readonly hosts: Table;
  private readonly runs: EntryRun[] = [];
  /** For a chunk's details: where each row's begin. */
  private readonly detailStarts = new Map<Int32Array, Int32Array>();
  /** By declaration; 0 until they are counted. */
  private readonly siteCounts: Int32Array;
  private readonly hostSymbols: string[];
  private hostStarts: Int32Array | null = null;
  /** A site's host is looked for again at the end of its inline chain. */
  private lastHostRow = 0;
  private scopesByDeclaration: PositionFinder | null = null;
  private scopesByParent: PositionFinder | null = null;

  constructor(
    private readonly header: SitesHeader,
    message: Message,
    btf: Btf,
  ) {
    this.strings = new StoredStrings(message.payload(SitesField.strings));
    const table = (field: SitesField): Table => new Table(message.payload(field));
    const declared = table(SitesField.declarations);
    this.siteCounts = new Int32Array(declared.rows);
    this.declarations = new Declarations(declared, table(SitesField.aliases), this.strings, btf);
    this.entries = table(SitesField.entries);
    this.scopes = table(SitesField.scopes);
    this.hosts = table(SitesField.hosts);
    this.hostSymbols = new Array(this.hosts.rows);
    this.count = this.entries.rows + this.scopes.rows;
    const sections = header.sections.filter((section) => section.entries > 0);
    const locationSections = sections.length === 0 ? [] : locationSectionsOf(btf).slice(-sections.length);
    let first = 0;
    sections.forEach((section, index) => {
      if (locationSections[index]?.count !== section.entries) throw this.error('its entries do not match the BTF');
      const words = locationSections[index].entries;
      this.runs.push({ section, first, words, byFunc: new PositionFinder(words, ENTRY_WORDS) });
      first += section.entries;
    });
    if (first !== this.entries.rows) throw this.error('its entries do not match the BTF');
  }

  isEntry(scope: number): boolean {
    return scope < this.entries.rows;
  }

  isSite(scope: number): boolean {
    return this.isEntry(scope) || this.status(scope).role !== Role.frame;
  }

  cell(column: Column, scope: number): number {
    return this.isEntry(scope) ? this.entries.cell(column, scope) : this.scopes.cell(column, scope - this.entries.rows);
  }

  status(scope: number): Status {
    return this.statusNumbered(this.cell(SCOPE.status, scope));
  }

  /** Its code offset. */
  address(scope: number): number {
    return this.isEntry(scope)
      ? this.runOf(scope).section.start + this.entryWord(scope, 2)
      : this.cell(SCOPE.address, scope);
  }

  locProtoId(entry: number): number {
    return this.entryWord(entry, 1);
  }

  declaration(scope: number): number {
    if (!this.isEntry(scope)) return this.cell(SCOPE.declaration, scope);
    const row = this.declarations.rowWithFunc(this.entryWord(scope, 0), this.cell(SCOPE.variant, scope));
    if (row === undefined) throw this.error(`entry ${scope} has no declaration`);
    return row;
  }

  parent(scope: number): number {
    const distance = this.cell(SCOPE.parent, scope);
    if (distance !== 0) return scope - distance;
    return this.isEntry(scope)
      ? this.entries.rows + this.hosts.cell(HOST.body, this.hostRow(this.address(scope)))
      : NO_SCOPE;
  }

  /** Every scope of one declaration, frames included. */
  scopesOf(declaration: number): number[] {
    const funcId = this.declarations.funcId(declaration);
    const rivals = this.declarations.rowsWithFunc(funcId);
    const scopes: number[] = [];
    for (const { byFunc, first } of this.runs) {
      for (const index of byFunc.positionsOf(funcId)) {
        if (rivals.length === 1 || rivals[this.cell(SCOPE.variant, first + index)] === declaration)
          scopes.push(first + index);
      }
    }
    this.scopesByDeclaration ??= new PositionFinder(this.scopes.column(SCOPE.declaration));
    for (const row of this.scopesByDeclaration.positionsOf(declaration)) scopes.push(this.entries.rows + row);
    return scopes;
  }

  /** Of one declaration. A selection asks several times. */
  countSites(declaration: number): number {
    this.siteCounts[declaration] ||= this.scopesOf(declaration).filter((scope) => this.isSite(scope)).length;
    return this.siteCounts[declaration];
  }

  childrenOf(scope: number): readonly number[] {
    this.scopesByParent ??= new PositionFinder(this.allParents());
    return this.scopesByParent.positionsOf(scope);
  }

  private allParents(): Int32Array {
    const parents = new Int32Array(this.count);
    const distances = this.entries.column(SCOPE.parent);
    const starts = this.hosts.column(HOST.start);
    const bodies = this.hosts.column(HOST.body);
    let host = 0;
    for (const { section, first, words } of this.runs) {
      for (let entry = first, at = 2; at < words.length; entry++, at += ENTRY_WORDS) {
        while (host + 1 < starts.length && starts[host + 1] <= section.start + words[at]) host++;
        parents[entry] = distances[entry] === 0 ? this.entries.rows + bodies[host] : entry - distances[entry];
      }
    }
    this.scopes.column(SCOPE.parent).forEach((distance, row) => {
      const scope = this.entries.rows + row;
      parents[scope] = distance === 0 ? NO_SCOPE : scope - distance;
    });
    return parents;
  }

  host(address: number): { symbol: string; offset: number } | null {
    const row = this.hostRow(address);
    const symbol = this.hostSymbols[row] ?? this.hostSymbol(row);
    return symbol === null ? null : { symbol, offset: address - this.hosts.cell(HOST.start, row) };
  }

  /** The numbers of a scope whose status has details. */
  details(scope: number): Int32Array {
    const table = this.isEntry(scope) ? this.entries : this.scopes;
    const row = this.isEntry(scope) ? scope : scope - this.entries.rows;
    const chunk = Math.floor(row / table.chunkRows);
    const words = table.chunkColumn(SCOPE.details, chunk);
    let starts = this.detailStarts.get(words);
    if (starts === undefined) {
      let next = 0;
      starts = table.chunkColumn(SCOPE.status, chunk).map((status) => {
        const start = next;
        if (this.statusNumbered(status).hasDetails) next += words[next] + 1;
        return start;
      });
      this.detailStarts.set(words, starts);
    }
    const at = starts[row % table.chunkRows];
    if (!(words[at] >= 0 && at + words[at] < words.length)) throw this.error(`scope ${scope} lacks its details`);
    return words.subarray(at + 1, at + 1 + words[at]);
  }

  error(problem: string): InlinetraceError {
    return this.entries.error(problem);
  }

  private statusNumbered(number: number): Status {
    const status = this.header.statuses[number];
    if (status === undefined) throw this.error(`there is no status ${number}`);
    return status;
  }

  private hostSymbol(row: number): string | null {
    const name = this.hosts.cell(HOST.name, row);
    if (name === NO_SYMBOL) return null;
    const body = this.entries.rows + this.hosts.cell(HOST.body, row);
    const stem = name & 1 ? '' : this.declarations.function(this.declaration(body)).name;
    this.hostSymbols[row] = stem + this.strings.at(name >> 1);
    return this.hostSymbols[row];
  }

  private hostRow(address: number): number {
    this.hostStarts ??= this.hosts.column(HOST.start);
    const { hostStarts: starts, lastHostRow: last } = this;
    if (!(last >= 0 && address >= starts[last] && address < starts[last + 1]))
      this.lastHostRow = indexAtOrBelow(starts, address);
    return this.lastHostRow;
  }

  private runOf(entry: number): EntryRun {
    if (entry < 0) throw this.error(`there is no scope ${entry}`);
    const { runs } = this;
    // Nearly all of a kernel's and a program's code is in the first.
    if (runs.length === 1 || entry < runs[1].first) return runs[0];
    return runs[lastAtOrBelow(runs.length, (index) => runs[index].first, entry)];
  }

  private entryWord(entry: number, word: number): number {
    const { first, words } = this.runOf(entry);
    return words[(entry - first) * ENTRY_WORDS + word];
  }
}
