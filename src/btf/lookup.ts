// Hash tables over a finished blob, so that split BTF can reuse its parents' strings and types.
// They are built on first use and kept with the blob: a thousand modules share those of one vmlinux.

import { hashWords } from '../base/interners';
import type { Btf } from './btf';

function hashBytes(bytes: Uint8Array, start: number, end: number): number {
  let hash = 0x811c9dc5;
  for (let at = start; at < end; at++) hash = Math.imul(hash ^ bytes[at], 0x01000193);
  return hash ^ (hash >>> 15);
}

/** Open addressing over positive integers; 0 marks an empty cell. Equal keys stay in the order of insertion. */
class Cells {
  readonly cells: Int32Array;
  readonly mask: number;

  constructor(count: number) {
    this.cells = new Int32Array(2 ** Math.ceil(Math.log2(count * 2 + 2)));
    this.mask = this.cells.length - 1;
  }

  insert(hash: number, value: number): void {
    let cell = hash & this.mask;
    while (this.cells[cell] !== 0) cell = (cell + 1) & this.mask;
    this.cells[cell] = value;
  }
}

class BlobIndex {
  private readonly strings: Cells;
  private readonly records: Cells;
  private readonly named: Cells;

  constructor(private readonly blob: Btf) {
    const { strings, words, starts } = blob;
    let stringCount = 0;
    for (let at = 0; at < strings.length; at++) if (strings[at] === 0) stringCount++;
    this.strings = new Cells(stringCount);
    for (let start = 0, at = 0; at < strings.length; at++) {
      if (strings[at] !== 0) continue;
      if (at > start) this.strings.insert(hashBytes(strings, start, at), start + 1);
      start = at + 1;
    }
    const count = starts.length - 1;
    this.records = new Cells(count);
    this.named = new Cells(count);
    for (let index = 0; index < count; index++) {
      const start = starts[index];
      this.records.insert(hashWords(words, start, starts[index + 1]), index + 1);
      if (words[start] !== 0) this.named.insert(hashWords(words, start, start + 1), index + 1);
    }
  }

  findString(text: Uint8Array, length: number): number {
    const { strings, firstString } = this.blob;
    const { cells, mask } = this.strings;
    for (let cell = hashBytes(text, 0, length) & mask; cells[cell] !== 0; cell = (cell + 1) & mask) {
      const start = cells[cell] - 1;
      let same = 0;
      while (same < length && strings[start + same] === text[same]) same++;
      if (same === length && strings[start + length] === 0) return firstString + start;
    }
    return 0;
  }

  findRecord(record: ArrayLike<number>): number {
    const { words, starts, firstId } = this.blob;
    const { cells, mask } = this.records;
    for (let cell = hashWords(record, 0, record.length) & mask; cells[cell] !== 0; cell = (cell + 1) & mask) {
      const start = starts[cells[cell] - 1];
      if (starts[cells[cell]] - start !== record.length) continue;
      let same = 0;
      while (same < record.length && words[start + same] === record[same] >>> 0) same++;
      if (same === record.length) return firstId + cells[cell] - 1;
    }
    return 0;
  }

  collectNamed(nameOffset: number, ids: number[]): void {
    const { words, starts, firstId } = this.blob;
    const { cells, mask } = this.named;
    for (let cell = hashWords([nameOffset], 0, 1) & mask; cells[cell] !== 0; cell = (cell + 1) & mask) {
      if (words[starts[cells[cell] - 1]] === nameOffset) ids.push(firstId + cells[cell] - 1);
    }
  }
}

const indexes = new WeakMap<Btf, BlobIndex>();

/** Looks things up in a whole chain, the base first. What is not there is 0. */
export class BtfLookup {
  private readonly blobs: BlobIndex[];
  private scratch = Buffer.alloc(256);

  constructor(top: Btf | null) {
    this.blobs = (top?.chain() ?? []).map((blob) => {
      const index = indexes.get(blob) ?? new BlobIndex(blob);
      indexes.set(blob, index);
      return index;
    });
  }

  stringOffset(text: string): number {
    if (text.length * 3 > this.scratch.length) this.scratch = Buffer.alloc(text.length * 3);
    const length = this.scratch.write(text);
    for (const blob of this.blobs) {
      const offset = blob.findString(this.scratch, length);
      if (offset !== 0) return offset;
    }
    return 0;
  }

  recordId(record: ArrayLike<number>): number {
    for (const blob of this.blobs) {
      const id = blob.findRecord(record);
      if (id !== 0) return id;
    }
    return 0;
  }

  idsNamed(nameOffset: number): number[] {
    const ids: number[] = [];
    for (const blob of this.blobs) blob.collectNamed(nameOffset, ids);
    return ids;
  }
}
