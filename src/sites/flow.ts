// The control flow of each out-of-line body, as it runs. `NAME.flow` holds it.

import type { FlowGraph } from '../arch/flow-graph';
import type { Location } from './location';
import type { Note, Probe } from './model';
import type { CodePlace } from './ranges';

export type Callee =
  | { readonly kind: 'direct'; readonly place: CodePlace }
  /** In another image: a module's import, or what a program reaches through its PLT or GOT. */
  | { readonly kind: 'imported'; readonly symbol: string }
  /** The kernel decides at boot what this is, and it may be no call. */
  | { readonly kind: 'patched' }
  /** `read.node` takes a probe and runs straight on into the call. There, `read.location` is the callee's address. */
  | { readonly kind: 'indirect'; readonly read: { readonly node: number; readonly location: Location } | null };

/**
 * What an instruction does besides following its edges. One that leaves and also has an edge leaves only sometimes, as
 * a conditional tail call does. Thunks are seen through, and ftrace's call at a function's start is no call.
 */
export type Transfer =
  | { readonly kind: 'call' | 'tail-call'; readonly callee: Callee }
  | { readonly kind: 'return' }
  /** A `switch`. It stays in the body. Its edges are those of a table that may be another such jump's. */
  | { readonly kind: 'table-jump' }
  /** It may leave, or go anywhere in the body. So may the last instruction before bytes that could not be decoded. */
  | { readonly kind: 'unknown-jump' };

/** One body with its cold parts. Nodes are instructions, in address order; a kernel's alternative is one node. */
export interface HostFlow {
  /**
   * Its edges include jump labels, exception fixups and jump tables. A node may be probed if its `obstacle` is 0. One
   * with no edge out and no transfer is a trap; a call with none never returns.
   */
  readonly graph: FlowGraph;
  /** Where callers enter. */
  readonly entry: number;
  /** By node. */
  readonly transfers: ReadonlyMap<number, Transfer>;
  /** Code, as opposed to padding, that no edge leads to: landing pads, and the targets of unknown jumps. */
  readonly orphans: readonly number[];
  /** Why the kernel lets no kprobe into the body at all. */
  readonly refused: Note | null;
  /** In init text, which is freed. */
  readonly unreachable: boolean;
  /** A doubt about the whole graph. */
  readonly caveat: Note | null;
  /** The compiler was free to drop the result, and to keep the function's name. */
  readonly mayDropResult: boolean;
  placeOf(node: number): CodePlace;
  /** The bytes that the instruction adds to the stack pointer; null if that is unknown. 0 for a call. */
  stackChange(node: number): number | null;
  /** One that reads no argument. */
  probeAt(node: number, weight?: number): Probe;
  /** In bytes. */
  sizeOf(node: number): number;
  /** The node whose bytes hold the place, or `NONE`. */
  nodeAt(place: CodePlace): number;
  /** Null if the node has no obstacle. */
  refusalAt(node: number): Note | null;
}

export interface CodeFlow {
  /** Whether the image handles exceptions, so that any call may end in one. */
  readonly unwinds: boolean;
  /** One object for each body. Null for code that was not analysed, such as assembly. */
  hostAt(place: CodePlace): HostFlow | null;
}
