// The loader's idea of the shared memory, against the C compiler's reading of bpf/probe.h.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { Routes, routeTableShape } from '../../dist/src/trace/kernel/routes.js';
import * as layout from '../../dist/src/trace/layout.js';
import * as tables from '../../dist/src/trace/sample/tables.js';
import { PROJECT_ROOT, runTool, temporaryDirectory } from '../support/index.mjs';

test('every offset, size and constant is that of bpf/probe.h and bpf/sample.h', () => {
  const { ROUTE, COUNTER, CONTROL, SETTINGS, FEATURES, ROUTE_WINDOW, ROUTE_MULTIPLIER, COMM_BYTES, PEEK_BYTES } =
    layout;
  const { SAMPLE_DEPTH, SAMPLE_WORDS } = tables;
  const expected = { ...FEATURES, SAMPLE_DEPTH, SAMPLE_WORDS, ROUTE_WINDOW, ROUTE_MULTIPLIER, COMM_BYTES, PEEK_BYTES };
  expected.COOKIE_PLACEHOLDER = Number(layout.COOKIE_PLACEHOLDER);
  for (const [name, fields] of Object.entries({
    route: ROUTE,
    slot: layout.SLOT,
    counter: COUNTER,
    control: CONTROL,
    settings: SETTINGS,
    sample_stack: tables.SAMPLE_STACK,
    sample_table: tables.SAMPLE_TABLE,
    sample_cpu: tables.SAMPLE_CPU,
    sample_settings: tables.SAMPLE_SETTINGS,
  })) {
    for (const [field, value] of Object.entries(fields)) {
      expected[field === 'size' ? `sizeof(struct ${name})` : `offsetof(struct ${name}, ${field})`] = value;
    }
  }
  const directory = temporaryDirectory();
  const source = join(directory, 'layout.c');
  const prints = Object.keys(expected).map(
    (expression) => `printf("${expression}=%lu\\n", (unsigned long)${expression});`,
  );
  writeFileSync(source, `#include <stddef.h>\n#include <stdio.h>\nint main(void) { ${prints.join('\n')} }`);
  const headers = ['probe.h', 'sample.h'].flatMap((name) => ['-include', join(PROJECT_ROOT, 'bpf', name)]);
  runTool('cc', [...headers, '-o', join(directory, 'layout'), source]);
  const rows = runTool(join(directory, 'layout'), []).trim().split('\n');
  const actual = Object.fromEntries(rows.map((row) => row.split('=')).map(([key, value]) => [key, Number(value)]));
  assert.deepEqual(actual, expected);
});

/** The slots that a search of the whole window finds, with the hash in 64-bit arithmetic. */
function slotsFound(memory, shift, address, batch) {
  const view = new DataView(memory);
  const home = Number(BigInt.asUintN(32, address * BigInt(layout.ROUTE_MULTIPLIER)) >> BigInt(shift));
  const { size, ...field } = layout.ROUTE;
  return Array.from({ length: layout.ROUTE_WINDOW }, (_, step) => (home + step) * size)
    .filter((at) => view.getBigUint64(at, true) === address && view.getUint32(at + field.batch, true) === batch)
    .map((at) => view.getUint32(at + field.slot, true));
}

test('a route is found through its own batch only, however others come and go', () => {
  const offsets = fc.array(fc.tuple(fc.integer({ min: 0, max: 1 << 24 }), fc.boolean()), {
    maxLength: 200,
    size: 'max',
  });
  const property = fc.property(offsets, (chosen) => {
    const { shift, places } = routeTableShape(400);
    const memory = new ArrayBuffer(places * layout.ROUTE.size);
    const routes = new Routes(memory, shift);
    const distinct = [...new Map(chosen)];
    const [first, second] = [routes.newBatch(), routes.newBatch()];
    const pointsFrom = (base) =>
      distinct.map(([offset], index) => ({ address: 0xffff_ffff_8100_0000n + BigInt(offset), slot: base + index }));
    for (const point of pointsFrom(0)) routes.direct(point, first);
    for (const [index, point] of pointsFrom(0).entries()) if (distinct[index][1]) routes.release(point);
    for (const point of pointsFrom(200)) routes.direct(point, second);
    for (const [index, { address }] of pointsFrom(0).entries()) {
      assert.deepEqual(slotsFound(memory, shift, address, first), distinct[index][1] ? [] : [index]);
      assert.deepEqual(slotsFound(memory, shift, address, second), [200 + index]);
    }
  });
  fc.assert(property, { seed: 7, numRuns: 40 });
});
