// A C++ or Rust function as other tools print it: by its symbol, or with its parameter types.

import { InlinetraceError } from '../base/error';
import { someOf } from '../base/text';
import type { ImageMetadata, SourceFunction } from '../sites/model';
import { sourceNameOf } from '../sites/names';

export interface FoundFunction {
  readonly image: ImageMetadata;
  readonly found: SourceFunction;
}

const MANGLED = /^_[ZR]/;
/** One level of brackets inside the list is enough for a pointer to a function. */
const SIGNATURE = /^(.+?)\s*\(((?:[^()]|\([^()]*\))*)\)(?:\s*const)?$/;

export function isOtherSpelling(name: string): boolean {
  return MANGLED.test(name) || SIGNATURE.test(name);
}

function functionsNamed(names: (image: ImageMetadata) => string[], images: readonly ImageMetadata[]): FoundFunction[] {
  return images.flatMap((image) =>
    names(image).flatMap((name) => image.functionsNamed(name).map((found) => ({ image, found }))),
  );
}

/** A symbol holds each identifier after its length. Operators and closures have none, so the one before them serves. */
function mayBeIn(symbol: string, name: string): boolean {
  const last = name.split('::').findLast((part) => /^~?(?!operator\b)\w+$/.test(part));
  const identifier = last?.replace('~', '');
  return identifier === undefined || symbol.includes(`${identifier.length}${identifier}`);
}

function describe(candidates: readonly FoundFunction[]): string {
  const described = candidates.map((each) => `${each.found.key} (${parameterTypes(each).join(', ')})`);
  return someOf([...new Set(described)], 5);
}

function withSymbol(symbol: string, images: readonly ImageMetadata[]): FoundFunction[] {
  const near = functionsNamed((image) => [...image.functionNames()].filter((name) => mayBeIn(symbol, name)), images);
  const owners = near.filter(({ image, found }) =>
    image.sitesOf(found).some(({ kind, host }) => kind === 'outline' && sourceNameOf(host?.symbol ?? '') === symbol),
  );
  if (owners.length > 0) return owners;
  throw new InlinetraceError(
    'not-found',
    `No function has the symbol ${symbol}. One that is inlined everywhere has none: give its name` +
      (near.length > 0 ? `, such as ${describe(near)}.` : '.'),
  );
}

function parameterTypes({ image, found }: FoundFunction): string[] {
  const params = image.sitesOf(found).at(0)?.params ?? [];
  return params.filter(({ name }) => name !== 'this').map(({ type }) => type);
}

/** The metadata spells types as C does: with `struct`, and a reference as a pointer. */
function comparable(types: string): string {
  return types
    .replace(/\b(?:struct|class|union|enum|const)\b|\w+::|^void$/g, '')
    .replace(/\b(long|short) (?:(unsigned) )?int\b/g, '$2 $1')
    .replace(/&+/g, '*')
    .replace(/\s/g, '');
}

function withSignature(name: string, types: string, images: readonly ImageMetadata[]): FoundFunction[] {
  const overloads = functionsNamed(() => [name], images);
  const fitting = overloads.filter((each) => comparable(parameterTypes(each).join()) === comparable(types));
  if (fitting.length > 0 || overloads.length === 0) return fitting;
  throw new InlinetraceError(
    'not-found',
    `No ${name} has the parameters (${types}), as its source spells them. Give its name and place: ${describe(overloads)}.`,
  );
}

/** Throws if it can say more than that nothing matches. */
export function functionsSpelled(text: string, images: readonly ImageMetadata[]): FoundFunction[] {
  const [, name, types] = SIGNATURE.exec(text) ?? [];
  return name === undefined ? withSymbol(text, images) : withSignature(name, types, images);
}
