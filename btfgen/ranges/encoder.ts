// Joins the units' ranges into the tables of a `.ranges` file (docs/ranges.proto).

import { IntList } from '../../src/base/int-list';
import { ABSENT, IntMap } from '../../src/base/int-map';
import { reordered, stableOrder } from '../../src/base/order';
import {
  BODY_COUNT,
  BODY_RUN,
  BODY_RUNS,
  type BodyRun,
  OWN_FUNCTION,
  OwnInstance,
  PIECE,
  RangesField,
} from '../../src/sites/ranges-file/schema';
import { type ColumnSource, encodeTable, type PackedValues } from '../../src/sites/sites-file/table';
import type { MessageWriter } from '../../src/sites/sites-file/wire';
import { Row, type UnitRanges, type UnitRows } from '../scan/results';
import { TypeNode, type TypeTable } from '../types/type-table';
import { BodyField, BYTE_RUNS, fieldOfRun, type WordRun } from './unit-ranges';

/** A lookup decodes the numbers of this many bodies. */
const BODIES_PER_CHUNK = 128;
const DROPPED = -1;

interface CollectedBody {
  readonly unit: UnitRanges;
  /** Where its fields are in the unit's `bodies`. */
  readonly at: number;
  /** Of its unit, among the rows of the whole scan. */
  readonly firstRow: number;
}

function startOf({ unit, at }: CollectedBody, field: number): number {
  return unit.bodies[at + field];
}

function endOf(body: CollectedBody, field: number): number {
  return startOf(body, BodyField.END + field);
}

function countOf(body: CollectedBody, field: number): number {
  return endOf(body, field) - startOf(body, field);
}

/** The bodies' bytes of one run. Those of neighbours in a unit lie together. */
function packedRun(bodies: readonly CollectedBody[], field: number): PackedValues {
  const packed: Uint8Array[] = [];
  for (let first = 0, last = 0; first < bodies.length; first = ++last) {
    const { unit } = bodies[first];
    while (bodies[last + 1]?.unit === unit && bodies[last + 1].at === bodies[last].at + BodyField.END) last++;
    packed.push(unit.bytes.subarray(startOf(bodies[first], field), endOf(bodies[last], field)));
  }
  return { packed };
}

export class RangesEncoder {
  private readonly paths: string[] = [];
  private readonly pathNumbers: Int32Array;
  private readonly functionRows = new IntMap();
  private readonly functions: number[] = [];
  private readonly values = new IntList();

  /** `scopeOf` gives a row of the scan its number in `.sites`. */
  constructor(
    private readonly types: TypeTable,
    private readonly units: readonly UnitRows[],
    private readonly scopeOf: Int32Array,
  ) {
    this.pathNumbers = new Int32Array(types.strings.strings.length);
  }

  write(file: MessageWriter): void {
    const { types, functions } = this;
    const bodies = this.writePieces(file);
    const counts = (field: number): Int32Array => new Int32Array(bodies.map((body) => countOf(body, field)));
    const columns: ColumnSource[] = [
      [BODY_COUNT.instances, counts(BodyField.instances)],
      [BODY_COUNT.rows, counts(BodyField.rows)],
      [BODY_COUNT.files, counts(fieldOfRun('files'))],
      ...BODY_RUNS.map(
        (run): ColumnSource => [BODY_RUN[run], (first, end) => this.valuesOf(bodies.slice(first, end), run)],
      ),
    ];
    file.bytes(RangesField.bodies, encodeTable(bodies.length, columns, BODIES_PER_CHUNK));
    const declared = encodeTable(functions.length, [
      [OWN_FUNCTION.file, Int32Array.from(functions, (node) => this.pathNumber(types.get(node, TypeNode.file)))],
      [OWN_FUNCTION.line, Int32Array.from(functions, (node) => Math.max(0, types.get(node, TypeNode.line)))],
    ]);
    file
      .bytes(RangesField.functions, declared)
      .bytes(RangesField.names, functions.map((node) => `${types.text(node, TypeNode.name)}\0`).join(''))
      .bytes(RangesField.files, this.paths.map((path) => `${path}\0`).join(''));
  }

