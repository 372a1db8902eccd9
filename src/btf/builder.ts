// The BTF writer. It deduplicates strings and records, against its parents too, as they are added.

import { InlinetraceError } from '../base/error';
import { IntList } from '../base/int-list';
import { SequenceInterner, StringInterner } from '../base/interners';
import type { Btf } from './btf';
import { BTF_MAGIC, MAX_NAME_OFFSET, MAX_TYPE_ID } from './kinds';
import { BtfLookup } from './lookup';

/**
 * Linux 7.4 writes 32 bytes. Older kernels and libbpf accept that too, since the added layout fields are zero.
 */
const HEADER_SIZE = 32;

function assemble(types: readonly Uint8Array[], strings: readonly Uint8Array[]): Buffer {
  const total = (parts: readonly Uint8Array[]): number => parts.reduce((sum, part) => sum + part.length, 0);
  const header = Buffer.alloc(HEADER_SIZE);
  header.writeUInt16LE(BTF_MAGIC, 0);
  header.writeUInt8(1, 2);
  header.writeUInt32LE(HEADER_SIZE, 4);
  header.writeUInt32LE(total(types), 12);
  header.writeUInt32LE(total(types), 16);
  header.writeUInt32LE(total(strings), 20);
  return Buffer.concat([header, ...types, ...strings]);
}

function bytesOf(words: Int32Array | Uint32Array): Uint8Array {
  return new Uint8Array(words.buffer, words.byteOffset, words.byteLength);
}

/** One blob in the place of consecutive blobs of a chain. Every id and string offset stays what it was. */
export function joinBlobs(blobs: readonly Btf[]): Buffer {
  return assemble(
    blobs.map((blob) => bytesOf(blob.words)),
    blobs.map((blob) => blob.strings),
  );
}

export class BtfBuilder {
  readonly inherited: BtfLookup;
  private readonly firstId: number;
  private readonly words = new IntList();
  private readonly starts = new IntList();
  private readonly records = new SequenceInterner();
  /** By index in `records`. */
  private readonly recordIds = new IntList();
  private readonly strings = new StringInterner();
  /** By index in `strings`. */
  private readonly offsets = new IntList();
  private nextOffset: number;

  constructor(readonly parent: Btf | null) {
    this.inherited = new BtfLookup(parent);
    this.firstId = parent?.endId ?? 1;
    this.nextOffset = parent === null ? 1 : parent.firstString + parent.strings.length;
    this.offsets.push(0);
  }

  string(text: string): number {
    return text === '' ? 0 : this.inherited.stringOffset(text) || this.ownString(text);
  }

  /** For a string that is known not to be in the parents. */
  ownString(text: string): number {
    const index = this.strings.intern(text);
    if (index === this.offsets.length) {
      if (this.nextOffset > MAX_NAME_OFFSET)
        throw new InlinetraceError('limit', "The names exceed BTF's limit of 16 MiB.");
      this.offsets.push(this.nextOffset);
      this.nextOffset += Buffer.byteLength(text) + 1;
    }
    return this.offsets.data[index];
  }

  /** The id of a record with exactly these words, which is added if the chain has none. */
  intern(record: readonly number[]): number {
    const inherited = this.inherited.recordId(record);
    if (inherited !== 0) return inherited;
    const index = this.records.internArray(record);
    if (index === this.recordIds.length) this.recordIds.push(this.append(record));
    return this.recordIds.data[index];
  }

  /** Adds a record that is never merged with another: a LOCSEC, or a struct whose members are patched in later. */
  append(record: readonly number[] | Int32Array): number {
    const id = this.firstId + this.starts.length;
    if (id > MAX_TYPE_ID)
      throw new InlinetraceError('limit', `There are more types than BTF's limit of ${MAX_TYPE_ID}.`);
    this.starts.push(this.words.length);
    if (record instanceof Int32Array) this.words.append(record);
    else this.words.appendArray(record);
    return id;
  }

  /** Sets one word of a record that `append` added. */
  patch(id: number, index: number, value: number): void {
    this.words.data[this.starts.data[id - this.firstId] + index] = value;
  }

  finish(): Buffer {
    // Only the base of a chain begins with the empty string.
    const strings = [...this.strings.strings.slice(this.parent === null ? 0 : 1), ''].join('\0');
    return assemble([bytesOf(this.words.view())], [Buffer.from(strings)]);
  }
}
