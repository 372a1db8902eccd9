// btfgen as a user meets it: refusals, overwriting, and the forms of its output.

import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import protobuf from 'protobufjs';
import { locationSectionsOf } from '../../dist/src/btf/location-sections.js';
import { allSites, buildShapes, generated, openChain, openMetadata, sitesNamed } from '../support/btfgen.mjs';
import {
  BTFGEN,
  fixture,
  needPackages,
  PROJECT_ROOT,
  quote,
  runBtfgen,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';

const shapes = buildShapes('gcc');

function assertRefused(args, message, expectedStatus = 1) {
  const directory = temporaryDirectory('refused');
  const { status, stdout, stderr } = runBtfgen(['--split', '-o', directory, ...args]);
  assert.match(stderr, message);
  assert.doesNotMatch(stderr, /Internal error|\n\s+at /);
  assert.deepEqual([status, stdout, readdirSync(directory)], [expectedStatus, '', []]);
}

function changedCopy(change) {
  const path = join(temporaryDirectory('changed'), 'shapes');
  writeFileSync(path, change(readFileSync(shapes)));
  return path;
}

test('what is not supported is refused by name', () => {
  assertRefused([buildShapes('clang', ['--target=i386-linux-gnu'])], /32-bit/);
  assertRefused([buildShapes('clang', ['--target=aarch64_be-linux-gnu'])], /big-endian/);
  assertRefused([buildShapes('clang', ['--target=powerpc64le-linux-gnu'])], /only x86-64 and arm64/);
});

test('bad input gets its cause and a remedy', () => {
  assertRefused([buildShapes('gcc', ['-s'])], /no DWARF debug info.*build it with -g/);
  assertRefused(
    [changedCopy((bytes) => bytes.subarray(0, 3000))],
    /shapes: section headers at offset 0x\w+: .*truncated.*again/,
  );
  assertRefused([changedCopy(() => '')], /not an ELF file/);
  assertRefused([fixture('btfgen/first.c')], /not an ELF file.*vmlinux/);
  assertRefused(['/nonexistent/vmlinux'], /Cannot open \/nonexistent\/vmlinux: no such file/);
  assertRefused([temporaryDirectory('empty')], /no module \(\*\.ko\) below/);
  assertRefused(['--debug-file', buildShapes('clang'), shapes], /is not the debug file of/);
  assertRefused(['--debug-file', '/nonexistent/debug', shapes], /Cannot open \/nonexistent\/debug/);
  assertRefused(['--base', fixture('btfgen/first.c'), shapes], /not BTF/);
});

test('wrong usage exits with 2', () => {
  assertRefused(['-j', '0', shapes], /whole number/, 2);
  assertRefused(['--module', shapes], /is not one/, 2);
  assertRefused(['--compress', 'xz', shapes], /add --module/, 2);
  assertRefused([shapes, shapes], /one program at a time/i, 2);
  assertRefused([], /missing required argument/, 2);
});

test("it replaces its own files, and another tool's only with --force", () => {
  const { directory } = generated(['--split', shapes]);
  generated(['--split', buildShapes('clang')], directory);
  const inline = join(directory, 'shapes.BTF.inline');
  writeFileSync(inline, 'from a kernel build');
  const before = readFileSync(join(directory, 'shapes.sites'));
  const { status, stderr } = runBtfgen(['--split', '-o', directory, shapes]);
  assert.match(stderr, /shapes\.BTF\.inline exists.*--force/);
  assert.deepEqual(
    [status, readFileSync(inline, 'utf8'), readFileSync(join(directory, 'shapes.sites'))],
    [1, 'from a kernel build', before],
  );
  generated(['--split', '--force', shapes], directory);
  assert.equal(sitesNamed(openMetadata(directory, 'shapes'), 'measure').length, 3);
});

/** Builds a module that declares the name `shapes`, whatever its file is called. */
function buildModule(path, compiler = 'gcc') {
  const modinfo = join(temporaryDirectory('modinfo'), 'modinfo');
  writeFileSync(modinfo, 'name=shapes\0');
  runTool('objcopy', [`--add-section=.modinfo=${modinfo}`, buildShapes(compiler, ['-r']), path]);
  return path;
}

test("a renamed module does not write over its namesake's files", () => {
  const tree = temporaryDirectory('tree');
  const { directory } = generated(['--split', buildModule(join(tree, 'shapes.ko'))]);
  const renamed = buildModule(join(tree, 'shapes_old.ko'), 'clang');
  for (const jobs of ['1', '2']) {
    const output = temporaryDirectory('namesakes');
    const { status, stderr } = runBtfgen(['--split', '-j', jobs, '-o', output, tree]);
    assert.match(stderr, /shapes_old\.ko is left out, because .*shapes\.ko has the same module name/);
    assert.equal(status, 1);
    for (const file of readdirSync(directory))
      assert.ok(readFileSync(join(output, file)).equals(readFileSync(join(directory, file))), file);
  }
  rmSync(join(tree, 'shapes.ko'));
  const [only] = generated(['--split', tree]).summary.images;
  assert.deepEqual([only.name, only.input], ['shapes', renamed]);
});

test('a module with its debug file beside it, or named twice, is one module', () => {
  const tree = temporaryDirectory('tree');
  const path = buildModule(join(tree, 'shapes.ko'));
  runTool('objcopy', ['--only-keep-debug', path, `${path}.debug`]);
  runTool('objcopy', ['--strip-debug', path]);
  const { images } = generated(['--split', tree, `${tree}/./shapes.ko`]).summary;
  assert.deepEqual(
    images.map(({ input }) => input),
    [path],
  );
  runTool('gzip', [path]);
  assert.equal(generated(['--split', tree]).summary.images[0].input, `${path}.gz`);
});

test('encoding a kernel again keeps the base that the modules beside it stand on', () => {
  const folder = temporaryDirectory('kernel');
  const [empty, kernel] = [join(folder, 'empty'), join(folder, 'vmlinux')];
  writeFileSync(empty, '');
  runTool('objcopy', [`--add-section=.init.text=${empty}`, `--add-section=.init.data=${empty}`, shapes, kernel]);
  const { directory } = generated([kernel, buildModule(join(folder, 'shapes.ko'))]);
  const base = readFileSync(join(directory, 'vmlinux.BTF.base'));
  generated([kernel], directory);
  assert.ok(readFileSync(join(directory, 'vmlinux.BTF.base')).equals(base));
  assert.deepEqual(readdirSync(generated([kernel]).directory).sort(), ['vmlinux.BTF', 'vmlinux.sites']);
});

test('a failed write leaves no file behind', () => {
  const directory = temporaryDirectory('blocked');
  mkdirSync(join(directory, 'shapes.sites'));
  const { status, stderr } = runBtfgen(['--split', '-o', directory, shapes]);
  assert.match(stderr, /Cannot write .*shapes\.sites/);
  assert.deepEqual([status, readdirSync(directory)], [1, ['shapes.sites']]);
});

test('without --split, one blob holds the same sites', () => {
  const { directory } = generated(['--split', shapes]);
  const brief = () =>
    allSites(openMetadata(directory, 'shapes')).map(({ key, address, params }) => ({ key, address, params }));
  const split = brief();
  generated([shapes], directory);
  assert.deepEqual(readdirSync(directory).sort(), ['shapes.BTF', 'shapes.sites']);
  assert.equal(locationSectionsOf(openChain(directory, 'shapes'))[0].count, 5);
  assert.deepEqual(brief(), split);
});

test("--base reuses pahole's types and functions, and bpftool reads ours", () => {
  needPackages(['dwarves', 'bpftool']);
  const base = join(temporaryDirectory('base'), 'base.btf');
  runTool('pahole', [`--btf_encode_detached=${base}`, '--btf_gen_floats', shapes]);
  const { directory } = generated(['--split', '--base', base, shapes]);
  assert.ok(readFileSync(join(directory, 'shapes.BTF')).equals(readFileSync(base)));
  const added = runBtfgen(['dump', '-B', base, join(directory, 'shapes.BTF.inline')]).stdout;
  assert.doesNotMatch(added, /\] (STRUCT|UNION|ENUM|TYPEDEF|INT) |FUNC '(first|second)'/);
  assert.match(added, /FUNC 'measure'/);
  const header = runTool('/usr/sbin/bpftool', [
    'btf',
    'dump',
    'file',
    join(generated(['--split', shapes]).directory, 'shapes.BTF'),
    'format',
    'c',
  ]);
  assert.match(header, /struct shape \{\n\tstruct shape \*next;[^}]*unsigned int visible: 1;\n\tint depth: 5;/);
});

