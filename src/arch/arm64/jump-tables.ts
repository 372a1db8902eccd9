// Finds where the `br` of a `switch` or a computed `goto` may lead, by following its register back to a table.
//
//     GCC    ldrb w1, [table, w1, uxtw];  adr x2, origin;  add x1, x2, w1, sxtb #2;  br x1
//     clang  adr x2, origin;  ldrb w3, [table, x1];  add x2, x2, x3, lsl #2;  br x2
//     goto   ldr x1, [table, x1, lsl #3];  br x1

import { type FlowGraph, NONE, Trait } from '../flow-graph';
import {
  type CodeRange,
  type CodeSource,
  Flow,
  type JumpTable,
  lowHalfOfBase,
  readInt32,
  readUpTo,
} from '../instruction-set';
import {
  A64_SIZE,
  A64Decoder,
  addressFrom,
  field,
  isAddImmediate,
  isAdr,
  isAdrp,
  isLoad64,
  isRegisterMove,
  matches,
  rd,
  rm,
  rn,
} from './decoder';
import { a64WritesOf } from './effects';

const RESULT_REGISTER = 1 << 0;
const MAX_ENTRIES = 4096;
/** Of moves and additions between an address and its use. */
const MAX_STEPS = 6;
const [IF_HIGHER_OR_SAME, IF_LOWER, IF_HIGHER, IF_LOWER_OR_SAME] = [2, 3, 8, 9];

interface Table {
  readonly jump: number;
  readonly start: number;
  /** Null if no comparison bounds the index. */
  readonly count: number | null;
  readonly entrySize: number;
  readonly isSigned: boolean;
  /** A target is `origin + (entry << shift)`. */
  readonly origin: number;
  readonly shift: number;
}

const isIndexedLoad = (word: number): boolean => matches(word, 0x3f200c00, 0x38200800) && field(word, 22, 2) !== 0;

class TableFinder {
  private readonly decoder = new A64Decoder();
  private readonly baseLow: number;

  constructor(
    image: CodeSource,
    private readonly graph: FlowGraph,
    private readonly ranges: readonly CodeRange[],
  ) {
    this.baseLow = lowHalfOfBase(image);
  }

  decode(node: number): A64Decoder {
    const address = this.graph.address[node];
    const range = this.ranges.find(({ end }) => address < end) ?? this.ranges[0];
    this.decoder.decode(range.code, address - range.start, range.code.length);
    return this.decoder;
  }

  /** A computed `goto` may have a table on each path into its jump. */
  tablesOf(jump: number): Table[] {
    return this.writersOf(rn(this.decode(jump).word), jump).flatMap((writer) => this.tableAt(jump, writer) ?? []);
  }

  private tableAt(jump: number, writer: number): Table | null {
    const { word } = this.decode(writer);
    if (isIndexedLoad(word) && word >>> 30 === 3) {
      const start = this.addressIn(rn(word), writer, MAX_STEPS);
      return start === null
        ? null
        : { jump, start, count: null, entrySize: 8, isSigned: true, origin: -this.baseLow, shift: 0 };
    }
    const isExtended = matches(word, 0xffe00000, 0x8b200000);
    if (!isExtended && !matches(word, 0xffe00000, 0x8b000000)) return null;
    const origin = this.addressIn(rn(word), writer, MAX_STEPS);
    const [load] = this.writersOf(rm(word), writer);
    const loadWord = load === undefined ? 0 : this.decode(load).word;
    const start = isIndexedLoad(loadWord) ? this.addressIn(rn(loadWord), load, MAX_STEPS) : null;
    if (origin === null || start === null) return null;
    return {
      jump,
      start,
      count: this.boundBefore(load),
      entrySize: 1 << (loadWord >>> 30),
      isSigned: (isExtended && field(word, 15, 1) === 1) || field(loadWord, 23, 1) === 1,
      origin,
      shift: field(word, 10, isExtended ? 3 : 6),
    };
  }

