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

  /** By the offset of what the file defines itself, and still reaches through a slot. */
  slotsOfOwnSymbols(): Map<number, number> {
    const baseLow = lowHalfOfBase(this.image);
    const own = this.filledSlots().filter(({ value }) => value !== 0);
    return new Map(own.map(({ slot, value }) => [(value - baseLow) | 0, slot]));
  }

  private readSlots(): Map<number, string> {
    const names = this.contentsOf('.dynstr');
    const text = Buffer.from(names.buffer, names.byteOffset, names.length);
    const named = this.filledSlots().filter(({ name }) => name > 0);
    return new Map(named.map(({ slot, name }) => [slot, text.toString('utf8', name, text.indexOf(0, name))]));
  }

  /** Each with its symbol's name, as an offset, and the low half of its value. */
  private filledSlots(): { slot: number; name: number; value: number }[] {
    const [symbols, ...tables] = ['.dynsym', '.rela.plt', '.rela.dyn'].map((name) => this.contentsOf(name));
    const baseLow = lowHalfOfBase(this.image);
    const { slotRelocations } = instructionSetOf(this.image.architecture);
    const slots = [];
    for (const relocations of tables) {
      for (let at = 0; at + RECORD_SIZE <= relocations.length; at += RECORD_SIZE) {
        if (!slotRelocations.includes(readInt32(relocations, at + 8))) continue;
        const symbol = readInt32(relocations, at + 12) * RECORD_SIZE;
        const slot = (readInt32(relocations, at) - baseLow) | 0;
        slots.push({ slot, name: readInt32(symbols, symbol), value: readInt32(symbols, symbol + 8) });
      }
    }
    return slots;
  }

  private contentsOf(name: string): Uint8Array {
    const section = this.image.sections.find((candidate) => candidate.name === name);
    return (section && this.image.read(section.start, section.size)) ?? NO_BYTES;
  }
}
