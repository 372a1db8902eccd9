// Answers one question from `.debug_frame` and `.eh_frame`: which register and offset give the canonical frame address
// (CFA) at an instruction. GCC describes every stack slot relative to it.

import type { Cursor } from '../base/cursor';
import { findHoles, refuseHoles } from '../base/holes';
import { IntList } from '../base/int-list';
import { stableOrder } from '../base/order';
import { indexAtOrBelow } from '../base/search';
import { readInitialLength, readOffset, readSigned64 } from './encoding';

export interface FrameAddress {
  readonly register: number;
  readonly offset: number;
}

export interface FrameSection {
  readonly cursor: Cursor;
  /** The link-time address of `.eh_frame`, whose pointers are relative to their place; null for `.debug_frame`. */
  readonly address: number | null;
}

interface Common {
  readonly cursor: Cursor;
  readonly codeAlignment: number;
  readonly dataAlignment: number;
  readonly pointerEncoding: number;
  readonly augmented: boolean;
  readonly start: number;
  readonly end: number;
}

/** A kernel has 50,000 descriptions, which as objects would burden every collection of garbage. */
const enum Description {
  common,
  low,
  high,
  start,
  end,
  END,
}

const enum DW_CFA {
  set_loc = 0x01,
  advance_loc1 = 0x02,
  advance_loc2 = 0x03,
  advance_loc4 = 0x04,
  remember_state = 0x0a,
  restore_state = 0x0b,
  def_cfa = 0x0c,
  def_cfa_register = 0x0d,
  def_cfa_offset = 0x0e,
  def_cfa_expression = 0x0f,
  expression = 0x10,
  def_cfa_sf = 0x12,
  def_cfa_offset_sf = 0x13,
  val_expression = 0x16,
  advance_loc = 0x40,
  offset = 0x80,
}
/** For the instructions that leave the CFA alone: how many LEB128 operands to step over. */
const IGNORED_OPERANDS: Readonly<Record<number, number>> = {
  0: 0,
  5: 2,
  6: 1,
  7: 1,
  8: 1,
  9: 2,
  17: 2,
  20: 2,
  21: 2,
  45: 0,
  46: 1,
  47: 2,
};
const DW_EH_PE_pcrel = 0x10;
const NO_REGISTER = -1;
const MAX_OFFSET = 0x7fffffff;

function readEncoded(cursor: Cursor, encoding: number): number {
  switch (encoding & 0xf) {
    case 0x0:
    case 0x4:
    case 0xc:
      return readSigned64(cursor);
    case 0x1:
      return cursor.uleb();
    case 0x3:
      return cursor.u32();
    case 0x9:
      return cursor.sleb();
    case 0xb:
      return cursor.i32();
    default:
      throw cursor.error(`pointer encoding 0x${encoding.toString(16)} is not known`);
  }
}

function readCommon(cursor: Cursor, position: number, isDebugFrame: boolean): Common {
  const { offsetSize, end } = readInitialLength(cursor.seek(position));
  cursor.skip(isDebugFrame ? offsetSize : 4);
  const version = cursor.u8();
  const augmentation = cursor.string();
  if (version >= 4) cursor.skip(2);
  const codeAlignment = cursor.uleb();
  const dataAlignment = cursor.sleb();
  if (version === 1) cursor.u8();
  else cursor.uleb();
  const augmented = augmentation.startsWith('z');
  const start = (augmented ? cursor.uleb() : 0) + cursor.position;
  let pointerEncoding = 0;
  for (const letter of augmented ? augmentation : '') {
    if (letter === 'R') pointerEncoding = cursor.u8();
    else if (letter === 'P') readEncoded(cursor, cursor.u8());
    else if (letter === 'L') cursor.u8();
  }
  return { cursor, codeAlignment, dataAlignment, pointerEncoding, augmented, start, end };
}

function readDescriptions(
  { cursor, address }: FrameSection,
  addressBase: number,
  descriptions: IntList,
  commons: Common[],
): void {
  const numbers = new Map<number, number>();
  // A linker script may pad the end.
  refuseHoles(
    cursor,
    findHoles(cursor.bytes).filter(({ end }) => end < cursor.end),
  );
  for (let position = 0; position < cursor.end; ) {
    const { offsetSize, end } = readInitialLength(cursor.seek(position));
    position = end;
    if (end === cursor.position) continue;
    const idAt = cursor.position;
    const id = readOffset(cursor, address === null ? offsetSize : 4);
    if (address === null ? id >= 0xffffffff : id === 0) continue;
    const lowAt = cursor.position;
    const commonAt = address === null ? id : idAt - id;
    const number = numbers.get(commonAt) ?? commons.push(readCommon(cursor, commonAt, address === null)) - 1;
    numbers.set(commonAt, number);
    const common = commons[number];
    const relativeTo = common.pointerEncoding & DW_EH_PE_pcrel ? (address ?? 0) + lowAt : 0;
    const low = readEncoded(cursor.seek(lowAt), common.pointerEncoding) + relativeTo - addressBase;
    const high = low + readEncoded(cursor, common.pointerEncoding);
    if (common.augmented) cursor.skip(cursor.uleb());
    if (low < 0 || low > MAX_OFFSET) continue;
    const at = descriptions.extend(Description.END);
    const { data } = descriptions;
    data[at + Description.common] = number;
    data[at + Description.low] = low;
    data[at + Description.high] = Math.min(Math.max(high, 0), MAX_OFFSET);
    data[at + Description.start] = cursor.position;
    data[at + Description.end] = Math.min(end, cursor.end + 1);
  }
}

