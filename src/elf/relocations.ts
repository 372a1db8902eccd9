// Applies the data relocations of an ET_REL file, which debug sections and the kernel's tables are full of.

import { asBuffer, asInteger, TWO_TO_32 } from '../base/cursor';
import { refuseHoles } from '../base/holes';
import { type ElfFile, type ElfSection, EM_AARCH64, EM_X86_64 } from './elf-file';

interface Relocation {
  readonly size: 4 | 8;
  readonly relative: boolean;
  /** For a field of an A64 instruction: its bits, from the value and the address of the instruction. */
  readonly field?: (value: number, place: number) => number;
}

const ENTRY_SIZE = 24;

const ABSOLUTE_64: Relocation = { size: 8, relative: false };
const ABSOLUTE_32: Relocation = { size: 4, relative: false };
const RELATIVE_64: Relocation = { size: 8, relative: true };
const RELATIVE_32: Relocation = { size: 4, relative: true };

const branch = (lowest: number, width: number): Relocation => ({
  ...RELATIVE_32,
  field: (value) => ((value >> 2) & ((1 << width) - 1)) << lowest,
});
const adrField = (value: number): number => ((value & 3) << 29) | (((value >> 2) & 0x7ffff) << 5);

/** By machine and type. Null marks those that need no work here: NONE, and offsets of thread-local variables. */
const RELOCATIONS: Readonly<Record<number, Readonly<Record<number, Relocation | null>>>> = {
  [EM_X86_64]: {
    0: null,
    1: ABSOLUTE_64,
    2: RELATIVE_32,
    4: RELATIVE_32,
    10: ABSOLUTE_32,
    11: ABSOLUTE_32,
    17: null,
    21: null,
    24: RELATIVE_64,
  },
  [EM_AARCH64]: {
    0: null,
    256: null,
    257: ABSOLUTE_64,
    258: ABSOLUTE_32,
    260: RELATIVE_64,
    261: RELATIVE_32,
    274: { ...RELATIVE_32, field: adrField },
    275: { ...ABSOLUTE_32, field: (value, place) => adrField((value >> 12) - (place >> 12)) },
    277: { ...ABSOLUTE_32, field: (value) => (value & 0xfff) << 10 },
    279: branch(5, 14),
    280: branch(5, 19),
    282: branch(0, 26),
    283: branch(0, 26),
  },
};

export interface RelocationTarget {
  readonly bytes: Uint8Array;
  /** Where the section is taken to lie; 0 for a debug section. */
  readonly address: number;
  /** Whether a type that is not known is an error. In code it is not: only branches and tables are ever read. */
  readonly strict: boolean;
}

export function applyRelocations(
  elf: ElfFile,
  table: ElfSection,
  target: RelocationTarget,
  symbolAddresses: Float64Array,
): void {
  const known = RELOCATIONS[elf.machine] ?? {};
  const entries = elf.cursor(table);
  // Zeros read as relocations of type NONE. Those that a linker leaves for discarded code keep their place.
  refuseHoles(entries);
  const bytes = asBuffer(target.bytes);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const words = new DataView(entries.bytes.buffer, entries.bytes.byteOffset, entries.end);
  while (!entries.done) {
    const entryAt = entries.skip(ENTRY_SIZE);
    const place = asInteger(
      (words.getInt32(entryAt, true) >>> 0) + (words.getInt32(entryAt + 4, true) >>> 0) * TWO_TO_32,
    );
    const type = words.getInt32(entryAt + 8, true) >>> 0;
    const symbol = words.getInt32(entryAt + 12, true) >>> 0;
    const addend = (words.getInt32(entryAt + 16, true) >>> 0) + words.getInt32(entryAt + 20, true) * TWO_TO_32;
    const relocation = known[type];
    if (relocation === undefined && target.strict) throw entries.error(`relocation type ${type} is not known`, entryAt);
    if (!relocation) continue;
    if (symbol >= symbolAddresses.length || place + relocation.size > bytes.length) {
      throw entries.error('a relocation points outside its section or symbol table', entryAt);
    }
    const value = symbolAddresses[symbol] + addend - (relocation.relative ? target.address + place : 0);
    const { field } = relocation;
    view.setInt32(place, field ? view.getInt32(place, true) | field(value, target.address + place) : value | 0, true);
    if (relocation.size === 8) view.setInt32(place + 4, Math.floor(value / TWO_TO_32), true);
  }
}
