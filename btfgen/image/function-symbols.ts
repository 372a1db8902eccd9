// An image's function symbols by address. A kernel has 100,000, so each becomes an object only when it is asked for.

import { IntList } from '../../src/base/int-list';
import { stableOrder } from '../../src/base/order';
import { indexAtOrBelow } from '../../src/base/search';
import { SHN_UNDEF, STB_LOCAL, STB_WEAK, STT_FUNC, type SymbolTable } from '../../src/elf/symbols';
import type { CodeSymbol, ImageSection } from './code-image';

const NO_ALIASES: readonly number[] = [];
const PAGE_BITS = 12;

function pageIndex(starts: Int32Array): Int32Array {
  const firsts = new Int32Array(((starts.at(-1) ?? 0) >> PAGE_BITS) + 2);
  for (let index = 0; index < starts.length; index++) firsts[(starts[index] >> PAGE_BITS) + 1]++;
  for (let page = 1; page < firsts.length; page++) firsts[page] += firsts[page - 1];
  return firsts;
}

export class FunctionSymbol implements CodeSymbol {
  private decodedName: string | null = null;

  constructor(
    private readonly table: SymbolTable,
    private readonly symbolIndex: number,
    readonly start: number,
    readonly size: number,
    private readonly aliasIndexes: readonly number[],
  ) {}

  get name(): string {
    this.decodedName ??= this.table.name(this.symbolIndex);
    return this.decodedName;
  }

  get isLocal(): boolean {
    return this.table.binding(this.symbolIndex) === STB_LOCAL;
  }

  /** Whether this is the one name of the address; quicker than decoding it. */
  isOnly(name: string): boolean {
    return !this.hasAliases && this.table.isNamed(this.symbolIndex, name);
  }

  /** Quicker than decoding the name. */
  beginsWith(text: string): boolean {
    return this.table.beginsWith(this.symbolIndex, text);
  }

  get hasAliases(): boolean {
    return this.aliasIndexes.length > 0;
  }

  /** The other names of this address. */
  get aliases(): string[] {
    return this.aliasIndexes.map((index) => this.table.name(index));
  }
}

/** Which of several names for one address is shown: one with a size, then a global, a local, a weak one. */
export function rankOf(symbols: SymbolTable, index: number): number {
  const binding = symbols.binding(index);
  return (symbols.size(index) === 0 ? 4 : 0) + (binding === STB_WEAK ? 2 : binding === STB_LOCAL ? 1 : 0);
}

interface SymbolPlaces {
  readonly symbols: SymbolTable;
  offsetOf(index: number): number;
  sectionAt(offset: number): ImageSection | null;
}

/** They are numbered in address order, one for each address. */
export class FunctionSymbols {
  private readonly starts: Int32Array;
  /** The symbols by address, and for each function, with one more at the end, where its own begin among them. */
  private readonly indexes: Int32Array;
  private readonly firstIndexes: Int32Array;
  /** By page, with one more at the end: the first function that starts in it or later. */
  private readonly firstInPage: Int32Array;
  private readonly made: (FunctionSymbol | undefined)[];

  constructor(private readonly image: SymbolPlaces) {
    const { indexes, offsets } = symbolsInCode(image);
    const order = stableOrder(offsets);
    const [starts, firstIndexes] = [new IntList(order.length), new IntList(order.length + 1)];
    for (let at = 0; at < order.length; at++) {
      const start = offsets[order[at]];
      if (at === 0 || start !== starts.data[starts.length - 1]) {
        starts.push(start);
        firstIndexes.push(at);
      }
      order[at] = indexes[order[at]];
    }
    firstIndexes.push(order.length);
    this.starts = starts.view();
    this.indexes = order;
    this.firstIndexes = firstIndexes.view();
    this.firstInPage = pageIndex(this.starts);
    this.made = new Array(starts.length);
  }

  get count(): number {
    return this.starts.length;
  }

  at(offset: number): FunctionSymbol | null {
    const number = this.lastAtOrBelow(offset);
    const symbol = number < 0 ? null : this.numbered(number);
    return symbol !== null && offset < symbol.start + Math.max(symbol.size, 1) ? symbol : null;
  }

  /** Those that start from `start` up to `end`. */
  between(start: number, end: number): FunctionSymbol[] {
    const found: FunctionSymbol[] = [];
    for (let number = this.lastAtOrBelow(start - 1) + 1; number < this.count && this.starts[number] < end; number++)
      found.push(this.numbered(number));
    return found;
  }

  private lastAtOrBelow(offset: number): number {
    if (!(offset >= 0)) return -1;
    const { firstInPage } = this;
    const page = Math.min(offset >>> PAGE_BITS, firstInPage.length - 2);
    return indexAtOrBelow(this.starts, offset, firstInPage[page], firstInPage[page + 1]);
  }

  private numbered(number: number): FunctionSymbol {
    this.made[number] ??= this.make(number);
    return this.made[number];
  }

  private make(number: number): FunctionSymbol {
    const { symbols } = this.image;
    const first = this.firstIndexes[number];
    const end = this.firstIndexes[number + 1];
    let index = this.indexes[first];
    let aliases = NO_ALIASES;
    if (end > first + 1) {
      const names = Array.from(this.indexes.subarray(first, end));
      [index, ...aliases] = names.sort((left, right) => rankOf(symbols, left) - rankOf(symbols, right));
    }
    const start = this.starts[number];
    const section = this.image.sectionAt(start) as ImageSection;
    const size = Math.min(symbols.size(index), section.start + section.size - start) | 0;
    return new FunctionSymbol(symbols, index, start, size, aliases);
  }
}

function symbolsInCode(image: SymbolPlaces): { indexes: Int32Array; offsets: Int32Array } {
  const { symbols } = image;
  const [indexes, offsets] = [new IntList(symbols.count), new IntList(symbols.count)];
  for (let index = 1; index < symbols.count; index++) {
    if (symbols.type(index) !== STT_FUNC || symbols.sectionIndex(index) <= SHN_UNDEF) continue;
    const offset = image.offsetOf(index);
    if (!image.sectionAt(offset)?.executable) continue;
    indexes.push(index);
    offsets.push(offset);
  }
  return { indexes: indexes.view(), offsets: offsets.view() };
}
