// Finds the tables that a kernel or a module keeps about its own code.

import { lowHalfOfBase, readInt32 } from '../../src/arch/instruction-set';
import type { CodeImage } from '../image/code-image';

/** A stretch of code offsets. */
export interface TableSpan {
  readonly start: number;
  readonly end: number;
}

const RELOCATION_SIZE = 24;

export class KernelTable {
  private readonly baseLow: number;

  constructor(
    private readonly image: CodeImage,
    private readonly start: number,
    readonly bytes: Uint8Array,
  ) {
    this.baseLow = lowHalfOfBase(image);
  }

  /** The code offset that a self-relative 32-bit field points to. */
  relativeAt(at: number): number {
    return (this.start + at + readInt32(this.bytes, at)) | 0;
  }

  /** The code offset that a pointer holds. Images span less than 2 GiB, so the low half is enough. */
  pointerAt(at: number): number {
    return (readInt32(this.bytes, at) - this.baseLow) | 0;
  }

  /** A table of nothing but pointers. A kernel that relocates itself has zeros here, and the values in `.rela.dyn`. */
  pointers(): Int32Array {
    const { image, bytes, baseLow } = this;
    const pointers = new Int32Array(bytes.length >> 3).map((_, index) => this.pointerAt(index * 8));
    const section = image.kind === 'kernel' ? image.sections.find(({ name }) => name === '.rela.dyn') : undefined;
    const relocations =
      (section && pointers.length > 0 && image.read(section.start, section.size)) || new Uint8Array(0);
    for (let at = 0; at + RELOCATION_SIZE <= relocations.length; at += RELOCATION_SIZE) {
      const index = ((readInt32(relocations, at) - baseLow - this.start) | 0) / 8;
      if (index >= 0 && index < pointers.length) pointers[index] = readInt32(relocations, at + 16) - baseLow;
    }
    return pointers;
  }
}

/** vmlinux merges most tables into larger sections and marks them by symbols; a module keeps each as a section. */
export function findSpan(image: CodeImage, section: string, startSymbol: string, endSymbol: string): TableSpan | null {
  const own = image.sections.find((candidate) => candidate.name === section);
  if (own !== undefined) return { start: own.start, end: own.start + own.size };
  if (image.kind !== 'kernel') return null;
  const start = image.symbolOffset(startSymbol);
  const end = image.symbolOffset(endSymbol);
  return start === null || end === null || end < start ? null : { start, end };
}

/** Empty when the image has no such table. */
export function readTable(image: CodeImage, section: string, startSymbol: string, endSymbol: string): KernelTable {
  const span = findSpan(image, section, startSymbol, endSymbol);
  const bytes = span === null ? null : image.read(span.start, span.end - span.start);
  return new KernelTable(image, span?.start ?? 0, bytes ?? new Uint8Array(0));
}
