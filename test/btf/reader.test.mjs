// The containers that the reader must take, and round trips through the writer.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Btf } from '../../dist/src/btf/btf.js';
import { BtfBuilder, joinBlobs } from '../../dist/src/btf/builder.js';
import { dumpBtf } from '../../dist/src/btf/dump.js';
import { locationSectionsOf } from '../../dist/src/btf/location-sections.js';
import { locParamRecord, readLocParam } from '../../dist/src/sites/loc-param.js';
import { blob, FULL_LAYOUT, info, VECTOR_A } from '../support/btf.mjs';

const SEEDED = { seed: 74, numRuns: 200 };
const text = (btf) => [...dumpBtf(btf, 'text')].join('');
const { records, strings } = VECTOR_A;
const whole = text(new Btf(blob(records, strings), 'A'));

test('a 24-byte header, a 32-byte one and a layout section give the same types', () => {
  for (const options of [{ headerLength: 24 }, { layout: FULL_LAYOUT }]) {
    assert.equal(text(new Btf(blob(records, strings, options), 'A')), whole);
  }
});

test('bytes that are not aligned in memory are read', () => {
  assert.equal(text(new Btf(Buffer.concat([Buffer.alloc(1), blob(records, strings)]).subarray(1), 'A')), whole);
});

test("an unknown kind is stepped over by the blob's layout or its parent's, and is an error without one", () => {
  const future = [
    [0, info(23, 2), 0, 7, 8, 8, 9, 9],
    [0, info(2), 1],
  ];
  const layout = [...FULL_LAYOUT, [4, 8]];
  const ending = "[12] UNKNOWN '(anon)'\n[13] PTR '(anon)' type_id=1\n";
  assert.equal(text(new Btf(blob([...records, ...future], strings, { layout }), 'own')), whole + ending);
  assert.equal(text(new Btf(blob(future, []), 'split', new Btf(blob(records, strings, { layout }), 'base'))), ending);
  assert.throws(() => new Btf(blob([...records, ...future], strings), 'bare'), /bare: BTF at offset 0x140: kind 23/);
});

test('a chain of three reads as the combined blob does', () => {
  const base = new Btf(blob(records.slice(0, 1), strings.slice(0, 2), { headerLength: 24 }), 'base');
  const middle = new Btf(blob(records.slice(1, 3), strings.slice(2, 9)), 'middle', base);
  const top = new Btf(blob(records.slice(3), strings.slice(9)), 'top', middle);
  assert.equal(top.chain().map(text).join(''), whole);
  assert.deepEqual(joinBlobs(top.chain()), blob(records, strings));
});

test('an inline blob may have no LOCSEC, no types and no strings', () => {
  const empty = new Btf(blob([], []), 'empty', new Btf(blob(records.slice(0, 3), strings), 'base'));
  assert.deepEqual(locationSectionsOf(empty), []);
  assert.equal([...dumpBtf(empty, 'json')].join(''), '{"types":[]}\n');
});

test('a LOCSEC may have more entries than the old 16-bit vlen could count', () => {
  const entries = Array.from({ length: 70_000 }, (_, index) => [3, 10, index]).flat();
  const btf = new Btf(blob([...records.slice(0, 10), [0x27, info(22, 70_000), 0].concat(entries)], strings), 'big');
  const [{ section, count, entries: read }] = locationSectionsOf(btf);
  assert.deepEqual([section, count, read.at(-1)], ['.text', 70_000, 69_999]);
});

const name = fc.string({ unit: 'grapheme', maxLength: 6 }).filter((each) => !each.includes('\0'));
const word = fc.oneof(fc.nat(3), fc.integer({ min: 0, max: 0xffffffff }));
const anyType = fc
  .record({ kind: fc.integer({ min: 1, max: 22 }), vlen: fc.nat(3), flag: fc.nat(1) })
  .chain(({ kind, vlen, flag }) => {
    const length = 1 + (FULL_LAYOUT[kind][0] + vlen * FULL_LAYOUT[kind][1]) / 4;
    return fc.record({
      name,
      info: fc.constant(info(kind, vlen, flag)),
      rest: fc.array(word, { minLength: length, maxLength: length }),
    });
  });

