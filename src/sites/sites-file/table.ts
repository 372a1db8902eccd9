// Tables of integer columns, cut into chunks behind an index, so that reading one row decodes little else.

import type { Cursor } from '../../base/cursor';
import type { InlinetraceError } from '../../base/error';
import type { Column } from './schema';
import { Message, MessageWriter, subCursor } from './wire';

const enum TableField {
  rows = 1,
  chunkRows,
  chunkSizes,
  chunks,
}

/** Larger chunks compress a little better; smaller ones make a single function quicker to read. */
const CHUNK_ROWS = 2048;

/** Values that are in the form of a column already, in parts. */
export interface PackedValues {
  readonly packed: readonly Uint8Array[];
}

/** A column's values, or for a column of another length, a function that gives those of some rows. */
export type ColumnSource = readonly [
  Column,
  Int32Array | ((firstRow: number, endRow: number) => ArrayLike<number> | PackedValues),
];

export function encodeTable(rows: number, columns: readonly ColumnSource[], chunkRows = CHUNK_ROWS): Uint8Array {
  const chunks = new MessageWriter();
  const sizes = new Int32Array(Math.ceil(rows / chunkRows));
  for (let first = 0; first < rows; first += chunkRows) {
    const end = Math.min(rows, first + chunkRows);
    const before = chunks.size;
    for (const [{ field, delta }, source] of columns) {
      const values = source instanceof Int32Array ? source.subarray(first, end) : source(first, end);
      if ('packed' in values) chunks.joined(field, values.packed);
      else chunks.packed(field, values, delta);
    }
    sizes[first / chunkRows] = chunks.size - before;
  }
  return new MessageWriter()
    .uint(TableField.rows, rows)
    .uint(TableField.chunkRows, chunkRows)
    .packed(TableField.chunkSizes, sizes)
    .bytes(TableField.chunks, chunks.view())
    .view();
}

export class Table {
  readonly rows: number;
  readonly chunkRows: number;
  private readonly data: Cursor;
  private readonly chunkStarts: number[] = [0];
  private readonly chunks: (Message | undefined)[] = [];
  /** By field, then by chunk. */
  private readonly decoded: (Int32Array | undefined)[][] = [];

  constructor(cursor: Cursor) {
    const message = new Message(cursor);
    this.rows = message.uint(TableField.rows);
    this.chunkRows = message.uint(TableField.chunkRows) || 1;
    this.data = message.payload(TableField.chunks);
    for (const size of message.packed(TableField.chunkSizes)) this.chunkStarts.push(this.data.skip(size) + size);
    // Every row takes at least a byte, which bounds what a damaged count can make a reader allocate.
    if (this.chunkStarts.length - 1 !== Math.ceil(this.rows / this.chunkRows) || this.rows > this.data.end) {
      throw cursor.error("a table's index does not match its rows", 0);
    }
  }

  cell(column: Column, row: number): number {
    if (!(row >= 0 && row < this.rows)) throw this.error(`there is no row ${row}`);
    const chunk = (row / this.chunkRows) | 0;
    const values = this.decoded[column.field]?.[chunk] ?? this.chunkColumn(column, chunk);
    const value = values[row - chunk * this.chunkRows];
    if (value === undefined) throw this.error('a column is too short');
    return value;
  }

  column(column: Column): Int32Array {
    const values = new Int32Array(this.rows);
    for (let first = 0; first < this.rows; first += this.chunkRows) {
      const part = this.chunkColumn(column, first / this.chunkRows);
      if (part.length !== Math.min(this.chunkRows, this.rows - first))
        throw this.error('a column has the wrong length');
      values.set(part, first);
    }
    return values;
  }

  chunkColumn({ field, delta }: Column, chunk: number): Int32Array {
    this.decoded[field] ??= new Array(this.chunkStarts.length);
    this.chunks[chunk] ??= new Message(subCursor(this.data, this.chunkStarts[chunk], this.chunkStarts[chunk + 1]));
    this.decoded[field][chunk] ??= this.chunks[chunk].packed(field, delta);
    return this.decoded[field][chunk];
  }

  error(problem: string): InlinetraceError {
    return this.data.error(problem, 0);
  }
}
