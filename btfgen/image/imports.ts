// The names of what a program calls in other files, by the GOT slot or the PLT stub that it goes through.

import { Decoder, Flow, readInt32 } from '../../src/arch/x86/decoder';
import { lowHalfOfBase } from '../plan/kernel-tables';
import type { CodeImage } from './code-image';

/** Both `Elf64_Rela` and `Elf64_Sym`. */
const RECORD_SIZE = 24;
const PLT_ENTRY_SIZE = 16;
const NO_BYTES = new Uint8Array(0);
const [R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT] = [6, 7];

export class ProgramImports {
  private readonly decoder = new Decoder();
  private slots: Map<number, string> | null = null;

  constructor(private readonly image: CodeImage) {}

  atSlot(slot: number): string | null {
    this.slots ??= this.readSlots();
    return this.slots.get(slot) ?? null;
  }

  atStub(stub: number): string | null {
    const { decoder, image } = this;
    const section = image.sectionAt(stub);
    const room = section === null ? 0 : section.start + section.size - stub;
    const code = image.read(stub, Math.min(PLT_ENTRY_SIZE, room)) ?? NO_BYTES;
    for (let at = 0; decoder.decode(code, at, code.length); ) {
      at += decoder.length;
      if (decoder.flow === Flow.Next) continue;
      return decoder.modrm === 0x25 ? this.atSlot(stub + at + readInt32(code, at - 4)) : null; // jmp *slot(%rip)
    }
    return null;
  }

  private readSlots(): Map<number, string> {
    const { image } = this;
    const [symbols, names, ...tables] = ['.dynsym', '.dynstr', '.rela.plt', '.rela.dyn'].map((name) => {
      const section = image.sections.find((candidate) => candidate.name === name);
      return (section && image.read(section.start, section.size)) ?? NO_BYTES;
    });
    const text = Buffer.from(names.buffer, names.byteOffset, names.length);
    const baseLow = lowHalfOfBase(image);
    const slots = new Map<number, string>();
    for (const relocations of tables) {
      for (let at = 0; at + RECORD_SIZE <= relocations.length; at += RECORD_SIZE) {
        const type = readInt32(relocations, at + 8);
        if (type !== R_X86_64_GLOB_DAT && type !== R_X86_64_JUMP_SLOT) continue;
        const name = readInt32(symbols, readInt32(relocations, at + 12) * RECORD_SIZE);
        if (name > 0)
          slots.set((readInt32(relocations, at) - baseLow) | 0, text.toString('utf8', name, text.indexOf(0, name)));
      }
    }
    return slots;
  }
}
