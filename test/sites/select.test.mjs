// Patterns and selection, on a small made-up kernel with two modules.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { compileGlob } from '../../dist/src/base/glob.js';
import { editDistance, nearNames } from '../../dist/src/base/near-names.js';
import { parsePattern } from '../../dist/src/select/pattern.js';
import { select } from '../../dist/src/select/select.js';
import { functionKey } from '../../dist/src/sites/model.js';
import { qualifierMatcher, sourceNameOf } from '../../dist/src/sites/names.js';

function declare(name, file, line = 1) {
  return { name, declared: { file, line }, key: functionKey(name, { file, line }) };
}

const rcv = declare('tcp_v4_rcv', 'net/ipv4/tcp_ipv4.c');
const fill = declare('tcp_v4_fill_cb', 'net/ipv4/tcp_ipv4.c', 50);
const lock = declare('spin_lock', 'include/linux/spinlock.h');
const showProc = declare('show', 'fs/proc/stat.c');
const showNet = declare('show', 'net/core/stat.c', 7);
const showLoop = declare('show', 'drivers/block/loop.c');
const loopIo = declare('loop_io', 'drivers/block/loop.c', 9);
const times = declare('geo::operator*', 'geo.cc');
const timesAssign = declare('geo::operator*=', 'geo.cc', 2);

/** Each chain is a function and then those it is inlined into. */
function imageOf(name, chains) {
  const sites = [];
  const of = ({ key }) => sites.filter((site) => site.function.key === key);
  const image = {
    info: { name, kind: name === 'vmlinux' ? 'kernel' : 'module' },
    limits: [],
    functionNames: () => new Set(chains.map(([inner]) => inner.name)),
    functionsNamed: (wanted) => [...new Set(chains.map(([inner]) => inner))].filter((each) => each.name === wanted),
    sitesOf: of,
    countSites: (each) => of(each).length,
    sitesInside: (outer, depth) =>
      sites.filter((site) => site.frames.slice(0, depth).some((frame) => frame.function === outer)),
  };
  for (const [index, [inner, ...outers]] of chains.entries()) {
    sites.push({
      key: `${name}:${index}`,
      image,
      function: inner,
      kind: outers.length > 0 ? 'inline' : 'outline',
      section: '.text',
      address: BigInt(index),
      host: { symbol: `${(outers.at(-1) ?? inner).name}.isra.0`, offset: 0 },
      frames: outers.map((outer) => ({ function: outer })),
    });
  }
  return image;
}

const kernel = imageOf('vmlinux', [
  [rcv],
  [fill, rcv],
  [lock, fill, rcv],
  [lock, rcv],
  [lock, showProc],
  [showProc],
  [showNet],
  [times],
  [timesAssign],
]);
const loop = imageOf('loop', [[loopIo], [declare('geo::scale', 'geo.cc', 3)], [lock, loopIo], [showLoop]]);
const xfs = imageOf('xfs', [[declare('xfs_read', 'fs/xfs/read.c')]]);

function imagesWith(uncovered = []) {
  return {
    searched: () => [kernel, loop],
    named: (qualifier) => [kernel, loop, xfs].filter(({ info }) => qualifierMatcher(qualifier)(info.name)),
    dormant: () => [xfs],
    uncovered: () => uncovered,
    notes: () => [],
  };
}

/** Each function as "name selected/total". */
function chosen(patterns, options = {}) {
  const { functions } = select(imagesWith(), { patterns: [patterns].flat(), ...options });
  return functions.map((each) => `${each.function.name} ${each.sites.length}/${each.totalSites}`);
}

test("a header's function is one function across modules, and statics of one name stay apart", () => {
  assert.deepEqual(chosen('spin_lock'), ['spin_lock 4/4']);
  assert.deepEqual(chosen('show'), ['show 1/1', 'show 1/1', 'show 1/1']);
});

test('a module narrows the sites but not the total', () => {
  assert.deepEqual(chosen('loop:spin_lock'), ['spin_lock 1/4']);
  assert.deepEqual(chosen('vmlinux:spin_lock'), ['spin_lock 3/4']);
  assert.deepEqual(chosen(['vmlinux:spin_lock', 'l*:spin_lock', 'spin_*']), ['spin_lock 4/4']);
  assert.deepEqual(chosen('xfs:*'), ['xfs_read 1/1']);
});

