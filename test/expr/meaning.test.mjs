// What expressions mean: against gcc for C's rules, and by example for the rest.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Btf } from '../../dist/src/btf/btf.js';
import { Kind } from '../../dist/src/btf/kinds.js';
import { formatText } from '../../dist/src/expr/format.js';
import { bucketBounds } from '../../dist/src/expr/reading.js';
import { blob, info, offsets } from '../support/btf.mjs';
import { randomExpressions, valuesFromCompiler } from '../support/expressions.mjs';
import { FIRST, image, imageOf, inRegister, queryOf, shown, siteOf } from './setting.mjs';

const visit = siteOf('visit');
const JUNK = 0x5a5a5a5a00000000n;
const REGISTERS = [FIRST, JUNK | 0xfffffffdn, 0n, FIRST, 0n];

function expectAll(site, registers, cases, options) {
  const actual = Object.keys(cases).map((text) => [text, shown(text, site, registers, options)]);
  assert.deepEqual(Object.fromEntries(actual), cases);
}

test('random expressions have the values that gcc gives them', () => {
  const expressions = randomExpressions(1500, 20261225);
  const expected = valuesFromCompiler(expressions);
  assert.equal(expected.length, 1500);
  for (const [index, text] of expressions.entries()) assert.equal(shown(text, visit, REGISTERS), expected[index], text);
});

test('precedence, pointers and casts are those of C', () => {
  const expressions = [
    '1 + 2 * 3 - 8 / 2 % 3 << 2',
    '1 | 6 & 12 ^ 5',
    '10 - 3 - 2',
    '(0 || 1 && 0) + 0',
    '-sample->numbers[1] * ~1',
    '&sample->numbers[3] - sample->numbers',
    '*(sample->numbers + 2)',
    '*(&sample->numbers[3] - 1)',
    '(*sample).next->inner.count',
    '((struct inner *)&sample->inner)->label[4] + 0',
    '*(unsigned short *)&sample->whole',
    '(sample->ubig > -1) + (sample->uword > -1L) * 2 + (sample->uhalf > -1) * 4',
  ];
  const actual = expressions.map((text) => shown(text, visit, REGISTERS));
  assert.deepEqual(actual, valuesFromCompiler(expressions));
});

test('values are shown by their types', () => {
  expectAll(visit, REGISTERS, {
    turn: '-3',
    'sample->colour': 'GREEN',
    '(enum colour)9': '9',
    '(enum trend)-2': 'FALLING',
    'sample->ready': 'true',
    'turn > 0': 'false',
    'sample->next->next': '0x0',
    'sample->name': 'eighteen',
    'sample->inner.label': 'hello, world',
    'sample->next->inner.label': 'second\\x09"one"',
    'str(sample->inner.label, 5)': 'hello',
    'str(sample->inner.label, -turn)': 'hel',
    'sample->address': '02:00:de:ad:be:ef',
    'sample->numbers': '[10, -20, 30, -40]',
    'sample->packed': '{skip=31, straddle=-1234567890123456789}',
    'sample->name == "eighteen"': 'true',
    '"eight" != sample->name': 'true',
  });
});

test('what cannot be read is unavailable, unless the rest settles the matter', () => {
  const lost = siteOf('visit', [inRegister(0), null, inRegister(17)]);
  expectAll(lost, REGISTERS, {
    turn: null,
    path: null,
    'path == "x"': null,
    'turn & 0': null,
    '!turn': null,
    'sample->next->next->word': null,
    'sample->word / sample->next->big': null,
    '1 << sample->numbers[2] + 2': null,
    'turn && sample->flag': null,
    'turn && !sample->flag': 'false',
    'turn || sample->flag': 'true',
    '!sample->flag || turn': null,
    'sample->next->next && sample->next->next->word': 'false',
  });
});

test('values in registers: pairs, structs, floats and junk above narrow types', () => {
  const pair = (low) => ({ kind: 'pair', low, high: low + 1 });
  const site = siteOf('by_value', [pair(0), pair(2), inRegister(4), null, inRegister(5), inRegister(6)]);
  expectAll(site, [5n, -2n, JUNK | 0xfff9n, 0n, JUNK | 1000n, 0x3ff8000000000000n, 0xff00n], {
    wide: String(-2n * 2n ** 64n + 5n),
    'wide < 0': 'true',
    'wide >= -1': 'false',
    'wide == 5': 'false',
    'wide != 5': 'true',
    'wide <= wide': 'true',
    '(u64)wide': '5',
    inner: '{count=-7, label=0x0}',
    'inner.count': '-7',
    uid: '{val=1000}',
    'uid.val': '1000',
    '&uid': null,
    ratio: '1.5',
    ready: 'false',
  });
  expectAll(siteOf('by_value', [inRegister(0), inRegister(0)]), [7n], { wide: null, 'inner.count': '7', inner: null });
});

