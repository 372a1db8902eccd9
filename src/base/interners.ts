// Give equal things one small number. Equality is always confirmed after hashing.

import { IntList } from './int-list';

export function hashWords(words: ArrayLike<number>, start: number, end: number): number {
  let hash = end - start;
  for (let at = start; at < end; at++) {
    hash = Math.imul(hash ^ words[at], 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash;
}

/** Numbered sequences of integers: sequence `n` is `words[starts[n]]` up to `words[starts[n + 1]]`. */
export interface Sequences {
  readonly words: Int32Array;
  readonly starts: Int32Array;
}

export function sequenceAt(sequences: Sequences, id: number): Int32Array {
  return sequences.words.subarray(sequences.starts[id], sequences.starts[id + 1]);
}

export class SequenceInterner {
  readonly words = new IntList();
  readonly starts = new IntList();
  private readonly hashes = new IntList();
  /** Open addressing; a cell holds id + 1. */
  private table = new Int32Array(256);

  constructor() {
    this.starts.push(0);
  }

  get count(): number {
    return this.hashes.length;
  }

  intern(values: ArrayLike<number>, start = 0, end = values.length): number {
    const hash = hashWords(values, start, end);
    const { table } = this;
    const mask = table.length - 1;
    let cell = hash & mask;
    for (; table[cell] !== 0; cell = (cell + 1) & mask) {
      const id = table[cell] - 1;
      if (this.hashes.data[id] === hash && this.equals(id, values, start, end)) return id;
    }
    this.words.append(values, start, end);
    this.starts.push(this.words.length);
    this.hashes.push(hash);
    table[cell] = this.count;
    if (this.count * 2 > table.length) this.grow();
    return this.count - 1;
  }

  /** Valid until the next sequence is added. */
  at(id: number): Int32Array {
    return this.words.data.subarray(this.starts.data[id], this.starts.data[id + 1]);
  }

  word(id: number, index: number): number {
    return this.words.data[this.starts.data[id] + index];
  }

  sequences(): Sequences {
    return { words: this.words.view(), starts: this.starts.view() };
  }

  private equals(id: number, values: ArrayLike<number>, start: number, end: number): boolean {
    const words = this.words.data;
    let at = this.starts.data[id];
    if (this.starts.data[id + 1] - at !== end - start) return false;
    for (let index = start; index < end; index++) if (words[at++] !== (values[index] | 0)) return false;
    return true;
  }

  private grow(): void {
    const table = new Int32Array(this.table.length * 4);
    const mask = table.length - 1;
    for (let id = 0; id < this.count; id++) {
      let cell = this.hashes.data[id] & mask;
      while (table[cell] !== 0) cell = (cell + 1) & mask;
      table[cell] = id + 1;
    }
    this.table = table;
  }
}

/** The empty string is always number 0. */
export class StringInterner {
  readonly strings: string[] = [''];
  private readonly ids = new Map<string, number>([['', 0]]);

  intern(text: string): number {
    let id = this.ids.get(text);
    if (id === undefined) {
      id = this.strings.length;
      this.strings.push(text);
      this.ids.set(text, id);
    }
    return id;
  }
}
