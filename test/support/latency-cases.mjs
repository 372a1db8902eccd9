// What must hold for fixtures/latency/timed.h, in a program and in a module alike.

import assert from 'node:assert/strict';
import { functionNamed } from './attach.mjs';
import { ASKED, assertBetween, fatesOf, hitsByKey, MILLISECOND } from './latency.mjs';

const SEEN = '/tmp/seen.json';
const SHARED = [...Object.keys(ASKED), 'descend', 'crowd', 'doomed', 'find'];
const BY_RESULT = { latency: true, by: '$retval' };

export function programJob(
  { binary, btf },
  patterns = [...SHARED, 'risky', 'outline_risky', 'risky_tail'],
  options = BY_RESULT,
) {
  return { source: { binary, btf }, patterns, options: { ...options, command: [binary, SEEN] }, seen: SEEN };
}

export function moduleJob({ btf }, names = [...SHARED, 'foreign_tail'], options = BY_RESULT) {
  const command = ['sh', '-c', `cat /sys/module/timed/parameters/run > ${SEEN}`];
  const patterns = names.map((name) => `timed:${name}`);
  return { source: { btf }, patterns, options: { ...options, command, all: true }, seen: SEEN };
}

const paired = (calls, unfinished = 0) => ({ calls, unfinished, untimed: 0 });

export function assertSharedFunctions({ counts, seen }) {
  const named = (name) => functionNamed(counts, name);
  for (const [name, [calls, milliseconds]] of Object.entries(ASKED)) {
    assert.deepEqual(fatesOf(named(name)), paired(calls), name);
    assertBetween(named(name), milliseconds, seen[name]);
    assert.ok(named(name).latency.probeNanoseconds > 0, name);
  }
  assert.deepEqual(fatesOf(named('crowd')), paired(200));
  assertBetween(named('crowd'), 4000, seen.outline_crowd);
  // The outer call holds the inner one, and both hold a walk that passes their exit.
  assert.deepEqual(fatesOf(named('descend')), paired(2));
  assertBetween(named('descend'), 9, 2 * seen.descend);
  assert.deepEqual(fatesOf(named('doomed')), paired(0, 3));

  assert.deepEqual(hitsByKey(named('outline_several')), { '-2': 5, '-22': 5, 0: 5, 7: 5 });
  assert.deepEqual(hitsByKey(named('tail')), { 30: 20 });
  assert.deepEqual(hitsByKey(named('recurse')), { 1: 1, 2: 1, 3: 1, 4: 1, 5: 1, 6: 1 });
  assert.deepEqual(hitsByKey(named('find')), { '0x0': 15, '0xfffffffffffffff4': 5 });
  assert.deepEqual(hitsByKey(named('several')), { null: 20 });
  for (const { key, latency } of named('recurse').groups)
    assert.ok(latency.meanNanoseconds >= 2 * MILLISECOND * Number(key.$retval), `depth ${key.$retval}`);
}

/** Half of the calls throw. A wrong pair would be one call too many. */
export function assertExceptions({ counts, seen }) {
  for (const [name, calls] of Object.entries({ risky: 6, outline_risky: 3, risky_tail: 3 })) {
    assert.deepEqual(fatesOf(functionNamed(counts, name)), paired(calls, calls), name);
    assertBetween(functionNamed(counts, name), 2 * calls, seen[name]);
  }
}

export function assertForeignTail({ counts, seen }) {
  assert.deepEqual(fatesOf(functionNamed(counts, 'foreign_tail')), paired(1));
  assertBetween(functionNamed(counts, 'foreign_tail'), 10, seen.foreign_tail);
}

export const CONSUMED = { events: true, where: '$retval == length || text[0] == 88', by: 'text, $retval + length' };

/** `consume` overwrites its text with an X, which is 88. */
export function assertEntryValuesKept({ counts, events }) {
  const consume = functionNamed(counts, 'consume');
  assert.deepEqual(consume.verdicts, { matched: 10, rejected: 10, unjudged: 0 });
  assert.deepEqual(hitsByKey(consume), { 'on 4': 10 });
  assert.equal(events.length, 10);
  for (const { args, retval, duration } of events) {
    assert.deepEqual([...args.map(({ value }) => value), retval], ['"on"', '2', '4', '2']);
    assert.ok(duration > 0);
  }
}
