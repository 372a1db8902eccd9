// Runs a DWARF location expression symbolically. Whatever it does not fully understand is unavailable, never a guess.

import type { Cursor } from '../../src/base/cursor';
import { Attribute, DW_ATE, DW_OP } from '../../src/dwarf/constants';
import { readSigned64 } from '../../src/dwarf/encoding';
import { Entry, littleEndian } from '../../src/dwarf/entry';
import type { Unit } from '../../src/dwarf/unit';
import { type BinaryOperator, MAX_EXPRESSION_STEPS } from '../../src/sites/location';
import {
  binary,
  constantValue,
  loadedValue,
  narrowed,
  offsetValue,
  type Piece,
  register,
  type SymbolicValue,
  unary,
} from './value';

/** The state of the program in which an expression is read. */
export interface Situation {
  readonly unit: Unit;
  /** Registers from this number on (vector registers) are not in what a probe sees. */
  readonly registerCount: number;
  /** Whether nothing has run since the host was entered, so that `DW_OP_entry_value` is the present value. */
  readonly atHostEntry: boolean;
  /** Set by an evaluation whose result depends on the unit or the address, and not on the bytes alone. */
  usedContext: boolean;
  frameBase(): SymbolicValue | null;
  frameAddress(): SymbolicValue | null;
  /** `address` is relative to the image's base. */
  linkAddress(address: number): SymbolicValue | null;
}

const MAX_OPERATIONS = 128;

const BINARY: Readonly<Partial<Record<DW_OP, BinaryOperator>>> = {
  [DW_OP.and]: 'and',
  [DW_OP.minus]: 'sub',
  [DW_OP.mul]: 'mul',
  [DW_OP.or]: 'or',
  [DW_OP.plus]: 'add',
  [DW_OP.shl]: 'shl',
  [DW_OP.shr]: 'shr',
  [DW_OP.shra]: 'sar',
  [DW_OP.xor]: 'xor',
  [DW_OP.eq]: 'eq',
  [DW_OP.ge]: 'ge',
  [DW_OP.gt]: 'gt',
  [DW_OP.le]: 'le',
  [DW_OP.lt]: 'lt',
  [DW_OP.ne]: 'ne',
};

const CONTEXTUAL: ReadonlySet<DW_OP> = new Set([
  DW_OP.fbreg,
  DW_OP.call_frame_cfa,
  DW_OP.addrx,
  DW_OP.GNU_addr_index,
  DW_OP.convert,
  DW_OP.GNU_convert,
]);

const baseType = new Entry();

class Evaluation {
  readonly pieces: Piece[] = [];
  private stack: SymbolicValue[] = [];
  /** Whether the top of the stack is the piece's value, not its address. */
  private isValue = false;
  /** Set while the top of the stack has an integer type narrower than a word, in which arithmetic would wrap. */
  private typed = false;

  constructor(
    private readonly cursor: Cursor,
    private readonly situation: Situation,
  ) {}

  run(end: number, size: number): boolean {
    for (let count = 0; this.cursor.position < end; count++) {
      if (count > MAX_OPERATIONS || !this.step(this.cursor.u8())) return false;
      // `dup` can double a value's steps at each turn.
      if ((this.stack.at(-1)?.steps.length ?? 0) > MAX_EXPRESSION_STEPS) return false;
    }
    return this.cursor.position === end && (this.pieces.length > 0 || this.finishPiece(size));
  }

  private finishPiece(size: number): boolean {
    const value = this.stack.at(-1);
    if (value === undefined) return false;
    this.pieces.push({ value, inMemory: !this.isValue, size });
    this.stack = [];
    this.isValue = this.typed = false;
    return true;
  }

  private push(value: SymbolicValue | null | undefined): boolean {
    if (value) this.stack.push(value);
    return Boolean(value);
  }

  private replaceTop(change: (top: SymbolicValue) => SymbolicValue | null): boolean {
    const top = this.stack.pop();
    return top !== undefined && this.push(change(top));
  }

  private pushRegister(number: number, offset: bigint): boolean {
    return number < this.situation.registerCount && this.push(register(number, offset));
  }

