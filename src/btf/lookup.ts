// Hash tables over a finished blob, so that split BTF can reuse its parents' strings and types.
// They are built on first use and kept with the blob: a thousand modules share those of one vmlinux.

import { IntList } from '../base/int-list';
import { hashWords } from '../base/interners';
import type { Btf } from './btf';

function hashBytes(bytes: Uint8Array, start: number, end: number): number {
  let hash = 0x811c9dc5;
  for (let at = start; at < end; at++) hash = Math.imul(hash ^ bytes[at], 0x01000193);
  return hash ^ (hash >>> 15);
}

function hashOffset(offset: number): number {
  return Math.imul(offset, 0x9e3779b1) >> 10;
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

  private readonly words: Int32Array;

  constructor(private readonly blob: Btf) {
    const { strings, starts } = blob;
    const words = new Int32Array(blob.words.buffer, blob.words.byteOffset, blob.words.length);
    this.words = words;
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
      if (words[start] !== 0) this.named.insert(hashOffset(words[start]), index + 1);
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

  findRecord(record: Int32Array, length: number): number {
    const { words } = this;
    const { starts, firstId } = this.blob;
    const { cells, mask } = this.records;
    for (let cell = hashWords(record, 0, length) & mask; cells[cell] !== 0; cell = (cell + 1) & mask) {
      const start = starts[cells[cell] - 1];
      if (starts[cells[cell]] - start !== length) continue;
      let same = 0;
      while (same < length && words[start + same] === record[same]) same++;
      if (same === length) return firstId + cells[cell] - 1;
    }
    return 0;
  }

  collectNamed(nameOffset: number, ids: number[]): void {
    const { words, starts, firstId } = this.blob;
    const { cells, mask } = this.named;
    for (let cell = hashOffset(nameOffset) & mask; cells[cell] !== 0; cell = (cell + 1) & mask) {
      if (words[starts[cells[cell] - 1]] === nameOffset) ids.push(firstId + cells[cell] - 1);
    }
  }
}

const indexes = new WeakMap<Btf, BlobIndex>();

export function prepareLookup(blob: Btf): BlobIndex {
  const index = indexes.get(blob) ?? new BlobIndex(blob);
  indexes.set(blob, index);
  return index;
}

/** Looks things up in a whole chain, the base first. What is not there is 0. */
export class BtfLookup {
  private readonly blobs: BlobIndex[];
  private readonly record = new IntList();
  private scratch = Buffer.alloc(256);

  constructor(top: Btf | null) {
    this.blobs = (top?.chain() ?? []).map(prepareLookup);
  }

  stringOffset(text: string): number {
    if (text.length * 3 > this.scratch.length) this.scratch = Buffer.alloc(text.length * 3);
    // Nearly every name is ASCII, and copying that here is quicker than a call into the encoder.
    let length = 0;
    for (; length < text.length && text.charCodeAt(length) < 0x80; length++)
      this.scratch[length] = text.charCodeAt(length);
    if (length < text.length) length = this.scratch.write(text);
    for (let at = 0; at < this.blobs.length; at++) {
      const offset = this.blobs[at].findString(this.scratch, length);
      if (offset !== 0) return offset;
    }
    return 0;
  }

  recordId(words: readonly number[]): number {
    this.record.length = 0;
    this.record.appendArray(words);
    for (let at = 0; at < this.blobs.length; at++) {
      const id = this.blobs[at].findRecord(this.record.data, words.length);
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
