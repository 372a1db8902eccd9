// Decodes the length, the parts and the flow of one x86-64 instruction (Intel SDM volume 2, chapter 2 and appendix A).
//
// btfgen decodes every instruction of a kernel, so one decoder is reused and nothing is allocated. iced-x86 takes
// about 200 ns an instruction across its WASM boundary, which alone would use up the planner's time.

import { type DecodedInstruction, Flow, readInt32 } from '../instruction-set';

export const enum Prefix {
  OperandSize = 1,
  AddressSize = 2,
  Repeat = 4,
  Lock = 8,
  /** CS, DS, ES or SS, which in 64-bit code are only padding and hints. */
  IdleSegment = 16,
  ThreadSegment = 32,
  /** VEX, EVEX or XOP. */
  Vector = 64,
}

export const MAX_INSTRUCTION_LENGTH = 15;
export const NO_MODRM = -1;
export const REX_B = 1;
export const REX_R = 4;
const REX_W = 8;

// What follows each opcode, sixteen opcodes a row:
//   .  nothing         m  ModRM              b  imm8             B  ModRM, imm8      w  imm16      e  imm16, imm8
//   z  imm16 or imm32  Z  ModRM and the same d  rel32            q  imm16, 32 or 64  o  an address c  ModRM, registers only
//   t  ModRM, and an immediate for TEST      p  a prefix         r  REX              *  an escape  x  invalid
const ONE_BYTE_FORMS =
  'mmmmbzxxmmmmbzx*' +
  'mmmmbzxxmmmmbzxx' +
  'mmmmbzpxmmmmbzpx' +
  'mmmmbzpxmmmmbzpx' +
  'rrrrrrrrrrrrrrrr' +
  '................' +
  'xx*mppppzZbB....' +
  'bbbbbbbbbbbbbbbb' +
  'BZxBmmmmmmmmmmm*' +
  '..........x.....' +
  'oooo....bz......' +
  'bbbbbbbbqqqqqqqq' +
  'BBw.**BZe.w..bx.' +
  'mmmmxxx.mmmmmmmm' +
  'bbbbbbbbddxb....' +
  'p.pp..tt......mm';
const TWO_BYTE_FORMS =
  'mmmmx.....x.xm.B' +
  'mmmmmmmmmmmmmmmm' +
  'ccccxxxxmmmmmmmm' +
  '......x.*x*xxxxx' +
  'mmmmmmmmmmmmmmmm' +
  'mmmmmmmmmmmmmmmm' +
  'mmmmmmmmmmmmmmmm' +
  'BBBBmmm.mmxxmmmm' +
  'dddddddddddddddd' +
  'mmmmmmmmmmmmmmmm' +
  '...mBmmm...mBmmm' +
  'mmmmmmmmmmBmmmmm' +
  'mmBmBBBm........' +
  'mmmmmmmmmmmmmmmm' +
  'mmmmmmmmmmmmmmmm' +
  'mmmmmmmmmmmmmmmm';

/** In the order of `FORM_LETTERS`. Those up to `Test` have a ModRM byte. */
const enum Form {
  ModRm,
  ModRmByte,
  ModRmWordOrLong,
  Test,
  RegistersOnly,
  Bare,
  Byte,
  Word,
  Enter,
  WordOrLong,
  Relative,
  AnySize,
  Address,
  Prefix,
  Rex,
  Escape,
  Invalid,
}
const FORM_LETTERS = 'mBZtc.bwezdqopr*x';

/** By `opcode`, for the first two maps. */
const FORMS = Uint8Array.from(ONE_BYTE_FORMS + TWO_BYTE_FORMS, (letter) => FORM_LETTERS.indexOf(letter));

const PREFIXES = new Uint8Array(256);
PREFIXES[0x66] = Prefix.OperandSize;
PREFIXES[0x67] = Prefix.AddressSize;
PREFIXES[0xf0] = Prefix.Lock;
PREFIXES.fill(Prefix.Repeat, 0xf2, 0xf4);
PREFIXES.fill(Prefix.ThreadSegment, 0x64, 0x66);
for (const byte of [0x26, 0x2e, 0x36, 0x3e]) PREFIXES[byte] = Prefix.IdleSegment;

const FLOWS = new Uint8Array(512);
FLOWS.fill(Flow.Branch, 0x70, 0x80).fill(Flow.Branch, 0xe0, 0xe4).fill(Flow.Branch, 0x180, 0x190);
FLOWS[0xe8] = Flow.Call;
for (const opcode of [0xe9, 0xeb]) FLOWS[opcode] = Flow.Jump;
for (const opcode of [0xc2, 0xc3, 0xca, 0xcb, 0xcf, 0x107, 0x135]) FLOWS[opcode] = Flow.Return;
for (const opcode of [0xcc, 0xf1, 0x10b, 0x1b9, 0x1ff]) FLOWS[opcode] = Flow.Trap;

export class Decoder implements DecodedInstruction {
  length = 0;
  /** The opcode map × 256 + the opcode byte: 0x10b is `0f 0b`, and maps 2 and 3 are `0f 38` and `0f 3a`. */
  opcode = 0;
  /** A set of `Prefix`. */
  prefixes = 0;
  /** The REX byte or 0. A vector prefix gives its R and B bits here. */
  rex = 0;
  modrm = NO_MODRM;
  flow: Flow = Flow.Next;
  distance = 0;

