// `CodeImage` over an opened file.

import { IntList } from '../../src/base/int-list';
import { stableOrder } from '../../src/base/order';
import { indexAtOrBelow, lastAtOrBelow } from '../../src/base/search';
import { readSigned64 } from '../../src/dwarf/encoding';
import { SHN_UNDEF, STB_LOCAL, STB_WEAK, STT_FUNC, SymbolTable } from '../../src/elf/symbols';
import type { Architecture, ImageKind } from '../../src/sites/model';
import type { CodeImage, CodeSymbol } from './code-image';
import type { ImageData } from './image-data';
import { IMPORT_SPACING, loadStored, type SectionData } from './section-data';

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

  get hasAliases(): boolean {
    return this.aliasIndexes.length > 0;
  }

  /** The other names of this address. */
  get aliases(): string[] {
    return this.aliasIndexes.map((index) => this.table.name(index));
  }
}

export class MappedImage implements CodeImage {
  readonly kind: ImageKind;
  readonly architecture: Architecture;
  readonly base: bigint;
  readonly sections: readonly SectionData[];
  readonly functions: readonly FunctionSymbol[];
  readonly symbols: SymbolTable;
  private readonly functionStarts: Int32Array;
  private readonly loaded = new Map<SectionData, Uint8Array>();
  /** By page, with one more at the end: the first function that starts in it or later. */
  private readonly firstInPage: Int32Array;
  private lastSection: SectionData | null = null;

  constructor(private readonly data: ImageData) {
    this.kind = data.kind;
    this.architecture = data.architecture;
    this.base = BigInt.asUintN(64, BigInt(data.base));
    this.sections = data.sections;
    this.symbols = new SymbolTable(data.symbols);
    this.functions = this.findFunctions();
    this.functionStarts = new Int32Array(this.functions.map((symbol) => symbol.start));
    this.firstInPage = pageIndex(this.functionStarts);
  }

  sectionAt(offset: number): SectionData | null {
    const last = this.lastSection;
    return last !== null && offset >= last.start && offset < last.start + last.size ? last : this.findSection(offset);
  }

  private findSection(offset: number): SectionData | null {
    const section = this.sections[lastAtOrBelow(this.sections.length, (index) => this.sections[index].start, offset)];
    if (section === undefined || !(offset < section.start + section.size)) return null;
    this.lastSection = section;
    return section;
  }

  functionAt(offset: number): FunctionSymbol | null {
    if (!(offset >= 0)) return null;
    const { functionStarts, firstInPage } = this;
    const page = Math.min(offset >>> PAGE_BITS, firstInPage.length - 2);
    const low = indexAtOrBelow(functionStarts, offset, firstInPage[page], firstInPage[page + 1]) + 1;
    const symbol = low > 0 ? this.functions[low - 1] : null;
    return symbol !== null && offset < symbol.start + Math.max(symbol.size, 1) ? symbol : null;
  }

  functionNamed(name: string): FunctionSymbol | null {
    let first: FunctionSymbol | null = null;
    for (const index of this.symbols.findAll(name)) {
      const symbol = this.functionAt(this.offsetOf(index));
      if (symbol?.name === name && (first === null || symbol.start < first.start)) first = symbol;
    }
    return first;
  }

  symbolOffset(name: string): number | null {
    const index = this.symbols.find(name);
    return index < 0 ? null : this.offsetOf(index);
  }

  importAt(offset: number): string | null {
    if (this.kind !== 'module') return null;
    const index = (offset - this.data.importsStart) / IMPORT_SPACING;
    const exists = Number.isInteger(index) && index > 0 && index < this.symbols.count;
    return exists && this.symbols.sectionIndex(index) === SHN_UNDEF ? this.symbols.name(index) : null;
  }

  read(offset: number, size: number): Uint8Array | null {
    const section = this.sectionAt(offset);
    if (!section?.contents || size < 0 || offset + size > section.start + section.size) return null;
    let bytes = this.loaded.get(section);
    if (bytes === undefined) {
      const stored = loadStored(this.data.path, section.contents);
      bytes = new Uint8Array(stored.buffer, stored.byteOffset, stored.length);
      this.loaded.set(section, bytes);
    }
    return bytes.subarray(offset - section.start, offset - section.start + size);
  }

  /** The code offset of a symbol. */
  offsetOf(index: number): number {
    return this.data.symbolAddresses?.[index] ?? readSigned64(this.symbols.valueCursor(index)) - this.data.base;
  }

  private findFunctions(): FunctionSymbol[] {
    const { symbols } = this;
    const indexes = new IntList();
    const starts = new IntList();
    for (let index = 1; index < symbols.count; index++) {
      if (symbols.type(index) !== STT_FUNC || symbols.sectionIndex(index) <= SHN_UNDEF) continue;
      const offset = this.offsetOf(index);
      if (!this.sectionAt(offset)?.executable) continue;
      indexes.push(index);
      starts.push(offset);
    }
    const order = stableOrder(starts.view());
    const functions: FunctionSymbol[] = [];
    for (let first = 0, end = 1; first < order.length; first = end++) {
      const start = starts.data[order[first]];
      while (end < order.length && starts.data[order[end]] === start) end++;
      let index = indexes.data[order[first]];
      let aliases = NO_ALIASES;
      if (end > first + 1) {
        const names = Array.from(order.subarray(first, end), (at) => indexes.data[at]);
        [index, ...aliases] = names.sort((left, right) => this.rank(left) - this.rank(right));
      }
      const section = this.sectionAt(start) as SectionData;
      const size = Math.min(symbols.size(index), section.start + section.size - start) | 0;
      functions.push(new FunctionSymbol(symbols, index, start, size, aliases));
    }
    return functions;
  }

  /** Which of several names for one address is shown: one with a size, then a global, a local, a weak one. */
  rank(index: number): number {
    const binding = this.symbols.binding(index);
    return (this.symbols.size(index) === 0 ? 4 : 0) + (binding === STB_WEAK ? 2 : binding === STB_LOCAL ? 1 : 0);
  }
}
