// `--exclude` on each way in.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { functionShares } from '../../dist/src/counts/shares.js';
import { openMetadata } from '../../dist/src/index/index.js';
import { parsePattern } from '../../dist/src/select/pattern.js';
import { PathBuilder } from '../../dist/src/trace/sample/path-builder.js';
import { debianKernel } from '../../dist/vm/kernels.js';
import { kernelMetadata, runInlinetrace } from '../support/index.mjs';

test('list and the library leave out the same functions', async () => {
  const btf = kernelMetadata(debianKernel());
  const words = ['list', '--btf', btf, '--json', 'vmlinux:vfs_fsync*', '--exclude', '*_range', '--exclude', 'none'];
  const metadata = await openMetadata({ btf });
  const results = [JSON.parse(runInlinetrace(words).stdout), await metadata.select(words[4], { exclude: '*_range' })];
  for (const { functions } of results)
    assert.deepEqual(
      functions.map(({ name }) => name),
      ['vfs_fsync'],
    );
});

test("top does not list it, and its samples stay in its callers' totals", () => {
  const builder = new PathBuilder([], [parsePattern('spin_*')]);
  const kernel = ['spin_lock', 'receive'].map((symbol) => ({ module: null, symbol, frames: [] }));
  builder.add({ comm: 'a', kernel, user: [], samples: 5 });
  assert.deepEqual(
    functionShares(builder.read()).map(({ code, samples }) => [code.name, samples]),
    [['receive', { self: 0, total: 5 }]],
  );
});
