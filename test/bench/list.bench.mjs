// `inlinetrace list` of one function from metadata, beside `perf probe -D` on the vmlinux with DWARF.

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

const rows = [];
for (const name of ['vfs_fsync', 'folio_put']) {
  const { ours, peer } = await medians({
    ours: () => measureCommand([process.execPath, INLINETRACE, 'list', '-v', '--btf', metadata, name]),
    peer: () => measureCommand(['perf', 'probe', '--max-probes=1000', '-k', vmlinux, '-D', name]),
  });
  const peerName = 'perf probe -D';
  rows.push(
    { name: `list ${name}: time`, ours: ours.seconds, unit: 's', peer: peer.seconds, peerName, target: 0.2 },
    { name: `list ${name}: memory`, ours: ours.mebibytes, unit: 'MiB', peer: peer.mebibytes, peerName, limit: 120 },
  );
}
printFigures(rows);
