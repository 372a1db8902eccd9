// Finds where each argument is in one state of the program: an address and a view.

import { generalRegisterCount, stackPointer } from '../../src/arch/registers';
import type { IntList } from '../../src/base/int-list';
import { MAX_LOC_PARAM_SIZE } from '../../src/btf/kinds';
import { DW_FORM, DW_OP } from '../../src/dwarf/constants';
import { blockAt, constantAt } from '../../src/dwarf/entry';
import type { FrameTable } from '../../src/dwarf/frames';
import { ListReader, seekLocation } from '../../src/dwarf/lists';
import type { Unit } from '../../src/dwarf/unit';
import type { Location } from '../../src/sites/location';
import type { CodeImage } from '../image/code-image';
import { MEMORY_CHANGED, type PlannedSite, type Scope } from '../scan/scope';
import { Slot } from '../scan/tree-reader';
import { evaluate, type Situation } from './evaluator';
import { assemble, constant, register, type Value } from './value';

export interface ParameterShape {
  readonly size: number;
  readonly signed: boolean;
}

/** Most arguments are in a plain register, and share these. */
const REGISTERS: readonly Location[] = Array.from({ length: 32 }, (_, number) => ({
  kind: 'register',
  register: number,
}));
/** A bit for each register in which x86-64 and arm64 pass arguments. */
const ARGUMENT_REGISTERS = { 'x86-64': 0b11_0011_0110, arm64: 0x1ff } as const;

/** A bit for each register that the location reads (registers from 16 on share bit 15), and `MEMORY_CHANGED` for memory. */
export function dependenciesOf(location: Location): number {
  const bit = (number: number): number => 1 << Math.min(number, 15);
  switch (location.kind) {
    case 'register':
    case 'offset':
      return bit(location.register);
    case 'memory':
      return bit(location.register) | MEMORY_CHANGED;
    case 'pair':
      return bit(location.low) | bit(location.high);
    case 'expression':
      return location.steps.reduce(
        (bits, step) => bits | (step.op === 'register' ? bit(step.register) : step.op === 'load' ? MEMORY_CHANGED : 0),
        0,
      );
    default:
      return 0;
  }
}

export class ArgumentLocator implements Situation {
  unit!: Unit;
  atHostEntry = false;
  readonly registerCount: number;
  private readonly list = new ListReader(true);
  private body!: Scope;
  private site!: PlannedSite;
  private byClang = false;
  private inFrameBase = false;

  constructor(
    private readonly image: CodeImage,
    private readonly frames: FrameTable,
    private readonly slots: IntList,
  ) {
    this.registerCount = generalRegisterCount(image.architecture);
  }

  enterUnit(unit: Unit): void {
    this.unit = unit;
    this.byClang = !unit.producer.startsWith('GNU');
  }

  enterSite(body: Scope, site: PlannedSite): void {
    this.body = body;
    this.site = site;
    this.atHostEntry = site.address === body.entry;
  }

  /** Where parameter `index` of the scope is at the site; null when it is unavailable. */
  locate(scope: Scope, index: number, { size, signed }: ParameterShape): Location | null {
    if (scope.argumentsAt < 0 || size < 1 || size > MAX_LOC_PARAM_SIZE) return null;
    const at = scope.argumentsAt + (index + 1) * Slot.END;
    const form = this.slots.data[at + Slot.form];
    if (form === 0) return null;
    if (form < 0) {
      const value = constantAt(this.unit, -form, this.slots.data[at + Slot.value]);
      if (value === null) return null;
      const words = [value, value >> 64n].map((word) => ({ value: constant(word), inMemory: false, size: 8 }));
      return assemble(words, size, signed);
    }
    const length = this.findExpression(at);
    if (length <= 0) return null;
    const listed = isList(form);
    const cursor = listed ? this.list.cursor : this.unit.cursor;
    const op = cursor.bytes[cursor.position];
    let location: Location | null;
    if (length === 1 && op >= DW_OP.reg0 && op < DW_OP.reg0 + this.registerCount && size <= 8)
      location = REGISTERS[op - DW_OP.reg0];
    else {
      const pieces = evaluate(cursor, length, size, this);
      location = pieces && assemble(pieces, size, signed);
    }
    return location !== null && this.holdsAtEntry(scope, location, listed) ? location : null;
  }

