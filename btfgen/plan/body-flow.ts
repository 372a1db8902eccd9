// Builds the flow graph of one function as it runs, and marks the instructions that cannot be probed.

import { EdgeKind, FlowGraph, NONE, Trait } from '../../src/arch/flow-graph';
import {
  type CodeRange,
  type DecodedBody,
  type DecodedInstruction,
  Flow,
  type InstructionSet,
  Obstacle,
  WRITES_ALL,
  type Writes,
} from '../../src/arch/instruction-set';
import { instructionSetOf } from '../../src/arch/instruction-sets';
import { IntList } from '../../src/base/int-list';
import { indexAtOrBelow } from '../../src/base/search';
import type { CaveatCode, RefusalCode } from '../../src/sites/notes';
import type { CodeImage } from '../image/code-image';
import { NO_ADDRESS } from '../scan/scope';
import type { KernelLayouts } from './kernel-layouts';
import { type Patch, PatchKind, readPatches } from './kernel-patches';
import { NoReturn } from './no-return';

const OBSTACLE_REFUSALS = [null, 'instruction', 'jump-label', 'static-call', 'bug-trap'] as const;

const NO_PATCH = 0x7fffffff;

export class BodyFlow implements DecodedBody<DecodedInstruction> {
  readonly graph = new FlowGraph();
  /** Pairs of a node and the address of the function that it calls, or leaves for. */
  readonly calls = new IntList();
  /** Pairs of a node and its `stackChangeOf`, where that is not 0. */
  readonly stackChanges = new IntList();
  /** What holds for every plan in the image. */
  readonly caveat: CaveatCode | null;
  readonly isa: InstructionSet;
  private readonly decoder: DecodedInstruction;
  private readonly noReturn: NoReturn;
  readonly isProgram: boolean;
  private readonly patches: readonly Patch[];
  private readonly patchAddresses: Int32Array;
  /** In address order. */
  ranges: readonly CodeRange[] = [];
  /** Pairs of a node and the address that it may jump to. */
  private readonly jumps = new IntList();
  private readonly indirectJumps = new IntList();
  /** Nops that nothing runs on into. Unless a jump leads to one, it does not make a join of what follows. */
  private readonly idleNops = new IntList();
  readonly hiddenTargets = new IntList();
  readonly unusual = new IntList();
  /** The nodes that stand for a whole alternative. */
  private readonly replaced = new Map<number, number>();
  /** What `addPatched` found out besides its node. */
  private patchedLength = 0;
  private patchedFalls = false;

  /** A program has no `layouts`. */
  constructor(
    private readonly image: CodeImage,
    layouts: KernelLayouts | null,
  ) {
    this.isa = instructionSetOf(image.architecture);
    this.decoder = this.isa.newDecoder();
    this.noReturn = new NoReturn(image);
    this.isProgram = image.kind === 'program';
    this.patches = layouts === null ? [] : readPatches(image, layouts);
    this.patchAddresses = new Int32Array(this.patches.map(({ address }) => address));
    this.caveat = layouts?.unknown.length ? 'unknown-table' : null;
  }

  /** `bounds` holds pairs of begin and end. False when the file has no code there. */
  build(bounds: readonly number[], entry: number): boolean {
    const { graph } = this;
    graph.clear();
    this.calls.length = 0;
    this.stackChanges.length = 0;
    this.jumps.length = 0;
    this.indirectJumps.length = 0;
    this.idleNops.length = 0;
    this.hiddenTargets.length = 0;
    this.unusual.length = 0;
    if (this.replaced.size > 0) this.replaced.clear();
    if (!this.readRanges(bounds)) return false;
    let falling = NONE;
    let previousEnd = NO_ADDRESS;
    for (const range of this.ranges) {
      falling = this.addRange(range, range.start === previousEnd ? falling : NONE);
      previousEnd = range.end;
    }
    this.linkJumps();
    if (this.indirectJumps.length > 0) this.linkTables();
    this.cutFatalCalls();
    const first = graph.nodeAt(entry);
    if (first !== NONE) graph.traits[first] |= Trait.Entered;
    for (let at = 0; at < this.idleNops.length; at++) {
      const nop = this.idleNops.data[at];
      const isReached = graph.firstIn[nop] !== NONE || nop === first;
      if (isReached && nop + 1 < graph.nodeCount) graph.addEdge(nop, nop + 1, EdgeKind.FallThrough);
    }
    this.isa.markHazards(this);
    return true;
  }

  refusalAt(node: number): RefusalCode | null {
    return OBSTACLE_REFUSALS[this.graph.obstacle[node]];
  }

  /** Whether `address` lies within code that may be replaced at boot, past its first byte. */
  isInsideAlternative(address: number): boolean {
    const node = this.graph.nodeAtOrBelow(address);
    return address < this.graph.address[node] + (this.replaced.get(node) ?? 0);
  }

  /** The registers and memory that `node` may write. */
  writesAt(node: number): Writes {
    const instruction = this.decodeAt(node);
    return instruction === null ? WRITES_ALL : this.isa.writesOf(instruction);
  }

