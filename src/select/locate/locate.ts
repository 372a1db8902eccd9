// From a place as users write it to its inline chain. `locate --json` prints these records as they are.

import { hex } from '../../base/text';
import { requireCompanion } from '../../sites/companion';
import type { ImageMetadata, Note } from '../../sites/model';
import { type CodeHost, type CodePlace, type CodeRanges, framesOfRow, placeOfAddress } from '../../sites/ranges';
import { RANGES } from '../../sites/ranges-file/reader';
import type { Where } from './where';

export interface SourceFrame {
  readonly name: string;
  readonly file: string | null;
  readonly line: number | null;
}

export interface FoundPlace {
  readonly module: string;
  readonly section: string;
  /** The link-time address in hex; in a module, the offset into `section`. */
  readonly address: string;
  readonly symbol: string | null;
  readonly offset: number | null;
  /** Innermost first. */
  readonly frames: readonly SourceFrame[];
}

/** With no single answer, the place's fields are null and `problem` says why. */
export type LocatedQuery = { readonly [Field in keyof FoundPlace]: FoundPlace[Field] | null } & {
  readonly query: string;
  readonly problem: Note | null;
  /** The answers for each of several symbols of that name. */
  readonly candidates?: readonly FoundPlace[];
};

export function unlocated({ query }: Where, code: string, text: string): LocatedQuery {
  const nowhere = { module: null, section: null, address: null, symbol: null, offset: null, frames: null };
  return { query, ...nowhere, problem: { code, text } };
}

function rangesOfImage(image: ImageMetadata): CodeRanges {
  return requireCompanion(image, RANGES, 'locate');
}

/** Null where the image has neither a symbol nor a line. `named` is the symbol that was asked for. */
function describe(
  image: ImageMetadata,
  place: CodePlace,
  isReturn: boolean,
  named: CodeHost | null,
): FoundPlace | null {
  const { section, address } = place;
  const found = rangesOfImage(image).locate({ section, address: address - BigInt(isReturn) });
  const { row } = found;
  const host = named ?? found.host;
  if (host === null && row === null) return null;
  const frames = row?.instance
    ? framesOfRow(row, 'dwarf').map(({ function: { name }, file, line }) => ({ name, file, line }))
    : [{ name: host?.symbol ?? '[unknown]', file: row?.file ?? null, line: row?.line ?? null }];
  const offset = host && Number(address - host.address);
  return { module: image.info.name, section, address: hex(address), symbol: host?.symbol ?? null, offset, frames };
}

function locateAddress(where: Where, image: ImageMetadata): LocatedQuery {
  const { info } = image;
  const place =
    info.kind === 'module' ? { section: '.text', address: where.offset } : placeOfAddress(info, where.offset);
  rangesOfImage(image);
  const found = place && describe(image, place, where.isReturn, null);
  if (found !== null) return { query: where.query, ...found, problem: null };
  const remedy = 'Give a link-time address, or SYMBOL+OFFSET: an address of running code is shifted.';
  return unlocated(where, 'no-code', `${info.name} has no code at ${hex(where.offset)}. ${remedy}`);
}

/** The kernel prints the distance to the next symbol. After a section's last, that depends on what was loaded next. */
function hasSize({ size, extent }: CodeHost, printed: bigint): boolean {
  return extent === null ? printed >= size : printed === BigInt(extent) || printed === BigInt(size);
}

function locateSymbol(where: Where, symbol: string, images: Iterable<ImageMetadata>, scope: string): LocatedQuery {
  const named: { image: ImageMetadata; host: CodeHost }[] = [];
  for (const image of images)
    named.push(
      ...rangesOfImage(image)
        .hostsNamed(symbol)
        .map((host) => ({ image, host })),
    );
  if (named.length === 0) {
    const isInlined = [...images].some((image) => image.functionsNamed(symbol).length > 0);
    const hint = isInlined
      ? ` It is a function that has only inlined or renamed copies: see inlinetrace list -v ${symbol}.`
      : '';
    return unlocated(where, 'no-symbol', `There is no symbol ${symbol} in ${scope}.${hint}`);
  }
  const { size, offset, isReturn } = where;
  const sizes = [...new Set(named.map(({ host }) => hex(host.extent ?? host.size)))].join(' or ');
  const sized = named.filter(({ host }) => size === null || hasSize(host, size));
  if (sized.length === 0) {
    const text = `${symbol} has ${sizes} bytes in the metadata, not ${hex(size ?? 0)}: this is from another build.`;
    return unlocated(where, 'other-build', text);
  }
  const candidates = sized.flatMap(({ image, host }) => {
    if (offset - BigInt(isReturn) >= Math.max(host.size, host.extent ?? 0)) return [];
    return describe(image, { section: host.section, address: host.address + offset }, isReturn, host) ?? [];
  });
  if (candidates.length === 0) {
    const text = `${symbol} has only ${sizes} bytes in the metadata: the offset is wrong, or from another build.`;
    return unlocated(where, 'other-build', text);
  }
  if (candidates.length === 1) return { query: where.query, ...candidates[0], problem: null };
  const text = `${candidates.length} symbols named ${symbol} fit, and nothing tells which is meant.`;
  const ambiguous = { ...unlocated(where, 'ambiguous', text), candidates };
  // Copies of a header's function are often alike.
  const isAlike = new Set(candidates.map(({ frames }) => JSON.stringify(frames))).size === 1;
  return isAlike ? { ...ambiguous, frames: candidates[0].frames, problem: null } : ambiguous;
}

/** An address is looked for in the first image. `scope` names the images in a message. */
export function locateIn(where: Where, images: readonly ImageMetadata[], scope: string): LocatedQuery {
  if (where.symbol !== null) return locateSymbol(where, where.symbol, images, scope);
  return images.length > 0
    ? locateAddress(where, images[0])
    : unlocated(where, 'no-code', `There is no metadata for ${scope}.`);
}
