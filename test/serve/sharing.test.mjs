// An exporter's probes open the same kernel one after the other, and must not each pay for it.

import assert from 'node:assert/strict';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { openImages } from '../../dist/src/run/choose.js';
import { kernel, kernelMetadata, temporaryDirectory } from '../support/index.mjs';

test('what has been decoded is shared, until a file changes', async () => {
  const btf = temporaryDirectory('metadata');
  for (const file of ['vmlinux.BTF', 'vmlinux.BTF.inline', 'vmlinux.sites'])
    copyFileSync(join(kernelMetadata(kernel()), file), join(btf, file));
  const treeNow = async () => (await openImages({ btf })).searched()[0].tree;
  const first = await treeNow();
  assert.ok((await treeNow()) === first);

  const damaged = readFileSync(join(btf, 'vmlinux.BTF'));
  damaged[damaged.length - 2] ^= 1;
  writeFileSync(join(btf, 'vmlinux.BTF'), damaged);
  await assert.rejects(treeNow, /the checksum differs/);
});
