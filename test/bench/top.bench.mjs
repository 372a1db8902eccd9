// `top` beside `perf report --inline`, in the VM, on SQLite: the time from the end of sampling to the finished report,
// and each host's share. perf shows inline frames only in programs, and only for `--call-graph dwarf`.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildProgram } from '../accuracy/builds.mjs';
import { KERNEL_FLAGS } from '../accuracy/ground-truth.mjs';
import {
  guest,
  kernelMetadata,
  median,
  needPackages,
  printFigures,
  quote,
  runBtfgen,
  runTool,
  seconds,
  temporaryDirectory,
} from '../support/index.mjs';

const [HZ, SECONDS, ROUNDS] = [251, Number(process.env.SAMPLED ?? 60), Number(process.env.RUNS ?? 3)];
/** Two-sided 0.1%, since some twenty hosts are compared. */
const MOST_DEVIATIONS = 3.3;

needPackages(['linux-perf', 'binutils', 'gcc']);
const folder = temporaryDirectory('top');
const [binary, metadata] = [join(folder, 'sqlite'), join(folder, 'metadata')];
runTool('cp', [buildProgram('sqlite', 'gcc', KERNEL_FLAGS).binary, binary]);
const vm = await guest({ fresh: true });
runTool('cp', ['-r', `${kernelMetadata(vm.kernel)}/.`, metadata]);
assert.equal(runBtfgen(['--split', '-q', '-o', metadata, binary]).status, 0);
// The tools get the other CPU, or their own work would show in the workload as task switches. The load ends with the
// sampling, since both emulated CPUs share one thread.
const loop = `while [ $SECONDS -lt ${SECONDS} ]; do ./sqlite > /dev/null; done; echo $EPOCHREALTIME`;
const load = `taskset -c 0 bash -c ${quote(loop)}`;
const inFolder = (script) => vm.check(`cd ${quote(folder)}; taskset -c 1 ${script}`, { timeoutSeconds: 900 });
const report = (round) => ['report', '--stdio', '-f', '-i', join(folder, `${round}.data`), '--comm', 'sqlite'];

const times = { ours: [], peer: [] };
for (let round = 0; round < ROUNDS; round++) {
  const top = `inlinetrace top --btf metadata -x sqlite -F ${HZ} -C 0 --comm sqlite --json -o ${round}.json`;
  const [ended, reported] = (await inFolder(`${top} -- ${load} && echo $EPOCHREALTIME`)).trim().split('\n').map(Number);
  times.ours.push(reported - ended);
  await inFolder(`perf record -q -N -B --call-graph dwarf -e cpu-clock -F ${HZ} -C 0 -o ${round}.data -- ${load}`);
  times.peer.push(await seconds(() => inFolder(`perf ${report(round).map(quote).join(' ')} --inline > report.txt`)));
  assert.ok(readFileSync(join(folder, 'report.txt'), 'utf8').includes('(inlined)'));
}
await vm.close();

const hosts = new Map();
const totals = { ours: 0, peer: 0 };
function add(side, name, samples) {
  const host = hosts.get(name) ?? { name, ours: 0, peer: 0 };
  hosts.set(name, { ...host, [side]: host[side] + samples });
  totals[side] += samples;
}
for (let round = 0; round < ROUNDS; round++) {
  const { frames, stacks } = JSON.parse(readFileSync(join(folder, `${round}.json`), 'utf8')).paths;
  for (const stack of stacks) {
    const { module, symbol } = frames[stack.frames[0]];
    if (module === 'sqlite') add('ours', symbol, stack.samples);
  }
  const table = runTool('perf', [
    ...report(round),
    '--dsos',
    'sqlite',
    '--no-inline',
    '--no-children',
    '-g',
    'none',
    '-n',
    '--sort',
    'sym',
  ]);
  for (const [, samples, name] of table.matchAll(/^ +[\d.]+% +(\d+) +\[.\] (\S+)/gm))
    add('peer', name, Number(samples));
}
const compared = [...hosts.values()]
  .map(({ name, ours, peer }) => {
    const pooled = (ours + peer) / (totals.ours + totals.peer);
    const error = Math.sqrt(pooled * (1 - pooled) * (1 / totals.ours + 1 / totals.peer));
    const shares = { ours: ours / totals.ours, peer: peer / totals.peer };
    return { name, pooled, ...shares, deviations: Math.abs(shares.ours - shares.peer) / error };
  })
  .filter(({ pooled }) => pooled >= 0.01)
  .sort((left, right) => right.pooled - left.pooled);

const [ours, peer] = [times.ours, times.peer].map(median);
printFigures([
  {
    name: `end of ${SECONDS} s of sampling to report`,
    ours,
    peer,
    unit: 's',
    peerName: 'perf report --inline',
    target: 0.1,
  },
  { name: 'samples', ...totals },
  ...compared.map(({ name, ours, peer }) => ({ name: `  ${name}`, ours: 100 * ours, peer: 100 * peer, unit: '%' })),
  {
    name: 'largest difference',
    ours: Math.max(...compared.map(({ deviations }) => deviations)),
    unit: 'σ',
    limit: MOST_DEVIATIONS,
  },
]);
