// `inlinetrace list` of one function from metadata, beside `perf probe -D` on the vmlinux with DWARF, and of all.

import {
  INLINETRACE,
  kernel,
  kernelMetadata,
  measureCommand,
  medians,
  needPackages,
  printFigures,
} from '../support/index.mjs';

// With this set, Node parses a bundle of certificates before it runs any script, which takes longer than its own start.
delete process.env.NODE_EXTRA_CA_CERTS;

needPackages(['linux-perf']);
const { vmlinux } = kernel('6.12');
const metadata = kernelMetadata(kernel('6.12'));
const list = [process.execPath, INLINETRACE, 'list', '--btf', metadata];

const rows = [];
for (const name of ['vfs_fsync', 'folio_put']) {
  const { ours, peer } = await medians({
    ours: () => measureCommand([...list, '-v', name]),
    peer: () => measureCommand(['perf', 'probe', '--max-probes=1000', '-k', vmlinux, '-D', name]),
  });
  const peerName = 'perf probe -D';
  rows.push(
    { name: `list ${name}: time`, ours: ours.seconds, unit: 's', peer: peer.seconds, peerName, target: 0.2 },
    { name: `list ${name}: memory`, ours: ours.mebibytes, unit: 'MiB', peer: peer.mebibytes, peerName, limit: 120 },
  );
}
const everything = (...flags) =>
  measureCommand(['bash', '-o', 'pipefail', '-c', '"$@" | wc -c', '-', ...list, ...flags, '*']);
const whole = await medians({ json: () => everything('--json'), text: () => everything() }, { runs: 3, warmUps: 0 });
rows.push(
  { name: "list '*' --json, into a pipe: time", ours: whole.json.seconds, unit: 's', limit: 6 },
  { name: "list '*' --json: memory", ours: whole.json.mebibytes, unit: 'MiB', limit: 400 },
  { name: "list '*': time", ours: whole.text.seconds, unit: 's' },
  { name: "list '*': memory", ours: whole.text.mebibytes, unit: 'MiB' },
);
printFigures(rows);
