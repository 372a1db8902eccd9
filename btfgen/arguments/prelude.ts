// The instructions that a kernel build puts before a function's own: a branch target, and ftrace's call or its no-ops.
// They change no argument, and some compilers begin an argument's location list only after them.

import type { CodeImage } from '../image/code-image';

const NO_OPS = {
  // endbr64; a five-byte nop
  'x86-64': ['f30f1efa', '0f1f440000'].map((hex) => Buffer.from(hex, 'hex')),
  // bti c; nop
  arm64: ['5f2403d5', '1f2003d5'].map((hex) => Buffer.from(hex, 'hex')),
} as const;
const X86_CALL = 0xe8;
const X86_CALL_SIZE = 5;
const MAX_INSTRUCTIONS = 4;

function callsFtrace(image: CodeImage, address: number): boolean {
  const call = image.architecture === 'x86-64' ? image.read(address, X86_CALL_SIZE) : null;
  if (call?.[0] !== X86_CALL) return false;
  const target = address + X86_CALL_SIZE + Buffer.from(call).readInt32LE(1);
  return (image.importAt(target) ?? image.functionAt(target)?.name) === '__fentry__';
}

/** Where the function at `entry` begins its own work. */
export function afterPrelude(image: CodeImage, entry: number): number {
  let address = entry;
  for (let count = 0; count < MAX_INSTRUCTIONS; count++) {
    const noOp = NO_OPS[image.architecture].find((bytes) =>
      bytes.equals(image.read(address, bytes.length) ?? new Uint8Array(0)),
    );
    if (noOp === undefined && !callsFtrace(image, address)) break;
    address += noOp?.length ?? X86_CALL_SIZE;
  }
  return address;
}
