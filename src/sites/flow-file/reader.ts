// `CodeFlow` from a `.flow` file. A body is decoded when it is first asked about.

import { EdgeKind, FlowGraph, NONE, Trait } from '../../arch/flow-graph';
import { UNKNOWN_STACK_CHANGE } from '../../arch/instruction-set';
import { SAFE_LIST_REVISION } from '../../arch/safe-list';
import type { Cursor } from '../../base/cursor';
import { lastAtOrBelow } from '../../base/search';
import type { CompanionKind } from '../companion';
import type { Callee, CodeFlow, HostFlow, Transfer } from '../flow';
import { resultWords, type Step } from '../location';
import type { Note, Probe } from '../model';
import { caveatNote, refusalNote } from '../notes';
import type { CodePlace } from '../ranges';
import type { StoredImage } from '../sites-file/image';
import { Table } from '../sites-file/table';
import type { Message } from '../sites-file/wire';
import {
  BodyFlag,
  CALLEE_KINDS,
  FLOW_FORMAT,
  FLOW_PIECE,
  FlowField,
  LEAD_SHAPES,
  Lead,
  REFUSAL_SHIFT,
  STORED_REFUSALS,
  STORED_TRAITS,
  shapeOfLead,
  TARGET_STEPS,
  TRANSFER_KINDS,
} from './schema';

const POINTER_SIZE = 8;
/** In instructions. A line of a header may have copies in thousands of bodies. */
const SMALL_BODY = 64;

function storedRefusal(number: number): Note | null {
  return number === 0 ? null : refusalNote(STORED_REFUSALS[number - 1] ?? `number ${number}`);
}

class StoredHost implements HostFlow {
  readonly graph = new FlowGraph(SMALL_BODY);
  readonly entry: number;
  readonly transfers = new Map<number, Transfer>();
  readonly orphans: number[] = [];
  readonly refused: Note | null;
  readonly unreachable: boolean;
  readonly caveat: Note | null;
  readonly mayDropResult: boolean;
  private readonly sizes: number[] = [];
  private readonly stackChanges = new Map<number, number>();

  constructor(
    private readonly cursor: Cursor,
    private readonly image: StoredImage,
  ) {
    const { graph } = this;
    this.entry = cursor.uleb();
    this.refused = storedRefusal(cursor.uleb());
    const flags = cursor.uleb();
    this.unreachable = (flags & BodyFlag.Unreachable) !== 0;
    this.caveat = (flags & BodyFlag.UnknownTable) !== 0 ? caveatNote('unknown-table') : null;
    for (const [from, to, kind] of this.readInstructions()) graph.addEdge(from, this.checked(to), kind);
    this.mayDropResult = (flags & BodyFlag.MayDropResult) !== 0;
    for (let left = cursor.uleb(), node = 0; left > 0; left--) {
      node += cursor.uleb();
      this.stackChanges.set(node, cursor.sleb());
    }
    this.checked(this.entry);
    for (let node = 0; node < graph.nodeCount; node++) {
      if (graph.firstIn[node] !== NONE || node === this.entry || graph.has(node, Trait.Padding)) continue;
      if (graph.firstOut[node] !== NONE || this.transfers.has(node)) this.orphans.push(node);
    }
  }

  placeOf(node: number): CodePlace {
    return this.image.place(this.graph.address[node]);
  }

  probeAt(node: number, weight = 1): Probe {
    const isCurrent = this.image.header.safeList >= SAFE_LIST_REVISION && this.caveat === null;
    return { ...this.placeOf(node), weight, locations: [], vetted: isCurrent && this.graph.obstacle[node] === 0 };
  }

  stackChange(node: number): number | null {
    const change = this.stackChanges.get(node) ?? 0;
    return change === UNKNOWN_STACK_CHANGE ? null : change;
  }

  sizeOf(node: number): number {
    return this.sizes[node];
  }

  nodeAt(place: CodePlace): number {
    const offset = this.image.offsetOf(place);
    if (offset === null) return NONE;
    const node = this.graph.nodeAtOrBelow(offset);
    return node !== NONE && offset < this.graph.address[node] + this.sizes[node] ? node : NONE;
  }

  refusalAt(node: number): Note | null {
    return storedRefusal(this.graph.obstacle[node]);
  }

  private checked(node: number): number {
    if (node >= 0 && node < this.graph.nodeCount) return node;
    throw this.cursor.error(`a body has no instruction ${node}`);
  }

