// Works out every block's executions from those of the probed ones, and how far each may be off.

import { DisjointSets, isDeadEnd, type Junctions, junctionsOf, OUTSIDE } from './junctions';
import type { CodeBlock } from './model';

/** The truth is within `margin` of `value`. Nothing is known of a count whose margin is infinite. */
export interface Estimate {
  readonly value: number;
  readonly margin: number;
}

export const UNKNOWN_COUNT: Estimate = { value: 0, margin: Infinity };
export const NOTHING: Estimate = { value: 0, margin: 0 };

/** After these, a probe's count covers only part of the time that the others cover. */
const PARTIAL = new Set(['cut-short', 'interrupted']);

function probedCount({ probe }: CodeBlock, lostHits: number): Estimate | null {
  if (probe === null || probe.hits === null || probe.notes.some(({ code }) => PARTIAL.has(code))) return null;
  return { value: probe.hits, margin: probe.notes.some(({ code }) => code === 'lost-hits') ? lostHits : 0 };
}

/** The blocks that control can have reached without passing a probe that never fired. */
function mayHaveRun(blocks: readonly CodeBlock[], known: readonly (Estimate | null)[]): Set<number> {
  const isIdle = (block: number): boolean => known[block]?.value === 0 && known[block].margin === 0;
  const reached = new Set(
    [...blocks.keys()].filter((block) => (blocks[block].entered || known[block] !== null) && !isIdle(block)),
  );
  for (const block of reached) for (const later of blocks[block].next) if (!isIdle(later)) reached.add(later);
  return reached;
}

/**
 * An open block that is the only link between two parts of the network carries the whole surplus of one part. One on a
 * circle of open blocks stays null. `surplus` is by junction, and ends with each part's total at its lowest junction.
 */
function flowOverBridges(
  open: readonly number[],
  { limit, from, to }: Junctions,
  surplus: number[],
): Map<number, number> {
  const links = Array.from({ length: limit }, (): number[] => []);
  for (const block of open) for (const junction of [from[block], to[block]]) links[junction].push(block);
  const flows = new Map<number, number>();
  const order = new Int32Array(limit);
  const lowest = new Int32Array(limit);
  let visited = 0;
  for (let root = 0; root < limit; root++) {
    if (order[root] !== 0) continue;
    order[root] = lowest[root] = ++visited;
    for (const path = [{ junction: root, via: -1 }]; path.length > 0; ) {
      const { junction, via } = path[path.length - 1];
      const block = links[junction].pop();
      if (block === undefined) {
        path.pop();
        if (via < 0) continue;
        const parent = from[via] + to[via] - junction;
        if (lowest[junction] > order[parent])
          flows.set(via, from[via] === junction ? surplus[junction] : -surplus[junction]);
        lowest[parent] = Math.min(lowest[parent], lowest[junction]);
        surplus[parent] += surplus[junction];
      } else if (block !== via) {
        const other = from[block] + to[block] - junction;
        if (order[other] !== 0) lowest[junction] = Math.min(lowest[junction], order[other]);
        else {
          order[other] = lowest[other] = ++visited;
          path.push({ junction: other, via: block });
        }
      }
    }
  }
  return flows;
}

/** `lostHits` bounds what the probes that have lost some are short of. */
export function solveBlocks(blocks: readonly CodeBlock[], lostHits: number): Estimate[] {
  const junctions = junctionsOf(blocks);
  const { limit, from, to } = junctions;
  const probed = blocks.map((block) => probedCount(block, lostHits));
  const reached = mayHaveRun(blocks, probed);
  const known = probed.map((count, block) => (reached.has(block) ? count : NOTHING));
  const unknown = [...blocks.keys()].filter((block) => known[block] === null);
  const parts = new DisjointSets(limit);
  for (const block of unknown) if (!isDeadEnd(blocks[block])) parts.join(from[block], to[block]);
  const isTrap = (block: number): boolean => isDeadEnd(blocks[block]) && parts.find(from[block]) !== OUTSIDE;

  const surplus = new Array<number>(limit).fill(0);
  const margins = new Array<number>(limit).fill(0);
  for (const [block, count] of known.entries()) {
    surplus[to[block]] += count?.value ?? 0;
    surplus[from[block]] -= count?.value ?? 0;
    for (const part of [parts.find(from[block]), parts.find(to[block])])
      margins[part] = Math.max(margins[part], count?.margin ?? 0);
  }
  const flows = flowOverBridges(
    unknown.filter((block) => !isTrap(block)),
    junctions,
    surplus,
  );
  // What does not add up are calls that were under way at the start or the end, or never came back.
  const unbalanced = surplus.map((total, junction) => (junction === OUTSIDE ? 0 : Math.abs(total)));
  for (const [block, flow] of flows) {
    const part = parts.find(from[block]);
    unbalanced[part] = Math.max(unbalanced[part], -flow);
  }
  return known.map((count, block) => {
    const [before, after] = [parts.find(from[block]), parts.find(to[block])];
    if (count !== null) {
      const mayStop = blocks[block].calls && count.value > 0;
      return mayStop ? { ...count, margin: count.margin + Math.max(unbalanced[before], unbalanced[after]) } : count;
    }
    const flow = isTrap(block) ? 0 : flows.get(block);
    return flow === undefined
      ? UNKNOWN_COUNT
      : { value: Math.max(0, flow), margin: margins[before] + unbalanced[before] };
  });
}
