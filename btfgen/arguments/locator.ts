// Finds where each argument is in one state of the program: an address and a view.

import { generalRegisterCount, stackPointer } from '../../src/arch/registers';
import type { Cursor } from '../../src/base/cursor';
import { IntList } from '../../src/base/int-list';
import { SequenceInterner } from '../../src/base/interners';
import { type DW_FORM, DW_OP } from '../../src/dwarf/constants';
import { blockAt, constantAt, constantLength } from '../../src/dwarf/entry';
import type { FrameTable } from '../../src/dwarf/frames';
import { isList, ListReader, seekLocation } from '../../src/dwarf/lists';
import type { Unit } from '../../src/dwarf/unit';
import type { CodeImage } from '../image/code-image';
import type { Scope, SitePlan } from '../scan/scope';
import { Slot } from '../scan/tree-reader';
import { type ArgumentTable, NO_ARGUMENT } from './argument-table';
import { evaluateLocation, type Situation } from './evaluator';
import { afterPrelude } from './prelude';
import { assemble, constantValue, LARGE, register, type SymbolicValue } from './value';

/** A parameter's size times two, plus one if it is signed; 0 if it has no size. */
export type ArgumentShape = number;

export function shapeOf(size: number, signed: boolean): ArgumentShape {
  return size >= 1 ? Math.min(size, LARGE) * 2 + (signed ? 1 : 0) : 0;
}

/** A bit for each register in which x86-64 and arm64 pass arguments. */
const ARGUMENT_REGISTERS = { 'x86-64': 0b11_0011_0110, arm64: 0x1ff } as const;
const NOT_REMEMBERED = -1;
const MAX_EXPRESSION_BYTES = 256;

export class ArgumentLocator implements Situation {
  unit!: Unit;
  atHostEntry = false;
  usedContext = false;
  readonly registerCount: number;
  private readonly list = new ListReader(true);
  /** Arguments that follow from their bytes and shape alone, which are most. */
  private readonly keys = new SequenceInterner();
  private readonly remembered = new IntList();
  private readonly key = new Int32Array(1 + MAX_EXPRESSION_BYTES / 4);
  /** By shape × 32 + register. */
  private readonly inRegister = new Int32Array((LARGE + 1) * 2 * 32);
  private bodyAt = -1;
  private address = 0;
  private view = 0;
  private byClang = false;
  private inFrameBase = false;

  constructor(
    private readonly image: CodeImage,
    private readonly frames: FrameTable,
    private readonly slots: IntList,
    private readonly table: ArgumentTable,
  ) {
    this.registerCount = generalRegisterCount(image.architecture);
  }

  enterUnit(unit: Unit): void {
    this.unit = unit;
    this.byClang = !unit.producer.startsWith('GNU');
  }

  enterSite(body: Scope, site: SitePlan): void {
    const described = body.copyOf ?? body;
    this.bodyAt = described.argumentsAt;
    this.address = site.address - body.entry + described.entry;
    this.view = site.view;
    this.atHostEntry = site.address === body.entry;
  }

  /** The number in the argument table of the scope's parameter `index` at the site. */
  locate(located: Scope, index: number, shape: ArgumentShape): number {
    // A copy that has the name of another function need not have its parameters.
    const scope = located.copyOf?.origin === located.origin ? located.copyOf : located;
    if (scope.argumentsAt < 0 || shape === 0) return NO_ARGUMENT;
    const at = scope.argumentsAt + (index + 1) * Slot.END;
    const form = this.slots.data[at + Slot.form];
    if (form === 0) return NO_ARGUMENT;
    if (form < 0) return this.constantArgument(-form, this.slots.data[at + Slot.value], shape);
    let length = this.findExpression(at, this.address);
    if (length === 0 && this.atHostEntry && scope.parent === null)
      length = this.findExpression(at, afterPrelude(this.image, this.address));
    if (length <= 0 || length > MAX_EXPRESSION_BYTES) return NO_ARGUMENT;
    const listed = isList(form);
    const cursor = listed ? this.list.cursor : this.unit.cursor;
    const number = cursor.bytes[cursor.position] - DW_OP.reg0;
    const cell = length === 1 && number >= 0 && number < 32 ? shape * 32 + number : 0;
    let argument = this.inRegister[cell];
    if (argument === NO_ARGUMENT) argument = this.expressionArgument(cursor, length, shape);
    if (cell !== 0) this.inRegister[cell] = argument;
    if (argument === NO_ARGUMENT || (listed && !(this.atHostEntry && this.byClang))) return argument;
    return this.holdsBeforePrologue(scope, argument, listed) ? argument : NO_ARGUMENT;
  }

  frameBase(): SymbolicValue | null {
    const at = this.bodyAt;
    const length = this.inFrameBase || at < 0 ? 0 : this.findExpression(at, this.address);
    if (length <= 0) return null;
    const cursor = isList(this.slots.data[at + Slot.form]) ? this.list.cursor : this.unit.cursor;
    // A frame base that names a register describes the frame once the prologue has built it.
    if (this.atHostEntry && cursor.bytes[cursor.position] !== DW_OP.call_frame_cfa) return null;
    this.inFrameBase = true;
    const pieces = evaluateLocation(cursor, length, 8, this);
    this.inFrameBase = false;
    return pieces?.length === 1 ? pieces[0].value : null;
  }

