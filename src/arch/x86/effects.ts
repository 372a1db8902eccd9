// Which general registers, and whether any memory, an instruction may write. What is not listed may write everything.

import { Flow } from '../instruction-set';
import { type Decoder, Prefix, REX_B, REX_R } from './decoder';

/** Bits 0 to 15 are the DWARF registers. */
export const WRITES_MEMORY = 1 << 16;
export const WRITES_ANYTHING = 0xffff | WRITES_MEMORY;

/** From a register's number in an instruction to its DWARF number. */
export const DWARF_NUMBERS = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
const [RAX, RDX, RCX, RSI, RDI, RBP, RSP] = [0, 1, 2, 4, 5, 6, 7].map((register) => 1 << register);
const CALL_CLOBBERS = RAX | RDX | RCX | RSI | RDI | 0x0f00 | WRITES_MEMORY;

function register(instruction: Decoder, field: number, rexBit: number, isByte: boolean): number {
  // Without a REX prefix, byte registers 4 to 7 are ah, ch, dh and bh.
  if (isByte && instruction.rex === 0) return 1 << DWARF_NUMBERS[field & 3];
  return 1 << DWARF_NUMBERS[(field & 7) | ((instruction.rex & rexBit) !== 0 ? 8 : 0)];
}

function regOperand(instruction: Decoder, isByte = false): number {
  return register(instruction, instruction.operation, REX_R, isByte);
}

function rmOperand(instruction: Decoder, isByte = false): number {
  return instruction.modrm < 0xc0 ? WRITES_MEMORY : register(instruction, instruction.modrm, REX_B, isByte);
}

function oneByteWrites(instruction: Decoder): number {
  const { opcode, operation } = instruction;
  const isByte = (opcode & 1) === 0;
  if (opcode < 0x40) {
    if (opcode >= 0x38) return 0; // cmp
    return (opcode & 4) !== 0
      ? RAX
      : (opcode & 2) !== 0
        ? regOperand(instruction, isByte)
        : rmOperand(instruction, isByte);
  }
  if (opcode >= 0x50 && opcode < 0x58) return RSP | WRITES_MEMORY;
  if (opcode >= 0x58 && opcode < 0x60) return RSP | register(instruction, opcode, REX_B, false);
  if (opcode >= 0x70 && opcode < 0x80) return 0;
  if (opcode >= 0x90 && opcode < 0x98) {
    const other = register(instruction, opcode, REX_B, false);
    return other === RAX ? 0 : RAX | other;
  }
  if (opcode >= 0xb0 && opcode < 0xc0) return register(instruction, opcode, REX_B, opcode < 0xb8);
  switch (opcode) {
    case 0x84: // test
    case 0x85:
    case 0xa8:
    case 0xa9:
    case 0xe9: // jmp
    case 0xeb:
    case 0xfa: // cli, sti
    case 0xfb:
      return 0;
    case 0x63: // movsxd, imul, lea
    case 0x69:
    case 0x6b:
    case 0x8d:
      return regOperand(instruction);
    case 0x8a: // mov
    case 0x8b:
      return regOperand(instruction, isByte);
    case 0x68: // push
    case 0x6a:
    case 0x9c:
      return RSP | WRITES_MEMORY;
    case 0x80: // arithmetic with an immediate
    case 0x81:
    case 0x83:
      return operation === 7 ? 0 : rmOperand(instruction, isByte);
    case 0x86: // xchg
    case 0x87:
      return regOperand(instruction, isByte) | rmOperand(instruction, isByte);
    case 0x88: // mov, shifts, inc and dec
    case 0x89:
    case 0xc0:
    case 0xc1:
    case 0xd0:
    case 0xd1:
    case 0xd2:
    case 0xd3:
    case 0xfe:
      return rmOperand(instruction, isByte);
    case 0xc6: // mov, or xabort and xbegin
    case 0xc7:
      return operation === 0 ? rmOperand(instruction, isByte) : WRITES_ANYTHING;
    case 0x98: // cdqe
      return RAX;
    case 0x99: // cqo
      return RDX;
    case 0xa4: // movs, stos
    case 0xa5:
    case 0xaa:
    case 0xab:
      return RCX | RSI | RDI | WRITES_MEMORY;
    case 0xc9: // leave
      return RSP | RBP;
    case 0xf6: // test; not and neg; mul and div
    case 0xf7:
      return operation < 2 ? 0 : operation < 4 ? rmOperand(instruction, isByte) : RAX | RDX;
    case 0xff: // inc and dec; jmp; push
      return operation < 2 ? rmOperand(instruction) : operation === 4 ? 0 : RSP | WRITES_MEMORY;
    default:
      return WRITES_ANYTHING;
  }
}

