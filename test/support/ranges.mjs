// Opens `.ranges` files, and compares what `locate` says of addresses with what llvm-symbolizer reads from the DWARF.

import { execFileSync } from 'node:child_process';
import { posix } from 'node:path';
import { diskFolder } from '../../dist/src/catalog/metadata-folder.js';
import { openGenerated, readBlob } from '../../dist/src/catalog/open-image.js';
import { openMetadata } from '../../dist/src/index/index.js';
import { requireCompanion } from '../../dist/src/sites/companion.js';
import { sourceNameOf } from '../../dist/src/sites/names.js';
import { RANGES } from '../../dist/src/sites/ranges-file/reader.js';
import { needPackages } from './index.mjs';

export function openRanges(directory, name) {
  const folder = diskFolder(directory);
  const image = openGenerated(folder, name, () => readBlob(folder, 'vmlinux.BTF', null));
  return { image, ranges: requireCompanion(image, RANGES, 'The test') };
}

export function everyPlace({ info }) {
  return info.sections.flatMap(({ name, address, size }) =>
    Array.from({ length: size }, (_, offset) => ({ section: name, address: address + BigInt(offset) })),
  );
}

/** Every byte of every section of code is as likely as any other. */
export function randomPlaces({ info }, count, seed) {
  const total = info.sections.reduce((sum, { size }) => sum + size, 0);
  let state = seed;
  return Array.from({ length: count }, () => {
    state = (state * 48271) % 0x7fffffff;
    let offset = Math.floor((state / 0x7fffffff) * total);
    let index = 0;
    while (offset >= info.sections[index].size) offset -= info.sections[index++].size;
    return { section: info.sections[index].name, address: info.sections[index].address + BigInt(offset) };
  });
}

function symbolize(elf, addresses) {
  needPackages(['llvm']);
  const words = [`--obj=${elf}`, '--inlines', '--functions=short', '--output-style=JSON'];
  const options = { input: `${addresses.join('\n')}\n`, encoding: 'utf8', maxBuffer: 1 << 30 };
  const lines = execFileSync('llvm-symbolizer', words, options).trimEnd().split('\n');
  return lines.map((text) =>
    JSON.parse(text).Symbol.map(({ FunctionName, FileName, Line }) => ({
      name: FunctionName,
      file: FileName,
      line: Line,
    })),
  );
}

/** A kernel's paths are relative to its source tree here, and LLVM's are not. */
function isSameLine(ours, theirs) {
  if ((ours.line ?? 0) !== theirs.line) return false;
  return theirs.line === 0 || `/${posix.normalize(theirs.file)}`.endsWith(posix.join('/', ours.file));
}

/** Ours are qualified and have no template arguments. Where DWARF has no function, LLVM names none and we the symbol. */
function isSameName({ name }, theirs, symbol) {
  if (theirs.name === '') return sourceNameOf(name) === sourceNameOf(symbol ?? '[unknown]');
  return [theirs.name, theirs.name.replace(/ ?<[^=].*>$/, '')].some((short) => `::${name}`.endsWith(`::${short}`));
}

/** Null where the two agree; else the kind of difference, which is `unexplained` unless it is a known and harmless one. */
function differenceOf({ frames, symbol }, theirs) {
  const ours = frames ?? [{ name: '[unknown]', file: null, line: null }];
  // GCC describes nothing in a function that it has made a copy of an identical one. Our chain is that of the twin.
  const isUndescribed = theirs.length === 1 && theirs[0].name === '';
  if (isUndescribed && ours.length > 1 && isSameName(ours.at(-1), theirs[0], symbol)) return 'folded copy';
  if (ours.length !== theirs.length) return 'unexplained';
  const hasSameLines = ours.every((frame, index) => isSameLine(frame, theirs[index]));
  if (hasSameLines && ours.every((frame, index) => isSameName(frame, theirs[index], symbol))) return null;
  // It never runs. The line table runs on over it, but LLVM reads that only within the unit's own ranges.
  if (theirs[0].name === '' && theirs[0].line === 0 && (symbol === null || symbol.startsWith('__pfx_')))
    return 'padding';
  // The assembler describes each of a function's names as a function.
  return hasSameLines && ours.length === 1 && ours[0].file?.endsWith('.S') ? 'assembly alias' : 'unexplained';
}

/** `inlined` counts the places whose chain has more than one function, and `differences` has texts by kind. */
export async function compareWithLlvm(elf, metadata, places) {
  const addresses = places.map(({ address }) => `0x${address.toString(16)}`);
  const locations = await (await openMetadata({ btf: metadata })).locate(addresses);
  const answers = symbolize(elf, addresses);
  const chain = (frames) => frames?.map(({ name, file, line }) => `${name} ${file}:${line}`).join(' < ');
  const differences = { unexplained: [] };
  let agreed = 0;
  locations.forEach((location, index) => {
    const kind = differenceOf(location, answers[index]);
    if (kind === null) agreed++;
    else {
      differences[kind] ??= [];
      differences[kind].push(
        `${location.query} ${location.symbol}: ${chain(location.frames)}; LLVM: ${chain(answers[index])}`,
      );
    }
  });
  return { agreed, inlined: answers.filter((frames) => frames.length > 1).length, differences };
}
