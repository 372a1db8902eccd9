// `CodeImage` over an opened file.

import { lastAtOrBelow } from '../../src/base/search';
import { SHN_UNDEF, SymbolTable } from '../../src/elf/symbols';
import type { Architecture, ImageKind } from '../../src/sites/model';
import type { CodeImage } from './code-image';
import { type FunctionSymbol, FunctionSymbols } from './function-symbols';
import type { ImageData } from './image-data';
import { IMPORT_SPACING, loadStored, type SectionData } from './section-data';

export class MappedImage implements CodeImage {
  readonly kind: ImageKind;
  readonly architecture: Architecture;
  readonly base: bigint;
  readonly sections: readonly SectionData[];
  readonly symbols: SymbolTable;
  private readonly functionSymbols: FunctionSymbols;
  private readonly loaded = new Map<SectionData, Uint8Array>();
  private lastSection: SectionData | null = null;

  constructor(private readonly data: ImageData) {
    this.kind = data.kind;
    this.architecture = data.architecture;
    this.base = BigInt.asUintN(64, BigInt(data.base));
    this.sections = data.sections;
    this.symbols = new SymbolTable(data.symbols);
    this.functionSymbols = new FunctionSymbols(this);
  }

  get hasFunctions(): boolean {
    return this.functionSymbols.count > 0;
  }

  /** In address order, one for each address. */
  get functions(): FunctionSymbol[] {
    return this.functionsBetween(0, Number.POSITIVE_INFINITY);
  }

  /** Those that start from `start` up to `end`. */
  functionsBetween(start: number, end: number): FunctionSymbol[] {
    return this.functionSymbols.between(start, end);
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
    return this.functionSymbols.at(offset);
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
    return this.data.symbolAddresses?.[index] ?? this.symbols.valueFrom(index, this.data.base);
  }
}
