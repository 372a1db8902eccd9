// One body's scopes by index, and which of them each instruction belongs to.

import { type FlowGraph, NONE } from '../../src/arch/flow-graph';
import { IntList } from '../../src/base/int-list';
import type { Origin, Scope } from '../scan/scope';

/** The index of the out-of-line body itself. */
export const ROOT = 0;

export function isDeclaredAt(origin: Origin, file: number, line: number, column: number): boolean {
  return origin.line === line && origin.column === column && origin.file === file;
}

/**
 * GCC splits a function into a head and a tail, and may inline the tail back. The call to it was never in the source,
 * and takes the position of the declaration. Either sign alone means something else: recursion, or a caller and a
 * callee that one macro made.
 */
function isInlinedTail({ origin, parent, callFile, callLine, callColumn }: Scope): boolean {
  return parent?.origin.functionIndex === origin.functionIndex && isDeclaredAt(origin, callFile, callLine, callColumn);
}

/** Returns `column`, or a larger one in its place. What it held is not kept. */
export function withRoom(column: Int32Array, length: number): Int32Array {
  return column.length >= length ? column : new Int32Array(length * 2);
}

export class InlineTree {
  scopes: readonly Scope[] = [];
  /** A tail is never a parent: its children are its head's. `NONE` for the root. */
  parent: Int32Array = new Int32Array(256);
  /** For a tail, its head; for any other scope, itself. */
  head: Int32Array = new Int32Array(256);
  /** 1 for a head with a tail. */
  hasTail: Int32Array = new Int32Array(256);
  /** Scopes come in DWARF's order, so a scope's descendants follow it, up to this one. */
  lastInside: Int32Array = new Int32Array(256);
  /** Where each scope's function is declared. */
  file: Int32Array = new Int32Array(256);
  line: Int32Array = new Int32Array(256);
  /** Where each instance is called. */
  callLine: Int32Array = new Int32Array(256);
  /** How many instructions lie in each scope's ranges, and all their traits together. */
  size: Int32Array = new Int32Array(256);
  traits: Int32Array = new Int32Array(256);
  /** By node: the innermost scope whose ranges hold the instruction. */
  owner: Int32Array = new Int32Array(1024);
  /** By node: the start of its list in `emptyRanges`, or `NONE`. */
  firstEmpty: Int32Array = new Int32Array(1024);
  /** Pairs of a scope and the next pair. A scope gets an empty range where it has statements and no instruction. */
  readonly emptyRanges = new IntList();

  load(scopes: readonly Scope[]): void {
    this.scopes = scopes;
    const count = scopes.length;
    this.parent = withRoom(this.parent, count);
    this.head = withRoom(this.head, count);
    this.lastInside = withRoom(this.lastInside, count);
    this.hasTail = withRoom(this.hasTail, count);
    this.file = withRoom(this.file, count);
    this.line = withRoom(this.line, count);
    this.callLine = withRoom(this.callLine, count);
    this.size = withRoom(this.size, count);
    this.traits = withRoom(this.traits, count);
    const { parent, head, lastInside, file, line } = this;
    const open: number[] = [];
    for (let index = 0; index < count; index++) {
      const scope = scopes[index];
      while (open.length > 1 && scopes[open[open.length - 1]] !== scope.parent) open.pop();
      parent[index] = index === ROOT ? NONE : head[open[open.length - 1]];
      head[index] = index !== ROOT && isInlinedTail(scope) ? parent[index] : index;
      this.hasTail[index] = 0;
      if (head[index] !== index) this.hasTail[head[index]] = 1;
      lastInside[index] = index;
      file[index] = scope.origin.file;
      line[index] = scope.origin.line;
      this.callLine[index] = scope.callLine;
      open.push(index);
    }
    for (let index = count - 1; index > ROOT; index--) {
      if (lastInside[index] > lastInside[parent[index]]) lastInside[parent[index]] = lastInside[index];
    }
  }

  assignInstructions(graph: FlowGraph): void {
    const { nodeCount, address, traits } = graph;
    this.owner = withRoom(this.owner, nodeCount).fill(ROOT, 0, nodeCount);
    this.firstEmpty = withRoom(this.firstEmpty, nodeCount).fill(NONE, 0, nodeCount);
    const { owner, firstEmpty, emptyRanges } = this;
    emptyRanges.length = 0;
    for (let index = ROOT + 1; index < this.scopes.length; index++) {
      const { ranges } = this.scopes[index];
      const head = this.head[index];
      let size = 0;
      let allTraits = 0;
      for (let at = 0; at < ranges.length; at += 2) {
        const end = ranges[at + 1];
        let node = graph.nodeAtOrBelow(ranges[at] - 1) + 1;
        if (end === ranges[at] && node < nodeCount) {
          emptyRanges.push(head);
          emptyRanges.push(firstEmpty[node]);
          firstEmpty[node] = emptyRanges.length - 2;
        }
        for (; node < nodeCount && address[node] < end; node++) {
          owner[node] = head;
          allTraits |= traits[node];
          size++;
        }
      }
      this.size[index] = size;
      this.traits[index] = allTraits;
    }
  }

  /** Whether one macro made both the function of `instance` and one that it is inlined into. */
  sharesDeclaration(instance: number): boolean {
    const { file, line, parent, scopes } = this;
    for (let outer = parent[instance]; outer !== NONE; outer = parent[outer]) {
      if (line[outer] !== line[instance] || file[outer] !== file[instance]) continue;
      const { origin } = scopes[instance];
      const other = scopes[outer].origin;
      if (other.column === origin.column && other.functionIndex !== origin.functionIndex) return true;
    }
    return false;
  }

  contains(outer: number, inner: number): boolean {
    return inner >= outer && inner <= this.lastInside[outer];
  }

  /** The innermost scope that contains both. */
  commonScope(one: number, other: number): number {
    let scope = one;
    while (!this.contains(scope, other)) scope = this.parent[scope];
    return scope;
  }

  /** The instance that `outer` calls itself, and in which `inner` lies. The root, if there is none. */
  callHolding(outer: number, inner: number): number {
    let call = inner;
    while (call > ROOT && this.parent[call] !== outer) call = this.parent[call];
    return call;
  }

  /** The first scope after the descendants of `scope`. A tail has none: they are its head's. */
  nextAfter(scope: number): number {
    return this.lastInside[scope] + 1;
  }

  /**
   * Whether code of `current` runs within a call of `instance`'s function. Another instance will do, since compilers
   * merge the identical ends of two copies; one that `instance` lies in will not, since that is recursion.
   */
  isWithinCall(instance: number, current: number): boolean {
    if (this.contains(instance, current)) return true;
    const { functionIndex } = this.scopes[instance].origin;
    for (let scope = current; scope > ROOT && !this.contains(scope, instance); scope = this.parent[scope]) {
      if (this.scopes[scope].origin.functionIndex === functionIndex) return true;
    }
    return false;
  }
}