test('a name means one thing in every function, and is unavailable where it does not fit', () => {
  const other = siteOf('other');
  expectAll(
    other,
    [1n, 9n, 6n, 6n],
    { turn: null, 'sample->word': null, cpu: '9', 'colour == BLUE': 'true' },
    { others: [visit] },
  );
  expectAll(
    visit,
    REGISTERS,
    { cpu: null, 'sample->half': '-30000', 'cpu == 9 || turn == -3': 'true' },
    { others: [other] },
  );
  const { notes } = queryOf({ by: ['sample->word, cpu'] }, [visit, other]);
  assert.match(notes.findLast(({ code }) => code === 'expression-misfit').text, /sample->word does not suit other/);
  assert.match(notes.find(({ code }) => code === 'argument-unavailable').text, /at 1 of 2 sites/);
  assert.match(notes.find(({ code }) => code === 'shadowed-name').text, /write \$cpu/);
  const [{ fetch }] = queryOf({ by: ['$cpu'] }, [other]).at(other, other.probes[0].locations).by;
  assert.deepEqual(fetch.words, [{ kind: 'task', value: 'cpu' }]);
});

test("a module's declarations and distilled types are completed from the kernel's", () => {
  const strings = ['', 'sample', 'inner', 'colour', 'declared', 'distilled', 'hue', 'hook'];
  const at = offsets(strings);
  const moduleWith = (innerSize) => {
    const records = [
      [at('sample'), info(Kind.FWD), 0],
      [0, info(Kind.PTR), 1],
      [at('inner'), info(Kind.STRUCT), innerSize],
      [0, info(Kind.PTR), 3],
      [at('colour'), info(Kind.ENUM), 4],
      [0, info(Kind.FUNC_PROTO, 3), 0, at('declared'), 2, at('distilled'), 4, at('hue'), 5],
      [at('hook'), info(Kind.FUNC), 6],
    ];
    return siteOf('hook', undefined, { image: imageOf(new Btf(blob(records, strings), 'module'), 'module') });
  };
  const registers = [FIRST, FIRST + BigInt(shown('(long)&sample->inner - (long)sample', visit, REGISTERS)), 5n];
  const cases = { 'declared->half': '-30000', 'distilled->count': '-3', hue: 'GREEN', 'hue < BLUE + RISING': 'true' };
  expectAll(moduleWith(16), registers, cases, { kernel: image });
  assert.throws(() => shown('declared->half', moduleWith(16), registers), /the BTF lacks its members/);
  // A type of another size is another type.
  assert.throws(() => shown('distilled->count', moduleWith(24), registers, { kernel: image }), /lacks its members/);
});

test('different strings stay different, and harmless', () => {
  const text = (bytes, quoted = false) => formatText(Buffer.from(bytes, 'latin1'), quoted);
  assert.equal(text('\x1b[2J\0junk'), '\\x1b[2J');
  assert.equal(text('\\x1b'), '\\\\x1b');
  assert.equal(text('caf\xc3\xa9'), 'café');
  assert.equal(text('caf\xe9'), 'caf\\xe9');
  assert.equal(text('say "hi"', true), '"say \\"hi\\""');
  assert.equal(text('x'.repeat(200)), 'x'.repeat(200));
  assert.equal(text('x'.repeat(201)), `${'x'.repeat(200)}…`);
});

test('buckets reach the ends of both 64-bit types', () => {
  const bounds = (power) => Object.values(bucketBounds(String(power))).map(BigInt);
  assert.deepEqual([0, 1, 4, -1, -4].map(bounds), [
    [0n, 0n],
    [1n, 1n],
    [4n, 7n],
    [-1n, -1n],
    [-7n, -4n],
  ]);
  assert.deepEqual(bounds(2n ** 63n), [2n ** 63n, 2n ** 64n - 1n]);
  assert.deepEqual(bounds(-(2n ** 62n)), [1n - 2n ** 63n, -(2n ** 62n)]);
  assert.deepEqual(bounds(-(2n ** 63n)), [-(2n ** 63n), -(2n ** 63n)]);
});
