// The format's conformance vectors, against our reader, writer and dump, and against the kernel where it can judge.

import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { Btf } from '../../dist/src/btf/btf.js';
import { BtfBuilder } from '../../dist/src/btf/builder.js';
import { dumpBtf } from '../../dist/src/btf/dump.js';
import { dumpedLocation, signatureText } from '../../dist/src/btf/dump-locations.js';
import { readLocParam } from '../../dist/src/sites/loc-param.js';
import { openPlainImage } from '../../dist/src/sites/plain-image.js';
import { blob, info, locParam, offsets, VECTOR_A, VECTOR_C } from '../support/btf.mjs';

const vectorA = blob(VECTOR_A.records, VECTOR_A.strings);
const SIGNATURE_A =
  'foo(arg1 [reg1], arg2 [*(reg2 + 0x10)], arg3 [fbreg - 0x10], arg4 [address 0x123456789abcdef0], ' +
  'arg5 [const 0xdeadbeeffeedface], arg6 [*(fbreg - 0x20)])';
const dump = (btf, format) => [...dumpBtf(btf, format)].join('');
const alone = (record) => new Btf(blob([record], ['']), 'one record');

test('A: the builder writes the published bytes', () => {
  assert.equal(createHash('sha256').update(vectorA).digest('hex'), VECTOR_A.sha256);
  const builder = new BtfBuilder(null);
  for (const string of VECTOR_A.strings) builder.string(string);
  for (const record of VECTOR_A.records) builder.intern(record);
  assert.deepEqual(builder.finish(), vectorA);
});

test("A: the text is that of bpftool's selftest", () => {
  const values = [
    'reg1',
    '*(reg2 + 0x10)',
    'fbreg - 0x10',
    'address 0x123456789abcdef0',
    'const 0xdeadbeeffeedface',
    '*(fbreg - 0x20)',
  ];
  assert.deepEqual(dump(new Btf(vectorA, 'A'), 'text').split('\n'), [
    "[1] INT 'int' size=4 bits_offset=0 nr_bits=32 encoding=SIGNED",
    "[2] FUNC_PROTO '(anon)' ret_type_id=1 vlen=6",
    ...values.map((_, index) => `\t'arg${index + 1}' type_id=1`),
    "[3] FUNC 'foo' type_id=2 linkage=static",
    "[4] LOC_PARAM '(anon)' size=4 flags=0x8 vlen=1 values='reg1'",
    "[5] LOC_PARAM '(anon)' size=8 flags=0x38 vlen=2 values='*(reg2 + 0x10)'",
    "[6] LOC_PARAM '(anon)' size=8 flags=0x29 vlen=2 values='fbreg - 0x10'",
    "[7] LOC_PARAM '(anon)' size=8 flags=0x6 vlen=2 values='address 0x123456789abcdef0'",
    "[8] LOC_PARAM '(anon)' size=8 flags=0x2 vlen=2 values='const 0xdeadbeeffeedface'",
    "[9] LOC_PARAM '(anon)' size=8 flags=0x39 vlen=2 values='*(fbreg - 0x20)'",
    "[10] LOC_PROTO '(anon)' vlen=6",
    ...values.map((value, index) => `\ttype_id=${index + 4} value='${value}'`),
    "[11] LOCSEC 'inline.text' vlen=1",
    `\tfunc='${SIGNATURE_A}' func_type_id=3 loc_proto_type_id=10 offset=64`,
    '',
  ]);
});

test('A: the JSON has the keys of the three kinds, in order', () => {
  const { types } = JSON.parse(dump(new Btf(vectorA, 'A'), 'json'));
  const [param, proto, section] = [types[4], types[9], types[10]].map((type) => JSON.stringify(type));
  assert.equal(
    param,
    '{"id":5,"kind":"LOC_PARAM","name":"(anon)","size":8,"flags":56,"vlen":2,"values":"*(reg2 + 0x10)"}',
  );
  assert.ok(
    proto.startsWith('{"id":10,"kind":"LOC_PROTO","name":"(anon)","vlen":6,"params":[{"type_id":4,"value":"reg1"},'),
  );
  const entry = `{"func_type_id":3,"name":"foo","func":"${SIGNATURE_A}","loc_proto_type_id":10,"offset":64}`;
  assert.equal(section, `{"id":11,"kind":"LOCSEC","name":"inline.text","vlen":1,"locs":[${entry}]}`);
});

