// The hand-tuned building blocks, each against the plain way of doing the same.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import protobuf from 'protobufjs';
import { ByteList } from '../../dist/src/base/byte-list.js';
import { Cursor } from '../../dist/src/base/cursor.js';
import { ABSENT, IntMap, IntTable } from '../../dist/src/base/int-map.js';
import { SequenceInterner, StringInterner } from '../../dist/src/base/interners.js';
import { stableOrder } from '../../dist/src/base/order.js';
import { PositionFinder } from '../../dist/src/base/search.js';
import { printable, withCommas } from '../../dist/src/base/text.js';
import { withoutTemplateArguments } from '../../dist/src/dwarf/qualified-names.js';
import { Message, MessageWriter } from '../../dist/src/sites/sites-file/wire.js';

const check = (...parts) => fc.assert(fc.property(...parts), { seed: 20261225 });
const cursorOver = (bytes) => new Cursor(Uint8Array.from(bytes), { file: 'file', section: '.section' });

function leb128(value, signed) {
  const low = Number(value & 0x7fn);
  const rest = value >> 7n;
  const done = signed ? rest === (low & 0x40 ? -1n : 0n) : rest === 0n;
  return done ? [low] : [low | 0x80, ...leb128(rest, signed)];
}

test('LEB128 numbers read back, and a cut one is a located error', () => {
  check(fc.integer({ min: 1, max: 64 }), fc.bigInt(), fc.boolean(), (bits, seed, signed) => {
    const value = signed ? BigInt.asIntN(bits, seed) : BigInt.asUintN(bits, seed);
    const bytes = leb128(value, signed);
    assert.equal(cursorOver(bytes).bigLeb(signed), value);
    if (bits <= 53) assert.equal(cursorOver(bytes)[signed ? 'sleb' : 'uleb'](), Number(value));
    assert.throws(() => cursorOver(bytes.slice(0, -1))[signed ? 'sleb' : 'uleb'](), /file: \.section at offset 0x/);
  });
});

test('a list of bytes writes LEB128 numbers', () => {
  check(fc.array(fc.tuple(fc.integer(), fc.boolean())), (numbers) => {
    const list = new ByteList(1);
    for (const [value, signed] of numbers) list[signed ? 'signed' : 'unsigned'](value);
    const expected = numbers.flatMap(([value, signed]) => leb128(BigInt(signed ? value : value >>> 0), signed));
    assert.deepEqual([...list.view()], expected);
  });
});

test('IntTable behaves as a Map', () => {
  check(fc.array(fc.tuple(fc.nat(3000), fc.nat(1 << 30))), (pairs) => {
    const [table, map] = [new IntTable(), new Map(pairs)];
    for (const [key, value] of pairs) table.set(key, value);
    for (let key = 0; key <= 3001; key++) assert.equal(table.get(key), map.get(key) ?? ABSENT);
    table.clear();
    table.set(3001, 0);
    for (const [key] of pairs) assert.equal(table.get(key), ABSENT);
  });
});

test('strings are numbered in the order in which they come, also those of one hash', () => {
  const text = fc.oneof(fc.string({ unit: 'binary', maxLength: 2 }), fc.constantFrom('Aa', 'BB'));
  check(fc.array(text, { maxLength: 400, size: 'max' }), (texts) => {
    const interner = new StringInterner();
    const distinct = [...new Set(['', ...texts])];
    for (const each of texts) assert.equal(interner.intern(each), distinct.indexOf(each));
    assert.deepEqual(interner.strings, distinct);
  });
});

test('IntMap behaves as a Map', () => {
  check(fc.array(fc.tuple(fc.integer().filter(Boolean), fc.nat()), { maxLength: 900, size: 'max' }), (pairs) => {
    const map = new IntMap();
    for (const [key, value] of pairs) map.set(key, value);
    for (const [key, value] of new Map(pairs)) assert.equal(map.get(key), value);
    map.clear();
    for (const [key] of pairs) assert.equal(map.get(key), ABSENT);
  });
});

test('sequences get equal numbers exactly when they are equal', () => {
  check(
    fc.array(fc.array(fc.integer({ min: -2, max: 2 }), { maxLength: 5 }), { maxLength: 600, size: 'max' }),
    (sequences) => {
      const interner = new SequenceInterner();
      const distinct = [...new Set(sequences.map(String))];
      for (const sequence of sequences) {
        const id = interner.internArray(sequence);
        assert.deepEqual([id, [...interner.at(id)]], [distinct.indexOf(String(sequence)), sequence]);
      }
    },
  );
});

test('the radix sort agrees with a stable sort', () => {
  // Many rows are sorted by wider digits than few.
  check(fc.array(fc.oneof(fc.nat(9), fc.nat())), fc.constantFrom(1, 1000), (some, repeats) => {
    const keys = Array(repeats).fill(some).flat();
    assert.deepEqual(
      [...stableOrder(Int32Array.from(keys))],
      [...keys.keys()].sort((left, right) => keys[left] - keys[right]),
    );
  });
});

test('positions are the same by search and by index', () => {
  check(fc.array(fc.nat(150), { maxLength: 300, size: 'max' }), fc.integer({ min: 1, max: 3 }), (values, stride) => {
    const finder = new PositionFinder(Int32Array.from(values), stride);
    const looked = values.filter((_, at) => at % stride === 0);
    for (let value = 0; value <= 150; value++) {
      for (const n of [0, 1, 9]) assert.equal(finder.nthPositionOf(value, n), finder.positionsOf(value)[n]);
      assert.deepEqual(
        finder.positionsOf(value),
        [...looked.keys()].filter((position) => looked[position] === value),
      );
    }
  });
});

test('packed columns are what protobufjs reads and writes', () => {
  const type = new protobuf.Type('Columns').add(
    new protobuf.Field('values', 3, 'sint32', 'repeated', undefined, { packed: true }),
  );
  new protobuf.Root().add(type);
  check(fc.array(fc.integer()), (values) => {
    assert.deepEqual(type.decode(new MessageWriter().packed(3, values).view()).values, values);
    assert.deepEqual([...new Message(cursorOver(type.encode({ values }).finish())).packed(3)], values);
    assert.deepEqual(
      [...new Message(cursorOver(new MessageWriter().packed(3, values, true).view())).packed(3, true)],
      values,
    );
  });
});

test('text stays text', () => {
  assert.equal(printable('a\x1b[2J\u202e\x9bé'), 'a\\x1b[2J\\u202e\\x9bé');
  assert.deepEqual([0, 999, -1234567, 1234.5678].map(withCommas), ['0', '999', '-1,234,567', '1,234.5678']);
});

test('template instances lose their arguments, and operators keep their brackets', () => {
  for (const [name, expected] of [
    ['std::vector<int, std::allocator<int> >::push_back', 'std::vector::push_back'],
    ['std::operator<< <char>', 'std::operator<<'],
    ['box<int>::operator->', 'box::operator->'],
    ['box<int>::operator<', 'box::operator<'],
    ['main::<lambda(int)>::operator()', 'main::lambda::operator()'],
    ['core::ptr::drop_in_place<fn(u8) -> u8>', 'core::ptr::drop_in_place'],
  ]) {
    assert.equal(withoutTemplateArguments(name), expected);
  }
});
