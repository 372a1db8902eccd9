// btfgen within the test's process, for tests that run it on hundreds of small files.

import { copyFileSync, readdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { encodeImage, planBtf } from '../../dist/btfgen/encode/image-encoder.js';
import { openImage } from '../../dist/btfgen/image/open-image.js';
import { newTickets, scanUnits } from '../../dist/btfgen/jobs.js';
import { COMPANIONS } from '../../dist/src/sites/companion-names.js';
import { needPackages, runTool } from './index.mjs';

/** The output files by name. */
export function encodeFile(path, base = null) {
  const image = openImage(path, { shared: false });
  try {
    const scanner = scanUnits({ kind: 'units', tickets: newTickets(), data: image.data, companions: COMPANIONS });
    return encodeImage(image, scanner, [], planBtf(image, base), true).files;
  } finally {
    image.close();
  }
}

/** The names of the files that are not the same in both. */
export function differingFiles(left, right) {
  const names = new Set([...left.keys(), ...right.keys()]);
  return [...names].filter(
    (name) => !left.has(name) || !right.has(name) || Buffer.compare(left.get(name), right.get(name)) !== 0,
  );
}

export function objectsBeside(elf) {
  const names = readdirSync(dirname(elf)).filter((name) => name.endsWith('.dwo'));
  return names.sort().map((name) => join(dirname(elf), name));
}

/** Replaces the `.dwo` files with a package, made by the tool that goes with the compiler. Returns its path. */
export function pack(compiler, elf) {
  needPackages(['binutils', 'llvm']);
  const objects = objectsBeside(elf);
  runTool(compiler === 'gcc' ? 'dwp' : 'llvm-dwp', ['-o', `${elf}.dwp`, ...objects]);
  for (const object of objects) rmSync(object);
  return `${elf}.dwp`;
}

/** Moves what `elf` has in common with a copy of itself into a file beside it. Returns its path. */
export function shareByDwz(elf, ...flags) {
  needPackages(['dwz']);
  const [copy, common] = [`${elf}.copy`, join(dirname(elf), 'common.debug')];
  copyFileSync(elf, copy);
  runTool('dwz', [...flags, '-m', common, '-r', elf, copy]);
  rmSync(copy);
  return common;
}
