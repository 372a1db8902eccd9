// BTF put together word by word, independently of our writer, and the running kernel's verdict on a blob.

import { spawnSync } from 'node:child_process';
import { compileStatic } from '../../dist/vm/compile.js';
import { fixture } from './host.mjs';

/** By kind: the bytes that follow a record's head once, and for each element. */
const FIXED_BYTES = [0, 4, 0, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4, 0, 0, 4, 0, 0, 4, 0, 0];
const ELEMENT_BYTES = [0, 0, 0, 0, 12, 12, 8, 0, 0, 0, 0, 0, 0, 8, 0, 12, 0, 0, 0, 12, 4, 4, 12];
export const FULL_LAYOUT = FIXED_BYTES.map((fixed, kind) => [fixed, ELEMENT_BYTES[kind]]);

export function info(kind, vlen = 0, kindFlag = 0) {
  return ((kindFlag << 31) | (kind << 24) | vlen) >>> 0;
}

/** `strings` of a base blob begin with ''. `layout` is a list of [fixed bytes, element bytes]. */
export function blob(records, strings, { headerLength = 32, layout = [] } = {}) {
  const types = Buffer.from(Uint32Array.from(records.flat()).buffer);
  const sizes = Buffer.from(layout.flatMap(([fixed, element]) => [fixed, element, 0, 0]));
  const text = Buffer.from(strings.map((string) => `${string}\0`).join(''));
  const layoutAt = sizes.length > 0 ? types.length : 0;
  const fields = [
    0x0001eb9f,
    headerLength,
    0,
    types.length,
    types.length + sizes.length,
    text.length,
    layoutAt,
    sizes.length,
  ];
  return Buffer.concat([Buffer.from(Uint32Array.from(fields).buffer).subarray(0, headerLength), types, sizes, text]);
}

/** A function from each of `strings` to its offset. */
export function offsets(strings, first = 0) {
  return (string) =>
    first + strings.slice(0, strings.indexOf(string)).reduce((sum, each) => sum + Buffer.byteLength(each) + 1, 0);
}

export function locParam(size, flags, ...values) {
  return [0, info(20, values.length), size, flags, ...values];
}

/** Vector A of the format: the input of bpftool's own selftest. */
export const VECTOR_A = {
  strings: ['', 'int', 'arg1', 'arg2', 'arg3', 'arg4', 'arg5', 'arg6', 'foo', 'inline.text'],
  records: [
    [1, 0x01000000, 4, 0x01000020],
    [0, 0x0d000006, 1, 5, 1, 0xa, 1, 0xf, 1, 0x14, 1, 0x19, 1, 0x1e, 1],
    [0x23, 0x0c000000, 2],
    [0, 0x14000001, 4, 8, 1],
    [0, 0x14000002, 8, 0x38, 2, 0x10],
    [0, 0x14000002, 8, 0x29, 0xffffffff, 0xfffffff0],
    [0, 0x14000002, 8, 6, 0x9abcdef0, 0x12345678],
    [0, 0x14000002, 8, 2, 0xfeedface, 0xdeadbeef],
    [0, 0x14000002, 8, 0x39, 0xffffffff, 0xffffffe0],
    [0, 0x15000006, 0, 4, 5, 6, 7, 8, 9],
    [0x27, 0x16000001, 0, 3, 0xa, 0x40],
  ],
  sha256: '0f11e7ece3914aaa253b8b73dd29d2970e8b547f6db3f55380a4424be42a3019',
};

/** Vector C: each legal LOC_PARAM with its text and meaning, and each illegal one with the kernel's complaint. */
export const VECTOR_C = {
  valid: [
    [locParam(4, 0x3, 0xffffffff), 'const -0x1', { kind: 'constant', value: -1n }],
    [locParam(4, 0x2, 0xffffffff), 'const 0xffffffff', { kind: 'constant', value: 0xffffffffn }],
    [locParam(1, 0x3, 0x80), 'const -0x80', { kind: 'constant', value: -0x80n }],
    [locParam(16, 0x8, 4, 1), 'reg4, reg1', { kind: 'pair', low: 4, high: 1 }],
    [locParam(8, 0x18, 5), '*(reg5)', { kind: 'memory', register: 5, offset: 0n }],
    [locParam(8, 0x28, 3, 0xfffffff0), 'reg3 + 0xfffffff0', { kind: 'offset', register: 3, offset: 0xfffffff0n }],
    [locParam(8, 0x39, 7, 0xfffffff8, 0xffffffff), '*(reg7 - 0x8)', { kind: 'memory', register: 7, offset: -8n }],
  ],
  invalid: [
    [locParam(4, 0x2, 1, 2), 'Invalid vlen'],
    [locParam(8, 0x2, 1), 'Invalid vlen'],
    [locParam(16, 0x2, 1, 2), 'Invalid vlen'],
    [locParam(8, 0x8, 1, 2, 3), 'Invalid vlen'],
    [locParam(8, 0x18, 1, 2), 'Invalid vlen'],
    [locParam(8, 0x28, 1), 'Invalid vlen'],
    [locParam(8, 0x9, 1), 'Invalid flags'],
    [locParam(8, 0x19, 1), 'Invalid flags'],
    [locParam(8, 0x4, 1, 0), 'Invalid flags'],
    [locParam(8, 0x0, 1), 'Invalid flags'],
    [locParam(0, 0x8, 1), 'Unexpected size'],
    [locParam(17, 0x8, 1), 'Unexpected size'],
  ],
};

/** Asks this machine's kernel with BPF_BTF_LOAD, which loads no program. Null if it accepts, else the reason. */
export function kernelObjection(bytes) {
  const { status, stdout } = spawnSync(compileStatic(fixture('btf/validate.c')), { input: bytes, encoding: 'utf8' });
  return status === 0 ? null : stdout;
}
