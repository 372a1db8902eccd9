// Prints BTF as `bpftool btf dump ... format raw` does, in text and in JSON, quirks included: scripts parse both.

import { printable } from '../base/text';
import type { Btf } from './btf';
import { dumpedLocation, hasKind, INVALID, signatureText } from './dump-locations';
import { ELEMENT_WORDS, FIXED_WORDS, INT_BOOL, INT_CHAR, INT_SIGNED, Kind } from './kinds';

export type DumpFormat = 'text' | 'json';

/** In the order of the JSON keys. */
type Fields = Record<string, string | number | bigint>;

/** A record's head or one of its elements. Without `text`, the text form is `key=value` for each field. */
interface Line {
  readonly fields: Fields;
  readonly text?: string;
}

const LINKAGES = ['static', 'global', 'extern'];
const ENCODINGS: Record<number, string> = {
  0: '(none)',
  [INT_SIGNED]: 'SIGNED',
  [INT_CHAR]: 'CHAR',
  [INT_BOOL]: 'BOOL',
};
const ELEMENT_KEYS: Partial<Record<Kind, string>> = {
  [Kind.STRUCT]: 'members',
  [Kind.UNION]: 'members',
  [Kind.ENUM]: 'values',
  [Kind.ENUM64]: 'values',
  [Kind.FUNC_PROTO]: 'params',
  [Kind.DATASEC]: 'vars',
  [Kind.LOC_PROTO]: 'params',
  [Kind.LOCSEC]: 'locs',
};

function kindName(kind: Kind): string {
  return kind === Kind.VOID ? 'UNKNOWN' : (Kind[kind] ?? 'UNKNOWN');
}

function nameAt(btf: Btf, offset: number): string {
  return offset === 0 ? '(anon)' : btf.string(offset);
}

function headOf(btf: Btf, id: number): Line {
  const [, , third, extra, indexType, count] = btf.record(id);
  const vlen = btf.vlen(id);
  switch (btf.kind(id)) {
    case Kind.INT: {
      const encoding = ENCODINGS[(extra >>> 24) & 0xf] ?? 'UNKN';
      return { fields: { size: third, bits_offset: (extra >>> 16) & 0xff, nr_bits: extra & 0xff, encoding } };
    }
    case Kind.PTR:
    case Kind.TYPEDEF:
    case Kind.VOLATILE:
    case Kind.CONST:
    case Kind.RESTRICT:
    case Kind.TYPE_TAG:
      return { fields: { type_id: third } };
    case Kind.ARRAY:
      return { fields: { type_id: extra, index_type_id: indexType, nr_elems: count } };
    case Kind.STRUCT:
    case Kind.UNION:
    case Kind.DATASEC:
      return { fields: { size: third, vlen } };
    case Kind.ENUM:
    case Kind.ENUM64:
      return { fields: { encoding: btf.kindFlag(id) ? 'SIGNED' : 'UNSIGNED', size: third, vlen } };
    case Kind.FWD:
      return { fields: { fwd_kind: btf.kindFlag(id) ? 'union' : 'struct' } };
    case Kind.FUNC:
      return { fields: { type_id: third, linkage: LINKAGES[vlen] ?? '(unknown)' } };
    case Kind.FUNC_PROTO:
      return { fields: { ret_type_id: third, vlen } };
    case Kind.VAR: {
      const linkage = LINKAGES[extra] ?? '(unknown)';
      return { fields: { type_id: third, linkage }, text: `type_id=${third}, linkage=${linkage}` };
    }
    case Kind.FLOAT:
      return { fields: { size: third } };
    case Kind.DECL_TAG:
      return { fields: { type_id: third, component_idx: extra | 0 } };
    case Kind.LOC_PARAM: {
      const values = dumpedLocation(btf, id);
      const text = `size=${third} flags=0x${extra.toString(16)} vlen=${vlen} values='${values}'`;
      return { fields: { size: third, flags: extra, vlen, values }, text };
    }
    case Kind.LOC_PROTO:
    case Kind.LOCSEC:
      return { fields: { vlen } };
    default:
      return { fields: {} };
  }
}

function enumerator(name: string, words: Uint32Array, signed: boolean): Line {
  if (words.length === 3) {
    const bits = BigInt(words[1]) | (BigInt(words[2]) << 32n);
    const val = signed ? BigInt.asIntN(64, bits) : bits;
    return { fields: { name, val }, text: `'${name}' val=${val}${signed ? 'LL' : 'ULL'}` };
  }
  // In JSON alone, bpftool widens an unsigned 32-bit value by its top bit.
  const val = signed ? words[1] | 0 : BigInt.asUintN(64, BigInt(words[1] | 0));
  return { fields: { name, val }, text: `'${name}' val=${signed ? val : words[1]}` };
}

