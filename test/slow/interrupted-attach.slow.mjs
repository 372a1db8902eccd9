// A signal ends a run of thousands of probes promptly, whichever long step it comes in, and nothing is left behind.
// The guest is so slow that each step takes many times the limit.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertNothingLeft, attachCommand, callsProgram, KPROBE_EVENTS } from '../support/attach.mjs';
import { guest } from '../support/index.mjs';
import { selectedBy } from '../support/safety.mjs';

const LIMIT_SECONDS = 5;
/** A run that has counted also reads and prints 5,000 sites. */
const LIMIT_WITH_RESULT_SECONDS = 10;
const PATTERNS = ['vmlinux:spin_lock', 'vmlinux:rcu_read_lock'];

/** What is true once the step is under way. Only the canaries are armed before the arming. */
const STEPS = {
  registering: { signal: 'TERM', status: 143, begun: `[ $(head -n 300 ${KPROBE_EVENTS} | wc -l) = 300 ]` },
  arming: { signal: 'INT', status: 130, begun: `[ $(ls -l /proc/$run/fd | grep -c perf_event) -gt 2 ]` },
  counting: { signal: 'TERM', status: 0, begun: 'grep -qs ^counting /tmp/output' },
};

for (const step of selectedBy('SAFETY_STEPS', Object.keys(STEPS))) {
  test(`a signal while ${step} ends the run at once`, async (context) => {
    const { signal, status, begun } = STEPS[step];
    const vm = await guest({ fresh: true });
    try {
      const flags = ['--max-overhead', '100', '--max-probes', '10000', '-a'];
      const command = attachCommand(vm, [...PATTERNS, ...flags, '--', callsProgram(), 'say=counting', 'sleep=900000']);
      const script = `
        set -m
        ${command.join(' ')} > /tmp/output 2>&1 & run=$!
        until ${begun}; do kill -0 $run || break; sleep 1; done
        sent=$EPOCHREALTIME
        kill -${signal} $run
        wait $run
        echo $? $sent $EPOCHREALTIME
        head -n 5 /tmp/output`;
      const output = await vm.check(script, { timeoutSeconds: 600 });
      const [exit, sent, ended] = output.split(/\s/, 3).map(Number);
      context.diagnostic(`${(ended - sent).toFixed(1)} s from SIG${signal} to the exit`);
      assert.equal(exit, status, output);
      assert.match(output, status === 0 ? /HITS .* FUNCTION/ : /Interrupted before counting began/);
      assert.ok(ended - sent < (status === 0 ? LIMIT_WITH_RESULT_SECONDS : LIMIT_SECONDS), output);
      if (step === 'registering') await assertNothingLeft(vm, { seconds: 120 });
      const armed = `grep -vc DISABLED /sys/kernel/debug/kprobes/list`;
      await vm.check(`until [ $(${armed}) = 0 ]; do sleep 2; done`, { timeoutSeconds: 180 });
    } finally {
      await vm.close();
    }
  });
}
