// An opened image as plain data that can be sent to worker threads. Large parts lie in shared memory or stay on disk.

import { type ByteSource, memorySource } from '../../src/base/byte-source';
import { Cursor } from '../../src/base/cursor';
import { Dwarf, type DwarfInput } from '../../src/dwarf/dwarf';
import { type FrameSection, FrameTable } from '../../src/dwarf/frames';
import type { DwarfBytes } from '../../src/dwarf/sections';
import type { SymbolBytes } from '../../src/elf/symbols';
import { descriptorSource } from '../../src/host/elf-source';
import type { Architecture, ImageKind } from '../../src/sites/model';
import type { ImageSection } from './code-image';

export type StoredBytes = Uint8Array | { readonly descriptor: number; readonly offset: number; readonly size: number };

export interface SectionData extends ImageSection {
  /** Null when the file has no contents for it. */
  readonly contents: StoredBytes | null;
}

export interface DwarfData {
  readonly file: string;
  readonly sections: DwarfBytes;
  readonly info: StoredBytes;
  readonly unitStarts: Float64Array;
}

export interface ImageData {
  readonly path: string;
  readonly kind: ImageKind;
  readonly architecture: Architecture;
  /** The link-time address of code offset 0, as a signed number. */
  readonly base: number;
  readonly sections: readonly SectionData[];
  readonly symbols: SymbolBytes;
  /** In a relocatable file: each symbol's made-up address. Undefined symbols lie from `importsStart` on. */
  readonly symbolAddresses: Float64Array | null;
  readonly importsStart: number;
  readonly dwarf: DwarfData;
  readonly supplement: DwarfData | null;
}

/** The made-up addresses of undefined symbols are this far apart. */
export const IMPORT_SPACING = 16;

export function sourceOf(name: string, stored: StoredBytes): ByteSource {
  if (stored instanceof Uint8Array) return memorySource(name, stored);
  const file = descriptorSource(name, stored.descriptor, stored.offset + stored.size);
  return { ...file, size: stored.size, readInto: (target, offset) => file.readInto(target, stored.offset + offset) };
}

export function loadStored(name: string, stored: StoredBytes): Uint8Array {
  if (stored instanceof Uint8Array) return stored;
  const bytes = Buffer.allocUnsafeSlow(stored.size);
  sourceOf(name, stored).readInto(bytes, 0);
  return bytes;
}

function dwarfInput({ file, sections, info, unitStarts }: DwarfData): DwarfInput {
  return { sections, info: sourceOf(file, info), unitStarts };
}

export function openDwarf(data: ImageData): Dwarf {
  return new Dwarf(dwarfInput(data.dwarf), data.base, data.supplement && dwarfInput(data.supplement));
}

export function openFrameTable(data: ImageData, dwarf: Dwarf): FrameTable {
  const sections: FrameSection[] = [{ cursor: dwarf.sections.cursors.frame, address: null }];
  const unwind = data.sections.find(({ name }) => name === '.eh_frame');
  if (unwind?.contents) {
    const cursor = new Cursor(loadStored(data.path, unwind.contents), { file: data.path, section: unwind.name });
    sections.push({ cursor, address: data.base + unwind.start });
  }
  return new FrameTable(sections, data.base);
}
