// The one checked reader of little-endian bytes. Reading past the end names the file, section and offset.

import { type ByteOrigin, type InlinetraceError, malformed } from './error';

export const TWO_TO_32 = 0x1_0000_0000;
const MAX_LEB128_BYTES = 19;
const MAX_PADDING = 16;
const ENDS_EARLY = 'the data ends too early';

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/**
 * The same number, as an integer if it fits one. V8 keeps what came out of floating point as floating point, and once
 * such a value has been stored in a field, all arithmetic on that field is floating point too, in every object of the class.
 */
export function asInteger(value: number): number {
  return (value | 0) === value ? value | 0 : value;
}

export class Cursor {
  readonly bytes: Buffer;
  position = 0;
  end: number;

  /** `sectionOffset` is where `bytes` begins in its section, when only a part of that was read. */
  constructor(
    bytes: Uint8Array,
    readonly origin: ByteOrigin,
    readonly sectionOffset = 0,
  ) {
    this.bytes = asBuffer(bytes);
    this.end = bytes.length;
  }

  get done(): boolean {
    return this.position >= this.end;
  }

  error(problem: string, position = this.position): InlinetraceError {
    return malformed(this.origin, this.sectionOffset + position, problem);
  }

  /** Whether what lies between two positions is nothing, or the few zeros that align what follows. */
  isPadding(start: number, end: number): boolean {
    return start <= end && end - start <= MAX_PADDING && this.bytes.subarray(start, end).every((byte) => byte === 0);
  }

  seek(position: number): this {
    if (!(position >= 0 && position <= this.end)) throw this.error('an offset points past the end', position);
    this.position = position;
    return this;
  }

  /** Steps over `count` bytes and returns where they begin. */
  skip(count: number): number {
    const start = this.position;
    if (!(count >= 0 && start + count <= this.end)) throw this.error(ENDS_EARLY);
    this.position = start + count;
    return start;
  }

  u8(): number {
    if (this.position >= this.end) throw this.error(ENDS_EARLY);
    return this.bytes[this.position++];
  }

  u16(): number {
    const at = this.skip(2);
    return this.bytes[at] | (this.bytes[at + 1] << 8);
  }

  i32(): number {
    const at = this.skip(4);
    const bytes = this.bytes;
    return bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
  }

  u32(): number {
    return this.i32() >>> 0;
  }

  /** A 64-bit size or offset. It rounds above 2^53, where every bounds check fails anyway: never use it for an address. */
  size64(): number {
    return asInteger(this.u32() + this.u32() * TWO_TO_32);
  }

  u64(): bigint {
    return this.bytes.readBigUInt64LE(this.skip(8));
  }

  /** An unsigned LEB128 count or offset; it rounds like `size64`. */
  uleb(): number {
    const first = this.u8();
    return first < 0x80 ? first : this.restOfUleb(first);
  }

  sleb(): number {
    const first = this.u8();
    if (first < 0x80) return (first << 25) >> 25;
    const second = this.u8();
    if (second < 0x80) return (((first & 0x7f) | (second << 7)) << 18) >> 18;
    this.position -= 2;
    return Number(this.bigLeb(true));
  }

  bigLeb(signed: boolean): bigint {
    let value = 0n;
    for (let length = 0; length < MAX_LEB128_BYTES; length++) {
      const byte = this.u8();
      value |= BigInt(byte & 0x7f) << BigInt(7 * length);
      if (byte < 0x80) return signed ? BigInt.asIntN(7 * length + 7, value) : value;
    }
    throw this.error('a LEB128 number is too long');
  }

  take(count: number): Buffer {
    const start = this.skip(count);
    return this.bytes.subarray(start, start + count);
  }

  /** Steps over a NUL-terminated string and returns where it begins. */
  skipString(): number {
    const start = this.position;
    let at = start;
    while (at < this.end && this.bytes[at] !== 0) at++;
    if (at >= this.end) throw this.error('a string has no end');
    this.position = at + 1;
    return start;
  }

  string(): string {
    const start = this.skipString();
    return this.bytes.toString('utf8', start, this.position - 1);
  }

  private restOfUleb(first: number): number {
    const second = this.u8();
    let value = (first & 0x7f) | ((second & 0x7f) << 7);
    if (second < 0x80) return value;
    for (let length = 2, scale = 0x4000; length < MAX_LEB128_BYTES; length++, scale *= 0x80) {
      const byte = this.u8();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return asInteger(value);
    }
    throw this.error('a LEB128 number is too long');
  }
}
