// What a timed call costs, beside bpftrace's kprobe and kretprobe pair filling the same histogram.

import assert from 'node:assert/strict';
import { callsProgram, finishCounting, functionNamed, startCounting } from '../support/attach.mjs';
import { guest, medians, needPackages, printFigures } from '../support/index.mjs';

const CALLS = 2000;
const BURSTS = 25;
const FUNCTION = 'ksys_dup3';
const SCRIPT = `
  kprobe:${FUNCTION} { @began[tid] = nsecs; }
  kretprobe:${FUNCTION} /@began[tid]/ { @ns = hist(nsecs - @began[tid]); delete(@began[tid]); }`;

needPackages(['bpftrace', 'bpftool']);
const vm = await guest({ fresh: true });

/** The quickest burst, since anything else that runs only adds time. The pause lets the kernel optimise the probes. */
async function nanosecondsPerCall() {
  const bursts = Array.from({ length: BURSTS }, () => [`dup3=${CALLS}`, 'clock']).flat();
  const output = await vm.check([callsProgram(), 'cpu=1', 'sleep=1000', 'clock', ...bursts]);
  return Math.min(...output.trim().split('\n').map(Number)) / CALLS;
}

const costs = await medians(
  {
    unprobed: nanosecondsPerCall,
    async ours() {
      const run = await startCounting(vm, [FUNCTION, '--latency', '--max-overhead', '100']);
      const call = await nanosecondsPerCall();
      const counted = functionNamed(await finishCounting(run), FUNCTION);
      const { latency } = counted;
      assert.ok(latency.calls >= BURSTS * CALLS, JSON.stringify(counted));
      return { call, mean: latency.meanNanoseconds, probes: latency.probeNanoseconds };
    },
    async peer() {
      const run = await vm.start(['bpftrace', '-e', SCRIPT], { timeoutSeconds: 600 });
      await vm.check(
        `until [ $(bpftool perf | grep -c ${FUNCTION}) = 2 ]; do kill -0 ${run.pid} || exit; sleep 0.5; done`,
      );
      const call = await nanosecondsPerCall();
      run.kill('INT');
      assert.match((await run.result).stdout, /@ns/);
      return call;
    },
  },
  { runs: Number(process.env.RUNS ?? 3), warmUps: 0 },
);
await vm.close();

const { unprobed, ours, peer } = costs;
printFigures([
  {
    name: 'one timed call',
    ours: ours.call - unprobed,
    peer: peer - unprobed,
    unit: 'ns',
    peerName: 'bpftrace',
    target: 1,
  },
  { name: 'the mean that is reported', ours: ours.mean, unit: 'ns', peer: unprobed, peerName: 'the whole system call' },
  { name: "the probes' own time that is reported", ours: ours.probes, unit: 'ns' },
]);
