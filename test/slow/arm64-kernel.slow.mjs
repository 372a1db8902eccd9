// Debian's arm64 vmlinux, without a boot.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { compareA64WithObjdump } from '../support/arm64-objdump.mjs';
import { kernel } from '../support/index.mjs';

const { vmlinux } = kernel('6.12', 'arm64');

test('the decoder agrees with objdump on every instruction', async (context) => {
  const { count, differences } = await compareA64WithObjdump(['-d', vmlinux]);
  context.diagnostic(`${count} instructions`);
  assert.deepEqual(differences, []);
  assert.ok(count > 3_000_000);
});
