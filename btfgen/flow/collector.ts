// Writes each body's flow graph in the form that `.flow` stores (docs/flow.proto), while the planner still has it.

import { EdgeKind, NONE, Trait } from '../../src/arch/flow-graph';
import type { CodeRange } from '../../src/arch/instruction-set';
import { ByteList } from '../../src/base/byte-list';
import { IntList } from '../../src/base/int-list';
import {
  BodyFlag,
  CALLEE_KINDS,
  LEAD_SHAPES,
  Lead,
  REFUSAL_SHIFT,
  STORED_REFUSALS,
  STORED_TRAITS,
  shapeOfLead,
  TARGET_STEPS,
  TRANSFER_KINDS,
} from '../../src/sites/flow-file/schema';
import type { RefusalCode } from '../../src/sites/notes';
import type { CodeImage } from '../image/code-image';
import type { BodyFlow } from '../plan/body-flow';
import type { HostState } from '../plan/hosts';
import type { UnitFlow } from '../scan/results';
import { type FoundTransfer, Transfers, UNKNOWN_JUMP } from './transfers';

/** A refusal that the format has no number for is stored as the first. */
function refusalNumber(code: RefusalCode | null): number {
  return code === null ? 0 : STORED_REFUSALS.indexOf(code) + 1 || 1;
}

export class FlowCollector {
  private readonly transfers: Transfers;
  private readonly bytes = new ByteList(1 << 16);
  private readonly pieces = new IntList();
  private readonly lastMarks = new Int32Array(LEAD_SHAPES);

  constructor(
    image: CodeImage,
    private readonly flow: BodyFlow,
  ) {
    this.transfers = new Transfers(image, flow);
  }

  /** Adds the body that the flow now holds. */
  add(entryAddress: number, host: HostState, mayDropResult: boolean): void {
    const { bytes } = this;
    const { graph } = this.flow;
    const entry = graph.nodeAt(entryAddress);
    if (entry === NONE) return;
    const body = bytes.length;
    const ranges = this.flow.ranges.filter(({ start }) => graph.nodeAt(start) !== NONE);
    this.transfers.load();
    this.lastMarks.fill(0);
    const flags =
      (host.unreachable ? BodyFlag.Unreachable : 0) |
      (this.flow.caveat === null ? 0 : BodyFlag.UnknownTable) |
      (mayDropResult ? BodyFlag.MayDropResult : 0);
    bytes.unsigned(entry);
    bytes.unsigned(refusalNumber(host.refusal));
    bytes.unsigned(flags);
    bytes.unsigned(ranges.length);
    for (const range of ranges) {
      this.pieces.appendArray([range.start, range.end - range.start, body]);
      this.addRange(range);
    }
    const { data, length } = this.flow.stackChanges;
    bytes.unsigned(length / 2);
    for (let at = 0; at < length; at += 2) {
      bytes.unsigned(data[at] - (at === 0 ? 0 : data[at - 2]));
      bytes.signed(data[at + 1]);
    }
  }

  /** What has been added since the last time. */
  take(): UnitFlow {
    const unit = { pieces: this.pieces.view().slice(), bodies: this.bytes.view().slice() };
    this.pieces.length = 0;
    this.bytes.length = 0;
    return unit;
  }

  private addRange(range: CodeRange): void {
    const { flow, bytes, lastMarks, transfers } = this;
    const { address, traits, obstacle, firstOut, nextOut, kind, to } = flow.graph;
    const first = flow.graph.nodeAt(range.start);
    const last = flow.graph.nodeAtOrBelow(range.end - 1);
    bytes.unsigned(range.start);
    bytes.unsigned(last - first + 1);
    for (let node = first; node <= last; node++) {
      const size = node < last ? address[node + 1] - address[node] : transfers.lastSize(node, range);
      let transfer = (traits[node] & (Trait.Calls | Trait.Exits)) === 0 ? null : transfers.at(node, range);
      if (node === last && address[node] + size < range.end) transfer = UNKNOWN_JUMP;
      let lead = Lead.Stops | (size > Lead.Size ? 0 : size) | (transfer === null ? 0 : Lead.Transfers);
      let jumps = 0;
      for (let edge = firstOut[node]; edge !== NONE; edge = nextOut[edge]) {
        if (kind[edge] === EdgeKind.FallThrough) lead &= ~Lead.Stops;
        else jumps++;
      }
      if (jumps > 0) lead |= Lead.Jumps;
      const refusal = obstacle[node] === 0 ? 0 : refusalNumber(flow.refusalAt(node)) || 1;
      const marks = (traits[node] & STORED_TRAITS) | (refusal << REFUSAL_SHIFT);
      const shape = shapeOfLead(lead);
      const isNew = marks !== lastMarks[shape];
      lastMarks[shape] = marks;
      bytes.push(isNew ? lead | Lead.NewMarks : lead);
      if (size > Lead.Size) bytes.unsigned(size);
      if (isNew) bytes.unsigned(marks);
      for (let edge = firstOut[node]; jumps > 0; edge = nextOut[edge])
        if (kind[edge] !== EdgeKind.FallThrough) bytes.signed((to[edge] - node) * 2 + (--jumps > 0 ? 1 : 0));
      if (transfer !== null) this.addTransfer(node, transfer);
    }
  }

  private addTransfer(node: number, transfer: FoundTransfer): void {
    const { bytes } = this;
    const number = TRANSFER_KINDS.indexOf(transfer.kind);
    if (transfer.kind !== 'call' && transfer.kind !== 'tail-call') {
      bytes.push(number);
      return;
    }
    const { callee } = transfer;
    const kind = typeof callee === 'number' ? 'direct' : typeof callee === 'string' ? 'imported' : callee.kind;
    bytes.push(number | (CALLEE_KINDS.indexOf(kind) << 4));
    if (typeof callee === 'number') bytes.unsigned(callee);
    else if (typeof callee === 'string') for (const byte of Buffer.from(`${callee}\0`)) bytes.push(byte);
    else if (callee.kind === 'indirect') {
      bytes.unsigned(callee.read?.steps.length ?? 0);
      if (callee.read === null) return;
      for (const step of callee.read.steps) {
        bytes.push((TARGET_STEPS as readonly string[]).indexOf(step.op));
        if (step.op === 'register') bytes.unsigned(step.register);
        if (step.op === 'constant') bytes.signed(Number(step.value));
        if (step.op === 'address') bytes.signed(Number(step.offset));
      }
      bytes.unsigned(node - callee.read.node);
    }
  }
}
