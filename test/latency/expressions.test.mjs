// Times, error names, and what a timed call's recipe does at its entry and at its exit.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { stackPointer } from '../../dist/src/arch/registers.js';
import { ERRNO_BY_NAME, errnoNameOf } from '../../dist/src/base/errno.js';
import { ExpressionQuery } from '../../dist/src/expr/query.js';
import { compileRecipe, endingInstruction } from '../../dist/src/expr/recipe.js';
import { parseOne } from '../../dist/src/expr/syntax.js';
import { needPackages } from '../support/index.mjs';
import { timedProgram } from '../support/latency.mjs';
import { openRanges } from '../support/ranges.mjs';

const { image } = openRanges(timedProgram().btf, 'timed.cc');
const siteOf = (name) => image.sitesOf(image.functionsNamed(name)[0])[0];
const TIMED = () => ({ isTimed: true, resultRegister: 0 });
const queryOf = (name, text) =>
  new ExpressionQuery({ by: [], hist: null, where: null, ...text }, [siteOf(name)], () => null, TIMED);

test("an exit reads arm64's stack pointer where the interpreter has it", () => {
  const registerOn = (architecture) =>
    endingInstruction('finish', { number: 1, stackRegister: stackPointer(architecture) }, 16).left;
  assert.deepEqual(['x86-64', 'arm64'].map(registerOn), [7, 63]);
});

test('a time is a number of nanoseconds', () => {
  const nanoseconds = (text) => parseOne({ flag: '--where', text }).root.value;
  const times = {
    '250ns': 250n,
    '7us': 7000n,
    '7µs': 7000n,
    '1.5ms': 1_500_000n,
    '010ms': 10_000_000n,
    '3s': 3n * 10n ** 9n,
  };
  for (const [text, value] of Object.entries(times)) assert.equal(nanoseconds(text), value, text);
  assert.throws(() => nanoseconds('1.5ns'), /not a whole number of nanoseconds/);
  assert.throws(() => nanoseconds('9999999999999s'), /does not fit/);
  assert.throws(() => nanoseconds('5min'), /ns, us, ms, s/);
  assert.throws(() => nanoseconds('$duration > 5 ms'), /straight after its number: 5ms/);
});

test("error numbers are those of the kernel's headers", () => {
  needPackages(['linux-libc-dev']);
  const headers = ['errno-base.h', 'errno.h'].map((name) => readFileSync(`/usr/include/asm-generic/${name}`, 'utf8'));
  const defined = [...headers.join().matchAll(/#define\s+(E\w+)\s+(\d+)/g)];
  assert.ok(defined.length > 120);
  for (const [, name, number] of defined) {
    assert.equal(ERRNO_BY_NAME.get(name), Number(number), name);
    assert.equal(errnoNameOf(`-${number}`), name);
  }
  const names = ['0xfffffffffffffffe', '18446744073709551604', '-512', '2', '0', '-4000', '0xffff888003a1c000', 'RED'];
  assert.deepEqual(names.map(errnoNameOf), ['ENOENT', 'ENOMEM', 'ERESTARTSYS', null, null, null, null, null]);
});

test('a test of the result that could never find an error is refused', () => {
  assert.throws(() => queryOf('find', { where: '$retval < 0' }), /void \*, which is never below 0.*\(u64\)-4095/s);
  assert.throws(() => queryOf('outline_spin', { by: ['$retval'] }), /returns nothing/);
  assert.throws(() => queryOf('find', { by: ['$retvl'] }), /Did you mean \$retval/);
  assert.ok(queryOf('find', { where: '(u64)$retval >= (u64)-4095' }).usesOutcome);
  assert.ok(queryOf('consume', { where: '$retval == -EIO' }).usesOutcome);
  assert.ok(!queryOf('consume', { where: 'text == "$retval"' }).usesOutcome);
});

/** The opcodes before the call starts, and those that run at its exit. */
function halvesOf(name, text, fields = {}) {
  const site = siteOf(name);
  const timer = { number: 1, stackRegister: 7, unwindsAtExits: true };
  const wants = { query: queryOf(name, text), events: false, stacks: false, latency: false, timer, ...fields };
  const recipe = compileRecipe(site, site.probes[0], {
    ...wants,
    owner: 0,
    firstCounter: 0,
    keyBytes: 0,
    baseOf: () => 1n,
  });
  return recipe.instructions
    .map(({ opcode }) => opcode)
    .join(' ')
    .split('start-call');
}

test('memory is read at the entry, unless the result leads to it', () => {
  const [entry, exit] = halvesOf('consume', { by: ['text, text[1] + $retval, comm, cpu'] });
  for (const opcode of [/string/, /load/, /comm/, /task/])
    assert.deepEqual([opcode.test(entry), opcode.test(exit)], [true, false]);
  const [before, after] = halvesOf('consume', { by: ['text[$retval], str(text, $retval)'] });
  assert.doesNotMatch(before, /load|string/);
  assert.match(after, /load.*string/);
});

test('a condition is judged at the entry if it can be, so that other calls are not followed', () => {
  const judged = (where) => halvesOf('consume', { where }, { latency: true }).map((half) => half.includes('verdict'));
  assert.deepEqual(judged('length > 1'), [true, false]);
  assert.deepEqual(judged('length > 1 && $duration > 1ms'), [false, true]);
});
