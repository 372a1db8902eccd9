// btfgen beside pahole on Debian's 6.12 vmlinux, the size of what it writes, and how it scales over all modules.

import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { generated } from '../support/btfgen.mjs';
import {
  BTFGEN_COMMAND,
  kernel,
  measureCommand,
  medians,
  needPackages,
  printFigures,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';

needPackages(['dwarves', 'xz-utils']);
const { vmlinux, debugModules } = kernel('6.12');
const { directory, summary } = generated(['--split', vmlinux]);
const [{ inlineSites, arguments: counts }] = summary.images;
const btfgen = (...args) =>
  measureCommand([...BTFGEN_COMMAND, '--split', '--force', '-q', '-j2', '-o', directory, ...args]);

const { ours, pahole } = await medians(
  {
    ours: () => btfgen(vmlinux),
    pahole: () =>
      measureCommand(['pahole', '-j2', `--btf_encode_detached=${join(temporaryDirectory(), 'btf')}`, vmlinux]),
  },
  { warmUps: 0 },
);

const modules = runTool('find', [debugModules, '-name', '*.ko']).trim().split('\n').sort();
const encodeModules = (paths) => {
  const { seconds, mebibytes } = btfgen('--base', join(directory, 'vmlinux.BTF'), ...paths);
  return {
    seconds,
    mebibytes,
    perGibibyte: seconds / (paths.reduce((sum, path) => sum + statSync(path).size, 0) / 2 ** 30),
  };
};
// The quarter holds the largest module, since that sets the peak of memory.
const largest = modules.reduce((left, right) => (statSync(left).size >= statSync(right).size ? left : right));
const some = modules.filter((path, index) => index % 4 === 0 || path === largest);
const { all, quarter } = await medians(
  { all: () => encodeModules(modules), quarter: () => encodeModules(some) },
  { runs: 3, warmUps: 0 },
);

const perSite = (file) => statSync(join(directory, file)).size / inlineSites;
const packedPerSite = (file) =>
  execFileSync('xz', ['-c', join(directory, file)], { maxBuffer: 1 << 30 }).length / inlineSites;
const upstream = 'upstream, published';
printFigures([
  {
    name: 'btfgen --split vmlinux',
    ours: ours.seconds,
    unit: 's',
    peer: pahole.seconds,
    peerName: 'pahole -j2',
    target: 0.6,
  },
  {
    name: '  peak memory',
    ours: ours.mebibytes,
    unit: 'MiB',
    peer: pahole.mebibytes,
    peerName: 'pahole -j2',
    target: 1,
  },
  {
    name: 'vmlinux.BTF.inline, a site',
    ours: perSite('vmlinux.BTF.inline'),
    unit: 'B',
    peer: 21,
    peerName: upstream,
    limit: 21,
  },
  {
    name: '  under xz',
    ours: packedPerSite('vmlinux.BTF.inline'),
    unit: 'B',
    peer: 6.5,
    peerName: upstream,
    limit: 5.5,
  },
  { name: 'vmlinux.sites under xz, a site', ours: packedPerSite('vmlinux.sites'), unit: 'B', limit: 5 },
  {
    name: 'sites with all arguments in BTF',
    ours: (100 * counts.completeInBtf) / inlineSites,
    unit: '%',
    peer: 78,
    peerName: upstream,
  },
  { name: '  with .sites', ours: (100 * counts.complete) / inlineSites, unit: '%' },
  { name: `all ${modules.length} modules`, ours: all.seconds, unit: 's' },
  {
    name: '  for each GiB',
    ours: all.perGibibyte,
    unit: 's',
    peer: quarter.perGibibyte,
    peerName: 'a quarter of them',
  },
  { name: '  peak memory', ours: all.mebibytes, unit: 'MiB', peer: quarter.mebibytes, peerName: 'a quarter of them' },
]);
