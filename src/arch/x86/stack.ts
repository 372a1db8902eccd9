// How an instruction moves the stack pointer. A call is taken together with its return, and so does not.

import { readInt32, UNKNOWN_STACK_CHANGE } from '../instruction-set';
import { type Decoder, REX_B } from './decoder';
import { writesOf } from './effects';

const WRITES_RSP = 1 << 7;
const WORD = 8;
const ADD_TO_RSP = 0xc4;
const SUBTRACT_FROM_RSP = 0xec;

const enum Effect {
  None,
  Push,
  Pop,
  Unknown,
  /** It depends on the operands. */
  Operands,
}

/** By opcode. Every instruction of a kernel is asked about, and nearly all are settled here. */
const EFFECTS = new Uint8Array(0x2000);
EFFECTS.fill(Effect.Push, 0x50, 0x58).fill(Effect.Pop, 0x58, 0x60).fill(Effect.Operands, 0x140, 0x150);
for (const opcode of [0x68, 0x6a, 0x9c, 0x1a0, 0x1a8]) EFFECTS[opcode] = Effect.Push;
for (const opcode of [0x8f, 0x9d, 0x1a1, 0x1a9]) EFFECTS[opcode] = Effect.Pop;
for (const opcode of [0xc8, 0xc9]) EFFECTS[opcode] = Effect.Unknown; // enter, leave
for (let opcode = 0x01; opcode < 0x38; opcode += 8) EFFECTS[opcode] = EFFECTS[opcode + 2] = Effect.Operands;
for (const opcode of [0x5c, 0x81, 0x83, 0x87, 0x89, 0x8b, 0x8d, 0xff]) EFFECTS[opcode] = Effect.Operands;

/** In bytes. The instruction ends at `end` in `code`. */
export function stackChangeOf(instruction: Decoder, code: Uint8Array, end: number): number {
  const { opcode, modrm, rex } = instruction;
  const effect = EFFECTS[opcode];
  if (effect === Effect.None) return 0;
  if (effect !== Effect.Operands)
    return effect === Effect.Push ? -WORD : effect === Effect.Pop ? WORD : UNKNOWN_STACK_CHANGE;
  if (opcode === 0x5c) return (rex & REX_B) !== 0 ? WORD : UNKNOWN_STACK_CHANGE; // pop r12, or rsp
  if (opcode === 0xff) return instruction.operation === 6 ? -WORD : 0;
  const mayNameRsp = (modrm & 0xc7) === 0xc4 || (modrm & 0x38) === 0x20;
  if (!mayNameRsp || (writesOf(instruction) & WRITES_RSP) === 0) return 0;
  if ((opcode !== 0x81 && opcode !== 0x83) || (modrm !== ADD_TO_RSP && modrm !== SUBTRACT_FROM_RSP))
    return UNKNOWN_STACK_CHANGE;
  const amount = opcode === 0x81 ? readInt32(code, end - 4) : (code[end - 1] << 24) >> 24;
  return modrm === ADD_TO_RSP ? amount : -amount;
}
