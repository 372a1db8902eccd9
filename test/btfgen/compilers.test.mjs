// Every kind of debug info that a build can give must yield the same sites and types.

import assert from 'node:assert/strict';
import { copyFileSync, readFileSync, renameSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { test } from 'node:test';
import { Kind } from '../../dist/src/btf/kinds.js';
import { enumeratorsOf, membersOf, spellType } from '../../dist/src/btf/types.js';
import {
  assertAgreesWithLibdw,
  assertKernelAccepts,
  buildShapes,
  generated,
  openMetadata,
  sitesNamed,
} from '../support/btfgen.mjs';
import { needPackages, runTool } from '../support/index.mjs';

const SHAPE_MEMBERS = [
  'struct shape * next 0 0',
  'const char [12] name 64 0',
  'unsigned int visible 160 1',
  'int depth 161 5',
  'union (anonymous)  192 0',
  'enum colour colour 256 0',
  'enum wide wide 320 0',
  'tally_t tally 384 0',
  'double weight 448 0',
  'struct opaque * secret 512 0',
  'int (*)(struct shape *, ...) draw 576 0',
];

function assertShapes(image) {
  const [measure, ...others] = image.functionsNamed('measure');
  assert.deepEqual([basename(measure.declared.file), measure.declared.line, others], ['shapes.h', 29, []]);
  const sites = image.sitesOf(measure);
  const chains = sites.map(({ frames }) => frames.map((frame) => `${frame.function.name}:${frame.line}`).join(' '));
  assert.deepEqual(chains.sort(), ['first:17', 'helper:6 second:11', 'helper:9 first:14']);
  assert.deepEqual(
    sites[0].params.map(({ type, name, size }) => [type, name, size]),
    [
      ['const struct shape *', 'shape', 8],
      ['int', 'factor', 4],
    ],
  );
  const factors = sites.map(({ params }) => params[1].location).filter((location) => location?.kind === 'constant');
  assert.deepEqual(factors.map(({ value }) => Number(value)).sort(), [-7, 3]);

  const helpers = image.functionsNamed('helper');
  assert.deepEqual(
    helpers.map((helper) => [basename(helper.declared.file), image.countSites(helper)]),
    [
      ['first.c', 1],
      ['second.c', 1],
    ],
  );
  const [first] = image.functionsNamed('first');
  assert.deepEqual([image.sitesInside(first, 1).length, image.sitesInside(first, Infinity).length], [2, 3]);

  const { types } = image;
  const [shape, ...duplicates] = types.idsNamed('shape').filter((id) => types.kind(id) === Kind.STRUCT);
  const members = membersOf(types, shape).map(({ typeId, name, bitOffset, bitSize }) =>
    [spellType(types, typeId).replace('const const', 'const'), name, bitOffset, bitSize].join(' '),
  );
  assert.deepEqual([members, duplicates], [SHAPE_MEMBERS, []]);
  const values = (name) => enumeratorsOf(types, types.idsNamed(name)[0]).map(({ value }) => value);
  assert.deepEqual([values('colour'), values('wide')], [[-1n, 0n, 70000n], [0x123456789n]]);
  assertKernelAccepts(types);
}

const BUILDS = [
  ['gcc', '-gdwarf-5'],
  ['gcc', '-gdwarf-4'],
  ['gcc', '-gdwarf-5', '-gdwarf64'],
  ['gcc', '-gz=zlib'],
  ['gcc', '-gz=zlib-gnu'],
  ['gcc', '-flto'],
  ['gcc', '-flto', '-gdwarf-4'],
  ['gcc', '-r'],
  ['gcc', '-r', '-gdwarf-4', '-ffunction-sections', '-gz=zlib'],
  ['clang', '-gdwarf-5'],
  ['clang', '-gdwarf-4'],
  ['clang', '-flto'],
  ['clang', '-flto=thin', '-gdwarf-4'],
  ['clang', '-r', '-ffunction-sections'],
  ['clang', '--target=aarch64-linux-gnu'],
  ['clang', '--target=aarch64-linux-gnu', '-r'],
];

for (const [compiler, ...flags] of BUILDS) {
  test(`${compiler} ${flags.join(' ')}`, () => {
    const elf = buildShapes(compiler, flags);
    const { directory, summary } = generated(['--split', elf]);
    const image = openMetadata(directory, 'shapes');
    assertShapes(image);
    assert.ok(assertAgreesWithLibdw(elf, image, summary.images[0]) >= 5);
    const isArm = flags[0].includes('aarch64');
    assert.equal(image.info.architecture, isArm ? 'arm64' : 'x86-64');
    assert.ok(
      sitesNamed(image, 'measure').every(({ caveats }) => caveats.every(({ code }) => code !== 'flow-not-analysed')),
    );
  });
}

function assertSameFiles(left, right) {
  for (const file of ['shapes.BTF', 'shapes.BTF.inline', 'shapes.sites', 'shapes.ranges']) {
    assert.ok(readFileSync(join(left.directory, file)).equals(readFileSync(join(right.directory, file))), file);
  }
}

test('zstd sections give the same files', () => {
  needPackages(['zstd']);
  const elf = buildShapes('gcc');
  const plain = generated(['--split', elf]);
  runTool('objcopy', ['--compress-debug-sections=zstd', elf]);
  assert.match(runTool('readelf', ['-t', elf]), /ZSTD/);
  assertSameFiles(generated(['--split', elf]), plain);
});

for (const flags of [[], ['-r']]) {
  test(`a separate debug file gives the same files (${flags[0] ?? 'linked'})`, () => {
    const elf = buildShapes('gcc', flags);
    const whole = generated(['--split', elf]);
    const debug = join(dirname(elf), 'shapes.dbg');
    runTool('objcopy', ['--only-keep-debug', elf, debug]);
    runTool('objcopy', ['--strip-debug', `--add-gnu-debuglink=${debug}`, elf]);
    assertSameFiles(generated(['--split', elf]), whole);
    renameSync(debug, `${debug}.moved`);
    assertSameFiles(generated(['--split', '--debug-file', `${debug}.moved`, elf]), whole);
  });
}

test('a debug file alone has no code, and its sites say so', () => {
  const elf = buildShapes('gcc');
  runTool('objcopy', ['--only-keep-debug', elf]);
  const image = openMetadata(generated(['--split', elf]).directory, 'shapes');
  assertShapes(image);
  for (const { caveats } of sitesNamed(image, 'measure'))
    assert.deepEqual(
      caveats.map(({ code }) => code),
      ['flow-not-analysed'],
    );
});

test('dwz with a shared file', () => {
  needPackages(['dwz']);
  const elf = buildShapes('gcc');
  copyFileSync(elf, `${elf}2`);
  runTool('dwz', ['-m', join(dirname(elf), 'common.debug'), '-r', elf, `${elf}2`]);
  assert.match(runTool('readelf', ['-S', '-W', elf]), /gnu_debugaltlink/);
  assertShapes(openMetadata(generated(['--split', elf]).directory, 'shapes'));
});

test('a function that GCC folded into another has its copy, and an alias finds its function', () => {
  const elf = buildShapes('gcc');
  const image = openMetadata(generated(['--split', elf]).directory, 'shapes');
  const addresses = new Map(
    [...runTool('nm', [elf]).matchAll(/^(\w+) T (\w+)$/gm)].map(([, address, name]) => [name, BigInt(`0x${address}`)]),
  );
  for (const name of ['twin_a', 'twin_b']) {
    assert.deepEqual(
      sitesNamed(image, name).map(({ kind, address }) => [kind, address]),
      [['outline', addresses.get(name)]],
    );
  }
  assert.deepEqual(image.functionsNamed('also_first'), image.functionsNamed('first'));
});

test('a parameter that is not yet in its stack slot is read from the register that it came in', () => {
  const image = openMetadata(generated(['--split', buildShapes('gcc', ['-O0'])]).directory, 'shapes');
  assert.deepEqual(
    sitesNamed(image, 'first')[0].params.map(({ location }) => location),
    [5, 4].map((register) => ({ kind: 'register', register })),
  );
});

for (const [compiler, ...flags] of [
  ['clang', '-pg', '-mfentry', '-fcf-protection=branch'],
  ['gcc', '-fpatchable-function-entry=2'],
]) {
  test(`what ${compiler} ${flags.join(' ')} puts before a function neither hides its arguments nor doubles it`, () => {
    const image = openMetadata(generated(['--split', buildShapes(compiler, ['-r', ...flags])]).directory, 'shapes');
    const registers = sitesNamed(image, 'first').map(({ params }) => params.map(({ location }) => location?.register));
    assert.deepEqual(registers, [[5, 4]]);
    assert.equal(sitesNamed(image, 'twin_a').length, 1);
  });
}