/** The SSE and AVX opcodes of map 1, or -1 for any other. Loads are not told from stores. */
function vectorWrites(instruction: Decoder, opcode: number): number {
  if ([0x2c, 0x2d, 0x50, 0xc5, 0xd7].includes(opcode)) return regOperand(instruction);
  if (opcode === 0x7e) return rmOperand(instruction);
  const isPlain =
    (opcode >= 0x10 && opcode < 0x18) ||
    (opcode >= 0x28 && opcode < 0x30) ||
    (opcode >= 0x51 && opcode < 0x77) ||
    opcode === 0x7f ||
    (opcode >= 0xd1 && opcode < 0xff && opcode !== 0xf7);
  return !isPlain ? -1 : instruction.modrm < 0xc0 ? WRITES_MEMORY : 0;
}

function twoByteWrites(instruction: Decoder): number {
  const opcode = instruction.opcode & 0xff;
  const vector = vectorWrites(instruction, opcode);
  if (vector !== -1) return vector;
  if ((instruction.prefixes & Prefix.Vector) !== 0) return WRITES_ANYTHING;
  if (opcode >= 0x40 && opcode < 0x50) return regOperand(instruction); // cmov
  if (opcode >= 0x80 && opcode < 0x90) return 0;
  if (opcode >= 0x90 && opcode < 0xa0) return rmOperand(instruction, true); // set
  if (opcode >= 0xc8 && opcode < 0xd0) return register(instruction, opcode, REX_B, false); // bswap
  switch (opcode) {
    case 0x0b: // ud2, which a WARN returns from with every register kept
    case 0x0d: // prefetch
    case 0x18:
    case 0x1f: // nop
    case 0xa3: // bt
      return 0;
    case 0x1e:
      return instruction.modrm === 0xfa ? 0 : WRITES_ANYTHING; // endbr64
    case 0xaf: // imul, movzx, popcnt, bsf, bsr, movsx
    case 0xb6:
    case 0xb7:
    case 0xb8:
    case 0xbc:
    case 0xbd:
    case 0xbe:
    case 0xbf:
      return regOperand(instruction);
    case 0xab: // bts, btr, btc
    case 0xb3:
    case 0xbb:
      return rmOperand(instruction);
    case 0xba:
      return instruction.operation === 4 ? 0 : rmOperand(instruction);
    case 0xb0: // cmpxchg
    case 0xb1:
      return RAX | rmOperand(instruction, opcode === 0xb0);
    case 0xc0: // xadd
    case 0xc1:
      return regOperand(instruction, opcode === 0xc0) | rmOperand(instruction, opcode === 0xc0);
    default:
      return WRITES_ANYTHING;
  }
}

/** For each opcode: a bit for each value of `operation` with which it writes to its memory operand. */
const STORES = new Uint8Array(0x2000);
for (let opcode = 0; opcode < 0x38; opcode += 8) STORES.fill(0xff, opcode, opcode + 2);
for (const opcode of [0x86, 0x88, 0xc0, 0xc6, 0xd0, 0xd2, 0x1b0, 0x1c0]) STORES.fill(0xff, opcode, opcode + 2);
for (const opcode of [0x111, 0x113, 0x117, 0x129, 0x17f, 0x1ab, 0x1b3, 0x1bb, 0x1c7, 0x1d6]) STORES[opcode] = 0xff;
STORES.fill(0xff, 0x190, 0x1a0).fill(0x7f, 0x80, 0x84).fill(0x0c, 0xf6, 0xf8).fill(0x03, 0xfe, 0x100);
STORES[0x1ba] = 0xe0;

/** A quick test for the common stores through a ModRM operand. Unlike `writesOf`, it errs towards no. */
export function isStore({ opcode, modrm }: Decoder): boolean {
  return modrm < 0xc0 && ((STORES[opcode] >> ((modrm >> 3) & 7)) & 1) !== 0;
}

/** For a call, that is what the ABI lets the callee change by the time it returns. */
export function writesOf(instruction: Decoder): number {
  if (instruction.flow === Flow.Call || instruction.flow === Flow.IndirectCall) return CALL_CLOBBERS;
  if (instruction.opcode < 0x100) return oneByteWrites(instruction);
  return instruction.opcode < 0x200 ? twoByteWrites(instruction) : WRITES_ANYTHING;
}