  decodeAt(node: number): DecodedInstruction | null {
    const address = this.graph.address[node];
    const range = this.rangeAt(address);
    if (range === undefined || this.replaced.has(node)) return null;
    return this.decoder.decode(range.code, address - range.start, range.code.length) ? this.decoder : null;
  }

  holds(address: number): boolean {
    return this.rangeAt(address) !== undefined;
  }

  rangeAt(address: number): CodeRange | undefined {
    const { ranges } = this;
    for (let at = 0; at < ranges.length; at++)
      if (address >= ranges[at].start && address < ranges[at].end) return ranges[at];
    return undefined;
  }

  private readRanges(bounds: readonly number[]): boolean {
    const ranges: CodeRange[] = [];
    for (let at = 0; at < bounds.length; at += 2) {
      if (bounds[at + 1] <= bounds[at]) continue;
      const code = this.image.read(bounds[at], bounds[at + 1] - bounds[at]);
      if (code === null) return false;
      ranges.push({ start: bounds[at], end: bounds[at + 1], code });
    }
    if (ranges.length > 1) ranges.sort((left, right) => left.start - right.start);
    this.ranges = ranges;
    return ranges.every(({ start }, at) => at === 0 || start >= ranges[at - 1].end);
  }

  /** Takes and returns the node that runs on into the next byte, or `NONE`. */
  private addRange({ start, code }: CodeRange, fallingIn: number): number {
    const { graph, decoder, patches, isa } = this;
    const size = code.length;
    let patch = indexAtOrBelow(this.patchAddresses, start - 1) + 1;
    let patchAt = patches[patch]?.address ?? NO_PATCH;
    let falling = fallingIn;
    for (let at = 0; at < size; ) {
      if (!decoder.decode(code, at, size)) {
        // No later boundary can be trusted, and the kernel, which decodes from the function's start, agrees.
        if (falling !== NONE) graph.traits[falling] |= Trait.Exits;
        return NONE;
      }
      const address = start + at;
      const node = graph.addNode(address, isa.isStore(decoder) ? Trait.Stores : 0, Obstacle.None);
      if (falling !== NONE) graph.addEdge(falling, node, EdgeKind.FallThrough);
      while (patchAt < address) patchAt = patches[++patch]?.address ?? NO_PATCH;
      if (patchAt === address) {
        this.addPatched(node, patch, start, code);
        at += this.patchedLength;
        falling = this.patchedFalls ? node : NONE;
      } else {
        at += decoder.length;
        this.noteStackChange(node, code, at);
        falling = isa.isOrdinary(decoder) || this.describe(node, start + at, falling === NONE) ? node : NONE;
      }
    }
    return falling;
  }

  private noteStackChange(node: number, code: Uint8Array, end: number): void {
    const change = this.isa.stackChangeOf(this.decoder, code, end);
    if (change === 0) return;
    this.stackChanges.push(node);
    this.stackChanges.push(change);
  }

  /** Records what the decoded instruction does, and says whether it runs on into the next. */
  private describe(node: number, end: number, followsGap: boolean): boolean {
    const { graph, decoder } = this;
    this.judge(node);
    switch (decoder.flow) {
      case Flow.Next:
        this.unusual.push(node);
        if (this.isa.isRepeated(decoder)) graph.traits[node] |= Trait.Restarts | Trait.Stores;
        else if (decoder.isNop && (this.isProgram || followsGap)) graph.traits[node] |= Trait.Padding;
        if (!followsGap || !decoder.isNop) return true;
        this.idleNops.push(node);
        return false;
      case Flow.Call:
      case Flow.IndirectCall:
        graph.traits[node] |= Trait.Calls;
        if (decoder.flow === Flow.Call) this.addCall(node, end + decoder.distance);
        return true;
      case Flow.Branch:
      case Flow.Jump:
        if (decoder.flow === Flow.Branch) graph.traits[node] |= Trait.Branches;
        this.addJump(node, end + decoder.distance);
        return decoder.flow === Flow.Branch;
      case Flow.IndirectJump:
        this.indirectJumps.push(node);
        graph.traits[node] |= Trait.Exits;
        return false;
      case Flow.Return:
        graph.traits[node] |= Trait.Exits;
        return false;
      case Flow.Trap:
        this.unusual.push(node);
        return false;
    }
  }

  private judge(node: number): void {
    const { graph, decoder, isa, isProgram } = this;
    const kind = isProgram ? isa.judgeUprobe(decoder) : isa.judgeKprobe(decoder);
    if (typeof kind !== 'string')
      graph.obstacle[node] = isa.isBugTrap(decoder) && !isProgram ? Obstacle.BugTrap : Obstacle.Instruction;
    else if ((isProgram ? isa.uprobeKinds : isa.kprobeKinds)[kind] === 'emulated') graph.traits[node] |= Trait.Emulated;
  }

  isPlainJump(edge: number): boolean {
    const { graph } = this;
    const from = graph.from[edge];
    if (graph.kind[edge] !== EdgeKind.Jump || graph.has(from, Trait.Patched | Trait.Exits)) return false;
    return this.rangeAt(graph.address[from]) === this.rangeAt(graph.address[graph.to[edge]]);
  }

