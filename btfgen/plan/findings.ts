// What the searches for entries hand to the placing of probes.

import type { FlowGraph } from '../../src/arch/flow-graph';
import type { CaveatCode } from '../../src/sites/notes';
import { LAST_VIEW } from '../scan/scope';
import { withRoom } from './inline-tree';

export interface FoundEntry {
  /** The index of the scope that is entered. */
  readonly scope: number;
  readonly node: number;
  readonly view: number;
  /** The edges into `node` that make a call; null when every way in does. */
  readonly edges: readonly number[] | null;
  /** A caveat of this entry alone. */
  readonly doubt?: Doubt;
}

/** The entry of `scope` that one edge makes, where no marker shows it. */
export function entryAlong(graph: FlowGraph, scope: number, edge: number): FoundEntry {
  const node = graph.to[edge];
  return { scope, node, view: LAST_VIEW, edges: graph.isJoin(node) ? [edge] : null };
}

/** The caveats that the searches give to a scope, or to one of its entries. */
const DOUBTS = [
  'no-entry-mark',
  'shared-code',
  'branch-free',
  'no-effects',
  'join',
  'recursion',
  'merged-condition',
] as const satisfies readonly CaveatCode[];

type Doubt = (typeof DOUBTS)[number];

/** Every set of them, by bit mask. Two in five kernel sites have one, so the lists are shared. */
const DOUBT_SETS = Array.from({ length: 1 << DOUBTS.length }, (_, mask) =>
  DOUBTS.filter((_, bit) => (mask >> bit) & 1),
);

/** The entries of one body, and the doubts about each of its scopes. */
export class Findings {
  entries: FoundEntry[] = [];
  private doubts: Int32Array = new Int32Array(256);

  clear(scopeCount: number): void {
    this.entries = [];
    this.doubts = withRoom(this.doubts, scopeCount).fill(0, 0, scopeCount);
  }

  doubt(scope: number, code: Doubt): void {
    this.doubts[scope] |= 1 << DOUBTS.indexOf(code);
  }

  doubtsAt({ scope, doubt }: FoundEntry): readonly CaveatCode[] {
    return DOUBT_SETS[this.doubts[scope] | (doubt === undefined ? 0 : 1 << DOUBTS.indexOf(doubt))];
  }

  doubtsOf(scope: number): readonly CaveatCode[] {
    return DOUBT_SETS[this.doubts[scope]];
  }
}
