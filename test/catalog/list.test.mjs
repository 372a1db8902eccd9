// `inlinetrace list` as a user runs it, on the real kernel's metadata and on a small program.

import assert from 'node:assert/strict';
import {
  copyFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Btf } from '../../dist/src/btf/btf.js';
import { joinBlobs } from '../../dist/src/btf/builder.js';
import { openCatalog } from '../../dist/src/catalog/catalog.js';
import { buildListing } from '../../dist/src/counts/listing.js';
import { jsonDocument } from '../../dist/src/report/json.js';
import { listText } from '../../dist/src/report/list-text.js';
import { select } from '../../dist/src/select/select.js';
import { blob } from '../support/btf.mjs';
import {
  fixture,
  kernel,
  kernelMetadata,
  runBtfgen,
  runInlinetrace,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';

const metadata = kernelMetadata(kernel('6.12'), ['loop']);

function listed(words, options) {
  const { stdout, stderr, status } = runInlinetrace(['list', '--json', ...words], options);
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

function assertFails(words, expected, message, options) {
  const { stdout, stderr, status } = runInlinetrace(['list', ...words], options);
  assert.match(stderr, message);
  assert.doesNotMatch(stderr, /Internal error|^\s+at /m);
  assert.deepEqual([status, stdout], [expected, '']);
}

function folderWith(...names) {
  const folder = temporaryDirectory('metadata');
  for (const name of names) symlinkSync(join(metadata, name), join(folder, name));
  return folder;
}

function compile(build, flags = []) {
  const program = join(temporaryDirectory('program'), 'scale');
  runTool('gcc', ['-g', '-O2', `-DBUILD=${build}`, ...flags, '-o', program, fixture('catalog/scale.c')]);
  return program;
}

test('the text shows each copy with its call, and -v its probes and arguments', () => {
  const { stdout, stderr } = runInlinetrace(['list', '--btf', metadata, '-v', 'vfs_fsync']);
  assert.equal(stderr, '');
  assert.match(stdout, /^vfs_fsync {2}\S*fs\/sync\.c:\d+\n {2}int vfs_fsync\(struct file \*file, int datasync\)\n/);
  assert.match(stdout, /do_fsync\+0x[0-9a-f]+ +\S*fs\/sync\.c:\d+ +in do_fsync/);
  assert.match(stdout, /vfs_fsync\+0x0 +out of line\n +probe 0xffffffff[0-9a-f]{8} {2}file rdi, datasync rsi\n/);
});

test('a wide glob gives a line for each function', () => {
  const { stdout } = runInlinetrace(['list', '--btf', metadata, 'tcp_v4_*']);
  assert.match(stdout, /^ *SITES +INLINED +REFUSED +CAVEATS +FUNCTION +DECLARED\n/);
  assert.match(stdout, /^ +1 +0 +0 +0 +tcp_v4_rcv +\S*tcp_ipv4\.c:\d+$/m);
});

test('refusals and freed init code are predicted', () => {
  assert.match(runInlinetrace(['list', '--btf', metadata, 'xa_load']).stdout, /Refused \[notrace\] at 1 site/);
  assert.ok(listed(['--btf', metadata, 'start_kernel']).functions[0].sites.every((site) => site.unreachable));
});

test('--inside does not take the pattern for its depth, and is never implied', () => {
  const count = (...words) => listed(['--btf', metadata, ...words]).functions.length;
  const [none, direct, all] = [count('tcp_v4_rcv'), count('--inside=1', 'tcp_v4_rcv'), count('--inside', 'tcp_v4_rcv')];
  assert.ok(none === 1 && direct > 10 && all > direct, `${none} ${direct} ${all}`);
  assert.equal(count('tcp_v4_rcv', '--inside', '1'), direct);
  assert.equal(count('--inside', '--no-inside', 'tcp_v4_rcv'), 1);
  assertFails(['--btf', metadata, '--inside=deep', 'tcp_v4_rcv'], 2, /whole number/);
});

test("a header's function has sites in the module too, and a module narrows them", () => {
  const [everywhere] = listed(['--btf', metadata, 'spin_lock_irq']).functions;
  const [inLoop] = listed(['--btf', join(metadata, 'loop.sites'), 'loop:spin_lock_irq']).functions;
  assert.deepEqual([...new Set(everywhere.sites.map((site) => site.module))], ['vmlinux', 'loop']);
  assert.deepEqual(
    inLoop.sites,
    everywhere.sites.filter((site) => site.module === 'loop'),
  );
  assert.deepEqual(inLoop.scope, { selected: inLoop.sites.length, total: everywhere.sites.length });
});

test("a module's metadata needs only the kernel's base BTF beside it", () => {
  const folder = folderWith('vmlinux.BTF', 'loop.BTF', 'loop.BTF.inline', 'loop.sites');
  assert.equal(listed(['--btf', folder, 'loop_control_get_free']).functions[0].sites[0].module, 'loop');
});

test('a module is not opened for a name that it cannot have', () => {
  const folder = folderWith('vmlinux.BTF', 'vmlinux.BTF.inline', 'vmlinux.sites', 'loop.sites');
  assert.equal(listed(['--btf', folder, 'tcp_v4_rcv']).functions.length, 1);
  assertFails(['--btf', folder, 'spin_lock_irq'], 1, /lacks loop.BTF/);
});

test('an out-of-tree module stands on its distilled base, with no kernel at hand', () => {
  const folder = temporaryDirectory('distilled');
  writeFileSync(join(folder, 'base'), blob([[1, 0x01000000, 4, 0x01000020]], ['', 'int']));
  writeFileSync(join(folder, 'own'), blob([[0, 0x02000000, 1]], []));
  const sections = ['--update-section', '.BTF=own', '--add-section', '.BTF.base=base'];
  runTool('objcopy', [...sections, join(kernel('6.12').debugModules, 'kernel/drivers/block/loop.ko'), 'loop.ko'], {
    cwd: folder,
  });
  assert.equal(runBtfgen(['--split', 'loop.ko'], { cwd: folder }).status, 0);
  const sites = (place) => listed(['--btf', place, 'loop:spin_lock_irq']).functions[0].sites;
  assert.deepEqual(sites(folder), sites(metadata));
  rmSync(join(folder, 'loop.BTF.base'));
  assertFails(['--btf', folder, 'loop:spin_lock_irq'], 1, /lacks loop.BTF.base/);
});

test('a glob over the whole kernel is narrowed, or refused, without decoding it', async () => {
  const images = await openCatalog({ btf: metadata });
  const keys = (query) =>
    select(images, query)
      .functions.flatMap(({ sites }) => sites.map(({ key }) => key))
      .sort();
  const inside = keys({ patterns: ['tcp_v4_rcv'], inside: Infinity });
  assert.deepEqual(keys({ patterns: ['*'], within: ['tcp_v4_rcv'], maxProbes: 5000 }), inside);
  assert.throws(() => keys({ patterns: ['*'], maxProbes: 5000 }), { code: 'limit', message: /match [\d,]{7} sites/ });
});

test('the streamed list is that of the whole selection, and fits a heap that the selection does not', async () => {
  const patterns = ['spin_*', 'loop_*', 'vfs_fsync'];
  const selection = select(await openCatalog({ btf: metadata }), { patterns });
  assert.ok(selection.functions.some(({ sites }) => new Set(sites.map(({ image }) => image)).size > 1));
  const printed = (words, env) => runInlinetrace(['list', '--btf', metadata, ...words], { env });
  assert.equal(printed(['--json', ...patterns]).stdout, jsonDocument(buildListing(selection)));
  assert.equal(printed(patterns).stdout, [...listText(selection, false)].join(''));

  // Held at once, these sites need more than 64 MiB.
  const { stdout, stderr, status } = printed(['_*'], { NODE_OPTIONS: '--max-old-space-size=48' });
  assert.equal(status, 0, stderr);
  assert.match(stdout, /functions, \d{2,3},\d{3} sites/);
});

test('an unknown name or module gets near ones', () => {
  assertFails(['--btf', metadata, 'tcp_v4_recv'], 1, /Did you mean tcp_v4_rcv/);
  assertFails(['--btf', metadata, 'kmalloc'], 1, /Did you mean .*kmalloc_noprof/);
  assertFails(['--btf', metadata, 'looop:*'], 1, /no metadata for a module 'looop'. Did you mean loop/);
});

test('missing, partial and cut metadata each get the cause and the remedy', () => {
  assertFails(['--btf', '/no/such/folder', 'f'], 1, /no such file.*Check the path/);
  assertFails(['--btf', temporaryDirectory('empty'), 'f'], 1, /holds no inline-site metadata. Make it with btfgen/);
  assertFails(['--btf', folderWith('vmlinux.BTF'), 'f'], 1, /holds no inline-site metadata/);
  assertFails(['--btf', folderWith('vmlinux.BTF', 'vmlinux.sites'), 'vfs_fsync'], 1, /lacks vmlinux.BTF.inline/);
  assertFails(['--btf', kernel('6.12').vmlinux, 'f'], 2, /no carrier module. Give a kernel with -k/);
  const names = ['vmlinux.BTF', 'vmlinux.BTF.inline', 'vmlinux.sites'];
  for (const name of names) {
    const folder = folderWith(...names.filter((other) => other !== name));
    copyFileSync(join(metadata, name), join(folder, name));
    truncateSync(join(folder, name), 100_000);
    assertFails(['--btf', folder, 'vfs_fsync'], 1, new RegExp(`${name}: .* at offset 0x.*build it again`));
  }
});

test('BTF without .sites gives the same copies from a symbol table, and says what it cannot know', () => {
  const places = ({ functions }) =>
    functions
      .flatMap(({ sites }) => sites.map(({ kind, address, symbol, offset }) => [kind, address, symbol, offset].join()))
      .sort();
  const patterns = ['vmlinux:vfs_fsync', 'vmlinux:finish_task_switch', 'vmlinux:tcp_update_rtt_min'];
  const expected = places(listed(['--btf', metadata, ...patterns]));
  const split = folderWith('vmlinux.BTF', 'vmlinux.BTF.inline');
  assert.deepEqual(
    listed(['--btf', split, 'vfs_fsync']).notes.map(({ code }) => code),
    ['btf-only', 'no-symbols'],
  );

  assertFails(['--btf', split, 'tcp_v4_rcv'], 1, /out-of-line copies are missing/);

  const base = new Btf(readFileSync(join(metadata, 'vmlinux.BTF')), 'base');
  const inline = new Btf(readFileSync(join(metadata, 'vmlinux.BTF.inline')), 'inline', base);
  writeFileSync(join(split, 'combined.btf'), joinBlobs([base, inline]));
  writeFileSync(join(split, 'System.map'), runTool('nm', ['-n', kernel('6.12').vmlinux]));
  for (const place of [split, join(split, 'combined.btf')]) {
    const listing = listed(['--btf', place, ...patterns]);
    assert.deepEqual(places(listing), expected);
    assert.equal(listing.functions[0].declared, null);
    assert.ok(listing.functions[0].sites.every((site) => (site.kind === 'inline') === site.caveats.length > 0));
  }
});

test('vector D: a constant through two inlines, and an inline without parameters', () => {
  const [scale, tick] = listed(['-x', compile(1), 'scale', 'tick']).functions.map(({ sites }) => sites[0]);
  assert.deepEqual(
    scale.frames.map(({ name }) => name),
    ['twice', 'outermost', 'caller'],
  );
  assert.deepEqual(
    scale.params.map(({ location }) => location),
    ['rdi', '=2'],
  );
  assert.deepEqual([tick.params, tick.symbol], [[], 'caller']);
});

test('-x generates once for each build, and mends a damaged cache', () => {
  const env = { XDG_CACHE_HOME: temporaryDirectory('cache') };
  const generates = (program) => {
    const { stderr, status } = runInlinetrace(['list', '-x', program, 'scale'], { env });
    assert.equal(status, 0, stderr);
    return stderr.includes('Reading the DWARF');
  };
  const first = compile(1);
  copyFileSync(first, `${first}-renamed`);
  assert.deepEqual([first, first, `${first}-renamed`].map(generates), [true, false, false]);
  const cached = readdirSync(env.XDG_CACHE_HOME, { recursive: true }).find((name) => name.endsWith('.BTF.inline'));
  truncateSync(join(env.XDG_CACHE_HOME, cached), 40);
  assert.deepEqual([first, first, compile(2)].map(generates), [true, false, true]);
  const anonymous = compile(3, ['-Wl,--build-id=none']);
  assert.deepEqual([anonymous, anonymous].map(generates), [true, false]);
});

test("a program's folder is listed by itself, and refused for another build", () => {
  const folder = temporaryDirectory('metadata');
  const program = compile(1);
  assert.equal(runBtfgen(['-o', folder, program]).status, 0);
  assert.ok(!existsSync(join(folder, 'scale.BTF.inline')));
  assert.deepEqual(
    listed(['--btf', folder, 'scale']).functions,
    listed(['--btf', folder, '-x', program, 'scale']).functions,
  );
  assertFails(['--btf', folder, '-x', compile(2), 'scale'], 1, /no metadata for this build/);
  assertFails(['-k', program, 'scale'], 2, /not a kernel. Give a program with -x/);
  assertFails(['-k', program, '--btf', folder, 'scale'], 2, /cannot be used with/);
});
