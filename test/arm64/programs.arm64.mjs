// Uprobes in an arm64 program whose source says how often each line runs.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { functionNamed } from '../support/attach.mjs';
import { built } from '../support/counted.mjs';
import { fixture, guest, SIGNING } from '../support/index.mjs';
import { hitsOfLine, metadataOf } from '../support/lines.mjs';

const source = fixture('lines/paths.c');
const lines = readFileSync(source, 'utf8').split('\n');

for (const [compiler, ...flags] of [['gcc', '-mbranch-protection=standard'], ['clang']]) {
  test(`${compiler}: a program's lines and indirect calls`, async () => {
    const binary = built(compiler, ['-O2', '-g', ...flags, source]);
    const words = ['--json', '--lines', '--calls', '-x', binary, '--btf', metadataOf(binary), 'loops', 'cases', 'lone'];
    const result = JSON.parse(await (await guest(SIGNING)).check(['inlinetrace', 'attach', ...words, '--', binary]));
    for (const name of ['loops', 'cases', 'lone']) assert.ok(functionNamed(result, name).instructions.total > 0, name);
    for (const [index, line] of lines.entries()) {
      const runs = /\/\/ runs (\d+)$/.exec(line)?.[1];
      if (runs !== undefined) assert.equal(hitsOfLine(result, index + 1) ?? 0, Number(runs), `line ${index + 1}`);
    }
    const indirect = result.functions.flatMap(({ name, sites }) =>
      sites.flatMap(({ call, hits }) => (call?.indirect ? [[name, hits]] : [])),
    );
    assert.deepEqual(Object.fromEntries(indirect), { first: 8, second: 2 });
  });
}
