// Finds where the indirect jumps of a `switch` or a computed `goto` may lead. A `case` that the one before it falls
// into is a join that no other instruction shows.

import { type FlowGraph, NONE } from '../flow-graph';
import { type CodeRange, type CodeSource, Flow, type JumpTable, lowHalfOfBase, readInt32 } from '../instruction-set';
import { Decoder } from './decoder';

const MAX_TABLE_BYTES = 1 << 16;

/** The data addresses that the code names, each with the first indirect jump that follows the mention. */
function findCandidates(image: CodeSource, ranges: readonly CodeRange[]): Map<number, number> {
  const candidates = new Map<number, number>();
  const decoder = new Decoder();
  const baseLow = lowHalfOfBase(image);
  let unclaimed: number[] = [];
  let lastJump = NONE;
  for (const { start, code } of ranges) {
    for (let at = 0; decoder.decode(code, at, code.length); at += decoder.length) {
      const { opcode, modrm } = decoder;
      const end = at + decoder.length;
      if (opcode === 0x8d && (modrm & 0xc7) === 5) {
        unclaimed.push(start + end + readInt32(code, end - 4)); // lea table(%rip)
      } else if ((opcode === 0xff || opcode === 0x8b) && (modrm & 0xc7) === 4 && (code[end - 5] & 0xc7) === 0xc5) {
        unclaimed.push((readInt32(code, end - 4) - baseLow) | 0); // table(,%reg,8)
      }
      if (decoder.flow === Flow.IndirectJump) {
        lastJump = start + at;
        for (const table of unclaimed) if (!candidates.has(table)) candidates.set(table, lastJump);
        unclaimed = [];
      }
    }
  }
  for (const table of unclaimed) if (!candidates.has(table)) candidates.set(table, lastJump);
  return candidates;
}

/** Reads entries for as long as they point at instructions of the function. */
function readTargets(graph: FlowGraph, bytes: Uint8Array, entrySize: number, origin: number): Set<number> {
  const targets = new Set<number>();
  for (let at = 0; at + entrySize <= bytes.length; at += entrySize) {
    const node = graph.nodeAt((origin + readInt32(bytes, at)) | 0);
    if (node === NONE) break;
    targets.add(node);
  }
  return targets;
}

export function findJumpTables(image: CodeSource, graph: FlowGraph, ranges: readonly CodeRange[]): JumpTable[] {
  const candidates = [...findCandidates(image, ranges)].sort(([left], [right]) => left - right);
  return candidates.flatMap(([table, jump], index) => {
    const section = image.sectionAt(table);
    if (section === null || section.executable) return [];
    const end = Math.min(candidates[index + 1]?.[0] ?? Infinity, section.start + section.size, table + MAX_TABLE_BYTES);
    const bytes = image.read(table, end - table) ?? new Uint8Array(0);
    const relative = readTargets(graph, bytes, 4, table);
    const targets = relative.size > 1 ? relative : readTargets(graph, bytes, 8, -lowHalfOfBase(image));
    return targets.size > 1 ? [{ jump, targets }] : [];
  });
}
