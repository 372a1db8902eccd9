// Writes the bytes of `jsonDocument` a piece at a time, for a document too long to hold. It takes half the time that
// `JSON.stringify`, escaping and encoding take together, and makes no garbage.

import { jsonLine } from './json';

const [NEWLINE, SPACE, QUOTE, COMMA, COLON, BACKSLASH, TILDE] = Buffer.from('\n ",:\\~');
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('[]{}');
const PIECE_SIZE = 1 << 17;

/** It takes plain data: `toJSON` is not called. */
export class JsonWriter {
  /** Beyond `length` it holds spaces, so that to indent is to skip. */
  private bytes = Buffer.alloc(2 * PIECE_SIZE, SPACE);
  private length = 0;
  private depth = 0;
  /** Whether the innermost open list or object has nothing in it yet. */
  private isEmpty = true;

  get hasPiece(): boolean {
    return this.length >= PIECE_SIZE;
  }

  /** Gives out what has been written since the last time. It is valid until the iteration goes on. */
  *take(): Iterable<Uint8Array> {
    yield this.bytes.subarray(0, this.length);
    this.bytes.fill(SPACE, 0, this.length);
    this.length = 0;
  }

  /** Begins the document, or an item: an object with these members, and then a list whose items follow up to `end`. */
  begin(members: object, listName: string): void {
    if (this.depth > 0) this.nextLine();
    this.open(OPEN_OBJECT);
    this.members(members);
    this.name(listName);
    this.open(OPEN_LIST);
  }

  item(value: unknown): void {
    this.nextLine();
    this.value(value ?? null);
  }

  end(): void {
    this.close(CLOSE_LIST);
    this.close(CLOSE_OBJECT);
    if (this.depth === 0) this.byte(NEWLINE);
  }

  private value(value: unknown): void {
    if (typeof value === 'string') this.string(value);
    else if (typeof value !== 'object' || value === null)
      this.word(typeof value === 'number' && !Number.isFinite(value) ? 'null' : String(value));
    else if (Array.isArray(value)) {
      this.open(OPEN_LIST);
      for (let index = 0; index < value.length; index++) this.item(value[index]);
      this.close(CLOSE_LIST);
    } else {
      this.open(OPEN_OBJECT);
      this.members(value);
      this.close(CLOSE_OBJECT);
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

  private name(name: string): void {
    this.nextLine();
    this.string(name);
    const at = this.room(2);
    this.bytes[at] = COLON;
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
    if (!this.isEmpty) this.byte(COMMA);
    this.isEmpty = false;
    this.newLine();
  }

  private newLine(): void {
    const at = this.room(1 + 2 * this.depth);
    this.bytes[at] = NEWLINE;
  }

  private byte(byte: number): void {
    const at = this.room(1);
    this.bytes[at] = byte;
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
    bytes[at] = bytes[at + length + 1] = QUOTE;
    for (let index = 0; index < length; index++) {
      const code = text.charCodeAt(index);
      if (code < SPACE || code > TILDE || code === QUOTE || code === BACKSLASH) {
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

  /** Steps over `count` bytes and returns where they begin. */
  private room(count: number): number {
    const at = this.length;
    this.length += count;
    if (this.length > this.bytes.length) {
      const larger = Buffer.alloc(2 * this.length, SPACE);
      this.bytes.copy(larger, 0, 0, at);
      this.bytes = larger;
    }
    return at;
  }
}
