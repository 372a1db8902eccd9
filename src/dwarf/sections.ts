// The debug sections of one file, apart from its units.
//
// Addresses are handed out relative to `addressBase`. Read as signed numbers, the addresses of kernels and programs are
// all within 2^53, so the difference is exact.

import { Cursor } from '../base/cursor';
import type { Hole } from '../base/holes';
import { Abbreviations } from './abbreviations';
import { readSigned64 } from './encoding';

/** Without the `.debug_` prefix. `.debug_info` is apart, because it is read a unit at a time. */
export const DWARF_SECTIONS = [
  'abbrev',
  'str',
  'line_str',
  'str_offsets',
  'addr',
  'line',
  'ranges',
  'rnglists',
  'loc',
  'loclists',
  'frame',
] as const;
export type DwarfSection = (typeof DWARF_SECTIONS)[number];
export type DwarfBytes = Partial<Record<DwarfSection, Uint8Array>>;
export type DwarfHoles = Partial<Record<DwarfSection, readonly Hole[]>>;

export class DebugSections {
  readonly cursors: Readonly<Record<DwarfSection, Cursor>>;
  /** Of the references to its entries. */
  readonly sign: 1 | -1;
  private readonly lineStrings = new Map<number, string>();
  /** Consecutive units often share their abbreviations (LTO, dwz, Rust). */
  private lastAbbreviations: { key: string; table: Abbreviations } | null = null;

  constructor(
    readonly file: string,
    bytes: DwarfBytes,
    readonly holes: DwarfHoles,
    readonly addressBase: number,
    readonly supplement: DebugSections | null,
    readonly role: 'main' | 'supplement' | 'split',
  ) {
    this.sign = role === 'supplement' ? -1 : 1;
    const suffix = role === 'split' ? '.dwo' : '';
    const cursorOf = (name: DwarfSection): Cursor =>
      new Cursor(bytes[name] ?? new Uint8Array(0), { file, section: `.debug_${name}${suffix}` });
    this.cursors = Object.fromEntries(DWARF_SECTIONS.map((name) => [name, cursorOf(name)])) as Record<
      DwarfSection,
      Cursor
    >;
  }

  string(offset: number): string {
    return this.cursors.str.seek(offset).string();
  }

  /** Every unit names the same few thousand headers, so these are kept. */
  lineString(offset: number): string {
    let text = this.lineStrings.get(offset);
    if (text === undefined) {
      text = this.cursors.line_str.seek(offset).string();
      this.lineStrings.set(offset, text);
    }
    return text;
  }

  /** Reads an address and makes it relative. */
  address(cursor: Cursor): number {
    return readSigned64(cursor) - this.addressBase;
  }

  abbreviations(offset: number, offsetSize: number, version: number): Abbreviations {
    const key = `${offset} ${offsetSize} ${version}`;
    if (this.lastAbbreviations?.key !== key)
      this.lastAbbreviations = { key, table: new Abbreviations(this.cursors.abbrev.seek(offset), offsetSize, version) };
    return this.lastAbbreviations.table;
  }
}
