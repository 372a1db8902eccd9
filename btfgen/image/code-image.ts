// A kernel, module or program as it would lie in memory. A module's sections are given made-up, distinct addresses
// and its relocations are applied, so that it reads like a linked image.

import type { Architecture, ImageKind } from '../../src/sites/model';

export interface ImageSection {
  readonly name: string;
  /** The code offset of its first byte. Sections far below the code, such as zero-based per-CPU data, are not listed. */
  readonly start: number;
  readonly size: number;
  readonly executable: boolean;
}

export interface CodeSymbol {
  readonly name: string;
  readonly start: number;
  readonly size: number;
  readonly isLocal: boolean;
}

export interface CodeImage {
  readonly kind: ImageKind;
  readonly architecture: Architecture;
  /** The link-time address of code offset 0. */
  readonly base: bigint;
  /** The allocated sections, in address order. */
  readonly sections: readonly ImageSection[];
  /** Whether it has any function symbol. */
  readonly hasFunctions: boolean;
  sectionAt(offset: number): ImageSection | null;
  functionAt(offset: number): CodeSymbol | null;
  /** Of the functions that have this name, the one at the lowest address. */
  functionNamed(name: string): CodeSymbol | null;
  /** The code offset of a defined symbol of any type, such as `__start___jump_table`. */
  symbolOffset(name: string): number | null;
  /** In a module, each undefined symbol has a made-up offset outside every section: this names it. */
  importAt(offset: number): string | null;
  /** Null unless one section holds all of it and the file has its contents (a separate debug file has no code). */
  read(offset: number, size: number): Uint8Array | null;
}
