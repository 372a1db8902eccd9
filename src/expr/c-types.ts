// C types as expressions need them, read lazily from one image's BTF, with the kernel's to fill in what it lacks.

import type { Btf } from '../btf/btf';
import { INT_BOOL, Kind } from '../btf/kinds';
import {
  type Enumerator,
  enumeratorsOf,
  isSigned,
  MAX_TYPE_DEPTH,
  membersOf,
  sizeOf,
  spellType,
  underlying,
} from '../btf/types';

interface Shape {
  readonly spelling: string;
  readonly size: number;
}

export interface IntegerType extends Shape {
  readonly kind: 'integer';
  readonly signed: boolean;
  /** `char` is a character only under its own name: `u8` and `s8` are bytes. */
  readonly role: 'number' | 'bool' | 'char' | 'const-unsigned-char';
  readonly enumerators: readonly Enumerator[];
  /**
   * Of `__be16` and its like. `raw` is C's meaning, the bytes as they lie. `decoded` is swapped whenever it is read, and
   * passes on to what is computed from it.
   */
  readonly bigEndian?: 'raw' | 'decoded';
}

export interface CField {
  /** Empty for an anonymous struct or union. */
  readonly name: string;
  readonly type: CType;
  readonly bitOffset: number;
  /** 0 unless it is a bitfield. */
  readonly bitSize: number;
}

export interface RecordType extends Shape {
  readonly kind: 'record';
  /** The struct's own name, whatever typedef it is spelled by. */
  readonly tag: string;
  readonly fields: readonly CField[];
}

export type CType =
  | IntegerType
  | RecordType
  | (Shape & { readonly kind: 'pointer'; readonly target: () => CType })
  | (Shape & { readonly kind: 'array'; readonly element: CType; readonly count: number })
  | (Shape & { readonly kind: 'float' })
  /** Void, a function, or a struct whose members are not known; `why` completes "it has no value: ...". */
  | (Shape & { readonly kind: 'opaque'; readonly why: string; readonly tag?: string });

const WIDTH_NAMES: Readonly<Record<number, string>> = { 1: 'char', 2: 'short', 4: 'int', 8: 'long' };

export function integerType(size: number, signed: boolean, role: IntegerType['role'] = 'number'): IntegerType {
  const spelling = role === 'number' ? `${signed ? '' : 'unsigned '}${WIDTH_NAMES[size]}` : role;
  return { kind: 'integer', spelling, size, signed, role, enumerators: [] };
}

export const INT = integerType(4, true);
export const LONG = integerType(8, true);
export const UNSIGNED_LONG = integerType(8, false);
export const BOOL = integerType(1, false, 'bool');
const VOID: CType = { kind: 'opaque', spelling: 'void', size: 0, why: 'cast the pointer to another type' };

export function pointerTo(target: CType): CType {
  const spelling = `${target.spelling}${target.spelling.endsWith('*') ? '' : ' '}*`;
  return { kind: 'pointer', spelling, size: 8, target: () => target };
}

/** The type with its big-endian numbers, members' too, standing for their values. */
export function decodedType(type: CType): CType {
  if (type.kind === 'integer') return type.bigEndian === 'raw' ? { ...type, bigEndian: 'decoded' } : type;
  if (type.kind === 'array') return { ...type, element: decodedType(type.element) };
  if (type.kind !== 'record') return type;
  const fields = type.fields.map((field) => (field.bitSize > 0 ? field : { ...field, type: decodedType(field.type) }));
  return { ...type, fields };
}

export function byteOrderOf(type: CType | null): IntegerType['bigEndian'] {
  return type?.kind === 'integer' ? type.bigEndian : undefined;
}

/** The named members, those of anonymous structs and unions among them. */
function namedFields(record: RecordType, base = 0): CField[] {
  return record.fields.flatMap((field) => {
    const bitOffset = base + field.bitOffset;
    if (field.name !== '') return [{ ...field, bitOffset }];
    return field.type.kind === 'record' ? namedFields(field.type, bitOffset) : [];
  });
}

/** `unsigned long`, `u16`: the types that need no BTF. */
function builtInType(words: readonly string[]): CType | null {
  const text = words.join(' ');
  if (text === 'void') return VOID;
  if (text === 'bool') return BOOL;
  if (text === 'char') return integerType(1, true, 'char');
  const fixed = /^(?:__)?([us])(8|16|32|64)$/.exec(text);
  if (fixed !== null) return { ...integerType(Number(fixed[2]) / 8, fixed[1] === 's'), spelling: text };
  if (words.length === 0 || !words.every((word) => /^((un)?signed|char|short|int|long)$/.test(word))) return null;
  const size = words.includes('long') ? 8 : words.includes('short') ? 2 : words.includes('char') ? 1 : 4;
  return integerType(size, !words.includes('unsigned'));
}

