// Where an ELF file's sections lie in code-offset space, and their contents as they would be there.

import { malformed } from '../../src/base/error';
import {
  type ElfFile,
  type ElfSection,
  ET_REL,
  SHF_ALLOC,
  SHF_EXECINSTR,
  SHF_TLS,
  SHT_NOBITS,
  SHT_RELA,
} from '../../src/elf/elf-file';
import { applyRelocations } from '../../src/elf/relocations';
import { readSymbolBytes, SHN_UNDEF, type SymbolBytes, SymbolTable } from '../../src/elf/symbols';
import { descriptorOf, isCompressedSection, sectionContents } from '../../src/host/elf-source';
import { IMPORT_SPACING, type SectionData, type StoredBytes } from './section-data';

/** Code offsets are 31-bit. A kernel takes 50 MiB of this. */
const MAX_IMAGE_SPAN = 0x7fff_0000;
/** A gap between made-up sections, so that an address one past the end of one is not the start of the next. */
const SECTION_GAP = 256;

export function signedAddress(address: bigint): number {
  return Number(BigInt.asIntN(64, address));
}

function isMapped(section: ElfSection): boolean {
  return (section.flags & SHF_ALLOC) !== 0 && (section.flags & SHF_TLS) === 0;
}

export class ImageLayout {
  readonly symbols: SymbolBytes;
  readonly base: number;
  readonly symbolAddresses: Float64Array | null = null;
  readonly importsStart: number = MAX_IMAGE_SPAN;
  /** By section index; -1 for one that is not mapped. */
  private readonly starts: number[];
  private readonly relocationTables = new Map<number, ElfSection>();

  /** A separate debug file is laid out `like` the file that it describes. */
  constructor(
    readonly elf: ElfFile,
    isKernel: boolean,
    readonly shared: boolean,
    like: ImageLayout | null = null,
  ) {
    this.symbols = readSymbolBytes(elf, shared);
    // A linked kernel may keep its relocations (--emit-relocs). They have been applied already.
    if (elf.type !== ET_REL) {
      this.base = like?.base ?? this.linkedBase(isKernel);
      this.starts = elf.sections.map((section) =>
        isMapped(section) ? signedAddress(section.address) - this.base : -1,
      );
      return;
    }
    this.base = 0;
    let next = SECTION_GAP;
    const unmatched = like?.elf.sections.filter(isMapped) ?? [];
    this.starts = elf.sections.map((section) => {
      if (section.type === SHT_RELA) this.relocationTables.set(section.info, section);
      if (!isMapped(section)) return -1;
      if (like !== null) {
        const twin = unmatched.findIndex(({ name }) => name === section.name);
        return twin < 0 ? -1 : like.starts[unmatched.splice(twin, 1)[0].index];
      }
      const start = next;
      next = (Math.ceil((start + section.size) / SECTION_GAP) + 1) * SECTION_GAP;
      if (next > MAX_IMAGE_SPAN / 2)
        throw malformed(elf.origin(section.name), 0, 'the sections add up to more than 1 GiB');
      return start;
    });
    this.importsStart = like?.importsStart ?? next;
    this.symbolAddresses = this.placeSymbols();
  }

  sections(): SectionData[] {
    const sections: SectionData[] = [];
    for (const section of this.elf.sections) {
      const start = this.starts[section.index];
      const executable = (section.flags & SHF_EXECINSTR) !== 0;
      if (start < 0 || section.size === 0 || start + section.size > MAX_IMAGE_SPAN) continue;
      const contents = section.type === SHT_NOBITS ? null : executable ? this.load(section) : this.locate(section);
      sections.push({ name: section.name, start: start | 0, size: section.size | 0, executable, contents });
    }
    sections.sort((left, right) => left.start - right.start);
    let codeEnd = 0;
    for (const { name, start, size } of sections.filter((section) => section.executable)) {
      if (start < codeEnd) throw malformed(this.elf.origin(name), 0, 'it overlaps another section of code');
      codeEnd = start + size;
    }
    return sections;
  }

  /** Unpacked and relocated. */
  load(section: ElfSection): Uint8Array {
    return this.relocate(section, sectionContents(this.elf, section, this.shared));
  }

  /** Changes `bytes`, and returns them. */
  relocate(section: ElfSection, bytes: Uint8Array): Uint8Array {
    const table = this.relocationTables.get(section.index);
    if (table !== undefined && this.symbolAddresses !== null) {
      const address = Math.max(0, this.starts[section.index]);
      applyRelocations(this.elf, table, { bytes, address, strict: !isMapped(section) }, this.symbolAddresses);
    }
    return bytes;
  }

  /** Like `load`, but leaves on disk what can be read from there as it is. */
  locate(section: ElfSection): StoredBytes {
    const descriptor = descriptorOf(this.elf);
    if (descriptor === null || isCompressedSection(section) || this.relocationTables.has(section.index))
      return this.load(section);
    this.elf.checkRange(section.name, section.offset, section.size);
    return { descriptor, offset: section.offset, size: section.size };
  }

  /** Older x86 kernels link per-CPU data at 0, so a kernel's base comes from its code. */
  private linkedBase(isKernel: boolean): number {
    const table = new SymbolTable(this.symbols);
    const text = isKernel ? table.findOnce('_text') : -1;
    const addresses = this.elf.sections
      .filter((section) => isMapped(section) && section.size > 0 && (!isKernel || section.flags & SHF_EXECINSTR))
      .map((section) => signedAddress(section.address));
    const base =
      text >= 0
        ? signedAddress(table.value(text))
        : addresses.reduce((low, address) => Math.min(low, address), addresses[0] ?? 0);
    if (!Number.isSafeInteger(base))
      throw malformed(this.elf.origin('section headers'), 0, 'the image lies at an impossible address');
    return base;
  }

  private placeSymbols(): Float64Array {
    const table = new SymbolTable(this.symbols);
    const addresses = new Float64Array(table.count);
    for (let index = 1; index < table.count; index++) {
      const section = table.sectionIndex(index);
      const start =
        section === SHN_UNDEF ? this.importsStart + index * IMPORT_SPACING : Math.max(0, this.starts[section] ?? 0);
      addresses[index] = start + table.valueCursor(index).size64();
    }
    return addresses;
  }
}
