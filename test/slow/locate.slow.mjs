// `locate` beside llvm-symbolizer on random addresses of real builds, and beside binutils on a relocatable module.

import assert from 'node:assert/strict';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { framesOfRow } from '../../dist/src/sites/ranges.js';
import { buildProgram } from '../accuracy/builds.mjs';
import { KERNEL_FLAGS } from '../accuracy/ground-truth.mjs';
import { generated } from '../support/btfgen.mjs';
import { kernel, kernelMetadata, needPackages, runTool } from '../support/index.mjs';
import { compareWithLlvm, everyPlace, openRanges, randomPlaces } from '../support/ranges.mjs';

const ADDRESSES = 100_000;

async function assertAgreement(context, elf, metadata, name) {
  const places = randomPlaces(openRanges(metadata, name).image, ADDRESSES, 1);
  const { agreed, inlined, differences } = await compareWithLlvm(elf, metadata, places);
  const kinds = Object.entries(differences).map(([kind, { length }]) => `${length} ${kind}`);
  context.diagnostic(`${agreed} of ${ADDRESSES} agree, ${inlined} are in inlined code; ${kinds.join(', ')}`);
  assert.deepEqual(differences.unexplained.slice(0, 20), []);
  assert.ok(agreed >= ADDRESSES * 0.995 && inlined > ADDRESSES / 10);
}

test('vmlinux', (context) =>
  assertAgreement(context, kernel('6.12').vmlinux, kernelMetadata(kernel('6.12')), 'vmlinux'));

for (const compiler of ['gcc', 'clang']) {
  test(`SQLite under ${compiler}`, (context) => {
    needPackages([compiler]);
    // The accuracy benchmark's builds, which take minutes and are cached.
    const { binary } = buildProgram(
      'sqlite',
      compiler,
      compiler === 'clang' ? [...KERNEL_FLAGS, '-gdwarf-4'] : KERNEL_FLAGS,
    );
    return assertAgreement(context, binary, generated(['--split', binary]).directory, 'sqlite');
  });
}

test('every section of a module', () => {
  needPackages(['binutils']);
  const module = join(kernel('6.12').debugModules, 'kernel/drivers/block/loop.ko');
  const { image, ranges } = openRanges(kernelMetadata(kernel('6.12'), ['loop']), 'loop');
  const places = everyPlace(image).filter((place, index) => index % 7 === 0 && ranges.locate(place).row?.instance);
  const sections = new Set(places.map(({ section }) => section));
  assert.ok(sections.size >= 3 && places.length > 1000);
  for (const section of sections) {
    const own = places.filter((place) => place.section === section);
    const addresses = own.map(({ address }) => address.toString(16));
    const answers = runTool('addr2line', ['-aife', module, '-j', section, ...addresses])
      .split(/^0x.*\n/m)
      .slice(1);
    own.forEach((place, index) => {
      const theirs = [...answers[index].matchAll(/^(.*)\n(.*):(\d+)/gm)].map(([, name, file, line]) => [
        name,
        basename(file),
        line,
      ]);
      const ours = framesOfRow(ranges.locate(place).row, 'dwarf').map(({ function: { name }, file, line }) => [
        name,
        basename(file),
        `${line}`,
      ]);
      assert.deepEqual(ours, theirs, `${section}+0x${addresses[index]}`);
    });
  }
});
