// `btfgen dump` beside the real bpftool. Debian's predates the location kinds, for which vectors.test.mjs stands in.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { blob, info, offsets } from '../support/btf.mjs';
import { BTFGEN, kernel, kernelMetadata, needPackages, runBtfgen, temporaryDirectory } from '../support/index.mjs';

needPackages(['bpftool']);
const folder = temporaryDirectory('dump');
const metadata = kernelMetadata(kernel('6.12'), ['loop']);

function assertSameAsBpftool(file, parents = []) {
  const words = parents.flatMap((parent) => ['-B', parent]);
  for (const format of [[], ['--json']]) {
    const theirs = spawnSync('bpftool', [...format, ...words, 'btf', 'dump', 'file', file, 'format', 'raw'], {
      encoding: 'utf8',
      maxBuffer: 1 << 30,
      env: { PATH: `${process.env.PATH}:/usr/sbin` },
    });
    assert.equal(theirs.status, 0, theirs.stderr);
    const ours = runBtfgen(['dump', ...words, ...format, file]).stdout;
    let at = 0;
    while (at < ours.length && ours[at] === theirs.stdout[at]) at++;
    assert.equal(ours.slice(Math.max(0, at - 80), at + 80), theirs.stdout.slice(Math.max(0, at - 80), at + 80));
  }
}

test('every older kind prints as in bpftool', () => {
  const strings = ['', 'int', 'a', 'b', '.data', 'say "x"'];
  const [, int, a, b, data, quoted] = strings.map(offsets(strings));
  const records = [
    ...[0, 1, 2, 4, 3].map((encoding) => [int, info(1), 4, (encoding << 24) | 0x020010]),
    ...[2, 9, 10, 11].map((kind) => [0, info(kind), 1]),
    [0, info(3), 0, 1, 2, 7],
    [a, info(4, 2, 1), 8, a, 1, 0, 0, 1, 0x03000020],
    [0, info(5, 1), 4, b, 1, 0],
    ...[0, 1].flatMap((flag) => [
      [a, info(6, 2, flag), 4, a, 1, b, 0xfffffffe],
      [b, info(19, 2, flag), 8, a, 1, 2, b, 0xfffffffe, 0xffffffff],
      [a, info(7, 0, flag), 0],
    ]),
    [b, info(8), 1],
    [0, info(13, 2), 0, a, 1, 0, 0],
    ...[0, 1, 2].flatMap((linkage) => [
      [a, info(12, linkage), 20],
      [b, info(14), 1, linkage],
    ]),
    [data, info(15, 2), 8, 22, 0, 4, 24, 4, 4],
    [a, info(16), 8],
    [quoted, info(17), 11, 0xffffffff],
    [a, info(17), 11, 1],
    [a, info(18), 1],
  ];
  writeFileSync(join(folder, 'kinds'), blob(records, strings, { headerLength: 24 }));
  assertSameAsBpftool(join(folder, 'kinds'));
});

test("a real kernel's BTF prints as in bpftool, and so does a module's on top of it", () => {
  assertSameAsBpftool(join(metadata, 'vmlinux.BTF'));
  assertSameAsBpftool(join(metadata, 'loop.BTF'), [join(metadata, 'vmlinux.BTF')]);
});

test('a module file prints as its BTF does, and a chain of three resolves', () => {
  const [base, own, inline] = ['vmlinux.BTF', 'loop.BTF', 'loop.BTF.inline'].map((name) => join(metadata, name));
  const installed = join(kernel('6.12').modules, 'kernel/drivers/block/loop.ko.xz');
  assert.equal(runBtfgen(['dump', '-B', base, installed]).stdout, runBtfgen(['dump', '-B', base, own]).stdout);
  const { stdout } = runBtfgen(['dump', '-B', base, '-B', own, inline]);
  assert.match(stdout, /^\[\d+\] LOCSEC 'inline\.text' vlen=\d+\n\tfunc='/m);
  assert.doesNotMatch(stdout, /<invalid>/);
});

test('a split blob without its parent, a missing file and a text file each get one sentence', () => {
  writeFileSync(join(folder, 'text'), 'hello, world, and some more words\n');
  const cases = [
    [join(metadata, 'vmlinux.BTF.inline'), /is split BTF/],
    [join(folder, 'absent'), /Check the path/],
    [join(folder, 'text'), /not BTF/],
    ['/bin/sh', /has no \.BTF section/],
  ];
  for (const [file, message] of cases) {
    const { stdout, stderr, status } = runBtfgen(['dump', file]);
    assert.deepEqual([stdout, status, stderr.split('\n').length], ['', 1, 2]);
    assert.match(stderr, message);
  }
});

test('a closed pipe ends the dump quietly', () => {
  const script = 'set -o pipefail; "$0" "$1" dump "$2" | head -1';
  const run = spawnSync('bash', ['-c', script, process.execPath, BTFGEN, join(metadata, 'vmlinux.BTF')], {
    encoding: 'utf8',
  });
  assert.deepEqual([run.status, run.stderr, run.stdout.slice(0, 4)], [0, '', '[1] ']);
});
