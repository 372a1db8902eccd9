// Where the target of an indirect call can be read. The call itself takes no probe, so this follows its operand back
// to the nearest instruction before it that does.

import { NONE, Trait } from '../../src/arch/flow-graph';
import type { DecodedInstruction } from '../../src/arch/instruction-set';
import { resultWords, type Step } from '../../src/sites/location';
import type { CodeImage } from '../image/code-image';
import type { BodyFlow } from '../plan/body-flow';

export interface TargetRead {
  readonly node: number;
  /** An address step holds a code offset. */
  readonly steps: readonly Step[];
}

export class CallTargets {
  private readonly decoder: DecodedInstruction;

  constructor(
    private readonly image: CodeImage,
    private readonly flow: BodyFlow,
  ) {
    this.decoder = flow.isa.newDecoder();
  }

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
      step.op === 'register' ? (writes.registers & (1 << step.register)) !== 0 : step.op === 'load' && writes.memory;
    if (!steps.some(isWritten)) return steps;
    const source = writes.memory ? null : this.movedAt(node);
    return source && steps.flatMap((step) => (isWritten(step) ? source : step));
  }

  /** The value, if the instruction only copies 64 bits into a register. */
  private movedAt(node: number): Step[] | null {
    const { decoder, flow } = this;
    const address = flow.graph.address[node];
    const code = this.image.read(address, flow.graph.address[node + 1] - address);
    if (code === null || !decoder.decode(code, 0, code.length)) return null;
    return flow.isa.movedBy(decoder, code, code.length, address + code.length);
  }
}