  private addPatched(node: number, first: number, start: number, code: Uint8Array): void {
    const { graph, decoder, patches } = this;
    const address = graph.address[node];
    const isTrap = decoder.flow === Flow.Trap;
    let length = 0;
    for (let index = first; patches[index]?.address === address; index++)
      length = Math.max(length, patches[index].length);
    if (length > 0) {
      this.addAlternative(node, address - start, length, code);
    } else {
      length = decoder.length;
      // In the file, a jump label is whichever of its two forms its key starts with.
      const isLabel = patches[first].kind === PatchKind.JumpLabel;
      this.patchedFalls = isLabel || this.describe(node, address + length, false);
    }
    this.patchedLength = length;
    for (let index = first; index < patches.length && patches[index].address < address + length; index++) {
      const { kind, target } = patches[index];
      const isBug = kind === PatchKind.Warning || kind === PatchKind.Bug;
      if (kind === PatchKind.JumpLabel) graph.obstacle[node] = Obstacle.JumpLabel;
      else if (kind === PatchKind.StaticCall) graph.obstacle[node] = Obstacle.StaticCall;
      else graph.obstacle[node] ||= isBug ? Obstacle.BugTrap : Obstacle.Instruction;
      if (kind === PatchKind.Warning && isTrap) this.patchedFalls = true;
      // A retpoline site is an ordinary call to the compiler, and a bug's address may be any instruction.
      if (isBug ? kind === PatchKind.Warning && isTrap : kind !== PatchKind.Retpoline)
        graph.traits[node] |= Trait.Patched;
      if (kind === PatchKind.Fixup) graph.traits[node] |= Trait.Restarts;
      if (target !== NO_ADDRESS && (target < address || target > address + length)) this.addJump(node, target);
    }
  }

  /** One node stands for the whole of it, since only its first byte starts an instruction on every CPU. */
  private addAlternative(node: number, offset: number, length: number, code: Uint8Array): void {
    const { graph, decoder } = this;
    const address = graph.address[node];
    this.replaced.set(node, length);
    this.patchedFalls = true;
    for (let at = 0; at < length && decoder.decode(code, offset + at, code.length); ) {
      at += decoder.length;
      const { flow } = decoder;
      if (flow === Flow.Call || flow === Flow.IndirectCall) graph.traits[node] |= Trait.Calls;
      if (flow === Flow.Return || flow === Flow.IndirectJump) graph.traits[node] |= Trait.Exits;
      if (flow !== Flow.Jump && flow !== Flow.Branch) continue;
      const target = address + at + decoder.distance;
      // x86's static_cpu_has() jumps to a test that is only used until the alternatives are applied.
      const isBootTest = this.image.sectionAt(target)?.name === '.altinstr_aux';
      if (!isBootTest && (target < address || target > address + length)) this.addJump(node, target);
    }
  }

  private addCall(node: number, target: number): void {
    this.calls.push(node);
    this.calls.push(target);
  }

  private addJump(node: number, target: number): void {
    this.jumps.push(node);
    this.jumps.push(target);
  }

  private linkJumps(): void {
    const { graph } = this;
    const { data, length } = this.jumps;
    for (let at = 0; at < length; at += 2) {
      // A jump over a LOCK prefix lands inside an instruction, and counts as a jump to it.
      const target = this.holds(data[at + 1]) ? graph.nodeAtOrBelow(data[at + 1]) : NONE;
      if (target !== NONE) {
        graph.addEdge(data[at], target, EdgeKind.Jump);
        const mayBeHidden = this.ranges.length > 1 || graph.has(data[at], Trait.Patched);
        if (mayBeHidden && !this.isPlainJump(graph.edgeCount - 1)) this.hiddenTargets.push(target);
      } else {
        graph.traits[data[at]] |= Trait.Exits | Trait.Calls;
        this.addCall(data[at], data[at + 1]);
      }
    }
  }

  /** Code follows a call that never returns only if a jump leads there, so no other callee is looked at. */
  private cutFatalCalls(): void {
    const { graph } = this;
    const { data, length } = this.calls;
    for (let at = 0; at < length; at += 2) {
      const call = data[at];
      if (graph.firstOut[call] === NONE || graph.has(call, Trait.Exits)) continue;
      let last = call;
      while (last + 2 < graph.nodeCount && graph.has(last + 1, Trait.Padding) && !graph.isJoin(last + 1)) last++;
      if (graph.firstOut[last] === NONE || graph.isFork(last) || !graph.isJoin(last + 1)) continue;
      if (!this.noReturn.has(data[at + 1])) continue;
      graph.cutAfter(last);
      graph.traits[last] |= Trait.Exits;
    }
  }

  /** A table may be paired with the wrong jump, so the jumps keep `Exits` and no sum relies on these edges. */
  private linkTables(): void {
    const { graph } = this;
    for (const { jump, targets } of this.isa.findJumpTables(this.image, graph, this.ranges)) {
      const from = graph.nodeAt(jump);
      for (const target of from === NONE ? [] : targets) {
        graph.addEdge(from, target, EdgeKind.Jump);
        this.hiddenTargets.push(target);
      }
    }
  }
}