test('a file is a path suffix of whole components, or a glob, with an optional line', () => {
  const files = (pattern) =>
    select(imagesWith(), { patterns: [pattern] }).functions.map((each) => each.function.declared.file);
  assert.deepEqual(files('show@stat.c'), ['fs/proc/stat.c', 'net/core/stat.c']);
  assert.deepEqual(files('show@./fs/proc/stat.c'), ['fs/proc/stat.c']);
  assert.deepEqual(files('show@net/*'), ['net/core/stat.c']);
  assert.deepEqual(files('show@stat.c:7'), ['net/core/stat.c']);
  assert.deepEqual(files('loop:s*@*.c'), ['drivers/block/loop.c']);
  assert.throws(() => files('show@tat.c'), /declared in fs\/proc\/stat.c:1, net\/core\/stat.c:7/);
});

test('globs are anchored, and regexes are not', () => {
  assert.deepEqual(chosen('tcp_v[46]_???'), ['tcp_v4_rcv 1/1']);
  assert.deepEqual(chosen('v4_(?:rcv|fill)', { regex: true }), ['tcp_v4_fill_cb 1/1', 'tcp_v4_rcv 1/1']);
  assert.deepEqual(chosen('loop:^s.*k$@spinlock.h', { regex: true }), ['spin_lock 1/4']);
  assert.throws(() => chosen('v4_*'), { code: 'not-found' });
});

test("a clone's symbol means its function", () => {
  for (const suffix of [
    '.isra.0',
    '.constprop.0.isra.0',
    '.part.0',
    '.cold',
    '.llvm.1234567',
    '.lto_priv.0',
    '.__uniq.12',
    '.7',
  ]) {
    assert.equal(sourceNameOf(`f${suffix}`), 'f');
  }
  assert.equal(select(imagesWith(), { patterns: ['tcp_v4_rcv.isra.0'] }).functions[0].chosenBy, 'name');
});

test(':: never separates a module, and an operator is a name before it is a glob', () => {
  assert.deepEqual(chosen('geo::operator*'), ['geo::operator* 1/1']);
  assert.equal(chosen('vmlinux:geo::*').length, 2);
  assert.equal(parsePattern('libstdc++.so.6:std::sort').qualifier, 'libstdc++.so.6');
  assert.ok(qualifierMatcher('snd-hda')('snd_hda'));
});

test('--inside adds subsets, down to a depth', () => {
  assert.deepEqual(chosen('tcp_v4_rcv', { inside: 1 }), ['tcp_v4_rcv 1/1', 'tcp_v4_fill_cb 1/1', 'spin_lock 1/4']);
  assert.equal(chosen('tcp_v4_rcv', { inside: Infinity })[2], 'spin_lock 2/4');
  assert.deepEqual(chosen(['tcp_v4_rcv', 'spin_lock'], { inside: 1 }).slice(0, 2), ['tcp_v4_rcv 1/1', 'spin_lock 4/4']);
});

test('--inside=1 is implied only for one exact name that is never inlined', () => {
  const implied = (patterns, regex) => select(imagesWith(), { patterns, regex, inside: 'implied' });
  assert.deepEqual([implied(['tcp_v4_rcv']).insideImplied, implied(['tcp_v4_rcv']).insideDepth], [true, 1]);
  for (const patterns of [['tcp_v4_fill_cb'], ['tcp_v4_rc?'], ['tcp_v4_rcv', 'loop_io']])
    assert.equal(implied(patterns).insideDepth, 0);
  assert.equal(implied(['tcp_v4_rcv'], true).insideDepth, 0);
});

test('--in matches the host or any inline parent', () => {
  const within = (...patterns) => chosen('spin_lock', { within: patterns });
  assert.deepEqual(within('tcp_v4_rcv'), ['spin_lock 2/4']);
  assert.deepEqual(within('tcp_v4_fill_cb'), ['spin_lock 1/4']);
  assert.deepEqual(within('loop:*', 'show@proc/stat.c'), ['spin_lock 2/4']);
  assert.throws(() => within('tcp_v4_rvc'), /None of the selected sites is in 'tcp_v4_rvc'. Did you mean tcp_v4_rcv/);
  const { notes } = select(imagesWith(), { patterns: ['spin_lock', 'show'], within: ['tcp_*'] });
  assert.match(notes[0].text, /no site of show/);
});

test('an --in that keeps nothing is pointed out, also beside one that keeps sites', () => {
  const notes = (...within) => select(imagesWith(), { patterns: ['spin_lock'], within }).notes;
  assert.match(notes('tcp_v4_fill_cb', 'tcp_v4_rvc')[0]?.text, /is in 'tcp_v4_rvc'. Did you mean tcp_v4_rcv/);
  assert.deepEqual(notes('tcp_v4_fill_cb', 'tcp_v4_rcv'), []);
});

