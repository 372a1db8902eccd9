// Debian's arm64 vmlinux, without a boot.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openMetadata } from '../../dist/src/index/index.js';
import { compareA64WithObjdump } from '../support/arm64-objdump.mjs';
import { kernel, kernelMetadata } from '../support/index.mjs';

const { vmlinux } = kernel('6.12', 'arm64');

test('the decoder agrees with objdump on every instruction', async (context) => {
  const { count, differences } = await compareA64WithObjdump(['-d', vmlinux]);
  context.diagnostic(`${count} instructions`);
  assert.deepEqual(differences, []);
  assert.ok(count > 3_000_000);
});

test("ftrace's no-ops, which GCC 12 describes as the end of the function before, have their own function's line", async () => {
  const metadata = await openMetadata({ btf: kernelMetadata(kernel('6.12', 'arm64')) });
  for (const name of ['do_fsync', 'vfs_fsync', 'tcp_v4_rcv']) {
    const [first, second, described] = await metadata.locate([name, `${name}+0x4`, `${name}+0x8`]);
    assert.equal(described.frames.at(-1).name, name);
    assert.deepEqual([first.frames, second.frames], [described.frames.slice(-1), described.frames.slice(-1)]);
  }
});