test('a struct of the same name and size in --base is not mistaken for ours', () => {
  const folder = temporaryDirectory('namesake');
  writeFileSync(
    join(folder, 'other.c'),
    'struct shape { long other[10]; }; long use(struct shape *s) { return s->other[1]; }',
  );
  runTool('gcc', ['-g', '-O2', '-c', 'other.c'], { cwd: folder });
  const base = join(generated(['--split', join(folder, 'other.o')]).directory, 'other.o.BTF');
  const { directory } = generated(['--split', '--base', base, shapes]);
  assert.match(
    runBtfgen(['dump', '-B', base, join(directory, 'shapes.BTF.inline')]).stdout,
    /STRUCT 'shape' size=80 vlen=11/,
  );
});

test('protobufjs reads a .sites file by docs/sites.proto', () => {
  const { directory, summary } = generated(['--split', shapes]);
  const root = protobuf.loadSync(join(PROJECT_ROOT, 'docs/sites.proto'));
  const sites = root.lookupType('Sites').decode(readFileSync(join(directory, 'shapes.sites')));
  assert.deepEqual(
    [sites.format, sites.version, sites.kind, sites.buildId, sites.entries.rows],
    ['inlinetrace.sites', 1, 'program', summary.images[0].buildId, 5],
  );
  const entries = root.lookupType('ScopeChunk').decode(sites.entries.chunks);
  const ours = allSites(openMetadata(directory, 'shapes')).filter(({ kind }) => kind === 'inline');
  assert.deepEqual(entries.callColumn.sort(), ours.map(({ frames }) => frames[0].column).sort());
  assert.match(sites.strings.toString(), /shapes\.h\0/);
});

test('it is silent under -q, and draws progress only on a terminal', () => {
  const args = ['--split', '-q', '-o', temporaryDirectory('quiet'), shapes];
  assert.deepEqual(runBtfgen(args), { stdout: '', stderr: '', status: 0 });
  const command = [process.execPath, BTFGEN, ...args].map(quote).join(' ');
  assert.match(
    runTool('script', ['-qec', command, '/dev/null'], { env: { ...process.env, TERM: 'xterm' } }),
    /\[#+\] 100% shapes/,
  );
});
