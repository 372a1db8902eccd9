// An opened image as plain data that can be sent to worker threads. Large parts lie in shared memory or stay on disk.

import { Cursor } from '../../src/base/cursor';
import { Dwarf } from '../../src/dwarf/dwarf';
import { type FrameSection, FrameTable } from '../../src/dwarf/frames';
import type { SymbolBytes } from '../../src/elf/symbols';
import type { Architecture, ImageKind } from '../../src/sites/model';
import { type DwarfData, dwarfInput } from './dwarf-data';
import { loadStored, type SectionData } from './section-data';
import { type SplitData, splitInput } from './split-files';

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
  readonly splits: readonly SplitData[];
}

export function openDwarf(data: ImageData): Dwarf {
  return new Dwarf(
    dwarfInput(data.dwarf),
    data.base,
    data.supplement && dwarfInput(data.supplement),
    data.splits.map(splitInput),
  );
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
