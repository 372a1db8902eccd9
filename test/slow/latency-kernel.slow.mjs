// Everything that is inlined into some busy kernel functions, timed at once. An exit that the planner has overlooked, or
// a wrong stack distance, shows as unfinished calls.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertNothingLeft, callsProgram, functionNamed } from '../support/attach.mjs';
import { compileStatic, fixture, guest, kernel, kernelMetadata } from '../support/index.mjs';
import { ASKED, assertBetween, fatesOf, runJobs, timedProgram } from '../support/latency.mjs';
import { assertExceptions, programJob } from '../support/latency-cases.mjs';

const HOSTS = ['tcp_v4_rcv', 'link_path_walk', 'vfs_write', 'try_to_wake_up', 'do_dentry_open', '__hrtimer_run_queues'];
const source = { btf: kernelMetadata(kernel('6.12'), ['loop']) };
const [failures, workloads] = ['latency/failures.c', 'arguments/calls.c'].map((name) => compileStatic(fixture(name)));
const program = timedProgram();
const work = `${failures}; ${workloads} syncs writes drops; ${callsProgram()} thread fork pipe=50 sleep=20`;

test('in busy kernel code', async (suite) => {
  const vm = await guest();
  const { busy, errors, alone } = await runJobs(vm, {
    alone: programJob(program, undefined, { latency: true, maxGroups: 12 }),
    busy: {
      source,
      patterns: HOSTS,
      select: { inside: true },
      options: { latency: true, command: ['sh', '-c', work] },
    },
    errors: {
      source,
      patterns: ['filename_lookup'],
      options: { where: '$retval == -ENOTDIR', stacks: true, command: [failures] },
    },
  });

  await suite.test('every call that starts finishes', () => {
    const sites = busy.counts.functions.flatMap(({ name, sites }) => sites.map((site) => ({ name, ...site })));
    const reached = sites.filter(({ hits }) => hits > 0);
    const total = (fate) => reached.reduce((sum, { latency }) => sum + latency[fate], 0);
    suite.diagnostic(
      `${reached.length} of ${sites.length} sites: ${total('calls')} calls, ${total('untimed')} untimed`,
    );
    const open = reached.filter(({ latency }) => latency.unfinished > 0);
    assert.deepEqual(
      open.map(
        ({ name, symbol, offset, hits, latency }) => `${name} ${symbol}+${offset}: ${latency.unfinished} of ${hits}`,
      ),
      [],
    );
    assert.ok(reached.length >= 100);
  });

  await suite.test('as it does in a program with --latency alone, also when the groups run out', () => {
    assertExceptions(alone);
    for (const [name, [calls, milliseconds]] of Object.entries(ASKED)) {
      assert.deepEqual(fatesOf(functionNamed(alone.counts, name)), { calls, unfinished: 0, untimed: 0 });
      assertBetween(functionNamed(alone.counts, name), milliseconds, alone.seen[name]);
    }
    assert.ok(alone.counts.functions.some(({ untallied }) => untallied > 0));
  });

  await suite.test('a stack says who gets an error', () => {
    const { verdicts, stacks } = functionNamed(errors.counts, 'filename_lookup');
    assert.deepEqual([verdicts.matched, verdicts.unjudged], [100, 0]);
    const names = stacks.map(({ frames }) => frames.map(({ name }) => name).join(' '));
    assert.equal(names.length, 1);
    assert.match(names[0], /^filename_lookup user_path_at do_faccessat .*do_syscall_64/);
  });

  await suite.test('nothing is left', () => assertNothingLeft(vm));
});
