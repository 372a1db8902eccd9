// Joins the units' flow into a `.flow` file (docs/flow.proto).

import { IntList } from '../../src/base/int-list';
import { reordered, stableOrder } from '../../src/base/order';
import { FLOW_PIECE, FlowField } from '../../src/sites/flow-file/schema';
import { encodeTable } from '../../src/sites/sites-file/table';
import type { MessageWriter } from '../../src/sites/sites-file/wire';
import type { CodeImage } from '../image/code-image';
import type { UnitRows } from '../scan/results';

export function writeFlow(image: CodeImage, units: readonly UnitRows[], file: MessageWriter): void {
  const flows = units.flatMap(({ flow }) => flow ?? []);
  const [starts, sizes, bodies] = [new IntList(), new IntList(), new IntList()];
  let firstByte = 0;
  for (const { pieces, bodies: bytes } of flows) {
    for (let at = 0; at < pieces.length; at += 3) {
      starts.push(pieces[at]);
      sizes.push(pieces[at + 1]);
      bodies.push(firstByte + pieces[at + 2]);
    }
    firstByte += bytes.length;
  }
  // Where units describe the same code, the first wins.
  let end = 0;
  const kept = stableOrder(starts.view()).filter((piece) => {
    if (starts.data[piece] < end) return false;
    end = starts.data[piece] + sizes.data[piece];
    return true;
  });
  const pieces = encodeTable(kept.length, [
    [FLOW_PIECE.start, reordered(starts.data, kept)],
    [FLOW_PIECE.size, reordered(sizes.data, kept)],
    [FLOW_PIECE.body, reordered(bodies.data, kept)],
  ]);
  file
    .uint(
      FlowField.unwinds,
      image.sections.some(({ name }) => name === '.gcc_except_table'),
    )
    .bytes(FlowField.pieces, pieces)
    .joined(
      FlowField.bodies,
      flows.map((flow) => flow.bodies),
    );
}
