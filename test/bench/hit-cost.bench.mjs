// What one hit costs, beside bpftrace's count() at the same address, and whether that grows with the number of probes.
// The whole cost is the workload's slowdown. The program's share is what the kernel's BPF statistics say.

import assert from 'node:assert/strict';
import { attachJson, callsProgram, finishCounting, functionNamed, startCounting } from '../support/attach.mjs';
import { guest, medians, needPackages, printFigures } from '../support/index.mjs';

const CALLS = 20_000;
const BURSTS = 15;
const OURS = ['__do_sys_umask', '--in', '__x64_sys_umask', '--max-overhead', '100'];
const STATISTICS = '/proc/sys/kernel/bpf_stats_enabled';

needPackages(['bpftrace', 'bpftool']);
const vm = await guest({ fresh: true });
const [site, ...others] = functionNamed(await attachJson(vm, [...OURS, '--dry-run']), '__do_sys_umask').sites;
assert.deepEqual([others, site.probes.length], [[], 1]);
const offset = site.offset + Number(BigInt(site.probes[0].address) - BigInt(site.address));

/** The quickest burst, since anything else that runs only adds time. The pause lets the kernel optimise the probe. */
async function nanosecondsPerCall() {
  const bursts = Array.from({ length: BURSTS }, () => [`umask=${CALLS}`, 'clock']).flat();
  const output = await vm.check([callsProgram(), 'cpu=1', 'sleep=1000', 'clock', ...bursts]);
  return Math.min(...output.trim().split('\n').map(Number)) / CALLS;
}

async function nanosecondsInProgram() {
  await vm.check(`echo 1 > ${STATISTICS}`);
  const runs = [];
  const read = async () => JSON.parse(await vm.check(['bpftool', '-j', 'prog'])).find(({ type }) => type === 'kprobe');
  for (let before = await read(); runs.length < 5; ) {
    await vm.check([callsProgram(), 'cpu=1', `umask=${10 * CALLS}`]);
    const after = await read();
    runs.push((after.run_time_ns - (before.run_time_ns ?? 0)) / (after.run_cnt - (before.run_cnt ?? 0)));
    before = after;
  }
  await vm.check(`echo 0 > ${STATISTICS}`);
  return Math.min(...runs);
}

const measure = async () => ({ call: await nanosecondsPerCall(), program: await nanosecondsInProgram() });

const costs = await medians(
  {
    unprobed: nanosecondsPerCall,
    async ours() {
      const run = await startCounting(vm, OURS);
      const cost = await measure();
      assert.ok(functionNamed(await finishCounting(run), '__do_sys_umask').hits >= BURSTS * CALLS);
      return cost;
    },
    async peer() {
      const script = `kprobe:${site.symbol}+${offset} { @ = count(); }`;
      // Without a vmlinux to disassemble, bpftrace takes an offset only on trust.
      const run = await vm.start(['bpftrace', '--unsafe', '-e', script], { timeoutSeconds: 600 });
      await vm.check(`until bpftool perf | grep -q ${site.symbol}; do kill -0 ${run.pid} || exit; sleep 0.5; done`);
      const cost = await measure();
      run.kill('INT');
      assert.ok(Number(/@: (\d+)/.exec((await run.result).stdout)[1]) >= BURSTS * CALLS);
      return cost;
    },
  },
  { runs: Number(process.env.RUNS ?? 3), warmUps: 0 },
);

const crowd = await startCounting(vm, ['__do_sys_umask', 'spin_lock', '--max-overhead', '100']);
const crowded = await nanosecondsInProgram();
const { functions } = await finishCounting(crowd);
const probes = new Set(
  functions.flatMap(({ sites }) => sites.flatMap((each) => each.probes.map(({ address }) => address))),
);
await vm.close();

const { unprobed, ours, peer } = costs;
const bpftrace = { unit: 'ns', peerName: 'bpftrace count()' };
printFigures([
  { name: 'one hit', ours: ours.call - unprobed, peer: peer.call - unprobed, ...bpftrace, target: 1 },
  { name: '  of which in the BPF program', ours: ours.program, peer: peer.program, ...bpftrace },
  {
    name: `  the same among ${probes.size} probes`,
    ours: crowded,
    unit: 'ns',
    peer: ours.program,
    peerName: 'one probe',
    target: 1.2,
  },
]);
