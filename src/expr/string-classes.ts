// The strings of C++ and Rust, which keep a pointer and a length.

import { reach } from './access';
import type { CType } from './c-types';
import { describe, Misfit, type Operand, scalarOf, typeBehind, typeOf } from './operand';
import { bitsAt, choice, constant, load, operation, type Place, plus, type Term, UNKNOWN } from './term';

interface Characters {
  readonly address: Term;
  readonly length: Term;
}

const wordAt = (place: Place, index: number): Term => bitsAt(place, index * 64, 64, false);

function inWords(address: number, length: number): (place: Place) => Characters {
  return (place) => ({ address: wordAt(place, address), length: wordAt(place, length) });
}

/** libstdc++ before C++11 has the length in front of the characters. */
function shared(place: Place): Characters {
  return { address: wordAt(place, 0), length: load(plus(wordAt(place, 0), -24), 8) };
}

/** libc++ marks a long string in its lowest bit. A short one follows the byte that holds its length. */
function shortOrLong(place: Place): Characters {
  const isLong = bitsAt(place, 0, 1, false);
  return {
    address: choice(isLong, wordAt(place, 2), 'address' in place ? plus(place.address, 1) : UNKNOWN),
    length: choice(isLong, wordAt(place, 1), operation('shr', bitsAt(place, 0, 8, false), constant(1))),
  };
}

/** By each library's ABI and not by members, since clang only declares `std::string`. */
const CPP_CLASSES: readonly (readonly [RegExp, (place: Place) => Characters])[] = [
  [/^std::__cxx11::basic_string<char,.*, std::allocator<char> ?>$/, inWords(0, 1)],
  [/^std::__cxx11::basic_string<char,.*, std::pmr::polymorphic_allocator<char> ?>$/, inWords(1, 2)],
  [/^std::basic_string<char,.*, std::allocator<char> ?>$/, shared],
  [/^std::basic_string_view<char,[^:]*std::char_traits<char> ?>$/, inWords(1, 0)],
  [/^std::__1::basic_string<char,.*, std::__1::allocator<char> ?>$/, shortOrLong],
  [/^std::__1::basic_string_view<char,[^:]*std::__1::char_traits<char> ?>$/, inWords(0, 1)],
];
const ANY_CPP_STRING = /^std::(\w+::)?basic_string(_view)?(<.*>)?$/;

/** Rust fixes no layout, so these are the members that lead to the pointer and to the length. */
const RUST_CLASSES: readonly (readonly [RegExp, readonly string[], readonly string[]])[] = [
  [/^(&(mut )?(str|std::path::Path)|alloc::boxed::Box<str, [\w:]+>)$/, ['data_ptr'], ['length']],
  [/^alloc::string::String$/, ['vec', 'buf'], ['vec', 'len']],
];

/** Rust wraps a vector's pointer in structs whose names change from release to release. */
function wayToPointer(type: CType | null): string[] | null {
  if (type?.kind !== 'record') return type?.kind === 'pointer' ? [] : null;
  for (const field of type.fields) {
    const way = wayToPointer(field.type);
    if (way !== null) return [field.name, ...way];
  }
  return null;
}

function classNameOf(operand: Operand): string {
  const type = typeBehind(operand);
  return (type?.kind === 'record' || type?.kind === 'opaque' ? type.tag : undefined) ?? '';
}

function charactersOf(operand: Operand): Characters | null {
  const name = classNameOf(operand);
  const inCpp = CPP_CLASSES.find(([pattern]) => pattern.test(name));
  if (inCpp !== undefined) {
    const isItself = operand.kind === 'object' && operand.type.kind !== 'pointer';
    return inCpp[1](isItself ? operand.place : { address: scalarOf(operand).term });
  }
  const inRust = RUST_CLASSES.find(([pattern]) => pattern.test(name));
  if (inRust === undefined) return null;
  const holder = reach(operand, ...inRust[1]);
  return {
    address: scalarOf(reach(holder, ...(wayToPointer(typeOf(holder)) ?? []))).term,
    length: scalarOf(reach(operand, ...inRust[2])).term,
  };
}

/** The characters of such a string, or of one that is pointed or referred to. Any other operand stays as it is. */
export function asString(operand: Operand): Operand {
  const characters = charactersOf(operand);
  if (characters === null) return operand;
  const text = { ...characters, limit: Number.POSITIVE_INFINITY, counted: true };
  return { kind: 'text', text, start: operand.start, end: operand.end };
}

/** For `str()`, which would take a string class of an unknown layout for characters. */
export function asKnownString(operand: Operand): Operand {
  const string = asString(operand);
  if (!ANY_CPP_STRING.test(classNameOf(string))) return string;
  const advice = 'Give str() the members that hold its pointer and its length.';
  throw new Misfit(operand, `This is ${describe(operand)}, whose layout is not known.`, () => advice);
}
