// Split DWARF, type units and `dwz -5` only move debug info about, so each must give the plain build's very files.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chownSync,
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { buildShapes, generated } from '../support/btfgen.mjs';
import { differingFiles, encodeFile, objectsBeside, pack, shareByDwz } from '../support/dwarf.mjs';
import { AS_ROOT, fixture, needPackages, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';

const SPLIT = '-gsplit-dwarf';
const TYPES = '-fdebug-types-section';

/** With one build ID for all, which is a part of the output. */
function build(compiler, ...flags) {
  needPackages(['g++']);
  const sources = ['many.c', 'nested.cpp'].map((name) => fixture(`btfgen/${name}`));
  return buildShapes(compiler, ['-Wl,--build-id=0x0123456789abcdef', '-fno-exceptions', '-DFEW', ...sources, ...flags]);
}

function assertSame(elf, expected) {
  assert.deepEqual(differingFiles(encodeFile(elf), expected), []);
}

for (const [compiler, version, ...flags] of [
  ['gcc', 5],
  ['gcc', 4],
  ['clang', 5],
  ['clang', 4],
  ['gcc', 5, '-r'],
  ['clang', 4, '-r', '-ffunction-sections'],
]) {
  const variant = (...more) => build(compiler, `-gdwarf-${version}`, ...flags, ...more);
  test(`${[compiler, `-gdwarf-${version}`, ...flags].join(' ')}: type units, .dwo files and their package`, () => {
    const expected = encodeFile(variant());
    const typed = variant(TYPES);
    assert.match(runTool('readelf', ['--debug-dump=info', typed]), /Signature: +0x/);
    assertSame(typed, expected);
    const split = variant(SPLIT, TYPES);
    assert.equal(objectsBeside(split).length, 4);
    assertSame(split, expected);
    // Neither packer of Debian 12 can read GCC's DWARF 5.
    if (compiler === 'gcc' && version === 5) return;
    pack(compiler, split);
    assertSame(split, expected);
  });
}

test('dwz -5 with a shared file', () => {
  const elf = build('gcc');
  const expected = encodeFile(elf);
  const common = shareByDwz(elf, '-5');
  assert.match(runTool('readelf', ['-S', '-W', elf]), /debug_sup/);
  assertSame(elf, expected);
  copyFileSync(shareByDwz(buildShapes('gcc'), '-5'), common);
  assert.throws(() => encodeFile(elf), /common\.debug .*missing or from another build/);
});

test('a .dwo or .dwp that is missing or from another build is named', () => {
  const [elf, other] = [[], ['-O1']].map((flags) => buildShapes('gcc', [SPLIT, '-gdwarf-4', ...flags]));
  const [, second] = objectsBeside(elf);
  copyFileSync(objectsBeside(other)[1], second);
  assert.throws(() => encodeFile(elf), {
    code: 'mismatch',
    message: /second\.dwo is from another build than .*shapes/,
  });
  rmSync(second);
  assert.throws(() => encodeFile(elf), { code: 'not-found', message: /second\.dwo is missing.*shapes\.dwp/ });
  runTool('mkfifo', [second]);
  assert.throws(() => encodeFile(elf), { code: 'not-found' });
  renameSync(pack('gcc', other), `${elf}.dwp`);
  assert.throws(() => encodeFile(elf), { code: 'mismatch', message: /shapes\.dwp is from another build/ });
});

test('split files are found from a link, a debug file and higher up a moved tree, by any number of threads', () => {
  const elf = buildShapes('gcc', [SPLIT, '-gz=zlib']);
  const expected = encodeFile(elf);
  const { directory } = generated(['--split', '-j', '2', elf]);
  const written = readdirSync(directory).map((name) => [name, readFileSync(join(directory, name))]);
  assert.deepEqual(differingFiles(new Map(written), expected), []);

  const linked = join(temporaryDirectory('link'), 'shapes');
  symlinkSync(elf, linked);
  assertSame(linked, expected);
  runTool('objcopy', ['--only-keep-debug', elf, `${elf}.debug`]);
  runTool('objcopy', ['--strip-debug', elf]);
  assertSame(elf, expected);

  const module = buildShapes('clang', [SPLIT, '-r']);
  const deeper = join(dirname(module), 'drivers/net/shapes');
  mkdirSync(dirname(deeper), { recursive: true });
  copyFileSync(module, deeper);
  assertSame(deeper, encodeFile(module));
});

test("a running program's split files are looked for as it sees them", async (context) => {
  const source = join(temporaryDirectory('waits'), 'waits.c');
  writeFileSync(source, '#include <unistd.h>\nint main(void) { return pause(); }\n');
  const program = source.slice(0, -2);
  runTool('gcc', ['-g', SPLIT, source, '-o', program]);
  const child = spawn(program);
  context.after(() => child.kill());
  await once(child, 'spawn');
  rmSync(program);
  assert.ok(encodeFile(`/proc/${child.pid}/exe`).has('exe.sites'));
});

test("root's program takes no .dwo or .dwp that another user can write", AS_ROOT, () => {
  const NOBODY = 65534;
  const elf = buildShapes('gcc', [SPLIT, '-gdwarf-4']);
  chownSync(objectsBeside(elf)[1], NOBODY, 0);
  assert.throws(() => encodeFile(elf), /second\.dwo is not trusted, because .* belongs to user 65534/);
  chownSync(pack('gcc', elf), NOBODY, 0);
  assert.throws(() => encodeFile(elf), /shapes\.dwp is not trusted/);
  chownSync(elf, NOBODY, 0);
  assert.ok(encodeFile(elf).has('shapes.sites'));
});

test('inlinetrace -x reads split DWARF', () => {
  const { stdout, stderr, status } = runInlinetrace(['list', '--json', '-x', buildShapes('clang', [SPLIT]), 'measure']);
  assert.equal(status, 0, stderr);
  assert.equal(JSON.parse(stdout).functions[0].sites.length, 3);
});
