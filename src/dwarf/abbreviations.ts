// Compiles a unit's abbreviations into small programs that decode the wanted attributes and jump over the rest.

import type { Cursor } from '../base/cursor';
import { InlinetraceError } from '../base/error';
import { IntList } from '../base/int-list';
import { ATTRIBUTE_OF, Attribute, DW_FORM } from './constants';

/** An instruction is `op | attribute << 8`. `skip` and `implicit` take the next word as their operand. */
export const enum Op {
  end,
  skip,
  implicit,
  u8,
  u16,
  u24,
  u32,
  i64,
  uleb,
  sleb,
  /** Stores the position and reads nothing: for values that do not fit a number. */
  position,
  skipLeb,
  skipString,
  skipBlock,
  skipBlock1,
  skipBlock2,
  skipBlock4,
}

export const enum Field {
  tag,
  hasChildren,
  /** The size of all attributes together, or -1 if it varies. */
  fixedSize,
  /** Where among the attributes a four-byte sibling link is, or -1 if that varies or there is none. */
  siblingAt,
  program,
  END,
}

const DW_AT_sibling = 1;
const MAX_CODE = 1 << 20;
const MAX_ABBREVIATIONS = 1 << 17;
const FIXED_READERS = [Op.end, Op.u8, Op.u16, Op.u24, Op.u32, Op.end, Op.end, Op.end, Op.i64];

/** The size of a form in bytes, or the negated op that steps over it. */
function formSize(form: DW_FORM, offsetSize: number, version: number): number | null {
  switch (form) {
    case DW_FORM.flag_present:
    case DW_FORM.implicit_const:
      return 0;
    case DW_FORM.data1:
    case DW_FORM.flag:
    case DW_FORM.ref1:
    case DW_FORM.strx1:
    case DW_FORM.addrx1:
      return 1;
    case DW_FORM.data2:
    case DW_FORM.ref2:
    case DW_FORM.strx2:
    case DW_FORM.addrx2:
      return 2;
    case DW_FORM.strx3:
    case DW_FORM.addrx3:
      return 3;
    case DW_FORM.data4:
    case DW_FORM.ref4:
    case DW_FORM.ref_sup4:
    case DW_FORM.strx4:
    case DW_FORM.addrx4:
      return 4;
    case DW_FORM.addr:
    case DW_FORM.data8:
    case DW_FORM.ref8:
    case DW_FORM.ref_sig8:
    case DW_FORM.ref_sup8:
      return 8;
    case DW_FORM.data16:
      return 16;
    case DW_FORM.ref_addr:
      return version === 2 ? 8 : offsetSize;
    case DW_FORM.strp:
    case DW_FORM.line_strp:
    case DW_FORM.sec_offset:
    case DW_FORM.strp_sup:
    case DW_FORM.GNU_ref_alt:
    case DW_FORM.GNU_strp_alt:
      return offsetSize;
    case DW_FORM.sdata:
    case DW_FORM.udata:
    case DW_FORM.ref_udata:
    case DW_FORM.strx:
    case DW_FORM.addrx:
    case DW_FORM.loclistx:
    case DW_FORM.rnglistx:
    case DW_FORM.GNU_addr_index:
    case DW_FORM.GNU_str_index:
      return -Op.skipLeb;
    case DW_FORM.string:
      return -Op.skipString;
    case DW_FORM.block:
    case DW_FORM.exprloc:
      return -Op.skipBlock;
    case DW_FORM.block1:
      return -Op.skipBlock1;
    case DW_FORM.block2:
      return -Op.skipBlock2;
    case DW_FORM.block4:
      return -Op.skipBlock4;
    default:
      return null;
  }
}

// Compiling goes through these, and only the finished tables are allocated.
const scratchFields = new IntList(4096);
const scratchProgram = new IntList(16384);
const scratchForms = new IntList(16384);

export class Abbreviations {
  /** By code: the abbreviation's index + 1, or 0. */
  readonly indexOf: Int32Array;
  /** `Field.END` words for each abbreviation. */
  readonly fields: Int32Array;
  readonly programs: Int32Array;
  /** `Attribute.END` cells for each abbreviation: the attribute's form, or 0 if it is absent. */
  readonly forms: Uint16Array;

