// What the names of symbols say: which are clones, tails, variants or thunks of one function, and which are several.

import { withoutTemplateArguments } from '../../src/dwarf/qualified-names';
import type { FunctionSymbol } from '../image/function-symbols';

/** Itanium C++ ABI 5.1.4.3. 4 is GCC's, for the code that the other variants share. */
const VARIANT_CODE = /(?<=CI?|D)[0-4](?=[EIB])/g;
/** 5.1.4.2: one adjustment of `this`, or a second for a covariant result, and then the function. */
const THUNK = /^_ZT(?:c(?:hn?\d+_|vn?\d+_n?\d+_))?(?:hn?\d+_|vn?\d+_n?\d+_)(.+)/;
const TAIL = /\.(part|cold)(\.|$)/;

export function namesOf(symbol: FunctionSymbol): string[] {
  return [symbol.name, ...symbol.aliases];
}

/** Without the suffix of a clone or a version. Rust's older mangling has dots of its own, and ends in a hash. */
export function symbolStem(name: string): string {
  return /^_ZN.*17h[0-9a-f]{16}E/.exec(name)?.[0] ?? name.replace(/[.@].*/, '');
}

export function isTailName(name: string): boolean {
  return TAIL.test(name);
}

/** Equal for all variants and clones of one function. */
export function familyOf(name: string): string {
  const stem = symbolStem(name);
  return stem.startsWith('_Z') ? stem.replace(VARIANT_CODE, '*') : stem;
}

/** The digit in C1 or D0; -1 for any other name. A variant calls only those with higher numbers. */
export function variantNumber(name: string): number {
  return Number(name.match(VARIANT_CODE)?.[0] ?? -1);
}

/** The function that a thunk leads to; null for any other name. */
export function thunkTarget(name: string): string | null {
  const encoding = THUNK.exec(name)?.[1];
  return encoding === undefined ? null : `_Z${symbolStem(encoding)}`;
}

/** Whether its names may be those of different functions. */
export function isSharedSymbol(symbol: FunctionSymbol | null): symbol is FunctionSymbol {
  return symbol?.hasAliases === true && new Set(namesOf(symbol).map(familyOf)).size > 1;
}

const RUST_ESCAPES: Readonly<Record<string, string>> = { LT: '<', GT: '>', RF: '&', BP: '*', LP: '(', RP: ')', C: ',' };

function identifiersIn(text: string): string[] | null {
  const identifier = /(?:s[0-9a-zA-Z]*_)?(\d+)/y;
  const names: string[] = [];
  while (identifier.lastIndex < text.length) {
    const length = Number(identifier.exec(text)?.[1] ?? Number.NaN);
    if (Number.isNaN(length)) return null;
    names.push(text.slice(identifier.lastIndex, identifier.lastIndex + length));
    identifier.lastIndex += length;
  }
  return names;
}

/** The path in a Rust symbol, without generic arguments. A v0 symbol that is more than a plain path stays as it is. */
export function rustPath(symbol: string): string {
  const mangled = /^_ZN(.*)17h[0-9a-f]{16}E/.exec(symbol) ?? /^_R(?:N[a-z])+C(.*)/.exec(symbolStem(symbol));
  const names = mangled && identifiersIn(mangled[1]);
  if (names === null) return symbol;
  const path = names
    .map((name) => name.replace(/^_\$/, '$').replaceAll('..', '::'))
    .join('::')
    .replace(/\$(?:u([0-9a-f]{2})|([A-Z]+))\$/g, (whole, code: string | undefined, letters: string) =>
      code === undefined ? (RUST_ESCAPES[letters] ?? whole) : String.fromCharCode(Number.parseInt(code, 16)),
    );
  return withoutTemplateArguments(path.replace(/^<(.+?) as .+>(?=::)/, '$1'));
}