test('B: sites of a real vmlinux resolve to the published addresses and arguments', () => {
  const strings = [
    '',
    'long',
    'tsk',
    'key',
    'branch',
    'task_pid_nr',
    'get_current',
    'arch_static_branch',
    'inline.text',
  ];
  const at = offsets(strings);
  const records = [
    [at('long'), info(1), 8, 0x01000040],
    [0, info(13, 1), 1, at('tsk'), 1],
    [0, info(13, 0), 1],
    [0, info(13, 2), 1, at('key'), 1, at('branch'), 1],
    ...strings.slice(5, 8).map((name, index) => [at(name), info(12), 2 + index]),
    locParam(8, 0x8, 0),
    locParam(8, 0x6, 0x2e275e8, 0),
    locParam(1, 0x2, 0),
    [0, info(21, 1), 0, 8],
    [0, info(21, 0), 0],
    [0, info(21, 2), 0, 9, 10],
    [at('inline.text'), info(22, 3), 0, 5, 11, 2097226, 6, 12, 2097247, 7, 13, 2097296],
  ];
  const types = new Btf(blob(records, strings), 'B');
  assert.deepEqual(dump(types, 'text').match(/(?<=func=')[^']+/g), [
    'task_pid_nr(tsk [reg0])',
    'get_current()',
    'arch_static_branch(key [address 0x2e275e8], branch [const 0x0])',
  ]);
  const linkBase = 0xffffffff81000000n;
  const sections = [{ name: '.text', address: linkBase, size: 1 << 24 }];
  const image = openPlainImage({ info: { name: 'vmlinux', kind: 'kernel', linkBase, sections }, types, symbols: [] });
  const sites = strings.slice(5, 8).flatMap((name) => image.sitesOf(image.functionsNamed(name)[0]));
  assert.deepEqual(
    sites.map(({ address, params }) => [address, ...params.map(({ location }) => location)]),
    [
      [0xffffffff8120004an, { kind: 'register', register: 0 }],
      [0xffffffff8120005fn],
      [
        0xffffffff81200090n,
        { kind: 'address', offset: 0xffffffff83e275e8n - linkBase },
        { kind: 'constant', value: 0n },
      ],
    ],
  );
});

test('C: legal locations are printed and understood', () => {
  for (const [record, text, location] of VECTOR_C.valid) {
    assert.equal(dumpedLocation(alone(record), 1), text);
    assert.deepEqual(readLocParam(alone(record), 1), location);
  }
});

test('C: illegal locations are never taken for a value', () => {
  // A register's size is not used: the parameter's type gives it.
  for (const [record] of VECTOR_C.invalid.filter(([, complaint]) => complaint !== 'Unexpected size')) {
    assert.throws(() => readLocParam(alone(record), 1), { code: 'malformed' }, `LOC_PARAM ${record.slice(2)}`);
  }
});

test('the dump shows words that do not fit their flags raw, eight at most', () => {
  assert.equal(dumpedLocation(alone(locParam(8, 0x18, 1, 2)), 1), 'raw=[0x00000001, 0x00000002]');
  assert.equal(dumpedLocation(alone(locParam(8, 0x28, 1)), 1), 'raw=[0x00000001]');
  assert.equal(dumpedLocation(alone(locParam(8, 0x8)), 1), 'raw=[]');
  assert.match(dumpedLocation(alone(locParam(8, 0x8, 1, 2, 3, 4, 5, 6, 7, 8, 9)), 1), /, 0x00000008, \.\.\.\]$/);
});

test('signatures: unavailable, unnamed, variadic, invalid and overlong', () => {
  const strings = ['', 'int', 'f', 'x'.repeat(1100)];
  const at = offsets(strings);
  const btf = new Btf(
    blob(
      [
        [at('int'), info(1), 4, 32],
        [0, info(13, 3), 1, 0, 1, at('f'), 1, 0, 0],
        [at('f'), info(12), 2],
        [0, info(21, 3), 0, 0, 1, 0],
        [0, info(21, 0), 0],
        [at(strings[3]), info(12), 2],
      ],
      strings,
    ),
    'signatures',
  );
  assert.equal(signatureText(btf, 3, 4), 'f((anon) [<unavailable>], f [<invalid>], ...)');
  for (const [func, proto] of [
    [3, 5],
    [1, 4],
    [3, 3],
    [99, 4],
    [0, 0],
  ])
    assert.equal(signatureText(btf, func, proto), '<invalid>');
  assert.equal(signatureText(btf, 6, 4), `${'x'.repeat(1020)}...`);
});
