// Counts across an exec from a second thread, and arguments and members that DWARF alone gets wrong, on real uprobes.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { built } from '../support/counted.mjs';
import { fixture, guest, needPackages, PROJECT_ROOT, runInlinetrace, temporaryDirectory } from '../support/index.mjs';

const numbered = (names, values) =>
  Object.fromEntries(names.split(' ').map((name, index) => [name, String(values[index])]));
const MANY = numbered('a f g h i', [1, 6, 7, 8, -9]);
const MIXED = numbered('big.second a b spilled.high c d', [2, 4, 7, 9, 10, 11]);
const WIDE = numbered('w x k y z last', [5, 2, 3, 4, -1, 6]);
const LOOK = numbered(
  'item->both item->Tag.both item->Other.twice mid->r diamond->r diamond->over',
  [4, 2, 8, 5, 5, 9],
);
const BUILDS = [
  ['g++', '-O2', { wide: WIDE, look: LOOK }],
  ['g++', '-O0', { many: MANY, mixed: MIXED }],
  ['clang++', '-O2', { many: MANY, look: LOOK }],
  ['clang++', '-O0', { mixed: MIXED, local: { used: '2' } }],
];

needPackages(['g++', 'clang']);
const env = { XDG_CACHE_HOME: temporaryDirectory('cache') };
const threadExec = built('gcc', ['-O2', '-g', '-pthread', fixture('identity/thread-exec.c')]);
const binaries = BUILDS.map(([compiler, level]) => built(compiler, [level, '-g', fixture('identity/passing.cpp')]));
// Metadata is made here, where that is quick.
for (const binary of [threadExec, ...binaries])
  assert.equal(runInlinetrace(['list', '-x', binary, 'main'], { env }).status, 0);
const READINGS = BUILDS.flatMap(([, , functions], index) =>
  Object.entries(functions).map(([name, values]) => ({ binary: binaries[index], name, values })),
);

test('an exec from a second thread, arguments and members', async () => {
  const vm = await guest();
  // Reading values does not depend on the kernel.
  const readings = vm.kernel.series === '6.12' ? READINGS : [];
  const script = join(PROJECT_ROOT, 'test/programs/guest-identity.mjs');
  const { brief, lasting, values } = JSON.parse(
    await vm.check(['node', script, JSON.stringify({ threadExec, readings })], { env }),
  );
  // One ends as soon as it has called exec. The other goes on until a whole round has been counted.
  assert.deepEqual([brief.hits, brief.accuracy, lasting.accuracy], [300, 'lower-bound', 'lower-bound']);
  assert.ok(lasting.hits >= 600 && lasting.hits <= 900, `${lasting.hits} hits`);
  for (const { gaps } of [brief, lasting])
    assert.match(gaps.join(), /a thread other than the first of process \d+ called exec/);
  assert.deepEqual(
    values,
    readings.map((reading) => reading.values),
  );
});

test('a member that is inherited twice is refused, with both its classes', () => {
  const { stderr, status } = runInlinetrace(['attach', '-x', binaries[0], 'look', '--dry-run', '--by', 'item->twice'], {
    env,
  });
  assert.notEqual(status, 0);
  assert.match(stderr, /inherits twice more than once: from Tag and from Other/);
});
