// What `vmlinux.ranges` costs: its size beside llvm-gsymutil's file, and the time that it adds to btfgen and to `list`.

import { execFileSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { cached } from '../../dist/vm/cache.js';
import {
  BTFGEN_COMMAND,
  digest,
  INLINETRACE,
  kernel,
  measureCommand,
  medians,
  needPackages,
  printFigures,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';

delete process.env.NODE_EXTRA_CA_CERTS;
needPackages(['llvm', 'xz-utils', 'time']);
const { vmlinux } = kernel('6.12');
const folders = { with: temporaryDirectory('with'), without: temporaryDirectory('without') };

/** Wall time and CPU time, since a busy machine stretches only the first. */
function timed(command) {
  const report = join(temporaryDirectory('time'), 'cpu');
  const measured = measureCommand(['/usr/bin/time', '-f', '%U %S', '-o', report, ...command]);
  const [user, system] = readFileSync(report, 'utf8').split(' ').map(Number);
  return { ...measured, cpu: user + system };
}

const btfgen = (...args) => timed([...BTFGEN_COMMAND, '--split', '-q', '-j2', vmlinux, ...args]);
const made = await medians(
  { with: () => btfgen('-o', folders.with), without: () => btfgen('-o', folders.without, '--no-ranges') },
  { warmUps: 0 },
);
const inlinetrace = (...args) => measureCommand([process.execPath, INLINETRACE, ...args]).seconds;
const lists = (...flags) => {
  const list = (folder) => () => inlinetrace('list', ...flags, '--btf', folder, 'vfs_fsync');
  return medians({ with: list(folders.with), without: list(folders.without) }, { runs: 15 });
};
// `-v` reads the file, to say which sites can be timed.
const [listed, verbose] = [await lists(), await lists('-v')];
const [address] = /0x[0-9a-f]{16}/.exec(
  runTool(process.execPath, [INLINETRACE, 'locate', '--json', '--btf', folders.with, 'do_fsync']),
);
const located = await medians({
  ours: () => inlinetrace('locate', '--btf', folders.with, address),
  peer: () => measureCommand(['llvm-symbolizer', `--obj=${vmlinux}`, address]).seconds,
});

const gsym = cached(`gsym/${digest(vmlinux)}`, (output) => {
  const program = join(runTool('llvm-config', ['--bindir']).trim(), 'llvm-gsymutil');
  execFileSync(program, ['--convert', vmlinux, '-o', join(output, 'vmlinux.gsym')], { stdio: 'ignore' });
});
const files = [join(folders.with, 'vmlinux.ranges'), join(gsym, 'vmlinux.gsym')];
const [size, gsymSize] = files.map((file) => statSync(file).size / 1e6);
const [packed, gsymPacked] = files.map((file) => execFileSync('xz', ['-c', file], { maxBuffer: 1 << 30 }).length / 1e6);
const added = (name, field, unit, target) => ({
  name,
  ours: made.with[field],
  unit,
  peer: made.without[field],
  peerName: '--no-ranges',
  target,
});
printFigures([
  { name: 'vmlinux.ranges', ours: size, unit: 'MB', peer: gsymSize, peerName: 'llvm-gsymutil', target: 0.5 },
  { name: '  under xz', ours: packed, unit: 'MB', peer: gsymPacked, peerName: 'llvm-gsymutil', target: 0.5 },
  added('btfgen --split vmlinux', 'seconds', 's', 1.15),
  added('  CPU time', 'cpu', 's', 1.15),
  added('  peak memory', 'mebibytes', 'MiB'),
  { name: 'list vfs_fsync', ours: listed.with, unit: 's', peer: listed.without, peerName: 'without the file' },
  { name: '  with -v', ours: verbose.with, unit: 's', peer: verbose.without, peerName: 'without the file' },
  { name: 'locate, one address', ours: located.ours, unit: 's', peer: located.peer, peerName: 'llvm-symbolizer' },
]);
