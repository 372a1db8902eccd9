// The BTF reader. It indexes where records begin and decodes nothing until asked.

import { asBuffer, Cursor } from '../base/cursor';
import { type ByteOrigin, InlinetraceError, malformed } from '../base/error';
import { hex } from '../base/text';
import { BTF_MAGIC, ELEMENT_WORDS, FIXED_WORDS, Kind } from './kinds';

const SHORT_HEADER = 24;
const LONG_HEADER = 32;
const VOID_RECORD = new Uint32Array(3);

/** One blob, on top of its `parent` if it is split. Ids and string offsets of ancestors resolve through it. */
export class Btf {
  readonly firstId: number;
  /** One past the last id. */
  readonly endId: number;
  readonly firstString: number;
  /** The type section, and this blob's own strings. */
  readonly words: Uint32Array;
  readonly strings: Buffer;
  /** For each own type, and once more for the end: the index of its first word. */
  readonly starts: Uint32Array;
  /** The layout section: the sizes of each kind's record. Empty if the blob has none. */
  readonly layout: Uint8Array;
  private readonly origin: ByteOrigin;
  private readonly typesAt: number;
  // Every module asks its kernel's blob about the same names.
  private readonly offsetsByName = new Map<string, number[]>();
  private readonly idsByOffset = new Map<number, number[]>();

  constructor(
    readonly bytes: Uint8Array,
    readonly file: string,
    readonly parent: Btf | null = null,
  ) {
    this.origin = { file, section: 'BTF' };
    const cursor = new Cursor(bytes, this.origin);
    const magic = cursor.u16();
    if (magic === 0x9feb)
      throw new InlinetraceError('unsupported', `${file} is big-endian BTF, which is not supported.`);
    if (magic !== BTF_MAGIC) throw cursor.error('this is not BTF (wrong magic number)', 0);
    if (cursor.u8() !== 1) throw cursor.error('unknown BTF version', 2);
    cursor.u8();
    const headerLength = cursor.u32();
    if (headerLength < SHORT_HEADER) throw cursor.error('the header is too short', 4);
    const part = (field: number): Buffer => {
      const start = headerLength + cursor.seek(field).u32();
      const length = cursor.u32();
      if (start + length > bytes.length) throw cursor.error('a section runs past the end of the file', field);
      return cursor.seek(start).take(length);
    };
    const types = part(8);
    this.typesAt = types.byteOffset - bytes.byteOffset;
    if (types.length % 4 !== 0) throw cursor.error('the type section is not a whole number of words', 12);
    const aligned = types.byteOffset % 4 === 0 ? types : new Uint8Array(types);
    this.words = new Uint32Array(aligned.buffer, aligned.byteOffset, types.length / 4);
    this.strings = asBuffer(part(16));
    this.layout = headerLength >= LONG_HEADER ? part(24) : new Uint8Array(0);
    this.checkStrings();
    this.firstId = parent?.endId ?? 1;
    this.firstString = parent === null ? 0 : parent.firstString + parent.strings.length;
    this.starts = this.indexRecords();
    this.endId = this.firstId + this.starts.length - 1;
  }

  /** The blob of the chain that holds `id`. */
  owner(id: number): Btf {
    let blob: Btf = this;
    while (id < blob.firstId && blob.parent !== null) blob = blob.parent;
    if (!(id >= blob.firstId && id < blob.endId)) {
      throw this.error(0, `there is no type ${id} (is this the wrong parent, or split BTF without one?)`);
    }
    return blob;
  }

  /** Word `index` of a record: 0 is its name, 1 its info, 2 its size or type. The caller keeps within `vlen`. */
  word(id: number, index: number): number {
    if (id === 0) return 0;
    const blob = this.owner(id);
    return blob.words[blob.starts[id - blob.firstId] + index];
  }

  /** All words of a record, as a view. */
  record(id: number): Uint32Array {
    if (id === 0) return VOID_RECORD;
    const blob = this.owner(id);
    return blob.words.subarray(blob.starts[id - blob.firstId], blob.starts[id - blob.firstId + 1]);
  }

  kind(id: number): Kind {
    return (this.word(id, 1) >>> 24) & 0x7f;
  }

  vlen(id: number): number {
    return this.word(id, 1) & 0xffffff;
  }

  kindFlag(id: number): boolean {
    return this.word(id, 1) >>> 31 === 1;
  }

  /** The third word, which is a size or a type by kind. */
  sizeOrType(id: number): number {
    return this.word(id, 2);
  }

  name(id: number): string {
    return this.string(this.word(id, 0));
  }