  constructor(cursor: Cursor, offsetSize: number, version: number) {
    const codes: number[] = [];
    let highest = 0;
    scratchFields.length = scratchProgram.length = scratchForms.length = 0;
    for (let code = cursor.uleb(); code !== 0; code = cursor.uleb()) {
      if (code >= MAX_CODE || codes.length >= MAX_ABBREVIATIONS) throw cursor.error('there are too many abbreviations');
      highest = Math.max(highest, code);
      scratchFields.push(cursor.uleb());
      scratchFields.push(cursor.u8());
      const program = scratchProgram.length;
      compile(cursor, codes.length * Attribute.END, offsetSize, version);
      scratchFields.push(program);
      codes.push(code);
    }
    // One allocation for all four tables: a kernel has 2,800 units, each with its own.
    const words = highest + 1 + scratchFields.length + scratchProgram.length;
    const memory = new ArrayBuffer(words * 4 + codes.length * Attribute.END * 2);
    this.indexOf = new Int32Array(memory, 0, highest + 1);
    this.fields = new Int32Array(memory, (highest + 1) * 4, scratchFields.length);
    this.programs = new Int32Array(memory, (highest + 1 + scratchFields.length) * 4, scratchProgram.length);
    this.forms = new Uint16Array(memory, words * 4);
    for (let index = 0; index < codes.length; index++) this.indexOf[codes[index]] = index + 1;
    this.fields.set(scratchFields.view());
    this.programs.set(scratchProgram.view());
    for (let at = 0; at < scratchForms.length; at += 2) this.forms[scratchForms.data[at]] = scratchForms.data[at + 1];
  }
}

function emitSkip(size: number): void {
  if (size === 0) return;
  scratchProgram.push(Op.skip);
  scratchProgram.push(size);
}

function needsAllBits(attribute: Attribute, form: DW_FORM): boolean {
  const isValue = attribute === Attribute.constValue || attribute === Attribute.discrValue;
  return isValue || attribute === Attribute.dwoId || form === DW_FORM.ref_sig8;
}

/** Appends one abbreviation's program, and its fields `fixedSize` and `siblingAt`. */
function compile(cursor: Cursor, formsAt: number, offsetSize: number, version: number): void {
  let fixedSize = 0;
  let siblingAt = -1;
  let pendingSkip = 0;
  for (;;) {
    const code = cursor.uleb();
    const form: DW_FORM = cursor.uleb();
    if (code === 0 && !form) break;
    const size = formSize(form, offsetSize, version);
    if (size === null) throw unknownForm(cursor, form);
    const implicit = form === DW_FORM.implicit_const ? cursor.sleb() : 1;
    if (code === DW_AT_sibling && form === DW_FORM.ref4) siblingAt = fixedSize;
    fixedSize = size < 0 || fixedSize < 0 ? -1 : fixedSize + size;
    // An implicit constant beyond 32 bits does not fit the program; it reads as absent.
    const attribute: Attribute =
      code < ATTRIBUTE_OF.length && (implicit | 0) === implicit ? ATTRIBUTE_OF[code] : Attribute.ignored;
    if (attribute === Attribute.ignored && size >= 0) {
      pendingSkip += size;
      continue;
    }
    emitSkip(pendingSkip);
    pendingSkip = 0;
    if (attribute === Attribute.ignored) {
      scratchProgram.push(-size);
      continue;
    }
    scratchForms.push(formsAt + attribute);
    scratchForms.push(form);
    const target = attribute << 8;
    if (size === 0) {
      scratchProgram.push(Op.implicit | target);
      scratchProgram.push(implicit);
    } else if (needsAllBits(attribute, form) || size > 8 || size < -Op.skipLeb) {
      scratchProgram.push(Op.position | target);
      if (size > 0) pendingSkip = size;
      else scratchProgram.push(-size);
    } else {
      scratchProgram.push((size > 0 ? FIXED_READERS[size] : form === DW_FORM.sdata ? Op.sleb : Op.uleb) | target);
    }
  }
  emitSkip(pendingSkip);
  scratchProgram.push(Op.end);
  scratchFields.push(fixedSize);
  scratchFields.push(siblingAt);
}

function unknownForm(cursor: Cursor, form: DW_FORM): InlinetraceError {
  if (form !== DW_FORM.indirect) return cursor.error(`attribute form 0x${form.toString(16)} is not known`);
  return new InlinetraceError(
    'unsupported',
    `${cursor.origin.file}: .debug_abbrev at offset 0x${cursor.position.toString(16)}: DW_FORM_indirect is not supported. ` +
      'Use the file as the linker wrote it.',
  );
}
