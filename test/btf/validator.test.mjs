// A kernel's own validator on what btfgen writes. The test kernels predate the location kinds, so this asks the
// machine's kernel; where that cannot judge them either, those tests are counted as not run.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Btf } from '../../dist/src/btf/btf.js';
import { joinBlobs } from '../../dist/src/btf/builder.js';
import { Kind } from '../../dist/src/btf/kinds.js';
import { locationSectionsOf } from '../../dist/src/btf/location-sections.js';
import { prototypeOf } from '../../dist/src/btf/types.js';
import { readLocParam } from '../../dist/src/sites/loc-param.js';
import { blob, kernelObjection, VECTOR_A, VECTOR_C } from '../support/btf.mjs';
import { kernel, kernelMetadata, notRun } from '../support/index.mjs';

const inability = kernelObjection(blob(VECTOR_A.records, VECTOR_A.strings));
const WITH_VALIDATOR = notRun(
  inability && `has no kernel that judges location BTF for this user (${inability.split('\n')[0]})`,
);
const metadata = kernelMetadata(kernel('6.12'), ['loop']);

function assertRulesHold(top) {
  for (const id of top.ownIds(Kind.LOC_PARAM)) {
    assert.notEqual(readLocParam(top, id), null);
    assert.ok(top.sizeOrType(id) >= 1 && top.sizeOrType(id) <= 16);
  }
  for (const id of top.ownIds(Kind.LOC_PROTO)) {
    assert.ok(
      top
        .record(id)
        .subarray(3)
        .every((slot) => slot === 0 || top.kind(slot) === Kind.LOC_PARAM),
    );
  }
  const tables = locationSectionsOf(top);
  assert.ok(tables.length > 0);
  for (const { entries } of tables) {
    for (let at = 0; at < entries.length; at += 3) {
      assert.ok(top.kind(entries[at]) === Kind.FUNC && top.kind(entries[at + 1]) === Kind.LOC_PROTO);
      assert.equal(prototypeOf(top, entries[at]).params.length, top.vlen(entries[at + 1]));
    }
  }
}

for (const names of [
  ['vmlinux.BTF', 'vmlinux.BTF.inline'],
  ['vmlinux.BTF', 'loop.BTF', 'loop.BTF.inline'],
]) {
  const open = () => names.reduce((parent, name) => new Btf(readFileSync(join(metadata, name)), name, parent), null);
  test(`${names.join(' + ')} keeps the rules as we read them`, () => assertRulesHold(open()));
  test(`the kernel accepts ${names.join(' + ')}`, WITH_VALIDATOR, () => {
    assert.equal(kernelObjection(joinBlobs(open().chain())), null);
  });
}

test('the kernel gives the verdicts of vector C', WITH_VALIDATOR, () => {
  for (const [record] of VECTOR_C.valid) assert.equal(kernelObjection(blob([record], [''])), null);
  for (const [record, complaint] of VECTOR_C.invalid)
    assert.match(kernelObjection(blob([record], [''])), new RegExp(complaint));
});
