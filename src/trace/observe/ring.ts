// Reads a BPF ring buffer in place, as kernel/bpf/ringbuf.c lays it out: a page with the consumer's position, a page
// with the producer's, then the data, mapped twice over so that no record wraps.

import type { BpfObject } from '../addon';

const PAGE_BYTES = 4096;
const HEADER_BYTES = 8;
const BUSY = 0x8000_0000;
const DISCARDED = 0x4000_0000;

export class Ring {
  private readonly consumer: BigUint64Array;
  private readonly producer: BigUint64Array;
  private readonly data: Buffer;
  private readonly headers: Uint32Array;

  constructor(
    object: Pick<BpfObject, 'mmap'>,
    map: string,
    private readonly size: number,
  ) {
    this.consumer = new BigUint64Array(object.mmap(map, 0, PAGE_BYTES, true));
    const shared = object.mmap(map, PAGE_BYTES, PAGE_BYTES + 2 * size, false);
    this.producer = new BigUint64Array(shared, 0, 1);
    this.data = Buffer.from(shared, PAGE_BYTES);
    this.headers = new Uint32Array(shared, PAGE_BYTES);
  }

  /** Hands over up to `limit` records, each valid only during the call, and then gives their room back. */
  consume(limit: number, take: (record: Buffer) => void): void {
    const start = this.consumer[0];
    const waiting = Number(Atomics.load(this.producer, 0) - start);
    const first = Number(start % BigInt(this.size));
    let consumed = 0;
    for (let taken = 0; taken < limit && consumed < waiting; taken++) {
      const at = (first + consumed) % this.size;
      const header = Atomics.load(this.headers, at / 4);
      if (header & BUSY) break;
      const length = header & ~DISCARDED;
      if (!(header & DISCARDED)) take(this.data.subarray(at + HEADER_BYTES, at + HEADER_BYTES + length));
      consumed += HEADER_BYTES + Math.ceil(length / 8) * 8;
    }
    Atomics.store(this.consumer, 0, start + BigInt(consumed));
  }
}