  /** The nearest instructions that write a register on the ways into `node`, with moves seen through. */
  private writersOf(register: number, node: number, steps = MAX_STEPS): number[] {
    const { graph } = this;
    const writers: number[] = [];
    const seen = new Set([node]);
    for (const next of seen) {
      for (const edge of graph.edgesInto(next)) {
        const before = graph.from[edge];
        const instruction = this.decode(before);
        const { word } = instruction;
        // GCC keeps a value in any register that it knows a callee to leave alone.
        const written = graph.has(before, Trait.Calls) ? RESULT_REGISTER : a64WritesOf(instruction).registers;
        if ((written & (1 << register)) === 0) seen.add(before);
        else if (isRegisterMove(word) && steps > 0) writers.push(...this.writersOf(rm(word), before, steps - 1));
        else writers.push(before);
      }
    }
    return [...new Set(writers)];
  }

  /** The address that a register holds at `node`. It may have been computed far earlier, and kept on the stack. */
  private addressIn(register: number, node: number, steps: number): number | null {
    for (const writer of steps === 0 ? [] : this.writersOf(register, node)) {
      const { word } = this.decode(writer);
      if (isAdr(word) || isAdrp(word)) return addressFrom(word, this.graph.address[writer], this.baseLow);
      const store = isLoad64(word) ? this.storeFor(word) : NONE;
      if (store !== NONE) return this.addressIn(rd(this.decode(store).word), store, steps - 1);
      const page = isAddImmediate(word) ? this.addressIn(rn(word), writer, steps - 1) : null;
      if (page !== null) return page + field(word, 10, 12);
    }
    return null;
  }

  /** The first `str` to the place in the frame that a load reads. */
  private storeFor(load: number): number {
    for (let node = 0; rn(load) >= 29 && node < this.graph.nodeCount; node++) {
      if (this.decode(node).word >>> 5 === (load ^ (1 << 22)) >>> 5) return node;
    }
    return NONE;
  }

  /** The number of cases, from the `cmp` and the unsigned branch that lead to a table's load. */
  private boundBefore(load: number): number | null {
    const { graph } = this;
    let branch = load;
    do {
      if (graph.firstIn[branch] === NONE) return null;
      branch = graph.from[graph.firstIn[branch]];
    } while (this.decode(branch).flow === Flow.Next && graph.fallThroughInto(branch + 1) !== NONE && branch > 0);
    const { word } = this.decode(branch);
    const condition = word >>> 24 === 0x54 ? word & 0xf : -1;
    const isInclusive = condition === IF_HIGHER || condition === IF_LOWER_OR_SAME;
    if (!isInclusive && condition !== IF_HIGHER_OR_SAME && condition !== IF_LOWER) return null;
    for (let node = branch; graph.runsStraightInto(node); node--) {
      const earlier = this.decode(node - 1).word;
      if (matches(earlier, 0x7fc00000, 0x71000000)) return field(earlier, 10, 12) + (isInclusive ? 1 : 0);
    }
    return null;
  }
}

function entryAt(bytes: Uint8Array, at: number, { entrySize, isSigned }: Table): number {
  const unused = 32 - 8 * Math.min(entrySize, 4);
  return isSigned ? (readInt32(bytes, at) << unused) >> unused : (readInt32(bytes, at) << unused) >>> unused;
}

export function findA64JumpTables(image: CodeSource, graph: FlowGraph, ranges: readonly CodeRange[]): JumpTable[] {
  const finder = new TableFinder(image, graph, ranges);
  const tables: Table[] = [];
  for (let node = 0; node < graph.nodeCount; node++) {
    if (graph.firstOut[node] === NONE && finder.decode(node).flow === Flow.IndirectJump)
      tables.push(...finder.tablesOf(node));
  }
  return tables.flatMap((table) => {
    const { start, entrySize, origin, shift } = table;
    const room = Math.min(...tables.map((other) => (other.start > start ? other.start - start : Infinity)));
    const bytes = readUpTo(image, start, Math.min(room, (table.count ?? MAX_ENTRIES) * entrySize));
    const targets = new Set<number>();
    for (let at = 0; at + entrySize <= bytes.length; at += entrySize) {
      const address = (origin + (entryAt(bytes, at, table) << shift)) | 0;
      const node = address % A64_SIZE === 0 ? graph.nodeAt(address) : NONE;
      if (node !== NONE) targets.add(node);
      // A case that cannot occur may lead to the function's end.
      else if (table.count === null) break;
    }
    return targets.size > 1 ? [{ jump: graph.address[table.jump], targets }] : [];
  });
}
