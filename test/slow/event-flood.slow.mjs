// A long flood of events: every hit is printed or reported lost, and the tracer's memory does not grow with their number.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { buildForms, runForms, withModule } from '../support/arguments.mjs';
import { guest, kernel, quote } from '../support/index.mjs';

const ROUNDS = 10;
const HITS_A_ROUND = 60_000;

test('memory stays flat under a flood of events', async (context) => {
  const module = buildForms(kernel('6.12'), 'gcc');
  const vm = await guest();
  const sizes = join(vm.scratch, 'flood-sizes');
  // The command is the tracer's child, so it can look at its parent after each round.
  const rounds = `for round in $(seq ${ROUNDS}); do ${runForms(HITS_A_ROUND)[2]}; grep RssAnon /proc/$PPID/status >> ${sizes}; done`;
  const attach = `inlinetrace attach --btf ${module.metadata} --json --max-overhead 100 forms:tick --events`;
  const script = `${attach} -- sh -c ${quote(rounds)} > /tmp/flood && wc -l < /tmp/flood && tail -n 1 /tmp/flood; rm /tmp/flood`;
  const output = await withModule(vm, module, () => vm.check(script, { timeoutSeconds: 900 }));
  const [lines, { events, functions }] = output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const mebibytes = readFileSync(sizes, 'utf8')
    .match(/\d+/g)
    .map((kibibytes) => Math.round(kibibytes / 1024));
  context.diagnostic(`${JSON.stringify(events)}; MiB after each round: ${mebibytes.join(' ')}`);
  assert.equal(functions[0].hits, ROUNDS * HITS_A_ROUND);
  assert.equal(lines - 1 + events.lost, ROUNDS * HITS_A_ROUND);
  assert.ok(events.lost > 0 && events.delivered > 0);
  const [early, late] = [mebibytes.slice(0, ROUNDS / 2), mebibytes.slice(ROUNDS / 2)].map((half) => Math.max(...half));
  assert.ok(late <= early + 24, `from ${early} to ${late} MiB`);
});
