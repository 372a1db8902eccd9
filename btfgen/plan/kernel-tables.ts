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
    private readonly image: CodeImage,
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

  /**
   * The first of `sizes` at which every record starts with a relative pointer to code. Records change with the kernel's
   * version and options, and a module does not say which it has.
   */
  recordSize(sizes: readonly number[]): number | undefined {
    const pointsToCode = (at: number): boolean => this.image.sectionAt(this.relativeAt(at))?.executable === true;
    return sizes.find((size) => this.bytes.length % size === 0 && this.records(size).slice(0, 32).every(pointsToCode));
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
