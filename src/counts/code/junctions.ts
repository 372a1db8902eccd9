// Blocks as the edges of a network. Where several blocks lead to several others, their ends meet in one junction, and
// as much runs out of a junction as runs into it (Knuth and Stevenson, 1973). That holds for all but `OUTSIDE`.

import type { CodeBlock } from './model';

export const OUTSIDE = 0;

export type BlockShape = Pick<CodeBlock, 'next' | 'entered' | 'leaves'>;

/** Sets of numbers, each named by its lowest. */
export class DisjointSets {
  private readonly parents: Int32Array;

  constructor(size: number) {
    this.parents = Int32Array.from({ length: size }, (_, member) => member);
  }

  find(member: number): number {
    const { parents } = this;
    let at = member;
    for (; parents[at] !== at; at = parents[at]) parents[at] = parents[parents[at]];
    return at;
  }

  /** False if they were one set already. */
  join(left: number, right: number): boolean {
    const [one, other] = [this.find(left), this.find(right)];
    this.parents[Math.max(one, other)] = Math.min(one, other);
    return one !== other;
  }
}

export interface Junctions {
  /** All junctions' numbers are below this. */
  readonly limit: number;
  /** By block: the junction at which it begins, and that at which it ends. */
  readonly from: readonly number[];
  readonly to: readonly number[];
}

export function isDeadEnd({ next, leaves }: BlockShape): boolean {
  return next.length === 0 && !leaves;
}

export function junctionsOf(blocks: readonly BlockShape[]): Junctions {
  const limit = blocks.length * 2 + 1;
  const sets = new DisjointSets(limit);
  const [start, end] = [(block: number): number => block * 2 + 1, (block: number): number => block * 2 + 2];
  for (const [block, shape] of blocks.entries()) {
    if (shape.entered) sets.join(start(block), OUTSIDE);
    if (shape.leaves || isDeadEnd(shape)) sets.join(end(block), OUTSIDE);
    for (const later of shape.next) sets.join(end(block), start(later));
  }
  return {
    limit,
    from: blocks.map((_, block) => sets.find(start(block))),
    to: blocks.map((_, block) => sets.find(end(block))),
  };
}

/**
 * The fewest blocks whose counts give all the others': those outside a spanning tree of the network. The tree is kept
 * away from `OUTSIDE`, which takes one more probe and shows whether every call that came in has also left.
 *
 * `costs` are by block, and infinite for one that takes no probe.
 */
export function blocksToProbe(blocks: readonly BlockShape[], costs: readonly number[]): Set<number> {
  const { limit, from, to } = junctionsOf(blocks);
  const tree = new DisjointSets(limit);
  const probed = new Set<number>();
  const dearestFirst = [...blocks.keys()].sort((left, right) => costs[right] - costs[left] || left - right);
  for (const block of dearestFirst) {
    if (costs[block] === Infinity) {
      // A trap needs no count: the balance shows that it never ran.
      if (!isDeadEnd(blocks[block])) tree.join(from[block], to[block]);
      continue;
    }
    const isOuter = tree.find(from[block]) === OUTSIDE || tree.find(to[block]) === OUTSIDE;
    if (isOuter || !tree.join(from[block], to[block])) probed.add(block);
  }
  return probed;
}
