// btfgen on Debian's real kernel and its modules.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { Btf } from '../../dist/src/btf/btf.js';
import { BtfBuilder } from '../../dist/src/btf/builder.js';
import { infoWord, Kind } from '../../dist/src/btf/kinds.js';
import { locationSectionsOf } from '../../dist/src/btf/location-sections.js';
import { withElf } from '../../dist/src/host/elf-source.js';
import { assertAgreesWithLibdw, assertKernelAccepts, generated, openMetadata, sitesNamed } from '../support/btfgen.mjs';
import { kernel, needPackages, runBtfgen, runTool, temporaryDirectory } from '../support/index.mjs';

const { vmlinux, debugModules, release } = kernel('6.12');
const moduleFile = (name, root = debugModules) => runTool('find', [root, '-name', `${name}.ko`]).trim();
const [loop, xfs] = ['loop', 'xfs'].map((name) => moduleFile(name));
const { directory, summary } = generated(['--split', vmlinux, loop, xfs]);
const basePath = join(directory, 'vmlinux.BTF');
const base = new Btf(readFileSync(basePath), basePath);
const image = openMetadata(directory, 'vmlinux');
const [totals] = summary.images;

test('every inline instance that libdw finds is a site, or counted as left out', () => {
  assert.ok(assertAgreesWithLibdw(vmlinux, image, totals) > 300_000);
});

test("the base is the kernel's own BTF, and the inline blob repeats none of its types", () => {
  assert.ok(withElf(vmlinux, (elf) => elf.read(elf.section('.BTF'))).equals(base.bytes));
  for (const kind of [Kind.STRUCT, Kind.UNION, Kind.ENUM, Kind.TYPEDEF, Kind.INT])
    assert.deepEqual(image.types.ownIds(kind), []);
  const sections = locationSectionsOf(image.types);
  assert.deepEqual(
    sections.map(({ section }) => section),
    ['.text', '.init.text', '.exit.text'],
  );
  for (const { entries } of sections)
    assert.ok(entries.every((word, at) => at % 3 !== 2 || at < 3 || word >= entries[at - 3]));
  assert.equal(image.info.release, release);
});

test('vfs_fsync has its own copy and the one in do_fsync', () => {
  const sites = sitesNamed(image, 'vfs_fsync');
  assert.deepEqual(sites.map(({ kind, host }) => [kind, host.symbol]).sort(), [
    ['inline', 'do_fsync'],
    ['outline', 'vfs_fsync'],
  ]);
  for (const { params, function: callee } of sites) {
    assert.equal(callee.declared.file, 'fs/sync.c');
    assert.deepEqual(
      params.map(({ type, location }) => [type, location.kind]),
      [
        ['struct file *', 'register'],
        ['int', 'register'],
      ],
    );
  }
});

test('argument coverage and sizes keep to their marks', () => {
  needPackages(['xz-utils']);
  const { inlineSites, arguments: counts } = totals;
  const packed = (file) =>
    execFileSync('xz', ['-c', '-T2', '--block-size=8MiB', join(directory, file)], { maxBuffer: 1 << 30 }).length /
    inlineSites;
  const figures = {
    inBtf: counts.completeInBtf / inlineSites,
    withSites: counts.complete / inlineSites,
    raw: totals.bytes.afterDedup / inlineSites,
    btfPacked: packed('vmlinux.BTF.inline'),
    sitesPacked: packed('vmlinux.sites'),
  };
  // The sites that stand for deleted calls count here, and have no arguments.
  assert.ok(figures.inBtf >= 0.72 && figures.withSites >= 0.795, JSON.stringify(figures));
  assert.ok(figures.raw <= 21 && figures.btfPacked <= 5.5 && figures.sitesPacked <= 5, JSON.stringify(figures));
});

test('the bytes do not depend on the number of threads', () => {
  const other = generated(['--split', '-j', '3', vmlinux, xfs]).directory;
  const single = generated(['--split', '-j', '1', '--base', basePath, xfs]).directory;
  const spread = generated(['--split', '-j', '4', '--base', basePath, xfs]).directory;
  for (const folder of [other, single, spread]) {
    for (const file of readdirSync(folder))
      assert.ok(readFileSync(join(folder, file)).equals(readFileSync(join(directory, file))), file);
  }
});

test("a module agrees with libdw, and shares a header's functions with the kernel", () => {
  const module = openMetadata(directory, 'xfs', base);
  assert.ok(assertAgreesWithLibdw(xfs, module, summary.images[2]) > 5000);
  assert.deepEqual(
    locationSectionsOf(module.types)
      .map(({ section }) => section)
      .slice(0, 2),
    ['.text', '.init.text'],
  );
  assert.deepEqual(module.functionsNamed('spin_lock'), image.functionsNamed('spin_lock'));
  assert.deepEqual(module.types.ownIds(Kind.STRUCT), []);
});