test('a loaded module without metadata is named, and is a gap only where it could hold copies', () => {
  const run = (pattern, within) => select(imagesWith(['fuse']), { patterns: [pattern], within });
  const gaps = (pattern, within) => run(pattern, within).functions[0].gaps.length;
  assert.match(run('tcp_v4_rcv').notes[0].text, /fuse/);
  assert.deepEqual([gaps('spin_lock'), gaps('*:spin_lock'), gaps('spin_lock', ['*'])], [1, 1, 1]);
  assert.deepEqual([gaps('tcp_v4_rcv'), gaps('vmlinux:spin_lock'), gaps('spin_lock', ['tcp_v4_rcv'])], [0, 0, 0]);
  assert.throws(() => run('fuse_read'), /there is no metadata for fuse/);
});

test('a pattern that matches nothing fails the selection, with what to try', () => {
  assert.throws(
    () => chosen(['spin_lock', 'tcp_v4_recv']),
    /No function matches 'tcp_v4_recv'. Did you mean tcp_v4_rcv\?/,
  );
  assert.throws(() => chosen('xfs_read'), /It is in xfs/);
  assert.throws(() => chosen('loop:tcp_v4_rcv'), /It is in vmlinux: leave out 'loop:'/);
  assert.throws(() => chosen('^tcp_.*'), /add -r/);
  assert.throws(() => chosen('geo<std::pair<int, int>>::scale<2>'), /template arguments: geo::scale counts/);
  assert.throws(() => chosen('Some::Other::scale'), /Did you mean geo::scale/);
  assert.throws(() => chosen('qqqqqqqq'), /macro/);
});

test('a malformed pattern is wrong usage', () => {
  for (const text of ['', 'ext4:', '@a.c', 'f@', 'f[z-a]']) assert.throws(() => chosen(text), { code: 'usage' }, text);
  assert.throws(() => chosen('*lock', { regex: true }), { code: 'usage', message: /Drop -r/ });
});

test("near names put a macro's function first", () => {
  const names = ['kmalloc_array', 'vmalloc', 'kmalloc_noprof', 'kfree', 'std::sort'];
  assert.deepEqual(nearNames('kmalloc', names), ['kmalloc_noprof', 'vmalloc', 'kmalloc_array']);
  assert.deepEqual(nearNames('sort', names), ['std::sort']);
  assert.equal(editDistance('rcv', 'rvc', 2), 1);
});

test('a glob matches as the plain recursive definition does', () => {
  const matches = (glob, name) =>
    glob === ''
      ? name === ''
      : glob[0] === '*'
        ? matches(glob.slice(1), name) || (name !== '' && matches(glob, name.slice(1)))
        : name !== '' && (glob[0] === '?' || glob[0] === name[0]) && matches(glob.slice(1), name.slice(1));
  const text = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 8 });
  fc.assert(
    fc.property(text('aab**?.+'), text('aab.+'), (glob, name) => compileGlob(glob).test(name) === matches(glob, name)),
    { seed: 2, numRuns: 3000 },
  );
  assert.equal(compileGlob(`${'*a'.repeat(40)}*b`).test('a'.repeat(200)), false);
});

test('any text is a pattern or is refused with our own error', () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab:@*?[]!^-\\.()/$|{1'), maxLength: 10 });
  fc.assert(
    fc.property(text, fc.boolean(), (pattern, regex) => {
      try {
        assert.ok(chosen(pattern, { regex }).length > 0);
      } catch (error) {
        if (error.name !== 'InlinetraceError') throw error;
      }
    }),
    { seed: 3, numRuns: 2000 },
  );
});

test('--exclude leaves out functions, those inside too, and says what it did', () => {
  assert.deepEqual(chosen('tcp_*', { exclude: ['*_cb'] }), ['tcp_v4_rcv 1/1']);
  assert.deepEqual(chosen('tcp_v4_rcv', { inside: Infinity, exclude: ['fill'], regex: true }), [
    'tcp_v4_rcv 1/1',
    'spin_lock 2/4',
  ]);
  assert.deepEqual(chosen('show', { exclude: ['*@stat.c'] }), ['show 1/1']);
  assert.deepEqual(chosen('spin_lock', { exclude: ['loop:*'] }), ['spin_lock 3/4']);
  const { notes } = select(imagesWith(), { patterns: ['tcp_*'], exclude: ['*_cb', 'tpyo'] });
  assert.deepEqual(
    notes.map(({ text }) => text),
    ['Left out by --exclude: tcp_v4_fill_cb.', "--exclude 'tpyo' matches none of the selected functions."],
  );
  assert.throws(() => chosen('tcp_*', { exclude: ['*'] }), /--exclude leaves out all/);
});