  decode(bytes: Uint8Array, start: number, end: number): boolean {
    const limit = end - start > MAX_INSTRUCTION_LENGTH ? start + MAX_INSTRUCTION_LENGTH : end;
    let at = start;
    let prefixes = 0;
    let rex = 0;
    let opcode: number;
    let form: Form;
    for (;;) {
      if (at >= limit) return false;
      opcode = bytes[at++];
      form = FORMS[opcode];
      if (form === Form.Rex) {
        rex = opcode;
      } else if (form === Form.Prefix) {
        prefixes |= PREFIXES[opcode];
        rex = 0;
      } else break;
    }

    if (form === Form.Escape) {
      if (at >= limit) return false;
      if (opcode === 0x0f) {
        opcode = 0x100 | bytes[at++];
        form = FORMS[opcode];
        if (form === Form.Escape) {
          if (at >= limit) return false;
          form = opcode === 0x138 ? Form.ModRm : Form.ModRmByte;
          opcode = (opcode === 0x138 ? 0x200 : 0x300) | bytes[at++];
        }
      } else if (opcode === 0x8f && (bytes[at] & 0x1f) < 8) {
        form = Form.ModRm;
      } else {
        const payload = opcode === 0xc5 ? 1 : opcode === 0x62 ? 3 : 2;
        if (at + payload >= limit) return false;
        const map = opcode === 0xc5 ? 1 : bytes[at] & (opcode === 0x62 ? 7 : 0x1f);
        rex = 0x40 | ((~bytes[at] >> 5) & (opcode === 0xc5 ? REX_R : REX_R | REX_B));
        prefixes |= Prefix.Vector;
        at += payload;
        opcode = (map << 8) | bytes[at++];
        form = vectorForm(opcode);
      }
    }

    let modrm = NO_MODRM;
    if (form <= Form.RegistersOnly) {
      if (at >= limit) return false;
      modrm = bytes[at++];
      if (modrm < 0xc0 && form !== Form.RegistersOnly) {
        let base = modrm & 7;
        if (base === 4) {
          if (at >= limit) return false;
          base = bytes[at++] & 7;
        }
        at += modrm >= 0x80 ? 4 : modrm >= 0x40 ? 1 : base === 5 ? 4 : 0;
      }
    }
    if (form !== Form.ModRm) {
      if (form === Form.Invalid) return false;
      at += immediateSize(form, opcode, modrm, prefixes, rex);
    }
    if (at > limit) return false;

    let flow: Flow = opcode < 0x200 && (prefixes & Prefix.Vector) === 0 ? FLOWS[opcode] : Flow.Next;
    if (opcode === 0xff) {
      const operation = (modrm >> 4) & 3;
      flow = operation === 1 ? Flow.IndirectCall : operation === 2 ? Flow.IndirectJump : Flow.Next;
    } else if (opcode === 0xc7 && modrm === 0xf8) {
      flow = Flow.Branch; // xbegin
    }
    if (flow !== Flow.Next) this.distance = form === Form.Byte ? (bytes[at - 1] << 24) >> 24 : this.last32(bytes, at);
    this.length = at - start;
    this.opcode = opcode;
    this.prefixes = prefixes;
    this.rex = rex;
    this.modrm = modrm;
    this.flow = flow;
    return true;
  }

  private last32(bytes: Uint8Array, end: number): number {
    return end < 4 ? 0 : readInt32(bytes, end - 4);
  }

  /** The ModRM byte's middle field, which picks the operation within a group. */
  get operation(): number {
    return (this.modrm >> 3) & 7;
  }

  get isNop(): boolean {
    if (this.opcode === 0x90) return (this.rex & REX_B) === 0 && (this.prefixes & Prefix.Repeat) === 0;
    return this.opcode === 0x11f;
  }
}

function vectorForm(opcode: number): Form {
  switch (opcode >> 8) {
    case 1:
      return opcode === 0x177 ? Form.Bare : FORMS[opcode] === Form.ModRmByte ? Form.ModRmByte : Form.ModRm;
    case 2:
    case 5:
    case 6:
    case 9:
      return Form.ModRm;
    case 3:
    case 8:
      return Form.ModRmByte;
    case 10:
      return Form.ModRmWordOrLong;
    default:
      return Form.Invalid;
  }
}

function immediateSize(form: Form, opcode: number, modrm: number, prefixes: number, rex: number): number {
  const wordOrLong = (prefixes & Prefix.OperandSize) !== 0 && (rex & REX_W) === 0 ? 2 : 4;
  switch (form) {
    case Form.Byte:
    case Form.ModRmByte:
      return 1;
    case Form.WordOrLong:
    case Form.ModRmWordOrLong:
      return wordOrLong;
    case Form.Relative:
      return 4;
    case Form.AnySize:
      return (rex & REX_W) !== 0 ? 8 : wordOrLong;
    case Form.Test:
      return (modrm & 0x30) !== 0 ? 0 : opcode === 0xf6 ? 1 : wordOrLong;
    case Form.Word:
      return 2;
    case Form.Enter:
      return 3;
    case Form.Address:
      return (prefixes & Prefix.AddressSize) !== 0 ? 4 : 8;
    default:
      return 0;
  }
}