test('whatever is written over a chain is read back, and writing it again adds nothing', () => {
  const add = (builder, type) => builder.intern([builder.string(type.name), type.info, ...type.rest]);
  fc.assert(
    fc.property(fc.array(fc.array(anyType, { maxLength: 12 }), { minLength: 1, maxLength: 3 }), (layers) => {
      let top = null;
      const ids = layers.flatMap((layer) => {
        const builder = new BtfBuilder(top);
        const added = layer.map((type) => add(builder, type));
        top = new Btf(builder.finish(), 'layer', top);
        return added;
      });
      const types = layers.flat();
      for (const btf of [top, new Btf(joinBlobs(top.chain()), 'joined')]) {
        const read = ids.map((id) => ({
          name: btf.name(id),
          info: btf.word(id, 1),
          rest: [...btf.record(id).subarray(2)],
        }));
        assert.deepEqual(
          read,
          types.map((type) => ({ ...type })),
        );
      }
      assert.equal(top.endId - 1, new Set(types.map((type) => JSON.stringify(type))).size);
      const again = new BtfBuilder(top);
      assert.deepEqual(
        types.map((type) => add(again, type)),
        ids,
      );
      assert.equal(again.finish().length, 32);
    }),
    SEEDED,
  );
});

test('every location that LOC_PARAM can say survives the trip', () => {
  const register = fc.nat(31);
  const offset = fc.oneof(fc.bigInt(-300n, 300n), fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n));
  const sized = fc.constantFrom(1, 2, 4, 8).chain((size) => {
    const bits = BigInt(size * 8);
    const location = fc.oneof(
      fc.record({ kind: fc.constant('register'), register }),
      fc.record({ kind: fc.constant('memory'), register, offset }),
      fc.record({ kind: fc.constant('offset'), register, offset: offset.filter((each) => each !== 0n) }),
      fc.record({ kind: fc.constant('constant'), value: fc.bigInt(-(2n ** (bits - 1n)), 2n ** bits - 1n) }),
    );
    return fc.tuple(location, fc.constant(size));
  });
  const pair = fc.tuple(fc.record({ kind: fc.constant('pair'), low: register, high: register }), fc.constant(16));
  const address = fc.tuple(
    fc.record({ kind: fc.constant('address'), offset: fc.bigInt(0n, 2n ** 40n) }),
    fc.constant(8),
  );
  fc.assert(
    fc.property(fc.oneof(sized, sized, pair, address), ([location, size]) => {
      assert.deepEqual(readLocParam(new Btf(blob([locParamRecord(location, size)], ['']), 'one'), 1), { ...location });
    }),
    SEEDED,
  );
});

test('a cut or mutated blob is dumped or refused with our own error', () => {
  const bytes = blob(records, strings, { layout: FULL_LAYOUT });
  for (let length = 0; length < bytes.length; length++) {
    assert.throws(() => new Btf(bytes.subarray(0, length), 'cut'), /cut: BTF at offset 0x/);
  }
  fc.assert(
    fc.property(
      fc.array(fc.tuple(fc.nat(bytes.length - 1), fc.nat(255)), { minLength: 1, maxLength: 4 }),
      (changes) => {
        const mutated = Buffer.from(bytes);
        for (const [at, value] of changes) mutated[at] = value;
        try {
          const btf = new Btf(mutated, 'mutated');
          assert.doesNotMatch(text(btf), /[^\P{Cc}\n\t]/u);
          JSON.parse([...dumpBtf(btf, 'json')].join(''));
        } catch (error) {
          if (error.name !== 'InlinetraceError') throw error;
          assert.match(error.message, /^mutated/);
        }
      },
    ),
    { ...SEEDED, numRuns: 1500 },
  );
});
