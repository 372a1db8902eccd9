// Which calls never return. The code after such a call is an unrelated block, and an edge into it would make up paths.

import { Decoder, Flow, readInt32 } from '../../src/arch/x86/decoder';
import type { CodeImage } from '../image/code-image';
import { lowHalfOfBase } from './kernel-tables';

/** For callees in another image: those of the C and C++ libraries, and those that the kernel exports. */
const NEVER_RETURN = new RegExp(
  `^(${[
    'abort|_?exit|errx?|pthread_exit|_{0,2}(sig)?longjmp(_chk)?|__(assert|chk|stack_chk)_fail',
    '__cxa_(re)?throw|_Unwind_Resume|_ZSt\\d+__throw_\\w+',
    'panic|_{0,2}fortify_panic|(__module_put_and_)?kthread_(complete_and_)?exit|usercopy_abort',
  ].join('|')})$`,
);

/** Both `Elf64_Rela` and `Elf64_Sym`. */
const RECORD_SIZE = 24;
const PLT_ENTRY_SIZE = 16;

export class NoReturn {
  private readonly decoder = new Decoder();
  private readonly known = new Map<number, boolean>();
  /** The GOT slots of a program's imports that never return. */
  private slots: Set<number> | null = null;

  constructor(private readonly image: CodeImage) {}

  has(callee: number): boolean {
    let answer = this.known.get(callee);
    if (answer === undefined) {
      answer = this.examine(callee);
      this.known.set(callee, answer);
    }
    return answer;
  }

  private examine(callee: number): boolean {
    const { image, decoder } = this;
    const symbol = image.functionAt(callee);
    if (symbol?.start !== callee) {
      return image.kind === 'program' ? this.isFatalStub(callee) : NEVER_RETURN.test(image.importAt(callee) ?? '');
    }
    const code = image.read(callee, symbol.size) ?? new Uint8Array(0);
    let last: Flow = Flow.Next;
    for (let at = 0; at < code.length; ) {
      if (!decoder.decode(code, at, code.length)) return false;
      at += decoder.length;
      if (!decoder.isNop) last = decoder.flow;
      if (last === Flow.Return || last === Flow.IndirectJump) return false;
      const target = at + decoder.distance;
      if ((decoder.flow === Flow.Jump || decoder.flow === Flow.Branch) && (target < 0 || target >= code.length))
        return false;
    }
    // Assembly may run on into the next symbol.
    return last === Flow.Call || last === Flow.Jump;
  }

  private isFatalStub(stub: number): boolean {
    const { decoder } = this;
    const code = this.image.read(stub, PLT_ENTRY_SIZE) ?? new Uint8Array(0);
    for (let at = 0; decoder.decode(code, at, code.length); ) {
      at += decoder.length;
      if (decoder.flow === Flow.Next) continue;
      this.slots ??= this.readFatalSlots();
      return decoder.modrm === 0x25 && this.slots.has(stub + at + readInt32(code, at - 4)); // jmp *slot(%rip)
    }
    return false;
  }

  private readFatalSlots(): Set<number> {
    const { image } = this;
    const [relocations, symbols, names] = ['.rela.plt', '.dynsym', '.dynstr'].map((name) => {
      const section = image.sections.find((candidate) => candidate.name === name);
      return (section && image.read(section.start, section.size)) ?? new Uint8Array(0);
    });
    const text = Buffer.from(names).toString('latin1');
    const baseLow = lowHalfOfBase(image);
    const slots = new Set<number>();
    for (let at = 0; at + RECORD_SIZE <= relocations.length; at += RECORD_SIZE) {
      const name = readInt32(symbols, readInt32(relocations, at + 12) * RECORD_SIZE);
      if (NEVER_RETURN.test(text.slice(name, text.indexOf('\0', name))))
        slots.add((readInt32(relocations, at) - baseLow) | 0);
    }
    return slots;
  }
}