  /** Returns the bodies that are kept. Where units describe the same code, a function wins over bare lines, then the first. */
  private writePieces(file: MessageWriter): CollectedBody[] {
    const bodies: CollectedBody[] = [];
    const [starts, sizes, owners] = [new IntList(), new IntList(), new IntList()];
    let firstRow = 0;
    for (const { rows, ranges: unit } of this.units) {
      if (unit !== null) {
        for (let at = 0; at < unit.pieces.length; at += 3) {
          starts.push(unit.pieces[at]);
          sizes.push(unit.pieces[at + 1]);
          owners.push(bodies.length + unit.pieces[at + 2]);
        }
        for (let at = 0; at + BodyField.END < unit.bodies.length; at += BodyField.END)
          bodies.push({ unit, at, firstRow });
      }
      firstRow += rows.length / Row.END;
    }
    const order = stableOrder(starts.view());
    const numbers = new Int32Array(bodies.length);
    const rank = (piece: number): number =>
      owners.data[piece] + (countOf(bodies[owners.data[piece]], BodyField.instances) === 0 ? bodies.length : 0);
    let last = -1;
    for (const piece of order) {
      if (numbers[owners.data[piece]] === DROPPED) continue;
      const overlaps = last >= 0 && starts.data[piece] < starts.data[last] + sizes.data[last];
      const loser = !overlaps ? -1 : rank(piece) < rank(last) ? last : piece;
      if (overlaps) numbers[owners.data[loser]] = DROPPED;
      if (loser !== piece) last = piece;
    }
    const kept: CollectedBody[] = [];
    for (let body = 0; body < bodies.length; body++)
      if (numbers[body] !== DROPPED) numbers[body] = kept.push(bodies[body]) - 1;
    const pieces = order.filter((piece) => numbers[owners.data[piece]] !== DROPPED);
    const columns: ColumnSource[] = [
      [PIECE.start, reordered(starts.data, pieces)],
      [PIECE.size, reordered(sizes.data, pieces)],
      [PIECE.body, reordered(numbers, reordered(owners.data, pieces))],
    ];
    file.bytes(RangesField.pieces, encodeTable(pieces.length, columns));
    return kept;
  }

  private valuesOf(bodies: readonly CollectedBody[], run: BodyRun): Int32Array | PackedValues {
    const index = (BYTE_RUNS as readonly BodyRun[]).indexOf(run);
    return index < 0 ? this.join(bodies, run as WordRun) : packedRun(bodies, BodyField.byteRuns + index);
  }

  /** The bodies' values of one column, in this file's numbers. Valid until the next call. */
  private join(bodies: readonly CollectedBody[], run: WordRun): Int32Array {
    const { values, scopeOf } = this;
    const field = fieldOfRun(run);
    const isScope = run === 'entries' || run === 'scopes';
    values.length = 0;
    for (const body of bodies) {
      const first = values.length;
      values.append(body.unit.words, startOf(body, field), endOf(body, field));
      if (isScope)
        for (let at = first; at < values.length; at++) values.data[at] = scopeOf[body.firstRow + values.data[at]];
    }
    const joined = values.view();
    if (run === 'files') for (let at = 0; at < joined.length; at++) joined[at] = this.pathNumber(joined[at]);
    for (let at = 0; run === 'own' && at < joined.length; at += OwnInstance.END) {
      joined[at + OwnInstance.function] = this.functionRow(joined[at + OwnInstance.function]);
      joined[at + OwnInstance.callFile] = this.pathNumber(joined[at + OwnInstance.callFile]);
    }
    return joined;
  }

  private pathNumber(path: number): number {
    if (path !== 0) this.pathNumbers[path] ||= this.paths.push(this.types.strings.strings[path]);
    return this.pathNumbers[path];
  }

  private functionRow(node: number): number {
    if (this.functionRows.get(node) === ABSENT) this.functionRows.set(node, this.functions.push(node) - 1);
    return this.functionRows.get(node);
  }
}