  frameBase(): Value | null {
    const at = this.body.argumentsAt;
    const length = this.inFrameBase || at < 0 ? 0 : this.findExpression(at);
    if (length <= 0) return null;
    const cursor = isList(this.slots.data[at + Slot.form]) ? this.list.cursor : this.unit.cursor;
    // A frame base that names a register describes the frame once the prologue has built it.
    if (this.atHostEntry && cursor.bytes[cursor.position] !== DW_OP.call_frame_cfa) return null;
    this.inFrameBase = true;
    const pieces = evaluate(cursor, length, 8, this);
    this.inFrameBase = false;
    return pieces?.length === 1 ? pieces[0].value : null;
  }

  frameAddress(): Value | null {
    const found = this.frames.frameAddressAt(this.site.address);
    return found !== null && found.register < this.registerCount
      ? register(found.register, BigInt(found.offset))
      : null;
  }

  linkAddress(address: number): Value | null {
    const { image } = this;
    // One past the end of an object is a common address.
    const section = image.sectionAt(address) ?? image.sectionAt(address - 1);
    if (image.kind !== 'module' && section !== null)
      return { steps: [{ op: 'address', section: null, offset: BigInt(address) }], addend: 0n };
    // A module's per-CPU section is a template, and lies nowhere at run time.
    if (section !== null && !section.name.startsWith('.data..percpu')) {
      return { steps: [{ op: 'address', section: section.name, offset: BigInt(address - section.start) }], addend: 0n };
    }
    // Where a kernel links its per-CPU data at 0, their addresses are offsets, which KASLR does not move.
    const absolute = address + this.unit.dwarf.addressBase;
    return image.kind === 'kernel' && absolute >= 0 && absolute < 2 ** 28 ? constant(BigInt(absolute)) : null;
  }

  /** Moves a cursor to the slot's expression for the site, and returns its length. */
  private findExpression(at: number): number {
    const slots = this.slots.data;
    const form = slots[at + Slot.form];
    const value = slots[at + Slot.value] >>> 0;
    if (!isList(form)) return blockAt(this.unit, form, value);
    const list = this.list.open(this.unit, form, value);
    if (!seekLocation(list, slots[at + Slot.views], this.site.address, this.site.view)) return 0;
    list.cursor.seek(list.expressionAt);
    return list.expressionLength;
  }

  /**
   * Debug info is written for a debugger, which stops after the prologue. So a location that is given for the whole scope
   * may be a home that the value has not been copied to yet.
   */
  private holdsAtEntry(scope: Scope, location: Location, listed: boolean): boolean {
    if (listed && !(this.atHostEntry && this.byClang)) return true;
    const used = dependenciesOf(location);
    if (!this.atHostEntry) return (used & MEMORY_CHANGED) === 0;
    if (scope.parent !== null && !this.byClang && (used & MEMORY_CHANGED) === 0) return true;
    const { architecture } = this.image;
    if (location.kind === 'memory' && location.register === stackPointer(architecture)) {
      // An argument passed on the stack. clang gives its offset from the frame that is not built yet.
      return !this.byClang && scope.parent === null && location.offset >= (architecture === 'x86-64' ? 8n : 0n);
    }
    return (
      (used & ~MEMORY_CHANGED & ~ARGUMENT_REGISTERS[architecture]) === 0 &&
      (listed || scope.parent === null || (used & MEMORY_CHANGED) === 0)
    );
  }
}

/** DWARF 2 and 3 name a list by a plain constant. */
function isList(form: DW_FORM): boolean {
  return form === DW_FORM.sec_offset || form === DW_FORM.loclistx || form === DW_FORM.data4 || form === DW_FORM.data8;
}
