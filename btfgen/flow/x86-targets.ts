// Where the target of an indirect call can be read. The call itself takes no probe, so this follows its operand back
// to the nearest instruction before it that does.

import { NONE, Trait } from '../../src/arch/flow-graph';
import { Decoder, Prefix, REX_B, REX_R, readInt32 } from '../../src/arch/x86/decoder';
import { DWARF_NUMBERS, WRITES_MEMORY } from '../../src/arch/x86/effects';
import { resultWords, type Step } from '../../src/sites/location';
import type { CodeImage } from '../image/code-image';
import type { X86Flow } from '../plan/x86-flow';

const REX_X = 2;
const REX_W = 8;
const MOV_TO_OPERAND = 0x89;
const MOV_FROM_OPERAND = 0x8b;
const LOAD: Step = { op: 'load', size: 8 };
const ADD: Step = { op: 'add' };

export interface TargetRead {
  readonly node: number;
  /** An address step holds a code offset. */
  readonly steps: readonly Step[];
}

const constant = (value: number): Step => ({ op: 'constant', value: BigInt(value) });

function registerStep(field: number, isExtended: number): Step {
  return { op: 'register', register: DWARF_NUMBERS[(field & 7) | (isExtended !== 0 ? 8 : 0)] };
}

/** The ModRM operand of an instruction that has a one-byte opcode and no immediate, and ends at `end` in `code`. */
export function operandSteps(instruction: Decoder, code: Uint8Array, end: number, address: number): Step[] | null {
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

export class X86Targets {
  private readonly decoder = new Decoder();

  constructor(
    private readonly image: CodeImage,
    private readonly flow: X86Flow,
  ) {}

  /** `operand` gives the target at the call. */
  readOf(call: number, operand: readonly Step[]): TargetRead | null {
    const { graph } = this.flow;
    let steps: readonly Step[] | null = operand;
    for (let node = call; steps !== null && node !== NONE; steps = this.before(--node, steps)) {
      if (graph.obstacle[node] === 0 && !graph.has(node, Trait.Restarts))
        return this.isUsable(steps) ? { node, steps } : null;
      if (!graph.runsStraightInto(node) || graph.has(node, Trait.Entered) || graph.has(node - 1, Trait.Calls)) break;
    }
    return null;
  }

  private isUsable(steps: readonly Step[]): boolean {
    const isPlaced = (step: Step): boolean =>
      step.op !== 'address' || this.image.sectionAt(Number(step.offset)) !== null;
    return resultWords(steps) === 1 && steps.every(isPlaced);
  }

  /** What `steps` will give after `node` has run, in terms of the state before it. */
  private before(node: number, steps: readonly Step[]): readonly Step[] | null {
    const writes = this.flow.writesAt(node);
    const isWritten = (step: Step): boolean =>
      step.op === 'register'
        ? (writes & (1 << step.register)) !== 0
        : step.op === 'load' && (writes & WRITES_MEMORY) !== 0;
    if (!steps.some(isWritten)) return steps;
    const source = (writes & WRITES_MEMORY) === 0 ? this.movedAt(node) : null;
    return source && steps.flatMap((step) => (isWritten(step) ? source : step));
  }

  /** The value, if the instruction only copies 64 bits into a register. */
  private movedAt(node: number): Step[] | null {
    const { decoder, flow } = this;
    const address = flow.graph.address[node];
    const code = this.image.read(address, flow.graph.address[node + 1] - address);
    if (code === null || !decoder.decode(code, 0, code.length) || (decoder.rex & REX_W) === 0) return null;
    if (decoder.opcode === MOV_TO_OPERAND) return [registerStep(decoder.operation, decoder.rex & REX_R)];
    return decoder.opcode === MOV_FROM_OPERAND ? operandSteps(decoder, code, code.length, address + code.length) : null;
  }
}
