// The instructions that a kernel build puts before a function's own: a branch target, and ftrace's call or its no-ops.
// They change no argument, and some compilers begin an argument's location list only after them.

import { Flow, readUpTo } from '../../src/arch/instruction-set';
import { instructionSetOf } from '../../src/arch/instruction-sets';
import type { CodeImage } from '../image/code-image';

const MAX_INSTRUCTIONS = 4;

/** Where the function at `entry` begins its own work. */
export function afterPrelude(image: CodeImage, entry: number): number {
  const isa = instructionSetOf(image.architecture);
  const decoder = isa.newDecoder();
  let address = entry;
  for (let count = 0; count < MAX_INSTRUCTIONS; count++) {
    const code = readUpTo(image, address, isa.longestInstruction);
    if (!decoder.decode(code, 0, code.length)) break;
    const end = address + decoder.length;
    const target = end + decoder.distance;
    const callee = decoder.flow === Flow.Call ? (image.importAt(target) ?? image.functionAt(target)?.name) : undefined;
    const isNoOp = isa.preludeNoOps.some((bytes) => bytes.every((byte, at) => code[at] === byte));
    if (!isNoOp && callee !== '__fentry__') break;
    address = end;
  }
  return address;
}
