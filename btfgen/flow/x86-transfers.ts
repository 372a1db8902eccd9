// Says what each x86-64 instruction that calls or leaves really does.

import { NONE, Trait } from '../../src/arch/flow-graph';
import { generalRegisterCount, registerName } from '../../src/arch/registers';
import { Decoder, Flow } from '../../src/arch/x86/decoder';
import type { Step } from '../../src/sites/location';
import type { CodeImage } from '../image/code-image';
import { ProgramImports } from '../image/imports';
import type { CodeRange } from '../plan/jump-tables';
import type { X86Flow } from '../plan/x86-flow';
import { operandSteps, type TargetRead, X86Targets } from './x86-targets';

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

/** What stands in for a return, for nothing, or for a call through the register of that number. */
type Thunk = 'return' | 'hook' | number;

function thunksByName(image: CodeImage): Map<string, Thunk> {
  const thunks = new Map<string, Thunk>([['__x86_return_thunk', 'return']]);
  if (image.kind !== 'program') thunks.set('__fentry__', 'hook');
  for (let register = 0; register < generalRegisterCount('x86-64'); register++)
    thunks.set(`__x86_indirect_thunk_${registerName('x86-64', register)}`, register);
  return thunks;
}

export class X86Transfers {
  private readonly decoder = new Decoder();
  private readonly targets: X86Targets;
  private readonly imports: ProgramImports | null;
  private readonly thunkNames: ReadonlyMap<string, Thunk>;
  private readonly thunks = new Map<number, Thunk>();
  private readonly stubs = new Map<number, string | null>();
  /** By node, of the body that is loaded: the target of a direct call, or of a jump that leaves. */
  private readonly direct = new Map<number, number>();
  private hasCases: boolean | null = null;

  constructor(
    private readonly image: CodeImage,
    private readonly flow: X86Flow,
  ) {
    this.targets = new X86Targets(image, flow);
    this.imports = image.kind === 'program' ? new ProgramImports(image) : null;
    this.thunkNames = thunksByName(image);
    for (const [name, thunk] of this.thunkNames) {
      const offset = image.symbolOffset(name);
      if (offset !== null) this.thunks.set(offset, thunk);
    }
  }

  /** To be called whenever the graph is refilled. */
  load(): void {
    const { data, length } = this.flow.calls;
    this.direct.clear();
    this.hasCases = null;
    for (let at = 0; at < length; at += 2) this.direct.set(data[at], data[at + 1]);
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
    const target = this.direct.get(node);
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

  private decode(node: number, { start, code }: CodeRange): Decoder {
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
    const steps = operandSteps(instruction, range.code, end - range.start, end);
    const imported = steps?.[0].op === 'address' ? this.imports?.atSlot(Number(steps[0].offset)) : null;
    return imported ?? this.indirect(node, steps);
  }

  private indirect(node: number, steps: readonly Step[] | null): FoundCallee {
    return { kind: 'indirect', read: steps && this.targets.readOf(node, steps) };
  }

  /** Whether `pop` or `leave` comes just before this jump, as before no `switch`. */
  private followsEpilogue(jump: number, range: CodeRange): boolean {
    const { graph } = this.flow;
    if (!graph.runsStraightInto(jump) || graph.address[jump] === range.start) return false;
    const { opcode } = this.decode(jump - 1, range);
    return (opcode >= 0x58 && opcode < 0x60) || opcode === 0xc9;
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
