// The loader's picture of bpf/observe-layout.h against the header itself, and its readers of the kernel's tables.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  CALL_COUNTERS,
  COMM_TEXT_BYTES,
  ENDINGS,
  OPCODES,
  RECORD_BYTES,
  REGISTER_ZERO,
  REGISTERS,
  STACK_BYTES,
} from '../../dist/src/expr/instructions.js';
import { TASK_VALUES } from '../../dist/src/expr/term.js';
import { AREAS_PER_CPU, SPARE_AREAS } from '../../dist/src/trace/observe/maps.js';
import { RunningSymbols } from '../../dist/src/trace/observe/symbols.js';
import { PROJECT_ROOT } from '../support/index.mjs';

const header = readFileSync(join(PROJECT_ROOT, 'bpf/observe-layout.h'), 'utf8').replace(/\/\/.*/g, '');

function enumerators(name) {
  const body = new RegExp(`enum ${name} {([^}]*)}`).exec(header)[1];
  return [...body.matchAll(/[A-Z]+_(\w+)/g)].map(([, word]) => word.toLowerCase().replaceAll('_', '-'));
}

test('opcodes and limits agree with the header', () => {
  assert.deepEqual(enumerators('observe_opcode'), OPCODES);
  assert.deepEqual(enumerators('observe_task'), TASK_VALUES);
  assert.deepEqual(enumerators('observe_register'), ['zero', 'unknown', 'probe', 'duration', 'flags']);
  assert.deepEqual(enumerators('observe_ending'), ENDINGS);
  assert.deepEqual(enumerators('observe_call_counter'), CALL_COUNTERS);
  assert.match(header, new RegExp(`REGISTER_ZERO = ${REGISTER_ZERO},`));
  for (const [name, value] of Object.entries({
    REGISTERS,
    RECORD_BYTES,
    STACK_BYTES,
    COMM_BYTES: COMM_TEXT_BYTES,
    AREAS_PER_CPU,
    SPARE_AREAS,
  })) {
    const factors = new RegExp(`#define OBSERVE_${name} (.*)`).exec(header)[1].match(/\d+/g);
    assert.equal(
      factors.reduce((product, factor) => product * factor, 1),
      value,
      name,
    );
  }
});

test('an address is named by the symbol that holds it, and by none outside the image and the modules', () => {
  const table = new RunningSymbols(
    [
      '0000000000001000 A per_cpu_thing',
      'ffffffff9a000000 T _text',
      'ffffffff9a000000 T _stext',
      'ffffffff9a001000 t helper.isra.0',
      'ffffffff9c000000 B _end',
      'ffffffffc0102000 t later\t[loop]',
      'ffffffffc0101000 d __stop_tags\t[loop]',
      'ffffffffc0101000 t earlier\t[loop]',
    ].join('\n'),
  );
  const place = (low) => Object.values(table.placeOf(0xffffffff00000000n + low) ?? {}).join();
  assert.equal(place(0x9a000010n), '_text,,16');
  assert.equal(place(0x9a001000n), 'helper.isra.0,,0');
  assert.equal(place(0xc0101fffn), 'earlier,loop,4095');
  assert.equal(place(0xc0102008n), 'later,loop,8');
  for (const outside of [0x99ffffffn, 0xa0000000n, 0xc0200000n]) assert.equal(place(outside), '');
});
