// The values of operands, as steps that a probe can follow.

import { type OperandStep, readInt32 } from '../instruction-set';
import { type Decoder, Prefix, REX_B, REX_R } from './decoder';
import { DWARF_NUMBERS } from './effects';

const REX_X = 2;
const REX_W = 8;
const MOV_TO_OPERAND = 0x89;
const MOV_FROM_OPERAND = 0x8b;
const LOAD: OperandStep = { op: 'load', size: 8 };
const ADD: OperandStep = { op: 'add' };

const constant = (value: number): OperandStep => ({ op: 'constant', value: BigInt(value) });

function registerStep(field: number, isExtended: number): OperandStep {
  return { op: 'register', register: DWARF_NUMBERS[(field & 7) | (isExtended !== 0 ? 8 : 0)] };
}

/** The ModRM operand of an instruction that has a one-byte opcode and no immediate, and ends at `end` in `code`. */
export function operandSteps(
  instruction: Decoder,
  code: Uint8Array,
  end: number,
  address: number,
): OperandStep[] | null {
  const { modrm, rex, prefixes, opcode } = instruction;
  if ((prefixes & (Prefix.ThreadSegment | Prefix.AddressSize | Prefix.OperandSize)) !== 0) return null;
  if (modrm >= 0xc0) return [registerStep(modrm, rex & REX_B)];
  if ((modrm & 0xc7) === 5)
    return [{ op: 'address', section: null, offset: BigInt(address + readInt32(code, end - 4)) }, LOAD];
  const sib = (modrm & 7) === 4 ? code[code.indexOf(opcode, end - instruction.length) + 2] : null;
  // An address with no base is moved with the image in ways that the file does not show.
  if (sib !== null && modrm < 0x40 && (sib & 7) === 5) return null;
  const steps = [registerStep(sib ?? modrm, rex & REX_B)];
  if (sib !== null && ((sib & 0x38) !== 0x20 || (rex & REX_X) !== 0))
    steps.push(registerStep(sib >> 3, rex & REX_X), constant(1 << (sib >> 6)), { op: 'mul' }, ADD);
  if (modrm >= 0x40) steps.push(constant(modrm >= 0x80 ? readInt32(code, end - 4) : (code[end - 1] << 24) >> 24), ADD);
  return [...steps, LOAD];
}

export function movedBy(instruction: Decoder, code: Uint8Array, end: number, address: number): OperandStep[] | null {
  const { opcode, operation, rex } = instruction;
  if ((rex & REX_W) === 0) return null;
  if (opcode === MOV_TO_OPERAND) return [registerStep(operation, rex & REX_R)];
  return opcode === MOV_FROM_OPERAND ? operandSteps(instruction, code, end, address) : null;
}
