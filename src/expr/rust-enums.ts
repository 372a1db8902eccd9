// Rust's enums with fields: which variant a value is, and which of its bytes mean something.

import type { Enumerator } from '../btf/types';
import { TAG_MEMBER, VARIANTS_MEMBER } from '../btf/variants';
import type { CField, CType } from './c-types';
import { bitsAt, choice, constant, operation, type Place, type Term, UNKNOWN } from './term';

export interface RustEnum {
  readonly tag: CField | null;
  /** `value` is null for the one that every other value of the tag stands for. */
  readonly variants: readonly { readonly name: string; readonly type: CType; readonly value: bigint | null }[];
}

export function rustEnumOf(type: CType | null): RustEnum | null {
  if (type?.kind !== 'record') return null;
  const [union, tag] = [VARIANTS_MEMBER, TAG_MEMBER].map((member) => type.fields.find(({ name }) => name === member));
  if (union?.type.kind !== 'record') return null;
  const values = new Map(
    tag?.type.kind === 'integer' ? tag.type.enumerators.map(({ name, value }) => [name, value]) : [],
  );
  return {
    tag: tag ?? null,
    variants: union.type.fields.map(({ name, type }) => ({ name, type, value: values.get(name) ?? null })),
  };
}

/** What `termOf` gives for the variant that lies at the place. Unknown if the tag names none. */
export function byVariant({ tag, variants }: RustEnum, place: Place, termOf: (index: number) => Term): Term {
  const found = tag === null ? UNKNOWN : bitsAt(place, tag.bitOffset, tag.type.size * 8, false);
  const other = variants.findIndex(({ value }) => value === null);
  return variants.reduce(
    (rest, { value }, index) =>
      value === null ? rest : choice(operation('eq', found, constant(value)), termOf(index), rest),
    other < 0 ? UNKNOWN : termOf(other),
  );
}

/** `Option::Some`, for the type that `asVariant` gave. */
export function variantNamed(type: CType, path: string): Enumerator | undefined {
  const cut = path.lastIndexOf('::');
  const isOwn = cut > 0 && `::${type.spelling.replace(/^struct |<.*/g, '')}`.endsWith(`::${path.slice(0, cut)}`);
  return isOwn && type.kind === 'integer'
    ? type.enumerators.find(({ name }) => name === path.slice(cut + 2))
    : undefined;
}

/** The place of one variant's fields, which is unknown while the value is another. */
export function variantPlace(shape: RustEnum, place: Place, wanted: number): Place {
  const isIt = byVariant(shape, place, (index) => constant(Number(index === wanted)));
  const guarded = (term: Term): Term => choice(isIt, term, UNKNOWN);
  return 'address' in place
    ? { address: guarded(place.address) }
    : { low: guarded(place.low), high: guarded(place.high) };
}

/** A bit for each bit of the type that belongs to a field, and not to padding. */
function usedBits(type: CType, bitOffset: number): bigint {
  if (type.kind === 'opaque') return 0n;
  if (type.kind !== 'record') return ((1n << BigInt(type.size * 8)) - 1n) << BigInt(bitOffset);
  return type.fields.reduce((bits, field) => bits | usedBits(field.type, bitOffset + field.bitOffset), 0n);
}

/** Clears what the variant does not use of each word. Those bytes are junk, and would make a new group of each `None`. */
export function withoutJunk(shape: RustEnum, place: Place, words: readonly Term[]): Term[] {
  const tagBits = shape.tag === null ? 0n : usedBits(shape.tag.type, shape.tag.bitOffset);
  const masks = shape.variants.map(({ type }) => tagBits | usedBits(type, 0));
  const maskOf = (word: number): Term =>
    byVariant(shape, place, (index) => constant(masks[index] >> BigInt(word * 64)));
  return words.map((word, index) => operation('and', word, maskOf(index)));
}
