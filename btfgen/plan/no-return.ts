// Which calls never return. The code after such a call is an unrelated block, and an edge into it would make up paths.

import { type DecodedInstruction, Flow } from '../../src/arch/instruction-set';
import { instructionSetOf } from '../../src/arch/instruction-sets';
import type { CodeImage } from '../image/code-image';
import { ProgramImports } from '../image/imports';

/** For callees in another image: those of the C and C++ libraries, and those that the kernel exports. */
const NEVER_RETURN = new RegExp(
  `^(${[
    'abort|_?exit|errx?|pthread_exit|_{0,2}(sig)?longjmp(_chk)?|__(assert|chk|stack_chk)_fail',
    '__cxa_(re)?throw|_Unwind_Resume|_ZSt\\d+__throw_\\w+',
    'panic|_{0,2}fortify_panic|(__module_put_and_)?kthread_(complete_and_)?exit|usercopy_abort',
  ].join('|')})$`,
);

export class NoReturn {
  private readonly decoder: DecodedInstruction;
  private readonly known = new Map<number, boolean>();
  private readonly imports: ProgramImports;

  constructor(private readonly image: CodeImage) {
    this.decoder = instructionSetOf(image.architecture).newDecoder();
    this.imports = new ProgramImports(image);
  }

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
      const name = image.kind === 'program' ? this.imports.atStub(callee) : image.importAt(callee);
      return NEVER_RETURN.test(name ?? '');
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
}
