// Compares what a `.ranges` file says of addresses with what llvm-symbolizer reads from the DWARF.

import { execFileSync } from 'node:child_process';
import { posix } from 'node:path';
import { diskFolder } from '../../dist/src/catalog/metadata-folder.js';
import { openGenerated, readBlob } from '../../dist/src/catalog/open-image.js';
import { requireCompanion } from '../../dist/src/sites/companion.js';
import { sourceNameOf } from '../../dist/src/sites/names.js';
import { framesOfRow } from '../../dist/src/sites/ranges.js';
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

/** Every byte of every section of code is as likely as any other. `random` gives numbers from 0 to 1. */
export function randomPlaces({ info }, count, random) {
  const total = info.sections.reduce((sum, { size }) => sum + size, 0);
  return Array.from({ length: count }, () => {
    let offset = Math.floor(random() * total);
    let index = 0;
    while (offset >= info.sections[index].size) offset -= info.sections[index++].size;
    return { section: info.sections[index].name, address: info.sections[index].address + BigInt(offset) };
  });
}

function symbolize(elf, places) {
  needPackages(['llvm']);
  const input = places.map(({ address }) => `0x${address.toString(16)}\n`).join('');
  const words = [`--obj=${elf}`, '--inlines', '--functions=short', '--output-style=JSON'];
  const lines = execFileSync('llvm-symbolizer', words, { input, encoding: 'utf8', maxBuffer: 1 << 30 }).split('\n');
  return lines.slice(0, -1).map((line) => JSON.parse(line).Symbol);
}

/** A kernel's paths are relative to its source tree here, and LLVM's are not. */
function isSameFile(ours, theirs) {
  return ours === null ? theirs === '' : `/${posix.normalize(theirs)}`.endsWith(posix.join('/', ours));
}

/** Where DWARF has no function, LLVM names none, or the symbol. */
function agrees({ row, host }, theirs) {
  const frames = row === null ? [] : framesOfRow(row, 'dwarf');
  if (frames.length === 0) frames.push({ function: { name: host?.symbol ?? '' }, file: null, line: null, ...row });
  return (
    frames.length === theirs.length &&
    frames.every(({ function: { name }, file, line }, index) => {
      const { FunctionName, FileName, Line } = theirs[index];
      const isUnnamed =
        FunctionName === '' && index === frames.length - 1 && sourceNameOf(host?.symbol ?? '') === sourceNameOf(name);
      const isNamed =
        name === FunctionName ||
        name.endsWith(`::${FunctionName.replace(/(?<!operator.?)<.*>$/, '')}`) ||
        name === FunctionName.replace(/<.*>$/, '');
      return (isUnnamed || isNamed) && (line ?? 0) === Line && (Line === 0 || isSameFile(file, FileName));
    })
  );
}

/** `{agreed, inlined, disagreements}`; `inlined` counts the places whose chain has more than one function. */
export function compareWithLlvm(elf, ranges, places) {
  const answers = symbolize(elf, places);
  const disagreements = places.flatMap((place, index) => {
    const location = ranges.locate(place);
    return agrees(location, answers[index]) ? [] : [{ place, location, theirs: answers[index] }];
  });
  const inlined = answers.filter((frames) => frames.length > 1).length;
  return { agreed: places.length - disagreements.length, inlined, disagreements };
}

export function disagreementText({ place, location: { host, row }, theirs }) {
  const frames = row === null ? [] : framesOfRow(row, 'dwarf');
  const ours = frames.map((frame) => `${frame.function.name} ${frame.file}:${frame.line}`).join(' < ');
  const other = theirs.map((frame) => `${frame.FunctionName} ${frame.FileName}:${frame.Line}`).join(' < ');
  return `0x${place.address.toString(16)} in ${host?.symbol}\n  ours ${ours || `${row?.file}:${row?.line}`}\n  LLVM ${other}`;
}
