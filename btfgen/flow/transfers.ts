// Says what each instruction that calls or leaves really does.

import { NONE, Trait } from '../../src/arch/flow-graph';
import { type CodeRange, type DecodedInstruction, Flow, type Thunk } from '../../src/arch/instruction-set';
import type { Step } from '../../src/sites/location';
import type { CodeImage } from '../image/code-image';
import { ProgramImports } from '../image/imports';
import type { BodyFlow } from '../plan/body-flow';
import { withRoom } from '../plan/inline-tree';
import { CallTargets, type TargetRead } from './targets';

/** A code offset, the name of an import, or one of the other two kinds of `Callee`. */
export type FoundCallee =
  number | string | { readonly kind: 'patched' } | { readonly kind: 'indirect'; readonly read: TargetRead | null };

export type FoundTransfer =
  | { readonly kind: 'call' | 'tail-call'; readonly callee: FoundCallee }
  | { readonly kind: 'return' | 'table-jump' | 'unknown-jump' };

const RETURN: FoundTransfer = { kind: 'return' };
const TABLE_JUMP: FoundTransfer = { kind: 'table-jump' };
export const UNKNOWN_JUMP: FoundTransfer = { kind: 'unknown-jump' };
const PATCHED_CALL: FoundTransfer = { kind: 'call', callee: { kind: 'patched' } };

export class Transfers {
  private readonly decoder: DecodedInstruction;
  private readonly targets: CallTargets;
  private readonly imports: ProgramImports | null;
  private readonly thunkNames: ReadonlyMap<string, Thunk>;
  private readonly thunks = new Map<number, Thunk>();
  private readonly stubs = new Map<number, string | null>();
  /** By node, of the body that is loaded: where `flow.calls` has the target of its call or of its jump out, or 0. */
  private direct: Int32Array = new Int32Array(1024);
  private hasCases: boolean | null = null;

  constructor(
    private readonly image: CodeImage,
    private readonly flow: BodyFlow,
  ) {
    this.decoder = flow.isa.newDecoder();
    this.targets = new CallTargets(image, flow);
    this.imports = image.kind === 'program' ? new ProgramImports(image) : null;
    this.thunkNames = flow.isa.thunks(image.kind === 'program');
    for (const [name, thunk] of this.thunkNames) {
      const offset = image.symbolOffset(name);
      if (offset !== null) this.thunks.set(offset, thunk);
    }
  }

  /** To be called whenever the graph is refilled. */
  load(): void {
    const { data, length } = this.flow.calls;
    const { nodeCount } = this.flow.graph;
    this.direct = withRoom(this.direct, nodeCount).fill(0, 0, nodeCount);
    this.hasCases = null;
    for (let at = 0; at < length; at += 2) this.direct[data[at]] = at + 1;
  }

  /** The size of the last node of a range. It ends early where the bytes after it could not be decoded. */
  lastSize(node: number, range: CodeRange): number {
    const address = this.flow.graph.address[node];
    if (!this.flow.isInsideAlternative(address)) return this.decode(node, range).length;
    let end = address;
    while (end < range.end && this.flow.isInsideAlternative(end)) end++;
    return end - address;
  }

  /** For a node that has `Calls` or `Exits`. */
  at(node: number, range: CodeRange): FoundTransfer | null {
    const { flow } = this;
    const { graph } = flow;
    if (graph.has(node, Trait.Patched) && flow.isInsideAlternative(graph.address[node]))
      return graph.has(node, Trait.Exits) ? UNKNOWN_JUMP : PATCHED_CALL;
    const target = this.direct[node] === 0 ? undefined : flow.calls.data[this.direct[node]];
    if (target !== undefined && !graph.has(node, Trait.Exits)) return this.directly(node, 'call', target);
    const kind = this.decode(node, range).flow;
    if (target !== undefined) return this.directly(node, kind === Flow.Call ? 'call' : 'tail-call', target);
    if (kind === Flow.Return) return RETURN;
    if (kind === Flow.IndirectCall) return { kind: 'call', callee: this.calleeOfOperand(node, range) };
    if (kind !== Flow.IndirectJump) return null;
    if (graph.firstOut[node] !== NONE) return TABLE_JUMP;
    const callee = this.calleeOfOperand(node, range);
    const leaves = typeof callee === 'string' || this.followsEpilogue(node, range) || !this.mayHaveCases();
    return leaves ? { kind: 'tail-call', callee } : UNKNOWN_JUMP;
  }

  private decode(node: number, { start, code }: CodeRange): DecodedInstruction {
    this.decoder.decode(code, this.flow.graph.address[node] - start, code.length);
    return this.decoder;
  }

  private directly(node: number, kind: 'call' | 'tail-call', target: number): FoundTransfer | null {
    const { image } = this;
    const imported = image.importAt(target);
    const thunk = imported === null ? this.thunks.get(target) : this.thunkNames.get(imported);
    if (thunk === 'hook') return null;
    if (thunk === 'return') return RETURN;
    if (thunk !== undefined) return { kind, callee: this.indirect(node, [{ op: 'register', register: thunk }]) };
    if (imported !== null) return { kind, callee: imported };
    const section = image.sectionAt(target);
    if (!section?.executable) return { kind, callee: this.indirect(node, null) };
    if (this.imports !== null && section.name.startsWith('.plt')) {
      if (!this.stubs.has(target)) this.stubs.set(target, this.imports.atStub(target));
      return { kind, callee: this.stubs.get(target) ?? target };
    }
    // Code that is jumped into from the side, such as a fixup, may well jump back.
    const isAside =
      kind === 'tail-call' &&
      (this.flow.graph.has(node, Trait.Restarts) || (image.functionAt(target)?.start ?? target) !== target);
    return isAside ? UNKNOWN_JUMP : { kind, callee: target };
  }

  private calleeOfOperand(node: number, range: CodeRange): FoundCallee {
    const instruction = this.decode(node, range);
    const end = this.flow.graph.address[node] + instruction.length;
    const steps = this.flow.isa.targetOf(instruction, range.code, end - range.start, end);
    const imported = steps?.[0].op === 'address' ? this.imports?.atSlot(Number(steps[0].offset)) : null;
    return imported ?? this.indirect(node, steps);
  }

  private indirect(node: number, steps: readonly Step[] | null): FoundCallee {
    return { kind: 'indirect', read: steps && this.targets.readOf(node, steps) };
  }

  /** Whether the frame is taken down just before this jump. */
  private followsEpilogue(jump: number, range: CodeRange): boolean {
    const { graph } = this.flow;
    if (!graph.runsStraightInto(jump) || graph.address[jump] === range.start) return false;
    return this.flow.isa.isEpilogue(this.decode(jump - 1, range));
  }

  /** Whether the body has a table, or code that nothing leads to. Without either, an indirect jump can only leave. */
  private mayHaveCases(): boolean {
    const { graph } = this.flow;
    for (let node = 0; this.hasCases === null && node < graph.nodeCount; node++) {
      if (graph.firstOut[node] === NONE) continue;
      const isTable = graph.has(node, Trait.Exits) && !graph.has(node, Trait.Calls);
      if (isTable || (graph.firstIn[node] === NONE && !graph.has(node, Trait.Entered))) this.hasCases = true;
    }
    this.hasCases ??= false;
    return this.hasCases;
  }
}