  /** Returns the edges, which cannot be added before their targets. */
  private readInstructions(): [number, number, EdgeKind][] {
    const { cursor, graph } = this;
    const edges: [number, number, EdgeKind][] = [];
    const lastMarks = new Int32Array(LEAD_SHAPES);
    for (let pieces = cursor.uleb(); pieces > 0; pieces--) {
      let address = cursor.uleb();
      for (let left = cursor.uleb(); left > 0; left--) {
        const lead = cursor.u8();
        const size = lead & Lead.Size || cursor.uleb();
        if ((lead & Lead.NewMarks) !== 0) lastMarks[shapeOfLead(lead)] = cursor.uleb();
        const marks = lastMarks[shapeOfLead(lead)];
        const node = graph.addNode(address, marks & STORED_TRAITS, marks >> REFUSAL_SHIFT);
        if ((lead & Lead.Stops) === 0) edges.push([node, node + 1, EdgeKind.FallThrough]);
        for (let hasMore = (lead & Lead.Jumps) !== 0; hasMore; ) {
          const jump = cursor.sleb();
          edges.push([node, node + (jump >> 1), EdgeKind.Jump]);
          hasMore = (jump & 1) !== 0;
        }
        if ((lead & Lead.Transfers) !== 0) this.transfers.set(node, this.readTransfer(node));
        this.sizes.push(size);
        address += size;
      }
    }
    return edges;
  }

  private readTransfer(node: number): Transfer {
    const byte = this.cursor.u8();
    const kind = this.known(TRANSFER_KINDS, byte & 0x0f);
    return kind === 'call' || kind === 'tail-call' ? { kind, callee: this.readCallee(node, byte >> 4) } : { kind };
  }

  private readCallee(node: number, number: number): Callee {
    const { cursor } = this;
    const kind = this.known(CALLEE_KINDS, number);
    if (kind === 'direct') return { kind, place: this.image.place(cursor.uleb()) };
    if (kind === 'imported') return { kind, symbol: cursor.string() };
    if (kind === 'patched') return { kind };
    const steps: Step[] = [];
    for (let left = cursor.uleb(); left > 0; left--) steps.push(this.readStep());
    if (steps.length === 0) return { kind, read: null };
    if (resultWords(steps) !== 1) throw cursor.error("a callee's address is not one word");
    return { kind, read: { node: this.checked(node - cursor.uleb()), location: { kind: 'expression', steps } } };
  }

  private readStep(): Step {
    const { cursor, image } = this;
    const op = this.known(TARGET_STEPS, cursor.u8());
    if (op === 'register') return { op, register: cursor.uleb() };
    if (op === 'constant') return { op, value: BigInt(cursor.sleb()) };
    if (op !== 'address') return op === 'load' ? { op, size: POINTER_SIZE } : { op };
    const offset = cursor.sleb();
    if (image.info.kind !== 'module') return { op, section: null, offset: BigInt(offset) };
    const section = image.header.sections.find(({ start, size }) => offset >= start && offset < start + size);
    if (section === undefined) throw cursor.error(`offset ${offset} is in no section`);
    return { op, section: section.name, offset: BigInt(offset - section.start) };
  }

  private known<Name>(names: readonly Name[], number: number): Name {
    if (number < names.length) return names[number];
    throw this.cursor.error(`${number} is no known kind`);
  }
}

class StoredFlow implements CodeFlow {
  readonly unwinds: boolean;
  private readonly pieces: Table;
  private readonly starts: Int32Array;
  private readonly bodies: Cursor;
  private readonly hosts = new Map<number, HostFlow>();

  constructor(
    message: Message,
    private readonly image: StoredImage,
  ) {
    this.unwinds = message.uint(FlowField.unwinds) !== 0;
    this.pieces = new Table(message.payload(FlowField.pieces));
    this.starts = this.pieces.column(FLOW_PIECE.start);
    this.bodies = message.payload(FlowField.bodies);
  }

  hostAt(place: CodePlace): HostFlow | null {
    const { starts, pieces } = this;
    const offset = this.image.offsetOf(place);
    if (offset === null) return null;
    const piece = lastAtOrBelow(starts.length, (index) => starts[index], offset);
    if (piece < 0 || offset >= starts[piece] + pieces.cell(FLOW_PIECE.size, piece)) return null;
    const body = pieces.cell(FLOW_PIECE.body, piece);
    const host = this.hosts.get(body) ?? new StoredHost(this.bodies.seek(body), this.image);
    this.hosts.set(body, host);
    return host;
  }
}

export const FLOW: CompanionKind<CodeFlow> = {
  ...FLOW_FORMAT,
  open: (message, image) => new StoredFlow(message, image),
};
