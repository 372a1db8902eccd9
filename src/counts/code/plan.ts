// Decides which blocks of one body to probe for some of the copies in it, and describes them for the result.

import { NONE } from '../../arch/flow-graph';
import { hex } from '../../base/text';
import { type Blocks, isCall, takesProbe } from '../../select/code/blocks';
import type { SourceLine } from '../../select/code/host-source';
import { LineStartFinder } from '../../select/code/line-starts';
import { type SelectedBody, selectedLines } from '../../select/code/selected-code';
import type { Note, Probe, Site } from '../../sites/model';
import { blocksToProbe, junctionsOf, OUTSIDE } from './junctions';
import type { BlockProbe, CodeBlock, CodeBodyCounts, CodeCopy, CodeLine } from './model';

/** A guess at how much more often a loop's blocks run than those around it. */
const TURNS_OF_A_LOOP = 8;
const NOT_ANALYSED: Note = { code: 'flow-not-analysed', text: "the host's control flow was not analysed" };

export interface BodyPlan {
  readonly body: CodeBodyCounts;
  /** By block of `body`: the node to probe. */
  readonly nodes: ReadonlyMap<number, number>;
}

function nodesOf({ first, last }: Blocks['all'][number]): number[] {
  return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
}

/** As early as can be, so that no call lies between the probe and the way in. */
function probeNodeOf(blocks: Blocks, block: number): number {
  const { flow } = blocks;
  const starts = nodesOf(blocks.all[block]).filter((node, index) => index === 0 || isCall(flow, node - 1));
  return starts.map((node) => blocks.probeNear(node)).find((node) => node !== NONE) ?? NONE;
}

/** The branch that alone leads to a block, if that takes a probe. */
function branchBefore({ all, flow }: Blocks, block: number): number {
  const { previous, isEntered } = all[block];
  return !isEntered && previous.length === 1 && takesProbe(flow, all[previous[0]].last) ? all[previous[0]].last : NONE;
}

/** How often each block is likely to run, if every branch goes each way as often and leaves a loop seldom. */
function likelyCounts(blocks: Blocks): number[] {
  const { all, loops } = blocks;
  const counts: number[] = all.map(({ isEntered }) => Number(isEntered));
  for (const [block, { next }] of all.entries())
    for (const later of next) if (later > block) counts[later] += counts[block] / next.length;
  for (const loop of loops)
    for (const block of loop.blocks) counts[block] = Math.min(counts[block] * TURNS_OF_A_LOOP, Number.MAX_VALUE);
  return counts;
}

/** A block that takes no probe needs its neighbours, wanted or not. */
function withNeighbours(blocks: Blocks, wanted: Set<number>, probeNodes: readonly number[]): number[] {
  const { limit, from, to } = junctionsOf(blocks.all.map((block) => ({ ...block, entered: block.isEntered })));
  const meeting = Array.from({ length: limit }, (): number[] => []);
  for (const block of blocks.all.keys()) for (const junction of [from[block], to[block]]) meeting[junction].push(block);
  meeting[OUTSIDE] = [];
  for (const block of wanted) {
    if (probeNodes[block] !== NONE) continue;
    for (const neighbour of [...meeting[from[block]].splice(0), ...meeting[to[block]].splice(0)]) wanted.add(neighbour);
  }
  return [...wanted].sort((left, right) => left - right);
}

/** Whether the site's hits can follow from the counts of blocks. */
function isAtInstructions({ flow }: Blocks, { probes }: Site): boolean {
  const isAtOne = (probe: Probe): boolean => {
    const node = flow.nodeAt(probe);
    return node !== NONE && flow.placeOf(node).address === probe.address;
  };
  return probes.length > 0 && probes.every(isAtOne);
}

/** What stands for a copy whose code is not known. */
export function unanalysedBody(site: Site): CodeBodyCounts {
  const { name, declared } = site.function;
  return {
    module: site.image.info.name,
    symbol: site.host?.symbol ?? null,
    address: hex(site.address),
    via: site.image.info.kind === 'program' ? 'uprobe' : 'kprobe',
    refused: NOT_ANALYSED,
    caveats: [],
    blocks: [],
    copies: [{ name, declared, caller: null }],
    lines: [{ copy: 0, file: declared?.file ?? null, line: declared?.line ?? null, code: [], starts: [] }],
    entries: [],
  };
}

/**
 * The probes of the body's own sites serve for their blocks too. The hits of `inlined` are to follow from the blocks.
 * A block with no safe instruction is counted at the branch before it, if all else fails and that `isWayReadable`.
 */
