// Finds the tables that a kernel or a module keeps about its own code.

import { readInt32 } from '../../src/arch/x86/decoder';
import type { CodeImage } from '../image/code-image';

/** A stretch of code offsets. */
export interface TableSpan {
  readonly start: number;
  readonly end: number;
}

export class KernelTable {
  private readonly baseLow: number;

  constructor(
    image: CodeImage,
    private readonly start: number,
    readonly bytes: Uint8Array,
  ) {
    this.baseLow = lowHalfOfBase(image);
  }

  /** The offsets of its records. */
  records(size: number): number[] {
    return Array.from({ length: Math.floor(this.bytes.length / size) }, (_, index) => index * size);
  }

  /** The code offset that a self-relative 32-bit field points to. */
  relativeAt(at: number): number {
    return (this.start + at + readInt32(this.bytes, at)) | 0;
  }

  /** The code offset that a pointer holds. Images span less than 2 GiB, so the low half is enough. */
  pointerAt(at: number): number {
    return (readInt32(this.bytes, at) - this.baseLow) | 0;
  }
}

export function lowHalfOfBase(image: CodeImage): number {
  return Number(BigInt.asIntN(32, image.base));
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
