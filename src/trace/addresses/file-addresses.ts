// Resolves offsets into a program's or library's file: by its `.ranges`, and else by its symbol table.

import { InlinetraceError } from '../../base/error';
import { lastAtOrBelow } from '../../base/search';
import type { ElfFile, ElfSegment } from '../../elf/elf-file';
import { readSymbolBytes, SHN_UNDEF, STT_FUNC, SymbolTable } from '../../elf/symbols';
import { withElf } from '../../host/elf-source';
import type { ImageMetadata } from '../../sites/model';
import { placeOfAddress } from '../../sites/ranges';
import { RangeLookup, type ResolvedCode, UNKNOWN_CODE } from './resolved';

const PT_LOAD = 1;

interface Functions {
  readonly table: SymbolTable;
  /** By address. */
  readonly entries: readonly { readonly index: number; readonly start: number; readonly size: number }[];
}

function functionsOf(elf: ElfFile): Functions {
  const table = new SymbolTable(readSymbolBytes(elf));
  const entries = [];
  for (let index = 1; index < table.count; index++) {
    if (table.type(index) === STT_FUNC && table.sectionIndex(index) > SHN_UNDEF && table.size(index) > 0)
      entries.push({ index, start: Number(table.value(index)), size: table.size(index) });
  }
  return { table, entries: entries.sort((left, right) => left.start - right.start) };
}

export class FileAddresses {
  private readonly segments: readonly ElfSegment[];
  private functions: Functions | null | undefined;

  /** `path` opens the file, and `name` is what reports call it. A file that cannot be read still gives its name. */
  constructor(
    readonly path: string,
    readonly name: string,
    private readonly image: ImageMetadata | null,
    readonly lookup = new RangeLookup(),
  ) {
    this.segments = this.read((elf) => elf.segments().filter(({ type }) => type === PT_LOAD)) ?? [];
  }

  /** For a return address, ask for the offset before it. */
  resolve(fileOffset: number): ResolvedCode {
    const unnamed = { ...UNKNOWN_CODE, module: this.name, offset: fileOffset };
    const segment = this.segments.find(
      ({ offset, fileSize }) => fileOffset >= offset && fileOffset < offset + fileSize,
    );
    if (segment === undefined) return unnamed;
    const address = segment.address + BigInt(fileOffset - segment.offset);
    const place = this.image && placeOfAddress(this.image.info, address);
    const resolved = this.image && place && this.lookup.resolve(this.image, place);
    return { ...(resolved ?? { ...unnamed, ...this.symbolAt(Number(address)) }), module: this.name };
  }

  /** Null if the file has gone, or is damaged. */
  read<Result>(use: (elf: ElfFile) => Result): Result | null {
    try {
      return withElf(this.path, use);
    } catch (error) {
      if (error instanceof InlinetraceError) return null;
      throw error;
    }
  }

  private symbolAt(address: number): { symbol: string; offset: number } | null {
    if (this.functions === undefined) this.functions = this.read(functionsOf);
    if (this.functions === null) return null;
    const { table, entries } = this.functions;
    const last = lastAtOrBelow(entries.length, (index) => entries[index].start, address);
    const names: string[] = [];
    for (let at = last; at >= 0 && entries[at].start === entries[last].start; at--)
      if (address < entries[at].start + entries[at].size) names.push(table.name(entries[at].index));
    // Of aliases, `write` says more than `__libc_write`.
    const [symbol] = names.sort(
      (left, right) => left.search(/[^_]/) - right.search(/[^_]/) || left.length - right.length,
    );
    return symbol === undefined ? null : { symbol, offset: address - entries[last].start };
  }
}