export function planBody(
  selected: SelectedBody,
  inlined: readonly Site[],
  isWayReadable: (branch: number) => boolean,
): BodyPlan {
  const { code, source, sites: attached, caveats } = selected;
  const { name: module, kind } = code.image.info;
  const { blocks, flow } = source;
  const { all, blockOf } = blocks;
  const lines = selectedLines(selected);
  const copies = [...new Set(lines.map(({ copy }) => copy))];
  const derived = inlined.filter((site) => isAtInstructions(blocks, site));
  const entries = derived.map(({ key, probes }) => ({
    site: key,
    terms: probes
      .map((probe) => ({ block: blockOf[flow.nodeAt(probe)] ?? NONE, weight: probe.weight }))
      .filter(({ block }) => block !== NONE),
  }));
  const probeNodes = all.map((_, block) => probeNodeOf(blocks, block));
  const costs = likelyCounts(blocks).map((count, block) => (probeNodes[block] === NONE ? Infinity : count));
  for (const probe of attached.flatMap((site) => (site.refused === null ? site.probes : []))) {
    const node = flow.nodeAt(probe);
    if (node === NONE || blockOf[node] === NONE || flow.graph.obstacle[node] !== 0) continue;
    probeNodes[blockOf[node]] = node;
    costs[blockOf[node]] = 0;
  }
  const needed = [
    ...lines.flatMap(({ own }) => own.map((node) => blockOf[node])),
    ...entries.flatMap(({ terms }) => terms.map(({ block }) => block)),
  ];
  const kept = withNeighbours(blocks, new Set(needed), probeNodes);
  const numbers = new Map(kept.map((block, number) => [block, number]));
  const numberOf = (block: number): number => numbers.get(block) ?? NONE;

  const shapes = kept.map((block): Omit<CodeBlock, 'probe'> => {
    const { first, last, next, previous, isEntered, leaves } = all[block];
    return {
      address: hex(flow.placeOf(first).address),
      next: next.filter((later) => numbers.has(later)).map(numberOf),
      entered: isEntered || previous.some((earlier) => !numbers.has(earlier)),
      leaves: leaves || next.some((later) => !numbers.has(later)),
      calls: nodesOf(all[block]).some((node) => node < last && isCall(flow, node)),
      ...(flow.transfers.get(last)?.kind === 'unknown-jump' && { jumpsUnseen: true }),
    };
  });
  const branches = new Map<number, number>();
  for (const block of kept) {
    const branch = probeNodes[block] === NONE ? branchBefore(blocks, block) : NONE;
    if (branch === NONE || !isWayReadable(branch)) continue;
    branches.set(numberOf(block), branch);
    costs[block] = Number.MAX_VALUE;
  }
  const probed =
    flow.refused === null
      ? blocksToProbe(
          shapes,
          kept.map((block) => costs[block]),
        )
      : [];
  const nodes = new Map(
    [...probed]
      .sort((left, right) => left - right)
      .map((number) => [number, branches.get(number) ?? probeNodes[kept[number]]]),
  );
  const probeOf = (number: number): BlockProbe | null => {
    const node = nodes.get(number);
    if (node === undefined) return null;
    const { address, section } = flow.placeOf(node);
    const way = all[kept[number]].first === node + 1 ? 'passed' : 'taken';
    return { address: hex(address), section, ...(branches.has(number) && { way }), hits: null, notes: [] };
  };
  const finder = new LineStartFinder(source);
  const copyNumbers = new Map(copies.map((copy, number) => [copy, number]));
  const lineNumbers = new Map<SourceLine | null, number>(lines.map((line, number) => [line, number]));
  const body: CodeBodyCounts = {
    module,
    symbol: source.host?.symbol ?? null,
    address: hex(flow.placeOf(flow.entry).address),
    via: kind === 'program' ? 'uprobe' : 'kprobe',
    refused: flow.refused,
    caveats: flow.caveat === null ? caveats : [flow.caveat, ...caveats],
    blocks: shapes.map((shape, number) => ({ ...shape, probe: probeOf(number) })),
    copies: copies.map(
      ({ function: { name, declared }, caller }): CodeCopy => ({
        name,
        declared,
        caller: lineNumbers.get(caller) ?? null,
      }),
    ),
    lines: lines.map((line): CodeLine => {
      const { nodes: starts, doubt } = finder.startsOf(line);
      return {
        copy: copyNumbers.get(line.copy) ?? NONE,
        file: line.file,
        line: line.line,
        code: line.own.map((node) => numberOf(blockOf[node])),
        starts: starts.map((node) => numberOf(blockOf[node])),
        ...(doubt !== null && { doubt }),
      };
    }),
    entries: entries.map(({ site, terms }) => ({
      site,
      terms: terms.map(({ block, weight }) => ({ block: numberOf(block), weight })),
    })),
  };
  return { body, nodes };
}
