// Decodes the flow of one A64 instruction (Arm ARM DDI 0487, chapter C4), and names the classes of its encodings.

import { type DecodedInstruction, Flow, readInt32 } from '../instruction-set';

export const A64_SIZE = 4;
export const A64_NOP = 0xd503201f | 0;
/** `brk #0x800`. */
export const A64_BUG = 0xd4210000 | 0;
export const LINK_REGISTER = 30;
/** In most operands this number means the zero register instead. It is also the stack pointer's DWARF number. */
export const A64_SP = 31;

export const enum A64Group {
  Unallocated,
  Sve,
  Sme,
  Immediate,
  BranchOrSystem,
  LoadStore,
  Register,
  Float,
}

/** By bits 25 to 28. */
const GROUPS = Uint8Array.from({ length: 16 }, (_, bits): A64Group => {
  if (bits < 4) return bits === 2 ? A64Group.Sve : A64Group.Unallocated;
  if ((bits & 5) === 4) return A64Group.LoadStore;
  if ((bits & 5) === 5) return bits & 2 ? A64Group.Float : A64Group.Register;
  return bits & 2 ? A64Group.BranchOrSystem : A64Group.Immediate;
});

export function groupOf(word: number): A64Group {
  return matches(word, 0x9e000000, 0x80000000) ? A64Group.Sme : GROUPS[field(word, 25, 4)];
}

export function matches(word: number, mask: number, value: number): boolean {
  return (word & mask) === (value | 0);
}

export function field(word: number, lowest: number, width: number): number {
  return (word >>> lowest) & ((1 << width) - 1);
}

export function signedField(word: number, lowest: number, width: number): number {
  return (word << (32 - lowest - width)) >> (32 - width);
}

/** Rd, and Rt of a load or a store. */
export const rd = (word: number): number => word & 31;
export const rn = (word: number): number => (word >>> 5) & 31;
/** Rm, and Rs of an atomic or exclusive access. */
export const rm = (word: number): number => (word >>> 16) & 31;

/** The number of a hint, such as `nop` or `bti`; -1 for any other instruction. */
export function hintOf(word: number): number {
  return matches(word, 0xfffff01f, 0xd503201f) ? field(word, 5, 7) : -1;
}

export const isBti = (word: number): boolean => matches(word, 0xffffff3f, 0xd503241f);
export const isAdr = (word: number): boolean => matches(word, 0x9f000000, 0x10000000);
export const isAdrp = (word: number): boolean => matches(word, 0x9f000000, 0x90000000);
/** Of 64 bits, with no shift. */
export const isAddImmediate = (word: number): boolean => matches(word, 0xffc00000, 0x91000000);
/** `ldr Xt, [Xn, #offset]`. */
export const isLoad64 = (word: number): boolean => matches(word, 0xffc00000, 0xf9400000);
/** `mov Rd, Rm`, of either width. */
export const isRegisterMove = (word: number): boolean => matches(word, 0x7fe0ffe0, 0x2a0003e0);

/** The code offset that an `adr` or `adrp` at `address` gives. Pages are counted from 0, and not from the base. */
export function addressFrom(word: number, address: number, baseLow: number): number {
  const immediate = (signedField(word, 5, 19) << 2) | field(word, 29, 2);
  return word < 0 ? (((address + baseLow) & ~0xfff) + (immediate << 12) - baseLow) | 0 : address + immediate;
}

/** By bits 21 to 23 of a branch to a register. Bit 24 only adds a pointer's authentication. */
const REGISTER_FLOWS = [Flow.IndirectJump, Flow.IndirectCall, Flow.Return, Flow.Trap, Flow.Return, Flow.Return];

export class A64Decoder implements DecodedInstruction {
  readonly length: number = A64_SIZE;
  word = 0;
  flow: Flow = Flow.Next;
  distance = 0;

  /** Any four bytes pass, since an encoding that means nothing cannot put the later ones out of step. */
  decode(bytes: Uint8Array, start: number, end: number): boolean {
    if (start + A64_SIZE > end) return false;
    const word = readInt32(bytes, start);
    this.word = word;
    if (matches(word, 0x1c000000, 0x14000000)) this.flow = this.flowOfBranch(word);
    else this.flow = word >>> 16 === 0 ? Flow.Trap : Flow.Next; // udf
    return true;
  }

  get isNop(): boolean {
    return this.word === A64_NOP;
  }

  private flowOfBranch(word: number): Flow {
    if (matches(word, 0x7c000000, 0x14000000)) return this.leadsTo(word, 0, 26, word < 0 ? Flow.Call : Flow.Jump);
    if (matches(word, 0x7e000000, 0x36000000)) return this.leadsTo(word, 5, 14, Flow.Branch); // tbz
    if (matches(word, 0x7e000000, 0x34000000) || word >>> 24 === 0x54) return this.leadsTo(word, 5, 19, Flow.Branch);
    if (matches(word, 0xfe000000, 0xd6000000)) return REGISTER_FLOWS[field(word, 21, 3)] ?? Flow.Trap;
    const isTrap = matches(word, 0xffe0001f, 0xd4200000) || matches(word, 0xffe0001f, 0xd4400000); // brk, hlt
    return isTrap ? Flow.Trap : Flow.Next;
  }

  private leadsTo(word: number, lowest: number, width: number, flow: Flow): Flow {
    this.distance = (signedField(word, lowest, width) - 1) * A64_SIZE;
    return flow;
  }
}
