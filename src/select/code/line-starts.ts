// Finds the instructions whose executions add up to those of a source line.
//
// An optimised line is in pieces: some follow one another, some are alternatives, and some were moved to paths on which
// the line does not run. So only anchors are looked at, and of those only the first on each way through the body or
// round a loop. docs/lines.md says how well that agrees with gcov.

import { Trait } from '../../arch/flow-graph';
import type { Loop } from './blocks';
import { type HostSource, outwardsFrom, type SourceLine } from './host-source';

export const LINE_DOUBTS = {
  'moved-code': 'the line is only arithmetic and loads, which the compiler may run where the source does not',
  'split-line': 'some paths run only part of the line, and may be missed',
  'merged-code': 'other lines may jump into the end of this one, which then counts their executions too',
  'lost-line': 'some copies of the function have no code for the line, and it may have run in them too',
  unrolled: 'the compiler may have put several turns of a loop in a row, which then count as one',
} as const;
export type LineDoubt = keyof typeof LINE_DOUBTS;

export interface LineStarts {
  /** Each in a block of its own. */
  readonly nodes: readonly number[];
  readonly doubt: LineDoubt | null;
}

/** Whether the ways to a block have met the line: none, all or some of them. */
const enum Met {
  No = 1,
  Yes = 2,
  Some = No | Yes,
}

export class LineStartFinder {
  /** For each loop, the lines that merely call the inlined function whose loop it is. */
  private readonly callers = new Map<Loop, readonly SourceLine[]>();

  constructor(private readonly source: HostSource) {}

  startsOf(line: SourceLine): LineStarts {
    const { blocks } = this.source;
    const anchors = line.nodes.filter((node) => this.source.isAnchor(node));
    const firstIn = new Map<number, number>();
    for (const node of (anchors.length > 0 ? anchors : line.nodes).toReversed())
      firstIn.set(blocks.blockOf[node], node);
    const candidates = [...firstIn.keys()].sort((left, right) => left - right);
    const loops = blocks.loops.filter(
      (loop) => candidates.some((block) => loop.blocks.has(block)) && !this.callersOf(loop).includes(line),
    );
    const { starts, isMixed } = this.firstOnEachWay(candidates, new Set(loops.map(({ header }) => header)));
    const nodes = starts.flatMap((block) => firstIn.get(block) ?? []);
    if (anchors.length === 0) return { nodes, doubt: 'moved-code' };
    if (isMixed) return { nodes, doubt: 'split-line' };
    if (this.isJoined(line, starts)) return { nodes, doubt: 'merged-code' };
    return { nodes, doubt: this.isRepeated(line, loops) ? 'unrolled' : null };
  }

  /** Whether the line has begun on some of the ways into one of these blocks, and not on others. */
  private isJoined(line: SourceLine, starts: readonly number[]): boolean {
    const { all, blockOf } = this.source.blocks;
    const holders = new Set(line.nodes.map((node) => blockOf[node]));
    return starts.some((block) => {
      const ways = all[block].previous.filter((earlier) => earlier < block);
      return ways.some((earlier) => holders.has(earlier)) && !ways.every((earlier) => holders.has(earlier));
    });
  }

  private firstOnEachWay(
    candidates: readonly number[],
    headers: ReadonlySet<number>,
  ): { starts: number[]; isMixed: boolean } {
    const { all } = this.source.blocks;
    const [first, last] = [candidates[0], candidates[candidates.length - 1]];
    const isCandidate = new Set(candidates);
    const after: Met[] = [];
    const starts: number[] = [];
    let isMixed = false;
    for (let block = first; block <= last; block++) {
      let met = all[block].isEntered || headers.has(block) ? Met.No : 0;
      for (const earlier of headers.has(block) ? [] : all[block].previous)
        if (earlier < block) met |= earlier < first ? Met.No : after[earlier - first];
      after.push(isCandidate.has(block) ? Met.Yes : met);
      if (!isCandidate.has(block)) continue;
      if (met === Met.No) starts.push(block);
      isMixed ||= met === Met.Some;
    }
    return { starts, isMixed };
  }

  private callersOf(loop: Loop): readonly SourceLine[] {
    const known = this.callers.get(loop);
    if (known !== undefined) return known;
    let common: readonly SourceLine[] | undefined;
    const { blocks, lineAt, flow } = this.source;
    for (const block of loop.blocks) {
      for (let node = blocks.all[block].first; node <= blocks.all[block].last && common?.length !== 0; node++) {
        if (!flow.graph.has(node, Trait.Anchored)) continue;
        const callers = [...outwardsFrom(lineAt[node]?.copy.caller ?? null)];
        common = common?.filter((line) => callers.includes(line)) ?? callers;
      }
    }
    this.callers.set(loop, common ?? []);
    return common ?? [];
  }

  /** Whether one block calls a function twice for the line, or in a loop, stores twice for it. */
  private isRepeated(line: SourceLine, loops: readonly Loop[]): boolean {
    const { blocks, flow } = this.source;
    const effects = line.own.flatMap((node) => {
      const block = blocks.blockOf[node];
      const transfer = flow.transfers.get(node);
      const callee = transfer?.kind === 'call' ? transfer.callee : null;
      if (callee?.kind === 'direct') return `${block} ${callee.place.address}`;
      if (callee?.kind === 'imported') return `${block} ${callee.symbol}`;
      return flow.graph.has(node, Trait.Stores) && loops.some((loop) => loop.blocks.has(block)) ? `${block}` : [];
    });
    return new Set(effects).size < effects.length;
  }
}
