import assert from 'node:assert/strict';
import { test } from 'node:test';
import { layerFaults } from '../../scripts/layers.mjs';

const faultsOf = (sources) => layerFaults(new Map(Object.entries(sources)));

test('a layer may import what lies below it, and nothing else', () => {
  const sources = { 'src/base/a.ts': '', 'src/trace/b.ts': "import { a } from '../base/a';" };
  assert.deepEqual(faultsOf(sources), []);
  assert.deepEqual(faultsOf({ ...sources, 'cli/c.ts': "await import('../src/trace/b');" }), [
    'cli/c.ts may not import src/trace/b.ts.',
  ]);
  assert.deepEqual(faultsOf({ 'src/elf/a.ts': "import { b } from 'node:fs';" }), [
    'src/elf/a.ts may not import node:fs.',
  ]);
});

test('a circle of types is found', () => {
  const sources = {
    'src/base/a.ts': "import type { B } from './b';",
    'src/base/b.ts': "import type { A } from './a';",
  };
  assert.deepEqual(faultsOf(sources), ['A circle: src/base/a.ts > src/base/b.ts > src/base/a.ts']);
});

test('one name is exported once', () => {
  assert.deepEqual(faultsOf({ 'src/base/a.ts': 'export class Entry {}', 'src/elf/b.ts': 'export type Entry = 1;' }), [
    'Entry is exported by both src/base/a.ts and src/elf/b.ts.',
  ]);
});
