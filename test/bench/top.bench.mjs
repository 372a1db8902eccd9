// `top` beside `perf record -g` and `perf report --inline`, in the VM, on one steady workload in the kernel: the time
// from the end of sampling to the finished report, and each host's share. perf has the debug vmlinux, and we the metadata.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  guest,
  kernelMetadata,
  median,
  needPackages,
  printFigures,
  quote,
  runTool,
  seconds,
  temporaryDirectory,
} from '../support/index.mjs';

const [HZ, SECONDS, ROUNDS] = [499, 6, Number(process.env.RUNS ?? 3)];
/** Emulated, perf's addr2line takes many minutes. Its time is then a lower bound. */
const PATIENCE = Number(process.env.PATIENCE ?? 60);
/** Two-sided 0.1%, since some twenty hosts are compared. */
const MOST_DEVIATIONS = 3.3;

needPackages(['linux-perf', 'binutils']);
const vm = await guest({ fresh: true, debugFiles: true, memoryMegabytes: 3072 });
const { vmlinux } = vm.kernel;
const folder = temporaryDirectory('top');
const load = await vm.start('exec taskset -c 0 dd if=/dev/zero of=/dev/null bs=64', { timeoutSeconds: 900 });
const inFolder = (script) => vm.check(`cd ${quote(folder)}; ${script}`, { timeoutSeconds: PATIENCE + 120 });

const times = [];
for (let round = 0; round < ROUNDS; round++) {
  const top = `inlinetrace top --btf ${quote(kernelMetadata(vm.kernel))} -F ${HZ} -C 0 --comm dd --json -o ${round}.json`;
  const stamps = await inFolder(
    `taskset -c 0 ${top} -a -- bash -c 'sleep ${SECONDS}; echo $EPOCHREALTIME' && echo $EPOCHREALTIME`,
  );
  const [ended, reported] = stamps.trim().split('\n').map(Number);
  times.push(reported - ended);
  await inFolder(
    `taskset -c 0 perf record -q -N -B -g -e cpu-clock -F ${HZ} -C 0 -o ${round}.data -- sleep ${SECONDS}`,
  );
}
load.kill('KILL');
const report = (round) => [
  'report',
  '--stdio',
  '-f',
  '-k',
  vmlinux,
  '-i',
  join(folder, `${round}.data`),
  '--comm',
  'dd',
];
let ending;
const inGuest = await seconds(async () => {
  ending = await inFolder(
    `timeout -s KILL ${PATIENCE} perf ${report(0).map(quote).join(' ')} --inline > report.txt; echo $?`,
  );
});
assert.match(ending, /^(0|137)\n$/);
await vm.close();
const onHost = await seconds(() => assert.match(runTool('perf', [...report(0), '--inline']), /\(inlined\)/));

// By address, since the two may choose different aliases.
const addresses = new Map(
  [...runTool('nm', [vmlinux]).matchAll(/^(\w+) [tTW] (\S+)$/gm)].map(([, address, name]) => [name, address]),
);
const hosts = new Map();
const totals = { ours: 0, peer: 0 };
function add(side, name, samples) {
  const key = addresses.get(name) ?? '';
  const host = hosts.get(key) ?? { name: key === '' ? '(outside vmlinux)' : name, ours: 0, peer: 0 };
  hosts.set(key, { ...host, [side]: host[side] + samples });
  totals[side] += samples;
}
for (let round = 0; round < ROUNDS; round++) {
  const { frames, functions, stacks } = JSON.parse(readFileSync(join(folder, `${round}.json`), 'utf8')).paths;
  for (const stack of stacks) {
    const leaf = frames[stack.frames[0]];
    add('ours', functions[leaf.function].space === 'kernel' ? leaf.symbol : null, stack.samples);
  }
  const table = runTool('perf', [
    ...report(round),
    '--no-inline',
    '--no-children',
    '-g',
    'none',
    '-n',
    '--sort',
    'sym',
  ]);
  for (const [, samples, space, name] of table.matchAll(/^ +[\d.]+% +(\d+) +\[(.)\] (\S+)/gm)) {
    add('peer', space === 'k' ? name : null, Number(samples));
  }
}
const compared = [...hosts.values()]
  .map(({ name, ours, peer }) => {
    const pooled = (ours + peer) / (totals.ours + totals.peer);
    const error = Math.sqrt(pooled * (1 - pooled) * (1 / totals.ours + 1 / totals.peer));
    const shares = { ours: ours / totals.ours, peer: peer / totals.peer };
    return { name, pooled, ...shares, deviations: Math.abs(shares.ours - shares.peer) / error };
  })
  .filter(({ pooled }) => pooled >= 0.005)
  .sort((left, right) => right.pooled - left.pooled);

const ours = { ours: median(times), unit: 's' };
const peerName = `perf report --inline${ending === '0\n' ? '' : ', stopped unfinished'}`;
printFigures([
  { name: 'end of sampling to report', ...ours, peer: inGuest, peerName, target: 0.1 },
  { name: '  with perf not emulated', ...ours, peer: onHost, peerName: 'on the host' },
  { name: 'samples', ...totals },
  ...compared.map(({ name, ours, peer }) => ({ name: `  ${name}`, ours: 100 * ours, peer: 100 * peer, unit: '%' })),
  {
    name: 'largest difference',
    ours: Math.max(...compared.map(({ deviations }) => deviations)),
    unit: 'σ',
    limit: MOST_DEVIATIONS,
  },
]);
