// Checks addresses against a file's own code. The kernel puts a uprobe's breakpoint wherever it is told to, and one
// inside an instruction corrupts the program. So metadata is not believed here: the code is decoded from the nearest
// place at which the file itself says that a function starts.

import type { DecodedInstruction, InstructionSet } from '../../arch/instruction-set';
import type { Exclusion } from '../../arch/safe-list';
import { lastAtOrBelow } from '../../base/search';
import { codeSections } from '../../catalog/program/images';
import type { ElfFile, ElfSection } from '../../elf/elf-file';
import { readSymbolBytes, SHN_UNDEF, STT_FUNC, SymbolTable } from '../../elf/symbols';
import { HOST_CODE } from '../host-code';
import type { CanaryForm } from './addon';

export type Verdict =
  | { readonly offset: number; readonly kind: string; readonly form: CanaryForm }
  | Exclusion
  | 'not-code'
  | 'not-an-instruction';

/** Version 1, a PC-relative 4-byte pointer, a 4-byte count, and 4-byte entries relative to the header: what linkers write. */
const UNWIND_INDEX_HEAD = 0x3b031b01;
const UNWIND_INDEX_TABLE = 12;

/** From `.eh_frame_hdr`, which stripping leaves in place. */
function unwindStarts(elf: ElfFile): number[] {
  const section = elf.section('.eh_frame_hdr');
  const bytes = section === null ? Buffer.alloc(0) : elf.read(section);
  if (section === null || bytes.length < UNWIND_INDEX_TABLE || bytes.readUInt32LE(0) !== UNWIND_INDEX_HEAD) return [];
  const count = Math.min(bytes.readUInt32LE(8), (bytes.length - UNWIND_INDEX_TABLE) >> 3);
  const base = Number(section.address);
  return Array.from({ length: count }, (_, index) => base + bytes.readInt32LE(UNWIND_INDEX_TABLE + index * 8));
}

function symbolStarts(elf: ElfFile): number[] {
  const table = new SymbolTable(readSymbolBytes(elf));
  const starts: number[] = [];
  for (let index = 1; index < table.count; index++) {
    if (table.type(index) === STT_FUNC && table.sectionIndex(index) !== SHN_UNDEF)
      starts.push(table.valueCursor(index).size64());
  }
  return starts;
}

export class Instructions {
  private readonly sections: readonly ElfSection[];
  private readonly starts: Float64Array;
  private readonly decoder: DecodedInstruction;
  /** By the address at which decoding began: the instructions found so far, in order. */
  private readonly decoded = new Map<number, number[]>();

  constructor(
    private readonly elf: ElfFile,
    private readonly isa: InstructionSet = HOST_CODE,
  ) {
    this.decoder = isa.newDecoder();
    this.sections = codeSections(elf);
    this.starts = Float64Array.from([...unwindStarts(elf), ...symbolStarts(elf)]).sort();
  }

  /**
   * Judges a uprobe at a link-time address. `hostStart` is where the metadata says that its function starts, which
   * serves only in a file that has neither symbols nor an unwind index.
   */
  judge(linkAddress: bigint, hostStart: bigint | null = null): Verdict {
    const section = this.sections.find(
      ({ address, size }) => linkAddress >= address && linkAddress < address + BigInt(size),
    );
    if (section === undefined) return 'not-code';
    const address = Number(linkAddress);
    const { starts, decoder, isa } = this;
    const hinted = starts.length === 0 && hostStart !== null && hostStart <= linkAddress ? Number(hostStart) : 0;
    const listed = starts[lastAtOrBelow(starts.length, (index) => starts[index], address)] ?? hinted;
    const start = Math.max(Number(section.address), listed);

    const found = this.decoded.get(start) ?? [start];
    this.decoded.set(start, found);
    const from = found[lastAtOrBelow(found.length, (index) => found[index], address)];
    if (from < address && from !== found.at(-1)) return 'not-an-instruction';
    const toOffset = section.offset - Number(section.address);
    const end = Math.min(address + isa.longestInstruction, Number(section.address) + section.size);
    const code = this.elf.readRange(section.name, from + toOffset, end - from);
    for (let at = from; at <= address && decoder.decode(code, at - from, code.length); found.push(at)) {
      if (at === address) {
        const earlier = (size: number): Uint8Array => {
          const first = Math.max(start, address - size);
          return this.elf.readRange(section.name, first + toOffset, address - first);
        };
        const kind = isa.uprobeHazardAfter(earlier) ?? isa.judgeUprobe(decoder);
        if (typeof kind !== 'string') return kind;
        return {
          offset: address + toOffset,
          kind,
          form: isa.uprobeKinds[kind] === 'emulated' ? 'emulated' : 'stepped',
        };
      }
      at += decoder.length;
    }
    return 'not-an-instruction';
  }
}
