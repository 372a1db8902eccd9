// A module's name filter may let an absent name through, and must never hide one that is there.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { encodeNameFilter, nameFilterIn, nameHash } from '../../dist/src/sites/name-filter.js';
import { MessageWriter } from '../../dist/src/sites/sites-file/wire.js';

const headOf = (names) =>
  new MessageWriter().bytes(1, 'inlinetrace.sites').uint(2, 1).bytes(14, encodeNameFilter(names)).view();

test('every name passes its filter, also when the head is cut or damaged', () => {
  fc.assert(
    fc.property(fc.array(fc.string({ unit: 'grapheme' })), fc.nat(), fc.nat(255), (names, place, byte) => {
      const head = headOf(names);
      const damaged = Buffer.from(head).fill(byte, place % head.length, (place % head.length) + 1);
      assert.notEqual(nameFilterIn(head), null);
      for (const bytes of [head, damaged, head.subarray(0, place % head.length)]) {
        const filter = nameFilterIn(bytes);
        assert.ok(filter === null || names.map(nameHash).every(filter));
      }
    }),
    { seed: 14 },
  );
});

test('few other names pass', () => {
  const numbered = (stem, length) => Array.from({ length }, (_, index) => `${stem}_${index}`);
  const passed = numbered('other', 10_000)
    .map(nameHash)
    .filter(nameFilterIn(headOf(numbered('own', 300))));
  assert.ok(passed.length < 150, `${passed.length}`);
});
