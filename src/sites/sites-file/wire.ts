// The part of protobuf's wire format that `.sites` uses. Columns go straight to and from typed arrays, and nothing has
// to be loaded for it, which a general library could not match in a `list` that takes a tenth of a second.

import { ByteList } from '../../base/byte-list';
import { sumOf } from '../../base/collections';
import { Cursor } from '../../base/cursor';

const enum WireType {
  varint = 0,
  fixed64 = 1,
  delimited = 2,
  fixed32 = 5,
}

/** A column is packed here first, since its length goes before it. */
const packing = new ByteList();

export class MessageWriter {
  private buffer = Buffer.allocUnsafe(256);
  private length = 0;

  get size(): number {
    return this.length;
  }

  uint(field: number, value: number | boolean): this {
    if (value) this.tag(field, WireType.varint).varint(Number(value));
    return this;
  }

  fixed32(field: number, value: number): this {
    this.tag(field, WireType.fixed32).reserve(4);
    this.length = this.buffer.writeUInt32LE(value, this.length);
    return this;
  }

  fixed64(field: number, value: bigint): this {
    this.tag(field, WireType.fixed64).reserve(8);
    this.length = this.buffer.writeBigUInt64LE(value, this.length);
    return this;
  }

  bytes(field: number, value: Uint8Array | string): this {
    return this.joined(field, [typeof value === 'string' ? Buffer.from(value) : value]);
  }

  /** One field of bytes, from its parts. */
  joined(field: number, parts: readonly Uint8Array[]): this {
    const size = sumOf(parts, ({ length }) => length);
    this.tag(field, WireType.delimited).varint(size);
    this.reserve(size);
    for (const part of parts) {
      this.buffer.set(part, this.length);
      this.length += part.length;
    }
    return this;
  }

  /** A packed `repeated sint32`. With `delta`, each value is stored as its difference from the one before. */
  packed(field: number, values: ArrayLike<number>, delta = false): this {
    const words = values instanceof Int32Array ? values : Int32Array.from(values);
    packing.length = 0;
    for (let index = 0, previous = 0; index < words.length; index++) {
      packing.zigzag((words[index] - previous) | 0);
      if (delta) previous = words[index];
    }
    return this.bytes(field, packing.view());
  }

  /** What has been written so far. */
  view(): Buffer {
    return this.buffer.subarray(0, this.length);
  }

  private tag(field: number, type: WireType): this {
    this.varint((field << 3) | type);
    return this;
  }

  private varint(value: number): void {
    this.reserve(5);
    let rest = value;
    for (; rest > 0x7f; rest >>>= 7) this.buffer[this.length++] = (rest & 0x7f) | 0x80;
    this.buffer[this.length++] = rest;
  }

  private reserve(count: number): void {
    if (this.length + count <= this.buffer.length) return;
    // Pages that are never written take no memory, and a file's last small fields then cause no copy.
    const larger = Buffer.allocUnsafe(2 * (this.length + count));
    this.buffer.copy(larger, 0, 0, this.length);
    this.buffer = larger;
  }
}

/** A message whose fields are found at once and decoded when asked for. Unknown fields are passed over. */
export class Message {
  /** By field: the start and end of each occurrence's payload. */
  private readonly spans = new Map<number, number[]>();

  constructor(readonly cursor: Cursor) {
    while (!cursor.done) {
      const tag = cursor.uleb();
      const type = tag & 7;
      let start = cursor.position;
      if (type === WireType.varint) cursor.uleb();
      else if (type === WireType.delimited) start = cursor.skip(cursor.uleb());
      else if (type === WireType.fixed32 || type === WireType.fixed64) cursor.skip(type === WireType.fixed32 ? 4 : 8);
      else throw cursor.error('a field is of no known wire type');
      const spans = this.spans.get(tag >>> 3);
      if (spans === undefined) this.spans.set(tag >>> 3, [start, cursor.position]);
      else spans.push(start, cursor.position);
    }
  }

  all(field: number): Cursor[] {
    const spans = this.spans.get(field) ?? [];
    return Array.from({ length: spans.length / 2 }, (_, index) =>
      subCursor(this.cursor, spans[index * 2], spans[index * 2 + 1]),
    );
  }

  /** Empty when the field is absent. */
  payload(field: number): Cursor {
    return this.all(field).at(-1) ?? subCursor(this.cursor, 0, 0);
  }

  uint(field: number): number {
    return this.spans.has(field) ? this.payload(field).uleb() : 0;
  }

  string(field: number): string {
    return this.payload(field).bytes.toString();
  }

  messages(field: number): Message[] {
    return this.all(field).map((cursor) => new Message(cursor));
  }

  packed(field: number, delta = false): Int32Array {
    const { bytes } = this.payload(field);
    const values = new Int32Array(bytes.length);
    let count = 0;
    for (let at = 0, previous = 0; at < bytes.length; ) {
      let zigzag = bytes[at++];
      if (zigzag > 0x7f) {
        zigzag &= 0x7f;
        for (let shift = 7, byte = 0x80; byte > 0x7f; shift += 7) {
          byte = bytes[at++];
          zigzag |= (byte & 0x7f) << shift;
        }
      }
      const value = (previous + ((zigzag >>> 1) ^ -(zigzag & 1))) | 0;
      if (delta) previous = value;
      values[count++] = value;
    }
    return values.subarray(0, count);
  }
}

export function subCursor(outer: Cursor, start: number, end: number): Cursor {
  return new Cursor(outer.bytes.subarray(start, end), outer.origin, outer.sectionOffset + start);
}
