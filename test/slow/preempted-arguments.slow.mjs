// With full preemption, a uprobe's program can be suspended while another task's runs on the same CPU.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { observe } from '../support/arguments.mjs';
import { BTFGEN, fixture, guest, runTool, temporaryDirectory } from '../support/index.mjs';

const [THREADS, CALLS] = [24, 500];

test('hits that preempt each other keep their own values', async () => {
  const directory = temporaryDirectory('threads');
  const program = join(directory, 'threads');
  runTool('gcc', ['-O2', '-g', '-pie', '-fPIE', '-pthread', '-o', program, fixture('arguments/threads.c')]);
  runTool(process.execPath, [BTFGEN, '--split', '-o', directory, program]);
  // A long recipe makes it likely that the timer strikes inside it.
  const slow = `(${Array(100).fill('worker->number').join(' + ')}) / 100`;
  const words = ['-x', program, 'work', '--by', `worker->name, ${slow}, triple, text`];
  const vm = await guest({ append: 'preempt=full' });
  const [{ hits, groups, untallied = 0 }] = (await observe(vm, directory, words, [program])).functions;
  assert.deepEqual({ hits, untallied }, { hits: THREADS * CALLS, untallied: 0 });
  assert.ok(groups.every((group) => group.hits === CALLS));
  const expected = Array.from(
    { length: THREADS },
    (_, number) => `worker-${number},${number},${number * 3},from a PIE`,
  );
  assert.deepEqual(groups.map(({ key }) => Object.values(key).join()).sort(), expected.sort());
});
