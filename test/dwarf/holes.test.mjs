// Zeros where debug info was must be an error, or change nothing. Zeros that a compiler or linker wrote are no damage.

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { findHoles, MIN_HOLE } from '../../dist/src/base/holes.js';
import { withElf } from '../../dist/src/host/elf-source.js';
import { buildShapes } from '../support/btfgen.mjs';
import { differingFiles, encodeFile, objectsBeside } from '../support/dwarf.mjs';
import { fixture, needPackages, runTool, temporaryDirectory } from '../support/index.mjs';

const SEED = Number(process.env.SEED ?? 1);
const TRIALS = Number(process.env.TRIALS ?? 4);

const sectionsOf = (file) => withElf(file, (elf) => elf.sections);

/** Runs `check` while a part of the file is zeros. */
function withZeros(file, start, size, check) {
  const original = readFileSync(file);
  writeFileSync(file, Buffer.from(original).fill(0, start, start + size));
  try {
    return check();
  } finally {
    writeFileSync(file, original);
  }
}

for (const [compiler, ...flags] of [
  ['gcc', '-gdwarf-5'],
  ['gcc', '-gdwarf-4', '-r'],
  ['clang', '-gdwarf-5'],
  ['gcc', '-gsplit-dwarf', '-fdebug-types-section'],
]) {
  test(`${compiler} ${flags.join(' ')}: a zeroed sector changes nothing unnoticed (SEED=${SEED})`, () => {
    const elf = buildShapes(compiler, [fixture('btfgen/many.c'), ...flags]);
    const expected = encodeFile(elf);
    let state = SEED;
    let refused = 0;
    for (const file of [elf, ...objectsBeside(elf)]) {
      for (const { name, offset, size } of sectionsOf(file)) {
        if (!/debug_(?!aranges|gnu_pub)|eh_frame$/.test(name) || size < 2 * MIN_HOLE) continue;
        for (let trial = 0; trial < TRIALS; trial++) {
          state = (state * 48271) % 0x7fffffff;
          const start = state % (size - MIN_HOLE - 8);
          withZeros(file, offset + start, MIN_HOLE, () => {
            try {
              assert.deepEqual(differingFiles(encodeFile(elf), expected), [], `${file}: ${name} at ${start}`);
            } catch (error) {
              if (error.code !== 'malformed') throw error;
              assert.match(error.message, / at offset 0x\w+: .*damaged/);
              refused++;
            }
          });
        }
      }
    }
    assert.ok(refused >= 5 * TRIALS, `${refused}`);
  });
}

test('one zero that ends a unit, a struct or a line program early is damage', () => {
  const elf = buildShapes('gcc');
  const start = (name) => sectionsOf(elf).find((section) => section.name === name).offset;
  const entries = runTool('readelf', ['--debug-dump=info', elf]);
  const entryAt = (pattern) => start('.debug_info') + Number.parseInt(pattern.exec(entries)[1], 16);
  const refuses = (at, size, message) => withZeros(elf, at, size, () => assert.throws(() => encodeFile(elf), message));
  refuses(entryAt(/<1><(\w+)>.*DW_TAG_subprogram/), 1, /entries end \d+ bytes early/);
  refuses(entryAt(/<2><(\w+)>.*DW_TAG_member.*\n.*: weight\n/), 1, /list of children ends early/);
  const [, row] = /\[0x(\w+)\] +Special opcode/.exec(runTool('readelf', ['--debug-dump=rawline', elf]));
  refuses(start('.debug_line') + Number.parseInt(row, 16), 2, /line program has an empty instruction/);
});

/** Builds a program from text, checks that `section` has a long run of zeros, and encodes it. */
function assertValidHole(section, source, compiler, ...flags) {
  const folder = temporaryDirectory('holes');
  writeFileSync(join(folder, 'program.c'), source);
  runTool(compiler, ['-O2', '-g', '-nostdlib', '-static', ...flags, 'program.c', '-o', 'program'], { cwd: folder });
  const program = join(folder, 'program');
  assert.notDeepEqual(
    withElf(program, (elf) => findHoles(elf.read(elf.section(section)))),
    [],
  );
  assert.ok(encodeFile(program).has('program.sites'));
}

const repeated = (count, text) => Array.from({ length: count }, (_, index) => text(index)).join('\n');

test('the addresses of discarded code are no damage', () => {
  needPackages(['clang', 'lld']);
  const source = `volatile int sink; static inline void put(int value) { sink = value; }
    ${repeated(80, (index) => `void unused${index}(void) { put(${index}); }`)}
    void _start(void) { put(sink); }`;
  for (const linker of ['bfd', 'gold', 'lld'])
    assertValidHole('.debug_addr', source, 'clang', '-ffunction-sections', '-Wl,--gc-sections', `-fuse-ld=${linker}`);
});

test('a constant of zeros and location views of zero are no damage', () => {
  const constant = 'volatile int sink; void _start(void) { static const char table[2000] = {0}; sink = table[7]; }';
  assertValidHole('.debug_info', constant, 'gcc');
  const moves = repeated(
    200,
    (index) => `if (sink == ${index * index}) { asm volatile("nop # ${index}" ::: "rdi"); return; }`,
  );
  for (const [section, version] of [
    ['.debug_loclists', 5],
    ['.debug_loc', 4],
  ])
    assertValidHole(section, `volatile int sink; void _start(long value) { ${moves} }`, 'gcc', `-gdwarf-${version}`);
});