function elementOf(btf: Btf, id: number, words: Uint32Array, signatures: Map<string, string>): Line {
  const [first, second, third] = words;
  switch (btf.kind(id)) {
    case Kind.STRUCT:
    case Kind.UNION: {
      const bits = btf.kindFlag(id) ? third >>> 24 : 0;
      const fields = {
        name: nameAt(btf, first),
        type_id: second,
        bits_offset: btf.kindFlag(id) ? third & 0xffffff : third,
      };
      return { fields: bits === 0 ? fields : { ...fields, bitfield_size: bits } };
    }
    case Kind.ENUM:
    case Kind.ENUM64:
      return enumerator(nameAt(btf, first), words, btf.kindFlag(id));
    case Kind.DATASEC: {
      const fields = { type_id: first, offset: second, size: third };
      if (first >= btf.endId) return { fields };
      return { fields, text: `${pairs(fields)} (${kindName(btf.kind(first))} '${nameAt(btf, btf.word(first, 0))}')` };
    }
    case Kind.LOC_PROTO: {
      const value = dumpedLocation(btf, first);
      return { fields: { type_id: first, value }, text: `type_id=${first} value='${value}'` };
    }
    case Kind.LOCSEC: {
      const key = `${first} ${second}`;
      const func = signatures.get(key) ?? signatureText(btf, first, second);
      signatures.set(key, func);
      const name = hasKind(btf, first, Kind.FUNC) ? nameAt(btf, btf.word(first, 0)) : INVALID;
      return {
        fields: { func_type_id: first, name, func, loc_proto_type_id: second, offset: third },
        text: `func='${func}' func_type_id=${first} loc_proto_type_id=${second} offset=${third}`,
      };
    }
    default:
      return { fields: { name: nameAt(btf, first), type_id: second } };
  }
}

function* elementsOf(btf: Btf, id: number): Iterable<Line> {
  const kind = btf.kind(id);
  if (ELEMENT_KEYS[kind] === undefined) return;
  const record = btf.record(id);
  const step = ELEMENT_WORDS[kind];
  const signatures = new Map<string, string>();
  for (let at = 3 + FIXED_WORDS[kind]; at < record.length; at += step) {
    yield elementOf(btf, id, record.subarray(at, at + step), signatures);
  }
}

function pairs(fields: Fields): string {
  return Object.entries(fields)
    .map(([key, value]) => (key === 'name' ? `'${value}'` : `${key}=${value}`))
    .join(' ');
}

/** By hand, since `JSON.stringify` cannot write a 64-bit number. */
function members(fields: Fields): string {
  return Object.entries(fields)
    .map(([key, value]) => `"${key}":${typeof value === 'string' ? JSON.stringify(value) : value}`)
    .join(',');
}

function* textOf(btf: Btf, id: number): Iterable<string> {
  const head = headOf(btf, id);
  const line = `[${id}] ${kindName(btf.kind(id))} '${nameAt(btf, btf.word(id, 0))}' ${head.text ?? pairs(head.fields)}`;
  yield `${printable(line.trimEnd())}\n`;
  for (const { fields, text } of elementsOf(btf, id)) yield `\t${printable(text ?? pairs(fields))}\n`;
}

function* jsonOf(btf: Btf, id: number): Iterable<string> {
  const kind = btf.kind(id);
  const head = { id, kind: kindName(kind), name: nameAt(btf, btf.word(id, 0)), ...headOf(btf, id).fields };
  const key = ELEMENT_KEYS[kind];
  yield `${id === btf.firstId ? '' : ','}{${members(head)}${key === undefined ? '' : `,"${key}":[`}`;
  let separator = '';
  for (const { fields } of elementsOf(btf, id)) {
    yield `${separator}{${members(fields)}}`;
    separator = ',';
  }
  yield key === undefined ? '}' : ']}';
}

/** The blob's own types, without its parents', in small pieces. */
export function* dumpBtf(btf: Btf, format: DumpFormat): Iterable<string> {
  if (format === 'json') yield '{"types":[';
  for (let id = btf.firstId; id < btf.endId; id++) yield* format === 'json' ? jsonOf(btf, id) : textOf(btf, id);
  if (format === 'json') yield ']}\n';
}
