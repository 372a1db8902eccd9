// What to fetch in order to show an operand, and how to show it.

import { asVariant } from './access';
import type { CType } from './c-types';
import { formatCharacters, formatIp, formatText, formatValue, type ValueStyle } from './format';
import { describe, Misfit, type Operand, promoted, scalarOf, textOf, typeOf } from './operand';
import { formatPath, type PathWalk } from './path-walk';
import { rustEnumOf, withoutJunk } from './rust-enums';
import { asString } from './string-classes';
import { bitsAt, constant, exactLength, operation, type Term, type Text, UNKNOWN } from './term';

/** The largest struct or array that is shown whole. */
export const MAX_OBJECT_BYTES = 128;
/** Clearing a Rust enum's junk takes instructions for each variant and word. Past this many, equal values merge when read. */
const MOST_CLEARED = 64;

export type Fetch =
  | { readonly kind: 'words'; readonly words: readonly Term[] }
  | { readonly kind: 'bytes'; readonly address: Term; readonly size: number }
  | { readonly kind: 'text'; readonly text: Text }
  | { readonly kind: 'path'; readonly walk: PathWalk }
  /** At the exit of a timed call: what the entry has fetched. */
  | { readonly kind: 'kept'; readonly index: number };

export interface Reading {
  readonly fetch: Fetch;
  readonly type: string;
  readonly show: (bytes: Buffer, style: ValueStyle) => string;
}

export const NO_READING: Reading = { fetch: { kind: 'words', words: [UNKNOWN] }, type: '', show: () => '' };

/** Whether it is certain, before any hit, that the value cannot be had. */
export function isUnavailable(fetch: Fetch): boolean {
  if (fetch.kind === 'words') return fetch.words.some(({ kind }) => kind === 'unknown');
  if (fetch.kind === 'kept') return false;
  if (fetch.kind === 'path') return fetch.walk.dentry.kind === 'unknown' || fetch.walk.mount.kind === 'unknown';
  if (fetch.kind === 'bytes') return fetch.address.kind === 'unknown';
  return fetch.text !== 'comm' && (fetch.text.address.kind === 'unknown' || fetch.text.length?.kind === 'unknown');
}

function typed(type: CType, fetch: Fetch): Reading {
  return { fetch, type: type.spelling, show: (bytes, style) => formatValue(type, bytes, style) };
}

/** A counted text's cell starts with its length. */
function showCounted(cell: Buffer, { quoted }: ValueStyle): string {
  return formatCharacters(cell.subarray(8, 8 + Number(cell.readBigUInt64LE(0))), quoted);
}

export function readingOf(given: Operand): Reading {
  const isTooLarge = (typeOf(given)?.size ?? 0) > MAX_OBJECT_BYTES;
  const operand = isTooLarge ? asVariant(given) : asString(given);
  if (operand.kind === 'literal')
    throw new Misfit(operand, 'A quoted string can only be compared with another string.');
  if (operand.kind === 'label') {
    const { labels, term } = operand;
    const show: Reading['show'] = (bytes, { quoted }) => formatText(labels[bytes.readUInt32LE(0)], quoted);
    return { fetch: { kind: 'words', words: [term] }, type: 'char *', show };
  }
  if (operand.kind === 'ip') {
    const show: Reading['show'] = (bytes) => formatIp(bytes.subarray(8, 8 + bytes[0]));
    return { fetch: { kind: 'words', words: operand.words }, type: 'char *', show };
  }
  if (operand.kind === 'path') {
    const show: Reading['show'] = (bytes, { quoted }) => formatPath(bytes, quoted);
    return { fetch: { kind: 'path', walk: operand.walk }, type: 'char *', show };
  }
  const inRegisters = operand.kind === 'object' && operand.type.kind === 'array' && !('address' in operand.place);
  const text = inRegisters ? null : textOf(operand, false);
  if (text !== null) {
    const type = typeOf(given)?.spelling ?? 'char *';
    if (exactLength(text) !== null) return { fetch: { kind: 'text', text }, type, show: showCounted };
    return { fetch: { kind: 'text', text }, type, show: (bytes, { quoted }) => formatText(bytes, quoted) };
  }
  if (
    operand.kind !== 'object' ||
    operand.type.kind === 'pointer' ||
    (operand.type.kind === 'integer' && operand.type.size <= 8)
  ) {
    const { type, term } = scalarOf(operand);
    // The term of a decoded number has been swapped already.
    const reading = typed(type.kind === 'integer' ? { ...type, bigEndian: 'raw' } : type, {
      kind: 'words',
      words: [term],
    });
    if (operand.kind === 'object' || type.kind === 'pointer') return reading;
    // The result of arithmetic or of a cast is a number, whatever it looks like.
    return { ...reading, show: (bytes, style) => reading.show(bytes, { ...style, nameAddress: () => null }) };
  }
  const { type, place } = operand;
  if (type.size > MAX_OBJECT_BYTES || (type.size === 0 && type.kind !== 'record')) {
    const size = type.size === 0 ? 'whose size is not known' : `which has more than ${MAX_OBJECT_BYTES} bytes`;
    throw new Misfit(operand, `This is ${describe(operand)}, ${size}.`, () => 'Pick a part of it.');
  }
  const rustEnum = rustEnumOf(type);
  const isCleared = rustEnum !== null && rustEnum.variants.length * Math.ceil(type.size / 8) <= MOST_CLEARED;
  if ('address' in place && type.size > 0 && !isCleared)
    return typed(type, { kind: 'bytes', address: place.address, size: type.size });
  const words = Array.from({ length: Math.ceil(type.size / 8) }, (_, index) =>
    bitsAt(place, index * 64, Math.min(type.size - index * 8, 8) * 8, false),
  );
  return typed(type, { kind: 'words', words: isCleared ? withoutJunk(rustEnum, place, words) : words });
}

/** The value rounded towards 0 to a power of two, which names its bucket. It shows as a plain decimal. */
export function bucketReadingOf(operand: Operand): Reading {
  if (typeOf(operand)?.kind !== 'integer') {
    throw new Misfit(
      operand,
      `A histogram needs an integer, and this is ${describe(operand)}.`,
      () => 'Group by it with --by.',
    );
  }
  const { type, term } = promoted(operand);
  return {
    fetch: { kind: 'words', words: [operation('floor-power', term, constant(Number(type.signed)))] },
    type: type.spelling,
    show: (bytes) => String(type.signed ? bytes.readBigInt64LE(0) : bytes.readBigUInt64LE(0)),
  };
}

/** The inclusive bounds of the bucket that a `bucketReadingOf` value names. */
export function bucketBounds(shown: string): { readonly low: string; readonly high: string } {
  const power = BigInt(shown);
  if (power >= 0n) return { low: shown, high: String(power === 0n ? 0n : power * 2n - 1n) };
  return { low: BigInt.asIntN(64, power * 2n) === power * 2n ? String(power * 2n + 1n) : shown, high: shown };
}
