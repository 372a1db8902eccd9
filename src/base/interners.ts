// Give equal things one small number. Equality is always confirmed after hashing.

import { IntList } from './int-list';

export function hashWords(words: Int32Array, start: number, end: number): number {
  let hash = end - start;
  for (let at = start; at < end; at++) {
    hash = Math.imul(hash ^ words[at], 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash;
}

/**
 * An interner's table has open addressing, and each cell is an id + 1, then its hash. This fills an empty cell with the
 * last of `count` ids, and returns the table or a larger one in its place.
 */
function inserted(table: Int32Array, cell: number, count: number, hash: number): Int32Array {
  table[cell] = count;
  table[cell + 1] = hash;
  return count * 4 > table.length ? doubled(table) : table;
}

function doubled(old: Int32Array): Int32Array {
  const table = new Int32Array(old.length * 2);
  const mask = table.length - 2;
  for (let from = 0; from < old.length; from += 2) {
    if (old[from] === 0) continue;
    let cell = old[from + 1] & mask;
    while (table[cell] !== 0) cell = (cell + 2) & mask;
    table[cell] = old[from];
    table[cell + 1] = old[from + 1];
  }
  return table;
}

/** Numbered sequences of integers: sequence `n` is `words[starts[n]]` up to `words[starts[n + 1]]`. */
export interface Sequences {
  readonly words: Int32Array;
  readonly starts: Int32Array;
}

export class SequenceInterner {
  readonly words = new IntList();
  readonly starts = new IntList();
  private readonly copy = new IntList();
  private table: Int32Array = new Int32Array(256);

  constructor() {
    this.starts.push(0);
  }

  get count(): number {
    return this.starts.length - 1;
  }

  intern(values: Int32Array, start = 0, end = values.length): number {
    const hash = hashWords(values, start, end);
    const { table } = this;
    const mask = table.length - 2;
    let cell = hash & mask;
    for (; table[cell] !== 0; cell = (cell + 2) & mask) {
      if (table[cell + 1] === hash && this.equals(table[cell] - 1, values, start, end)) return table[cell] - 1;
    }
    this.words.append(values, start, end);
    const count = this.starts.push(this.words.length) - 1;
    this.table = inserted(table, cell, count, hash);
    return count - 1;
  }

  /** Takes in another thread's sequences, and returns what they are numbered here. */
  merge({ words, starts }: Sequences): Int32Array {
    const ids = new Int32Array(starts.length - 1);
    for (let id = 0; id < ids.length; id++) ids[id] = this.intern(words, starts[id], starts[id + 1]);
    return ids;
  }

  /** Copying first keeps `intern` to one kind of array, which it needs to stay fast. */
  internArray(values: readonly number[]): number {
    this.copy.length = 0;
    this.copy.appendArray(values);
    return this.intern(this.copy.data, 0, values.length);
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

  private equals(id: number, values: Int32Array, start: number, end: number): boolean {
    const words = this.words.data;
    let at = this.starts.data[id];
    if (this.starts.data[id + 1] - at !== end - start) return false;
    for (let index = start; index < end; index++) if (words[at++] !== values[index]) return false;
    return true;
  }
}

function hashText(text: string): number {
  let hash = text.length;
  for (let at = 0; at < text.length; at++) hash = ((hash << 5) - hash + text.charCodeAt(at)) | 0;
  hash = Math.imul(hash, 0x9e3779b1);
  return hash ^ (hash >>> 15);
}

/** The empty string is always number 0. A `Map` takes twice as long over new strings, and burdens every collection. */
export class StringInterner {
  readonly strings: string[] = [];
  private table: Int32Array = new Int32Array(256);

  constructor() {
    this.intern('');
  }

  intern(text: string): number {
    const hash = hashText(text);
    const { table, strings } = this;
    const mask = table.length - 2;
    let cell = hash & mask;
    for (; table[cell] !== 0; cell = (cell + 2) & mask) {
      if (table[cell + 1] === hash && strings[table[cell] - 1] === text) return table[cell] - 1;
    }
    const count = strings.push(text);
    this.table = inserted(table, cell, count, hash);
    return count - 1;
  }
}
