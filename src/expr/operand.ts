// What a part of an expression stands for, and C's rules for turning one kind of operand into another.

import { nearNames } from '../base/near-names';
import { byteOrderOf, type CType, INT, type IntegerType, integerType, pointerTo, UNSIGNED_LONG } from './c-types';
import type { PathWalk } from './path-walk';
import { bitsAt, constant, extend, operation, type Place, swapped, type Term, type Text, UNKNOWN } from './term';
import type { SourceSpan } from './tokens';

export type Operand = SourceSpan &
  (
    | { readonly kind: 'object'; readonly type: CType; readonly place: Place }
    /** The term is already extended to 64 bits by its type's sign. `bitSize` is set for a bitfield. */
    | { readonly kind: 'value'; readonly type: CType; readonly term: Term; readonly bitSize?: number }
    | { readonly kind: 'text'; readonly text: Text }
    /** One of some quoted strings, which the term picks by its index. */
    | { readonly kind: 'label'; readonly labels: readonly Buffer[]; readonly term: Term }
    /** An IP address: its size in bytes, then those bytes in two words. */
    | { readonly kind: 'ip'; readonly words: readonly Term[] }
    | { readonly kind: 'path'; readonly walk: PathWalk }
    | { readonly kind: 'literal'; readonly bytes: Buffer }
  );

/**
 * An expression does not suit one function's types. That is a mistake only if it suits no selected function, so the
 * advice, which may search every name, is put off until then.
 */
export class Misfit {
  constructor(
    readonly span: SourceSpan,
    readonly problem: string,
    readonly advice: () => string = () => '',
  ) {}
}

/** Another selected function has the parameter, so this is never the mistake to report. */
export class MissingParameter extends Misfit {}

const MAX_LISTED_NAMES = 300;

/** "Did you mean len? Its members: next, prev, len." */
export function listNames(
  wanted: string,
  heading: string,
  names: readonly string[],
  others: Iterable<string> = [],
): string {
  // A listed name may have its type after it, which is not for the user to type.
  const bare = [...names, ...others].map((name) => name.split(' (')[0]);
  const near = nearNames(wanted, [...new Set(bare)]).slice(0, 3);
  const rest = names.length - MAX_LISTED_NAMES;
  const list = `${heading}: ${names.slice(0, MAX_LISTED_NAMES).join(', ') || 'none'}${rest > 0 ? ` and ${rest} more` : ''}.`;
  return near.length === 0 ? list : `Did you mean ${near.join(' or ')}?\n${list}`;
}

export function valueAt({ start, end }: SourceSpan, type: CType, term: Term): Operand {
  return { kind: 'value', type, term, start, end };
}

export function typeOf(operand: Operand): CType | null {
  return 'type' in operand ? operand.type : null;
}

/** Its own type or, for a pointer, that of what it points to. */
export function typeBehind(operand: Operand): CType | null {
  const own = typeOf(operand);
  return own?.kind === 'pointer' ? own.target() : own;
}

export function describe(operand: Operand): string {
  if (operand.kind === 'path') return 'a path, which can only be shown';
  if (operand.kind === 'ip') return 'an IP address';
  return 'type' in operand ? `of type ${operand.type.spelling}` : 'a string';
}

export function isWide(operand: Operand): boolean {
  return operand.kind === 'object' && operand.type.kind === 'integer' && operand.type.size === 16;
}

export interface Scalar {
  readonly type: CType;
  readonly term: Term;
}

/** An integer of up to 64 bits or a pointer, which is what an array decays to. */
export function scalarOf(operand: Operand): Scalar {
  if (operand.kind === 'value') return operand;
  if (operand.kind === 'object') {
    const { type, place } = operand;
    if (type.kind === 'array')
      return { type: pointerTo(type.element), term: 'address' in place ? place.address : UNKNOWN };
    if (type.kind === 'pointer' || (type.kind === 'integer' && type.size <= 8)) {
      const term = bitsAt(place, 0, type.size * 8, type.kind === 'integer' && type.signed);
      return { type, term: byteOrderOf(type) === 'decoded' ? swapped(term, type.size) : term };
    }
  }
  const advice = isWide(operand)
    ? 'A 128-bit value can be shown and compared; for more, cast it to (u64).'
    : typeOf(operand)?.kind === 'record'
      ? 'Pick one of its members.'
      : typeOf(operand) === null && operand.kind !== 'path'
        ? 'A string can be shown, or compared with a quoted one by == and !=.'
        : '';
  throw new Misfit(operand, `An integer or a pointer is needed here, and this is ${describe(operand)}.`, () => advice);
}

export interface Integer {
  readonly type: IntegerType;
  readonly term: Term;
}

/** After C's integer promotions. A pointer counts as an unsigned long. */
export function promoted(operand: Operand): Integer {
  const { type, term } = scalarOf(operand);
  if (type.kind !== 'integer') return { type: UNSIGNED_LONG, term };
  const bits = (operand.kind === 'value' ? operand.bitSize : undefined) ?? type.size * 8;
  return { type: bits < 32 ? INT : integerType(bits === 32 ? 4 : type.size, type.signed), term };
}

/** The type that C's usual arithmetic conversions bring two promoted operands to. */
export function commonType(left: IntegerType, right: IntegerType): IntegerType {
  if (left.size !== right.size) return left.size > right.size ? left : right;
  return left.signed ? right : left;
}

export function converted({ type, term }: Integer, to: IntegerType): Term {
  const holdsEveryValue = type.signed === to.signed ? to.size >= type.size : to.signed && to.size > type.size;
  return holdsEveryValue ? term : extend(term, to.size * 8, to.signed);
}

/** As a 128-bit integer. */
export function wideOf(operand: Operand): { readonly low: Term; readonly high: Term; readonly signed: boolean } {
  if (operand.kind === 'object' && operand.type.kind === 'integer' && isWide(operand)) {
    const { place, type } = operand;
    return { low: bitsAt(place, 0, 64, false), high: bitsAt(place, 64, 64, false), signed: type.signed };
  }
  const { type, term } = promoted(operand);
  return { low: term, high: type.signed ? operation('sar', term, constant(63)) : constant(0), signed: true };
}

const TRUTH_OPERATORS = new Set(['eq', 'ne', 'lt', 'le', 'gt', 'ge', 'below', 'above', 'both', 'either']);

/** 0, 1 or unknown. */
export function truthOf(operand: Operand): Term {
  const { low, high } = wideOf(operand);
  const term = isWide(operand) ? operation('or', low, high) : low;
  const isTruth = term.kind === 'text-equals' || (term.kind === 'operation' && TRUTH_OPERATORS.has(term.operator));
  return isTruth ? term : operation('ne', term, constant(0));
}

export function negated(truth: Term): Term {
  return operation('eq', truth, constant(0));
}

/** Null unless the operand is a string by its type; with `anyBytes`, any pointer or array in memory will do. */
export function textOf(operand: Operand, anyBytes: boolean): Text | null {
  if (operand.kind === 'text') return operand.text;
  const type = typeOf(operand);
  if (type?.kind !== 'pointer' && type?.kind !== 'array') return null;
  const element = type.kind === 'array' ? type.element : type.target();
  const role = element.kind === 'integer' ? element.role : null;
  // The kernel's file names are `const unsigned char *`; an array of them is more often a hardware address.
  if (!anyBytes && role !== 'char' && !(role === 'const-unsigned-char' && type.kind === 'pointer')) return null;
  const limit = type.kind === 'array' && type.size > 0 ? type.size : Number.POSITIVE_INFINITY;
  return { address: scalarOf(operand).term, limit, length: null };
}