  private step(op: DW_OP): boolean {
    const { cursor, situation } = this;
    if (CONTEXTUAL.has(op)) situation.usedContext = true;
    if (op === DW_OP.piece) return this.finishPiece(cursor.uleb());
    if (this.isValue) return false;
    if (op === DW_OP.stack_value) {
      this.isValue = true;
      return true;
    }
    if (op === DW_OP.convert || op === DW_OP.GNU_convert) return this.convert(cursor.uleb());
    if (this.typed) return false;
    if (op === DW_OP.regx || (op >= DW_OP.reg0 && op <= DW_OP.reg31)) {
      this.isValue = true;
      return this.pushRegister(op === DW_OP.regx ? cursor.uleb() : op - DW_OP.reg0, 0n);
    }
    if (op === DW_OP.bregx || (op >= DW_OP.breg0 && op <= DW_OP.breg31)) {
      return this.pushRegister(op === DW_OP.bregx ? cursor.uleb() : op - DW_OP.breg0, cursor.bigLeb(true));
    }
    if (op >= DW_OP.lit0 && op <= DW_OP.lit31) return this.push(constantValue(BigInt(op - DW_OP.lit0)));
    if (op >= DW_OP.const1u && op <= DW_OP.const8s) {
      const size = 1 << ((op - DW_OP.const1u) >> 1);
      const bits = littleEndian(cursor.take(size));
      return this.push(constantValue(op & 1 ? BigInt.asIntN(size * 8, bits) : bits));
    }
    const operator = BINARY[op];
    if (operator !== undefined) return this.combine(operator);
    switch (op) {
      case DW_OP.constu:
      case DW_OP.consts:
        return this.push(constantValue(cursor.bigLeb(op === DW_OP.consts)));
      case DW_OP.addr:
        return this.push(situation.linkAddress(readSigned64(cursor) - situation.unit.dwarf.addressBase));
      case DW_OP.addrx:
      case DW_OP.GNU_addr_index:
        return this.push(situation.linkAddress(situation.unit.indexedAddress(cursor.uleb())));
      case DW_OP.fbreg: {
        const offset = cursor.bigLeb(true);
        const resume = cursor.position;
        const base = situation.frameBase();
        cursor.position = resume;
        return this.push(base && offsetValue(base, offset));
      }
      case DW_OP.call_frame_cfa:
        return this.push(situation.frameAddress());
      case DW_OP.deref:
      case DW_OP.deref_size: {
        const size = op === DW_OP.deref ? 8 : cursor.u8();
        return size >= 1 && size <= 8 && this.replaceTop((address) => loadedValue(address, size));
      }
      case DW_OP.plus_uconst:
        return this.replaceTop((top) => offsetValue(top, cursor.bigLeb(false)));
      case DW_OP.neg:
      case DW_OP.not:
        return this.replaceTop((top) => unary(op === DW_OP.neg ? 'neg' : 'not', top));
      case DW_OP.implicit_value:
        return this.implicitValue(cursor.take(cursor.uleb()));
      case DW_OP.entry_value:
      case DW_OP.GNU_entry_value: {
        const inner = situation.atHostEntry && cursor.uleb() === 1 ? cursor.u8() : 0;
        return inner >= DW_OP.reg0 && inner <= DW_OP.reg31 && this.pushRegister(inner - DW_OP.reg0, 0n);
      }
      default:
        return this.shuffle(op);
    }
  }

  private shuffle(op: DW_OP): boolean {
    const { stack } = this;
    switch (op) {
      case DW_OP.nop:
        return true;
      case DW_OP.dup:
        return this.push(stack.at(-1));
      case DW_OP.over:
        return this.push(stack.at(-2));
      case DW_OP.pick:
        return this.push(stack.at(-1 - this.cursor.u8()));
      case DW_OP.drop:
        return stack.pop() !== undefined;
      case DW_OP.swap:
      case DW_OP.rot: {
        const below = op === DW_OP.swap ? 1 : 2;
        if (stack.length <= below) return false;
        stack.splice(-below - 1, 0, stack[stack.length - 1]);
        return stack.pop() !== undefined;
      }
      default:
        return false;
    }
  }

  private combine(operator: BinaryOperator): boolean {
    const right = this.stack.pop();
    if (right === undefined) return false;
    // DWARF shifts everything out where the processor would take the count modulo 64.
    const shifts = operator === 'shl' || operator === 'shr' || operator === 'sar';
    if (shifts && right.steps.length === 0 && BigInt.asUintN(64, right.addend) > 63n) return false;
    return this.replaceTop((left) => binary(operator, left, right));
  }

  private implicitValue(bytes: Uint8Array): boolean {
    this.isValue = true;
    return bytes.length <= 8 && this.push(constantValue(littleEndian(bytes)));
  }

  /** Integer conversions only, which compilers use to extend a value. Type 0 is the untyped word. */
  private convert(typePosition: number): boolean {
    this.typed = typePosition !== 0;
    if (!this.typed) return true;
    const resume = this.cursor.position;
    baseType.readAt(this.situation.unit, typePosition);
    const size = baseType.number(Attribute.byteSize);
    const encoding = baseType.number(Attribute.encoding);
    // clang describes a one-bit value as a byte, which only its name gives away.
    const isBit = baseType.string(Attribute.name).endsWith('_1');
    this.cursor.position = resume;
    const signed = encoding === DW_ATE.signed || encoding === DW_ATE.signed_char;
    if (isBit) return !signed && this.replaceTop((top) => binary('and', top, constantValue(1n)));
    return size >= 1 && size <= 8 && encoding >= DW_ATE.signed && this.replaceTop((top) => narrowed(top, size, signed));
  }
}

/** The pieces of an object of `size` bytes, from the `length` bytes at the cursor. Null if any is unavailable. */
export function evaluateLocation(cursor: Cursor, length: number, size: number, situation: Situation): Piece[] | null {
  const evaluation = new Evaluation(cursor, situation);
  return evaluation.run(cursor.position + length, size) ? evaluation.pieces : null;
}
