// The names of what a program calls in other files, by the GOT slot or the PLT stub that it goes through.

import { lowHalfOfBase, readInt32 } from '../../src/arch/instruction-set';
import { instructionSetOf } from '../../src/arch/instruction-sets';
import type { CodeImage } from './code-image';

/** Both `Elf64_Rela` and `Elf64_Sym`. */
const RECORD_SIZE = 24;
const NO_BYTES = new Uint8Array(0);

export class ProgramImports {
  private slots: Map<number, string> | null = null;

  constructor(private readonly image: CodeImage) {}

  atSlot(slot: number): string | null {
    this.slots ??= this.readSlots();
    return this.slots.get(slot) ?? null;
  }

  atStub(stub: number): string | null {
    const slot = instructionSetOf(this.image.architecture).slotOfStub(this.image, stub);
    return slot === null ? null : this.atSlot(slot);
  }

  private readSlots(): Map<number, string> {
    const { image } = this;
    const [symbols, names, ...tables] = ['.dynsym', '.dynstr', '.rela.plt', '.rela.dyn'].map((name) => {
      const section = image.sections.find((candidate) => candidate.name === name);
      return (section && image.read(section.start, section.size)) ?? NO_BYTES;
    });
    const text = Buffer.from(names.buffer, names.byteOffset, names.length);
    const baseLow = lowHalfOfBase(image);
    const { slotRelocations } = instructionSetOf(image.architecture);
    const slots = new Map<number, string>();
    for (const relocations of tables) {
      for (let at = 0; at + RECORD_SIZE <= relocations.length; at += RECORD_SIZE) {
        if (!slotRelocations.includes(readInt32(relocations, at + 8))) continue;
        const name = readInt32(symbols, readInt32(relocations, at + 12) * RECORD_SIZE);
        if (name > 0)
          slots.set((readInt32(relocations, at) - baseLow) | 0, text.toString('utf8', name, text.indexOf(0, name)));
      }
    }
    return slots;
  }
}