  frameAddress(): SymbolicValue | null {
    const found = this.frames.frameAddressAt(this.address);
    return found !== null && found.register < this.registerCount
      ? register(found.register, BigInt(found.offset))
      : null;
  }

  linkAddress(address: number): SymbolicValue | null {
    const { image } = this;
    // One past the end of an object is a common address.
    const section = image.sectionAt(address) ?? image.sectionAt(address - 1);
    if (image.kind !== 'module' && section !== null) {
      return { steps: [{ op: 'address', section: null, offset: BigInt(address) }], addend: 0n };
    }
    // A module's per-CPU section is a template, and lies nowhere at run time.
    if (section !== null && !section.name.startsWith('.data..percpu')) {
      return { steps: [{ op: 'address', section: section.name, offset: BigInt(address - section.start) }], addend: 0n };
    }
    // Where a kernel links its per-CPU data at 0, their addresses are offsets, which KASLR does not move.
    const absolute = address + this.unit.dwarf.addressBase;
    return image.kind === 'kernel' && absolute >= 0 && absolute < 2 ** 28 ? constantValue(BigInt(absolute)) : null;
  }

  /** The index in `remembered` for these bytes, read as `kind`. */
  private recall(bytes: Uint8Array, start: number, length: number, kind: number): number {
    const { key } = this;
    key[0] = (kind << 9) | length;
    let words = 1;
    for (let at = 0; at < length; at++) {
      if ((at & 3) === 0) key[words++] = 0;
      key[words - 1] = (key[words - 1] << 8) | bytes[start + at];
    }
    const index = this.keys.intern(key, 0, words);
    if (index === this.remembered.length) this.remembered.push(NOT_REMEMBERED);
    return index;
  }

  private expressionArgument(cursor: Cursor, length: number, shape: ArgumentShape): number {
    const index = this.recall(cursor.bytes, cursor.position, length, shape * 2 + (this.atHostEntry ? 1 : 0));
    const known = this.remembered.data[index];
    return known === NOT_REMEMBERED ? this.evaluateArgument(cursor, length, shape, index) : known;
  }

  private evaluateArgument(cursor: Cursor, length: number, shape: ArgumentShape, index: number): number {
    this.usedContext = false;
    const pieces = evaluateLocation(cursor, length, shape >> 1, this);
    const argument = this.table.add(pieces && assemble(pieces, shape >> 1, (shape & 1) !== 0), shape >> 1);
    if (!this.usedContext) this.remembered.data[index] = argument;
    return argument;
  }

  private constantArgument(form: DW_FORM, value: number, shape: ArgumentShape): number {
    const length = constantLength(this.unit, form, value);
    const index = length < 0 ? -1 : this.recall(this.unit.bytes, value, length, (form << 7) | (shape * 2));
    const known = index < 0 ? NOT_REMEMBERED : this.remembered.data[index];
    return known === NOT_REMEMBERED ? this.readConstant(form, value, shape, index) : known;
  }

  private readConstant(form: DW_FORM, value: number, shape: ArgumentShape, index: number): number {
    const bits = constantAt(this.unit, form, value);
    const words =
      bits === null
        ? []
        : [bits, bits >> 64n].map((word) => ({ value: constantValue(word), inMemory: false, size: 8 }));
    const argument = this.table.add(assemble(words, shape >> 1, (shape & 1) !== 0), shape >> 1);
    if (index >= 0) this.remembered.data[index] = argument;
    return argument;
  }

  /** Moves a cursor to the slot's expression at an address, and returns its length. */
  private findExpression(at: number, address: number): number {
    const slots = this.slots.data;
    const form = slots[at + Slot.form];
    const value = slots[at + Slot.value];
    if (!isList(form)) return blockAt(this.unit, form, value);
    const list = this.list.open(this.unit, form, value);
    if (!seekLocation(list, slots[at + Slot.views], address, this.view)) return 0;
    list.cursor.seek(list.expressionAt);
    return list.expressionLength;
  }

  /**
   * Debug info is written for a debugger, which stops after the prologue. So a location that is given for the whole scope
   * may be a home that the value has not been copied to yet.
   */
  private holdsBeforePrologue(scope: Scope, argument: number, listed: boolean): boolean {
    const used = this.table.registers[argument];
    const inMemory = this.table.readsMemory[argument];
    const isBody = scope.parent === null;
    if (!this.atHostEntry || (!isBody && !this.byClang)) return !inMemory;
    const { architecture } = this.image;
    const location = inMemory ? this.table.locations[argument] : null;
    if (location?.kind === 'memory' && location.register === stackPointer(architecture)) {
      // An argument passed on the stack. clang gives its offset from the frame that is not built yet.
      return !this.byClang && location.offset >= (architecture === 'x86-64' ? 8n : 0n);
    }
    return (used & ~ARGUMENT_REGISTERS[architecture]) === 0 && (listed || isBody || !inMemory);
  }
}