const KINDS_BY_KEYWORD: ReadonlyMap<string, readonly Kind[]> = new Map([
  ['struct', [Kind.STRUCT]],
  ['union', [Kind.UNION]],
  ['enum', [Kind.ENUM, Kind.ENUM64]],
]);

/** An enumerator's name may be reused by unrelated enums. */
type EnumeratorIndex = ReadonlyMap<string, readonly { readonly value: bigint; readonly enumId: number }[]>;
const enumeratorIndexes = new WeakMap<Btf, EnumeratorIndex>();

/** Of one blob alone, so that the kernel's is built once for all modules. */
function enumeratorIndexOf(blob: Btf): EnumeratorIndex {
  let index = enumeratorIndexes.get(blob);
  if (index === undefined) {
    const built = new Map<string, { value: bigint; enumId: number }[]>();
    for (const enumId of [...blob.ownIds(Kind.ENUM), ...blob.ownIds(Kind.ENUM64)]) {
      for (const { name, value } of enumeratorsOf(blob, enumId)) {
        built.set(name, [...(built.get(name) ?? []), { value, enumId }]);
      }
    }
    index = built;
    enumeratorIndexes.set(blob, index);
  }
  return index;
}

/** `Op::Get`, `store::Op::Get`, or `store::Get` as an enum without `class` allows. */
function scopedEnumerators(blob: Btf, name: string): NonNullable<ReturnType<EnumeratorIndex['get']>> {
  const cut = name.lastIndexOf('::');
  const namesakes = cut < 0 ? [] : (enumeratorIndexOf(blob).get(name.slice(cut + 2)) ?? []);
  const within = (scopeOf: (enumName: string) => string) =>
    namesakes.filter(({ enumId }) => `::${scopeOf(blob.name(enumId))}`.endsWith(`::${name.slice(0, cut)}`));
  const ofEnum = within((enumName) => enumName);
  return ofEnum.length > 0 ? ofEnum : within((enumName) => enumName.split('::').slice(0, -1).join('::'));
}

/** The types of one image. */
export class TypeScope {
  private readonly types = new Map<number, CType>();
  private readonly definitions = new Map<string, CType[]>();
  private depth = 0;

  /** `outer` gives the kernel's scope to a module whose BTF does not build on the kernel's. */
  constructor(
    private readonly btf: Btf,
    private readonly outer: () => TypeScope | null = () => null,
  ) {}

  typeOf(id: number): CType {
    let type = this.types.get(id);
    if (type === undefined) {
      if (this.depth > MAX_TYPE_DEPTH) throw this.btf.error(id, `type ${id} contains itself`);
      this.depth++;
      try {
        type = this.read(id);
      } finally {
        this.depth--;
      }
      this.types.set(id, type);
    }
    return type;
  }

  /** The types that a cast's words may mean: more than one only if their layouts differ. */
  typesNamed(words: readonly string[]): CType[] {
    const builtIn = builtInType(words);
    if (builtIn !== null) return [builtIn];
    if (words.length === 1) return this.defined([Kind.TYPEDEF], words[0]);
    const kinds = KINDS_BY_KEYWORD.get(words[0]);
    return kinds === undefined || words.length !== 2 ? [] : this.defined(kinds, words[1]);
  }

  /** One for each different value that the name has, from the innermost BTF that knows it. */
  enumeratorsNamed(name: string): { readonly value: bigint; readonly type: CType }[] {
    for (const blob of this.btf.chain().reverse()) {
      const found = enumeratorIndexOf(blob).get(name) ?? scopedEnumerators(blob, name);
      if (found.length === 0) continue;
      const byValue = new Map(found.map(({ value, enumId }) => [value, enumId]));
      return [...byValue].map(([value, enumId]) => ({ value, type: this.typeOf(enumId) }));
    }
    return this.outer()?.enumeratorsNamed(name) ?? [];
  }

  *enumeratorNames(): Iterable<string> {
    for (const blob of this.btf.chain()) yield* enumeratorIndexOf(blob).keys();
    yield* this.outer()?.enumeratorNames() ?? [];
  }

  private defined(kinds: readonly Kind[], name: string): CType[] {
    const key = `${kinds[0]} ${name}`;
    let found = this.definitions.get(key);
    if (found === undefined) {
      const { btf } = this;
      const ids = btf.idsNamed(name).filter((id) => kinds.includes(btf.kind(id)) && !this.lacksMembers(id));
      // Deduplication can leave equal copies of a type, which are no ambiguity.
      const byLayout = new Map(ids.map((id) => this.typeOf(id)).map((type) => [layoutOf(type), type]));
      found = byLayout.size > 0 ? [...byLayout.values()] : (this.outer()?.defined(kinds, name) ?? []);
      this.definitions.set(key, found);
    }
    return found;
  }