  string(offset: number): string {
    if (offset === 0) return '';
    let blob: Btf = this;
    while (offset < blob.firstString && blob.parent !== null) blob = blob.parent;
    const start = offset - blob.firstString;
    if (start >= blob.strings.length) {
      throw this.error(0, `there is no string at ${offset} (is this the wrong parent, or split BTF without one?)`);
    }
    return blob.strings.toString('utf8', start, blob.strings.indexOf(0, start));
  }

  /** The ids of one kind in this blob alone. */
  ownIds(kind: Kind): number[] {
    const ids: number[] = [];
    const { words, starts } = this;
    for (let index = 0; index < starts.length - 1; index++) {
      if (((words[starts[index] + 1] >>> 24) & 0x7f) === kind) ids.push(this.firstId + index);
    }
    return ids;
  }

  /** The types of that name in the whole chain. It searches the bytes, which for a few names beats building an index. */
  idsNamed(name: string): number[] {
    const chain = this.chain();
    const offsets = chain.flatMap((blob) => blob.ownOffsetsOf(name));
    return offsets.flatMap((offset) => chain.flatMap((blob) => blob.ownIdsNamedAt(offset)));
  }

  /** The base first, this blob last. */
  chain(): Btf[] {
    return [...(this.parent?.chain() ?? []), this];
  }

  /** An error that points at the record of `id`, or at the type section for id 0. */
  error(id: number, problem: string): InlinetraceError {
    if (id === 0) return malformed(this.origin, this.typesAt, problem);
    const blob = this.owner(id);
    return malformed(blob.origin, blob.typesAt + blob.starts[id - blob.firstId] * 4, problem);
  }

  private ownOffsetsOf(name: string): number[] {
    let offsets = this.offsetsByName.get(name);
    if (offsets !== undefined) return offsets;
    offsets = [];
    const { strings } = this;
    const needle = Buffer.from(`${name}\0`);
    for (let at = name === '' ? -1 : strings.indexOf(needle); at >= 0; at = strings.indexOf(needle, at + 1)) {
      if (at === 0 || strings[at - 1] === 0) offsets.push(this.firstString + at);
    }
    this.offsetsByName.set(name, offsets);
    return offsets;
  }

  private ownIdsNamedAt(offset: number): number[] {
    if (offset >= this.firstString + this.strings.length) return [];
    let ids = this.idsByOffset.get(offset);
    if (ids !== undefined) return ids;
    ids = [];
    const { words, starts } = this;
    for (let index = 0; index < starts.length - 1; index++) {
      if (words[starts[index]] === offset) ids.push(this.firstId + index);
    }
    this.idsByOffset.set(offset, ids);
    return ids;
  }

  private checkStrings(): void {
    const { strings } = this;
    const at = strings.byteOffset - this.bytes.byteOffset;
    if (strings.length > 0 && strings[strings.length - 1] !== 0) {
      throw malformed(this.origin, at + strings.length - 1, 'the last string has no end');
    }
    if (this.parent === null && strings[0] !== 0) {
      throw new InlinetraceError(
        'mismatch',
        `${this.file}: BTF at offset ${hex(at)}: this is split BTF. Give the BTF that it builds on as well.`,
      );
    }
  }

  private indexRecords(): Uint32Array {
    const { words } = this;
    const starts = new Uint32Array(Math.floor(words.length / 3) + 1);
    let count = 0;
    let at = 0;
    while (at < words.length) {
      const start = at;
      const info = words[at + 1];
      const kind = (info >>> 24) & 0x7f;
      const vlen = info & 0xffffff;
      const known = kind > Kind.VOID && kind <= Kind.LOCSEC;
      at += 3 + (known ? FIXED_WORDS[kind] + vlen * ELEMENT_WORDS[kind] : this.unknownKindWords(kind, vlen, start));
      if (at > words.length) throw malformed(this.origin, this.typesAt + start * 4, 'a type runs past its section');
      starts[count++] = start;
    }
    starts[count] = at;
    return starts.subarray(0, count + 1);
  }

  /** A split blob without a layout borrows that of its direct parent. */
  private unknownKindWords(kind: number, vlen: number, start: number): number {
    const layout = this.layout.length > 0 ? this.layout : (this.parent?.layout ?? this.layout);
    const size = layout[kind * 4] + vlen * layout[kind * 4 + 1];
    if (kind === Kind.VOID || size % 4 !== 0) {
      throw malformed(
        this.origin,
        this.typesAt + start * 4,
        `kind ${kind} is unknown and no layout section describes it`,
      );
    }
    return size / 4;
  }
}
