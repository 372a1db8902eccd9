// Which copy of which source line each instruction of a body belongs to.

import { NONE, Trait } from '../../arch/flow-graph';
import type { HostFlow } from '../../sites/flow';
import type { Frame, SourceFunction } from '../../sites/model';
import type { CodeHost, CodePlace, CodeRanges, InlineInstance } from '../../sites/ranges';
import type { Blocks } from './blocks';

/** GCC's `f.part.0` and clang's `f.cold.1`. */
export function isTailSymbol(symbol: string): boolean {
  return /\.part\.\d|\.cold\.\d/.test(symbol);
}

/** A body, or one inlined call in it. */
export interface SourceCopy {
  readonly function: SourceFunction;
  /** Null for the body. */
  readonly caller: SourceLine | null;
  readonly lines: Map<string, SourceLine>;
}

export interface SourceLine {
  readonly copy: SourceCopy;
  readonly file: string | null;
  readonly line: number | null;
  /** Its own nodes, in address order. */
  readonly own: number[];
  /** With those of the calls that are inlined at it. */
  readonly nodes: number[];
}

/** The line, and those from which its copy is called, outwards. */
export function* outwardsFrom(line: SourceLine | null): Generator<SourceLine> {
  for (let outer = line; outer !== null; outer = outer.copy.caller) yield outer;
}

export function framesOfLine(line: SourceLine): Frame[] {
  return [...outwardsFrom(line)].map((outer) => ({
    function: outer.copy.function,
    file: outer.file,
    line: outer.line,
    column: null,
  }));
}

export class HostSource {
  readonly flow: HostFlow;
  /** The symbol at the body's entry. */
  readonly host: CodeHost | null;
  /** Callers first. */
  readonly copies: SourceCopy[] = [];
  /** By node. Code that no function claims belongs to no line of the body. */
  readonly lineAt: (SourceLine | undefined)[] = [];
  private readonly byInstance = new Map<InlineInstance, SourceCopy>();

  /** `member` is any instance in the body. */
  constructor(
    readonly blocks: Blocks,
    private readonly ranges: CodeRanges,
    member: InlineInstance,
  ) {
    const { flow } = blocks;
    this.flow = flow;
    this.host = ranges.locate(flow.placeOf(flow.entry)).host;
    let root = member;
    while (root.parent !== null) root = root.parent;
    const body = this.copyOf(root);
    const { address, nodeCount } = flow.graph;
    for (const row of ranges.rowsAround(member)) {
      const first = flow.nodeAt(row);
      if (first === NONE || row.instance === null) continue;
      const start = address[first] + Number(row.address - flow.placeOf(first).address);
      const line = lineIn(this.copyOf(row.instance), row.file, row.line);
      for (let node = first; node < nodeCount && address[node] < start + row.size; node++)
        if (address[node] >= start) this.lineAt[node] = line;
    }
    for (let node = 0; node < nodeCount; node++) {
      if (blocks.blockOf[node] === NONE) continue;
      const line = this.lineAt[node] ?? lineIn(body, null, null);
      this.lineAt[node] = line;
      line.own.push(node);
      for (const outer of outwardsFrom(line)) outer.nodes.push(node);
    }
  }

  /** False also for an instance that has no code. */
  holds(instance: InlineInstance): boolean {
    return this.byInstance.has(instance);
  }

  copyOf(instance: InlineInstance): SourceCopy {
    let copy = this.byInstance.get(instance);
    if (copy !== undefined) return copy;
    const parent = instance.parent && this.copyOf(instance.parent);
    if (parent !== null && instance.continuesParent) copy = parent;
    else {
      const caller = parent && lineIn(parent, instance.callFile, instance.callLine);
      copy = { function: instance.function, caller, lines: new Map() };
      this.copies.push(copy);
    }
    this.byInstance.set(instance, copy);
    return copy;
  }

  /** Where the node goes, if that is the rest of a function that the compiler has split in two. */
  tailCalledAt(node: number): CodePlace | null {
    const transfer = this.flow.transfers.get(node);
    if (transfer === undefined || !('callee' in transfer) || transfer.callee.kind !== 'direct') return null;
    const { place } = transfer.callee;
    return isTailSymbol(this.ranges.locate(place).host?.symbol ?? '') ? place : null;
  }

  /** Whether the node runs only when its line does. Compilers move arithmetic and loads to other paths, but not these. */
  isAnchor(node: number): boolean {
    const { flow } = this;
    // A split-off tail's way in and way out are the compiler's, as is the call of it.
    if (node === flow.entry || flow.transfers.get(node)?.kind === 'return')
      return !isTailSymbol(this.host?.symbol ?? '');
    return flow.graph.has(node, Trait.Anchored) && this.tailCalledAt(node) === null;
  }
}

function lineIn(copy: SourceCopy, file: string | null, line: number | null): SourceLine {
  const key = `${line} ${file}`;
  const found = copy.lines.get(key) ?? { copy, file, line, own: [], nodes: [] };
  copy.lines.set(key, found);
  return found;
}