  /** A declaration, or what an out-of-tree module's distilled base keeps of a kernel type: its name and size. */
  private lacksMembers(id: number): boolean {
    const { btf } = this;
    const kind = btf.kind(id);
    return kind === Kind.FWD || (kind !== Kind.TYPEDEF && btf.vlen(id) === 0 && btf.sizeOrType(id) > 0);
  }

  private read(typeId: number): CType {
    const { btf } = this;
    const id = underlying(btf, typeId);
    const shape = { spelling: spellType(btf, typeId), size: sizeOf(btf, id) };
    switch (btf.kind(id)) {
      case Kind.INT: {
        const order = this.isBigEndian(typeId, id) && ({ bigEndian: 'raw' } as const);
        return {
          ...shape,
          ...order,
          kind: 'integer',
          signed: isSigned(btf, id),
          role: this.roleOf(id, shape),
          enumerators: [],
        };
      }
      case Kind.ENUM:
      case Kind.ENUM64: {
        const found = this.lacksMembers(id) ? this.completions(id, 'enum') : [];
        if (found.length === 1) return { ...found[0], ...shape };
        const enumerators = enumeratorsOf(btf, id);
        return { ...shape, kind: 'integer', signed: isSigned(btf, id), role: 'number', enumerators };
      }
      case Kind.PTR:
        return { ...shape, kind: 'pointer', target: () => this.typeOf(btf.sizeOrType(id)) };
      case Kind.ARRAY:
        return { ...shape, kind: 'array', element: this.typeOf(btf.word(id, 3)), count: btf.word(id, 5) };
      case Kind.FLOAT:
        return { ...shape, kind: 'float' };
      case Kind.STRUCT:
      case Kind.UNION:
      case Kind.FWD:
        return { ...this.readRecord(id, shape), spelling: shape.spelling };
      case Kind.FUNC_PROTO:
        return { ...shape, kind: 'opaque', why: 'it is a function' };
      default:
        return { ...VOID, ...shape };
    }
  }

  private isBigEndian(typeId: number, integerId: number): boolean {
    const { btf } = this;
    for (let id = typeId; id !== integerId; id = btf.sizeOrType(id)) {
      if (btf.kind(id) === Kind.TYPEDEF && /^__be(16|32|64)$/.test(btf.name(id))) return true;
    }
    return false;
  }

  private roleOf(id: number, { spelling, size }: Shape): IntegerType['role'] {
    if ((this.btf.word(id, 3) >>> 24) & INT_BOOL) return 'bool';
    if (size === 1 && /^(const |volatile )*char$/.test(spelling)) return 'char';
    return spelling === 'const unsigned char' ? 'const-unsigned-char' : 'number';
  }

  private readRecord(id: number, shape: Shape): CType {
    const { btf } = this;
    if (this.lacksMembers(id)) {
      const isUnion = btf.kind(id) === Kind.UNION || (btf.kind(id) === Kind.FWD && btf.kindFlag(id));
      const found = this.completions(id, isUnion ? 'union' : 'struct');
      if (found.length === 1) return found[0];
      const why = found.length === 0 ? 'the BTF lacks its members' : `${found.length} different types have its name`;
      return { ...shape, kind: 'opaque', why, tag: btf.name(id) };
    }
    const fields = membersOf(btf, id).map(({ name, typeId, bitOffset, bitSize }): CField => {
      const type = this.typeOf(typeId);
      const integer = underlying(btf, typeId);
      if (btf.kindFlag(id) || btf.kind(integer) !== Kind.INT) return { name, type, bitOffset, bitSize };
      // Without the kind flag, a bitfield's width and place are in an integer type of its own.
      const encoding = btf.word(integer, 3);
      const bits = encoding & 0xff;
      return {
        name,
        type,
        bitOffset: bitOffset + ((encoding >>> 16) & 0xff),
        bitSize: bits < type.size * 8 ? bits : 0,
      };
    });
    return { ...shape, kind: 'record', tag: btf.name(id), fields };
  }

  private completions(id: number, keyword: string): CType[] {
    const size = sizeOf(this.btf, id);
    return this.typesNamed([keyword, this.btf.name(id)]).filter((type) => size === 0 || type.size === size);
  }
}

function layoutOf(type: CType): string {
  const parts =
    type.kind === 'record'
      ? namedFields(type).map(({ name, bitOffset, bitSize, type }) => [name, bitOffset, bitSize, type.spelling])
      : type.kind === 'integer'
        ? [type.signed, ...type.enumerators.map(({ name, value }) => `${name}=${value}`)]
        : [];
  return `${type.kind} ${type.size} ${parts.join(' ')}`;
}
