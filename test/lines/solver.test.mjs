// Random walks through random graphs: what follows from the chosen probes is what the walks did.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { blocksToProbe } from '../../dist/src/counts/code/junctions.js';
import { solveBlocks } from '../../dist/src/counts/code/solve.js';

function randomNumbers(seed) {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}

/** Every block has a way forward, so that walks end. */
function randomGraph(below) {
  const size = 2 + below(40);
  return Array.from({ length: size }, (_, block) => {
    const isLast = block === size - 1;
    const ways = isLast
      ? []
      : [block + 1, ...(below(3) > 0 ? [below(6) === 0 ? below(size) : block + 1 + below(size - block - 1)] : [])];
    return { next: [...new Set(ways)], entered: block === 0, leaves: isLast || below(15) === 0, calls: false };
  });
}

/** The first `stopped` walks end in the middle, as a call does that never returns. */
function walk(blocks, below, stopped) {
  const counts = blocks.map(() => 0);
  for (let turn = below(30) + stopped; turn > 0; turn--) {
    for (let block = 0; block !== undefined; ) {
      counts[block]++;
      const { next, leaves } = blocks[block];
      block = turn <= stopped && below(4) === 0 ? undefined : next[below(next.length + Number(leaves))];
    }
  }
  return counts;
}

function solve(blocks, costs, counts, isLost = () => false) {
  const probed = blocksToProbe(blocks, costs);
  for (const block of probed) assert.notEqual(costs[block], Infinity);
  const probeAt = (block) => (probed.has(block) ? { hits: isLost() ? null : counts[block], notes: [] } : null);
  return solveBlocks(
    blocks.map((shape, block) => ({ ...shape, probe: probeAt(block) })),
    0,
  );
}

test('every count follows exactly where every block takes a probe', () => {
  for (let seed = 1; seed <= 300; seed++) {
    const below = randomNumbers(seed);
    const blocks = randomGraph(below);
    const counts = walk(blocks, below, 0);
    assert.deepEqual(
      solve(
        blocks,
        blocks.map(() => below(100)),
        counts,
      ).map(({ value, margin }) => [value + 0, margin]),
      counts.map((count) => [count, 0]),
      `seed ${seed}`,
    );
  }
});

test('with blocks that take no probe and probes that are refused, a count is right or unknown', () => {
  let [known, unknown] = [0, 0];
  for (let seed = 1; seed <= 300; seed++) {
    const below = randomNumbers(seed);
    const blocks = randomGraph(below);
    const counts = walk(blocks, below, 0);
    const costs = blocks.map(() => (below(4) === 0 ? Infinity : 1));
    for (const [block, { value, margin }] of solve(blocks, costs, counts, () => below(10) === 0).entries()) {
      if (margin === Infinity) unknown++;
      else {
        known++;
        assert.deepEqual([value + 0, margin], [counts[block], 0], `seed ${seed}, block ${block}`);
      }
    }
  }
  assert.ok(unknown > 100 && known > 3 * unknown, `${known} known, ${unknown} unknown`);
});

test('calls that never return put no count further off than its margin', () => {
  let doubted = 0;
  for (let seed = 1; seed <= 300; seed++) {
    const below = randomNumbers(seed);
    const blocks = randomGraph(below);
    const counts = walk(blocks, below, 3);
    for (const [block, { value, margin }] of solve(
      blocks,
      blocks.map(() => below(100)),
      counts,
    ).entries()) {
      assert.ok(Math.abs(value - counts[block]) <= margin, `seed ${seed}, block ${block}`);
      if (margin > 0) doubted++;
    }
  }
  assert.ok(doubted > 100);
});