test('compressed modules in a tree give the same files, and a bad one does not stop the rest', () => {
  needPackages(['xz-utils', 'zstd']);
  for (const program of ['xz', 'zstd', 'gzip']) {
    const tree = temporaryDirectory('tree');
    mkdirSync(join(tree, 'drivers'));
    copyFileSync(loop, join(tree, 'drivers/loop.ko'));
    runTool(program, ['-1', ...(program === 'zstd' ? ['-q', '--rm'] : []), join(tree, 'drivers/loop.ko')]);
    const [packed] = readdirSync(join(tree, 'drivers'));
    writeFileSync(
      join(tree, packed.replace('loop', 'cut')),
      readFileSync(join(tree, 'drivers', packed)).subarray(0, 9999),
    );
    const output = temporaryDirectory('modules');
    const { status, stderr } = runBtfgen(['--split', '-o', output, '--base', basePath, tree]);
    assert.match(stderr, /cut\.ko\.\w+: .*does not unpack[\s\S]*1 module could not be encoded/);
    assert.deepEqual(
      [status, readdirSync(output).sort()],
      [1, ['loop.BTF', 'loop.BTF.inline', 'loop.flow', 'loop.ranges', 'loop.sites']],
    );
    for (const file of readdirSync(output))
      assert.ok(readFileSync(join(output, file)).equals(readFileSync(join(directory, file))), file);
  }
});

test("a module needs its kernel's BTF, and not another's", () => {
  const output = temporaryDirectory('alone');
  assert.match(runBtfgen(['--split', '-o', output, loop]).stderr, /builds on its kernel's.*--base/);
  const foreign = moduleFile('loop', kernel('6.1').debugModules);
  const { status, stderr } = runBtfgen(['--split', '-o', output, '--base', basePath, foreign]);
  assert.match(stderr, /does not build on .*vmlinux\.BTF/);
  assert.deepEqual([status, readdirSync(output)], [1, []]);
});

function changedModule(...flags) {
  const path = join(temporaryDirectory('module'), basename(loop));
  runTool('objcopy', ['--remove-section=.BTF', loop, path]);
  if (flags.length > 0) runTool('objcopy', [...flags, path]);
  return path;
}

const signatures = (module) =>
  [...module.functionNames()]
    .sort()
    .map((name) => [name, sitesNamed(module, name)[0]?.params.map(({ type, size }) => `${type} ${size}`)]);

test("a module without BTF gets its types encoded, on the kernel's or alone", () => {
  const expected = signatures(openMetadata(directory, 'loop', base));
  const bare = changedModule();
  const onKernel = openMetadata(generated(['--split', '--base', basePath, bare]).directory, 'loop', base);
  const alone = openMetadata(generated(['--split', bare]).directory, 'loop');
  for (const module of [onKernel, alone]) {
    assert.deepEqual(signatures(module), expected);
    assertKernelAccepts(module.types);
  }
  const structs = (module) =>
    module.types.parent
      .ownIds(Kind.STRUCT)
      .map((id) => module.types.name(id))
      .filter(Boolean);
  assert.ok(structs(onKernel).includes('loop_device') && !structs(onKernel).includes('task_struct'));
  assert.equal(new Set(structs(alone)).size, structs(alone).length);
  assert.ok(structs(alone).includes('task_struct'));
});

test('an out-of-tree module stands on its distilled base', () => {
  const folder = temporaryDirectory('distilled');
  const request = base.idsNamed('request').find((id) => base.kind(id) === Kind.STRUCT);
  const distilled = new BtfBuilder(null);
  const requestId = distilled.intern([distilled.string('request'), infoWord(Kind.STRUCT, 0), base.sizeOrType(request)]);
  const own = new BtfBuilder(new Btf(distilled.finish(), 'base'));
  const pointerId = own.intern([0, infoWord(Kind.PTR, 0), requestId]);
  own.string('loop_device');
  writeFileSync(join(folder, 'base'), distilled.finish());
  writeFileSync(join(folder, 'own'), own.finish());
  const path = changedModule(`--add-section=.BTF.base=${folder}/base`, `--add-section=.BTF=${folder}/own`);
  const output = generated(['--split', path]).directory;
  assert.ok(readFileSync(join(output, 'loop.BTF.base')).equals(distilled.finish()));
  const module = openMetadata(output, 'loop');
  assert.equal(sitesNamed(module, 'lo_complete_rq')[0].params[0].typeId, pointerId);
  assert.deepEqual(
    module.types.idsNamed('request').filter((id) => module.types.kind(id) === Kind.STRUCT),
    [requestId],
  );
});

test('a stripped or truncated vmlinux gets its cause and a remedy', () => {
  const folder = temporaryDirectory('broken');
  const output = temporaryDirectory('nothing');
  runTool('objcopy', ['--strip-all', vmlinux, join(folder, 'stripped')]);
  runTool('sh', ['-c', 'head -c 50000000 "$0" > "$1"', vmlinux, join(folder, 'cut')]);
  for (const [file, message] of [
    [join(folder, 'stripped'), /stripped.*linux-image-RELEASE-dbg/],
    [join(folder, 'cut'), /truncated.*again/],
    [kernel('6.12').image, /not vmlinuz/],
  ]) {
    const { status, stderr } = runBtfgen(['--split', '-o', output, file]);
    assert.match(stderr, message);
    assert.deepEqual([status, readdirSync(output)], [1, []]);
  }
});
