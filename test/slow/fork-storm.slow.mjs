// A command whose tasks fork all at once. On a preemptible kernel they interrupt the program that follows them.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { attachCommand, callsProgram } from '../support/attach.mjs';
import { guest, handlerOf } from '../support/index.mjs';

const [ROUNDS, TASKS] = [150, 32];

test('every task of a command is counted, or the count says that one may be missing', async (context) => {
  const vm = await guest();
  const storm = `for round in $(seq ${ROUNDS}); do ${callsProgram()} fork fork fork fork thread getpgid=1; done`;
  const words = [handlerOf('getpgid'), '--no-inside', '--json', '--max-overhead', '100', '--', 'sh', '-c', storm];
  const { functions, notes } = JSON.parse(await vm.check(attachCommand(vm, words)));
  const [{ hits, accuracy }] = functions;
  context.diagnostic(`${hits} of ${ROUNDS * TASKS}, ${accuracy}`);
  const allowed = notes.some(({ code }) => code === 'untracked-tasks') ? 2 : 0;
  assert.ok(hits <= ROUNDS * TASKS && hits >= ROUNDS * TASKS - allowed, `${hits} hits`);
  assert.equal(accuracy, allowed > 0 ? 'lower-bound' : 'exact');
});
