// C's view of BTF records: sizes, members, enumerators, prototypes and spelling.

import type { Btf } from './btf';
import { INT_SIGNED, Kind } from './kinds';

/** The longest chain of typedefs, qualifiers, pointers and arrays that is followed. The kernel allows 32. */
export const MAX_TYPE_DEPTH = 128;
const POINTER_SIZE = 8;
const MAX_SPELLING = 4096;
const TRANSPARENT = new Set([Kind.TYPEDEF, Kind.CONST, Kind.VOLATILE, Kind.RESTRICT, Kind.TYPE_TAG]);

export interface Member {
  /** Empty for an anonymous struct or union. */
  readonly name: string;
  readonly typeId: number;
  readonly bitOffset: number;
  /** 0 unless it is a bitfield. */
  readonly bitSize: number;
}

export interface Enumerator {
  readonly name: string;
  readonly value: bigint;
}

export interface Prototype {
  readonly returnTypeId: number;
  /** A variadic tail is a last parameter of type 0. */
  readonly params: readonly { readonly name: string; readonly typeId: number }[];
}

function tooDeep(btf: Btf, id: number): Error {
  return btf.error(id, `type ${id} is nested more than ${MAX_TYPE_DEPTH} deep, or refers to itself`);
}

/** Looks through typedefs, qualifiers and tags. */
export function underlying(btf: Btf, typeId: number): number {
  let id = typeId;
  for (let depth = 0; TRANSPARENT.has(btf.kind(id)); depth++) {
    if (depth > MAX_TYPE_DEPTH) throw tooDeep(btf, typeId);
    id = btf.sizeOrType(id);
  }
  return id;
}

/** In bytes; 0 for a type that has no size. */
export function sizeOf(btf: Btf, typeId: number, depth = 0): number {
  if (depth > MAX_TYPE_DEPTH) throw tooDeep(btf, typeId);
  const id = underlying(btf, typeId);
  switch (btf.kind(id)) {
    case Kind.PTR:
      return POINTER_SIZE;
    case Kind.ARRAY:
      return btf.word(id, 5) * sizeOf(btf, btf.word(id, 3), depth + 1);
    case Kind.INT:
    case Kind.FLOAT:
    case Kind.STRUCT:
    case Kind.UNION:
    case Kind.ENUM:
    case Kind.ENUM64:
      return btf.sizeOrType(id);
    default:
      return 0;
  }
}

export function isSigned(btf: Btf, typeId: number): boolean {
  const id = underlying(btf, typeId);
  const kind = btf.kind(id);
  // The pahole of older kernels, such as Debian 11's, does not mark `signed char`.
  if (kind === Kind.INT) return ((btf.word(id, 3) >>> 24) & INT_SIGNED) !== 0 || btf.name(id) === 'signed char';
  return (kind === Kind.ENUM || kind === Kind.ENUM64) && btf.kindFlag(id);
}

/** Of a STRUCT or UNION. */
export function membersOf(btf: Btf, id: number): Member[] {
  const record = btf.record(id);
  const hasBitfields = btf.kindFlag(id);
  const members: Member[] = [];
  for (let at = 3; at + 2 < record.length; at += 3) {
    const place = record[at + 2];
    members.push({
      name: btf.string(record[at]),
      typeId: record[at + 1],
      bitOffset: hasBitfields ? place & 0xffffff : place,
      bitSize: hasBitfields ? place >>> 24 : 0,
    });
  }
  return members;
}

/** Of an ENUM or ENUM64. */
export function enumeratorsOf(btf: Btf, id: number): Enumerator[] {
  const record = btf.record(id);
  const wide = btf.kind(id) === Kind.ENUM64;
  const signed = btf.kindFlag(id);
  const enumerators: Enumerator[] = [];
  for (let at = 3; at + 1 < record.length; at += wide ? 3 : 2) {
    const bits = BigInt(record[at + 1]) | (wide ? BigInt(record[at + 2]) << 32n : 0n);
    enumerators.push({ name: btf.string(record[at]), value: signed ? BigInt.asIntN(wide ? 64 : 32, bits) : bits });
  }
  return enumerators;
}

/** Of a FUNC or a FUNC_PROTO. */
export function prototypeOf(btf: Btf, id: number): Prototype {
  const protoId = btf.kind(id) === Kind.FUNC ? btf.sizeOrType(id) : id;
  if (btf.kind(protoId) !== Kind.FUNC_PROTO) throw btf.error(id, `type ${id} is not a function`);
  const record = btf.record(protoId);
  const params = [];
  for (let at = 3; at < record.length; at += 2) params.push({ name: btf.string(record[at]), typeId: record[at + 1] });
  return { returnTypeId: record[2], params };
}

/** The type as a C cast would spell it: `const char *`, `void (*)(int)`. */
export function spellType(btf: Btf, typeId: number): string {
  return spell(btf, typeId, '', 0);
}

function spell(btf: Btf, id: number, declarator: string, depth: number): string {
  if (depth > MAX_TYPE_DEPTH) throw tooDeep(btf, id);
  const kind = btf.kind(id);
  const inner = (target: number, around: string): string => spell(btf, target, around, depth + 1);
  const named = (text: string): string => (declarator === '' ? text : `${text} ${declarator}`);
  const grouped = declarator.startsWith('*') ? `(${declarator})` : declarator;
  switch (kind) {
    case Kind.VOID:
      return named('void');
    case Kind.PTR:
      return inner(btf.sizeOrType(id), `*${declarator}`);
    case Kind.ARRAY:
      return inner(btf.word(id, 3), `${grouped}[${btf.word(id, 5)}]`);
    case Kind.TYPE_TAG:
      return inner(btf.sizeOrType(id), declarator);
    case Kind.CONST:
    case Kind.VOLATILE:
    case Kind.RESTRICT: {
      const qualifier = Kind[kind].toLowerCase();
      const target = btf.sizeOrType(id);
      return btf.kind(target) === Kind.PTR
        ? inner(target, named(qualifier))
        : `${qualifier} ${inner(target, declarator)}`;
    }
    case Kind.FUNC_PROTO: {
      const { returnTypeId, params } = prototypeOf(btf, id);
      let list = '';
      for (const { typeId } of params) {
        list += (list === '' ? '' : ', ') + (typeId === 0 ? '...' : inner(typeId, ''));
        // Nested prototypes can double the text at each level.
        if (list.length > MAX_SPELLING) return named('(a very long prototype)');
      }
      return inner(returnTypeId, `${grouped}(${list || 'void'})`);
    }
    case Kind.STRUCT:
    case Kind.UNION:
    case Kind.ENUM:
    case Kind.ENUM64:
    case Kind.FWD:
      return named(`${keywordOf(btf, id)} ${btf.name(id) || '(anonymous)'}`);
    default:
      return named(btf.name(id));
  }
}

function keywordOf(btf: Btf, id: number): string {
  const kind = btf.kind(id);
  if (kind === Kind.ENUM || kind === Kind.ENUM64) return 'enum';
  return kind === Kind.UNION || (kind === Kind.FWD && btf.kindFlag(id)) ? 'union' : 'struct';
}
