// Writes the bytes of `jsonDocument` a piece at a time, for a document too long to hold. It takes half the time that
// `JSON.stringify`, escaping and encoding take together, and makes no garbage.

import { jsonLine } from './json';

/** As an enum they are constants in the machine code. */
const enum Byte {
  newline = 0x0a,
  space = 0x20,
  quote = 0x22,
  comma = 0x2c,
  zero = 0x30,
  openList = 0x5b,
  backslash = 0x5c,
  closeList = 0x5d,
  openObject = 0x7b,
  closeObject = 0x7d,
  tilde = 0x7e,
}

/** A little less than a pipe holds, so that writing one seldom waits for the reader. */
const PIECE_SIZE = 56 << 10;

/** A member's name, encoded once. */
class Name {
  /** From its quote to the space after its colon, and filled up with more. */
  readonly words: number[] = [];
  readonly size: number;
  /** The name that came after this one last time. It nearly always does again, and then needs no search. */
  next: Name | null = null;

  constructor(readonly text: string) {
    const bytes = Buffer.from(`${jsonLine(text).slice(0, -1)}:    `);
    this.size = bytes.length - 3;
    for (let at = 0; at < this.size; at += 4) this.words.push(bytes.readInt32LE(at));
  }
}

/** It takes plain data: `toJSON` is not called. */
export class JsonWriter {
  /** Beyond `length` it holds spaces, so that to indent is to skip. */
  private bytes = Buffer.alloc(2 * PIECE_SIZE, Byte.space);
  private words = new DataView(this.bytes.buffer, this.bytes.byteOffset);
  private length = 0;
  private depth = 0;
  /** Whether the innermost open list or object has nothing in it yet. */
  private isEmpty = true;
  private readonly names = new Map<string, Name>();
  private lastName = new Name('');

  get hasPiece(): boolean {
    return this.length >= PIECE_SIZE;
  }

  /** Gives out what has been written since the last time. It is valid until the iteration goes on. */
  *take(): Iterable<Uint8Array> {
    yield this.bytes.subarray(0, this.length);
    this.bytes.fill(Byte.space, 0, this.length);
    this.length = 0;
  }

  /** Begins the document, or an item: an object with these members, and then a list whose items follow up to `end`. */
  begin(members: object, listName: string): void {
    if (this.depth > 0) this.nextLine();
    this.open(Byte.openObject);
    this.members(members);
    this.name(listName);
    this.open(Byte.openList);
  }

  item(value: unknown): void {
    this.nextLine();
    this.value(value ?? null);
  }

  end(): void {
    this.close(Byte.closeList);
    this.close(Byte.closeObject);
    if (this.depth === 0) this.byte(Byte.newline);
  }

  private value(value: unknown): void {
    if (typeof value === 'string') this.string(value);
    else if (typeof value === 'number') this.number(value);
    else if (typeof value !== 'object' || value === null) this.word(value === null ? 'null' : String(value));
    else if (Array.isArray(value)) {
      this.open(Byte.openList);
      for (let index = 0; index < value.length; index++) this.item(value[index]);
      this.close(Byte.closeList);
    } else {
      this.open(Byte.openObject);
      this.members(value);
      this.close(Byte.closeObject);
    }
  }

  private members(members: object): void {
    for (const name in members) {
      const value: unknown = members[name as keyof object];
      if (value === undefined) continue;
      this.name(name);
      this.value(value);
    }
  }

  private name(text: string): void {
    const { lastName } = this;
    if (lastName.next?.text !== text) lastName.next = this.names.get(text) ?? this.addName(text);
    const name = lastName.next;
    this.lastName = name;
    this.nextLine();
    const at = this.room(name.size);
    const { words } = this;
    for (let index = 0; index < name.words.length; index++) words.setInt32(at + index * 4, name.words[index], true);
  }

  private addName(text: string): Name {
    const name = new Name(text);
    this.names.set(text, name);
    return name;
  }

  private open(bracket: number): void {
    this.byte(bracket);
    this.depth++;
    this.isEmpty = true;
  }

  private close(bracket: number): void {
    this.depth--;
    if (!this.isEmpty) this.newLine();
    this.byte(bracket);
    this.isEmpty = false;
  }

  private nextLine(): void {
    const commas = this.isEmpty ? 0 : 1;
    const at = this.room(commas + 1 + 2 * this.depth);
    this.bytes[at] = Byte.comma;
    this.bytes[at + commas] = Byte.newline;
    this.isEmpty = false;
  }

  private newLine(): void {
    const at = this.room(1 + 2 * this.depth);
    this.bytes[at] = Byte.newline;
  }

  private byte(byte: number): void {
    const at = this.room(1);
    this.bytes[at] = byte;
  }

  private number(value: number): void {
    if (!(value >= 0 && value < 1e9 && Number.isInteger(value))) {
      this.word(Number.isFinite(value) ? String(value) : 'null');
      return;
    }
    let digits = 1;
    for (let limit = 10; limit <= value; limit *= 10) digits++;
    const start = this.room(digits);
    for (let at = start + digits - 1, rest = value | 0; at >= start; at--, rest = (rest / 10) | 0)
      this.bytes[at] = Byte.zero + (rest % 10);
  }

  private word(word: string): void {
    const at = this.room(word.length);
    const { bytes } = this;
    for (let index = 0; index < word.length; index++) bytes[at + index] = word.charCodeAt(index);
  }

  private string(text: string): void {
    const { length } = text;
    const at = this.room(length + 2);
    const { bytes } = this;
    bytes[at] = bytes[at + length + 1] = Byte.quote;
    for (let index = 0; index < length; index++) {
      const code = text.charCodeAt(index);
      if (code < Byte.space || code > Byte.tilde || code === Byte.quote || code === Byte.backslash) {
        this.rewrite(at, jsonLine(text).slice(0, -1));
        return;
      }
      bytes[at + 1 + index] = code;
    }
  }

  /** The text is no shorter than what it replaces. */
  private rewrite(at: number, text: string): void {
    this.length = at;
    this.room(Buffer.byteLength(text));
    this.bytes.write(text, at);
  }

  /** Steps over `count` bytes and returns where they begin. A word's length of spaces may be written beyond them. */
  private room(count: number): number {
    const at = this.length;
    this.length += count;
    if (this.length + 4 > this.bytes.length) this.grow(at);
    return at;
  }

  private grow(written: number): void {
    const larger = Buffer.alloc(2 * this.length, Byte.space);
    this.bytes.copy(larger, 0, 0, written);
    this.bytes = larger;
    this.words = new DataView(larger.buffer, larger.byteOffset);
  }
}