/** Runs call frame instructions up to one address. */
class Machine {
  register = NO_REGISTER;
  offset = 0;
  private readonly remembered: FrameAddress[] = [];

  constructor(
    private readonly common: Common,
    /** Bytes from the current row to the address asked for. */
    private remaining: number,
  ) {}

  /** False when an instruction is not understood. */
  run(start: number, end: number): boolean {
    const { common } = this;
    const { cursor } = common;
    for (cursor.seek(start); cursor.position < end && this.remaining >= 0; ) {
      const opcode = cursor.u8();
      const primary = opcode & 0xc0;
      if (primary === DW_CFA.advance_loc) this.remaining -= (opcode & 0x3f) * common.codeAlignment;
      else if (primary === DW_CFA.offset) cursor.uleb();
      else if (primary === 0 && !this.step(opcode, cursor, common)) return false;
    }
    return true;
  }

  private step(opcode: number, cursor: Cursor, common: Common): boolean {
    switch (opcode) {
      case DW_CFA.advance_loc1:
        this.remaining -= cursor.u8() * common.codeAlignment;
        return true;
      case DW_CFA.advance_loc2:
        this.remaining -= cursor.u16() * common.codeAlignment;
        return true;
      case DW_CFA.advance_loc4:
        this.remaining -= cursor.u32() * common.codeAlignment;
        return true;
      case DW_CFA.remember_state:
        this.remembered.push({ register: this.register, offset: this.offset });
        return true;
      case DW_CFA.restore_state:
        ({ register: this.register, offset: this.offset } = this.remembered.pop() ?? {
          register: NO_REGISTER,
          offset: 0,
        });
        return true;
      case DW_CFA.def_cfa:
      case DW_CFA.def_cfa_sf:
        this.register = cursor.uleb();
        this.offset = opcode === DW_CFA.def_cfa ? cursor.uleb() : cursor.sleb() * common.dataAlignment;
        return true;
      case DW_CFA.def_cfa_register:
        this.register = cursor.uleb();
        return true;
      case DW_CFA.def_cfa_offset:
      case DW_CFA.def_cfa_offset_sf:
        this.offset = opcode === DW_CFA.def_cfa_offset ? cursor.uleb() : cursor.sleb() * common.dataAlignment;
        return true;
      case DW_CFA.def_cfa_expression:
        this.register = NO_REGISTER;
        cursor.skip(cursor.uleb());
        return true;
      case DW_CFA.expression:
      case DW_CFA.val_expression:
        cursor.uleb();
        cursor.skip(cursor.uleb());
        return true;
      default:
        for (let operand = 0; operand < IGNORED_OPERANDS[opcode]; operand++) cursor.bigLeb(false);
        return opcode in IGNORED_OPERANDS;
    }
  }
}

export class FrameTable {
  private readonly descriptions = new IntList();
  private readonly commons: Common[] = [];
  /** The descriptions by address: the number of each, and its lowest address. */
  private sorted: { readonly numbers: Int32Array; readonly lows: Int32Array } | null = null;

  constructor(
    private readonly sections: readonly FrameSection[],
    private readonly addressBase: number,
  ) {}

  /** Null where the tables say nothing, or give the CFA by an expression. */
  frameAddressAt(address: number): FrameAddress | null {
    this.sorted ??= this.index();
    const index = indexAtOrBelow(this.sorted.lows, address);
    if (index < 0) return null;
    const { data } = this.descriptions;
    const at = this.sorted.numbers[index] * Description.END;
    if (address >= data[at + Description.high]) return null;
    const common = this.commons[data[at + Description.common]];
    const machine = new Machine(common, address - data[at + Description.low]);
    const understood =
      machine.run(common.start, common.end) &&
      machine.run(data[at + Description.start] >>> 0, data[at + Description.end] >>> 0);
    return understood && machine.register !== NO_REGISTER && Number.isSafeInteger(machine.offset) ? machine : null;
  }

  private index(): { numbers: Int32Array; lows: Int32Array } {
    const { descriptions } = this;
    for (const section of this.sections) readDescriptions(section, this.addressBase, descriptions, this.commons);
    const lows = new Int32Array(descriptions.length / Description.END);
    for (let at = 0; at < lows.length; at++) lows[at] = descriptions.data[at * Description.END + Description.low];
    return { numbers: stableOrder(lows), lows: lows.sort() };
  }
}
