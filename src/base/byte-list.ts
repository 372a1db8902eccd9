// A growing list of bytes, and the three ways in which our files store an integer in few of them.

/** Seven bits of a 32-bit number in each. */
const LONGEST_NUMBER = 5;

export class ByteList {
  data: Uint8Array;
  length = 0;

  constructor(capacity = 1024) {
    this.data = new Uint8Array(capacity);
  }

  push(byte: number): void {
    if (this.length === this.data.length) this.reserve(1);
    this.data[this.length++] = byte;
  }

  /** As LEB128, which is protobuf's varint. A negative number counts as its 32 bits. */
  unsigned(value: number): void {
    if (this.length + LONGEST_NUMBER > this.data.length) this.reserve(LONGEST_NUMBER);
    const { data } = this;
    let { length } = this;
    let rest = value;
    for (; (rest & ~0x7f) !== 0; rest >>>= 7) data[length++] = rest | 0x80;
    data[length] = rest;
    this.length = length + 1;
  }

  /** As signed LEB128. */
  signed(value: number): void {
    let rest = value;
    for (; rest > 0x3f || rest < -0x40; rest >>= 7) this.push(rest | 0x80);
    this.push(rest & 0x7f);
  }

  /** As protobuf's `sint32`. */
  zigzag(value: number): void {
    this.unsigned((value << 1) ^ (value >> 31));
  }

  /** Valid until the list grows. */
  view(): Uint8Array {
    return this.data.subarray(0, this.length);
  }

  private reserve(count: number): void {
    const larger = new Uint8Array(2 * (this.length + count));
    larger.set(this.data);
    this.data = larger;
  }
}
