// `npm run package [-- x64 arm64] [--quick] [--output DIR] [--node DIR]`: a tarball and a .deb that need only glibc.

import { mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { VERSION } from '../dist/src/host/version.js';
import { announce, runTool } from '../dist/vm/tools.js';
import { ROOT } from './native.mjs';
import { writeDeb } from './release/deb.mjs';
import { givenNode } from './release/given-node.mjs';
import { MACHINES } from './release/machines.mjs';
import { fillPrefix } from './release/prefix.mjs';
import { main } from './setup.mjs';

/** Returns the files that it has written in `work`. */
function pack(machine, work, { quick, node }) {
  const name = `inlinetrace-${VERSION}-linux-${machine.arch}`;
  fillPrefix(join(work, name), machine, work, node === undefined ? undefined : givenNode(node, machine));
  announce('Compressing');
  const compressor = `--use-compress-program=gzip -n ${quick ? '-1' : '-9'}`;
  const owners = ['--owner=0', '--group=0', '--numeric-owner'];
  runTool('tar', ['-cf', `${name}.tar.gz`, compressor, '--sort=name', ...owners, name], { cwd: work });
  const deb = `inlinetrace_${VERSION}_${machine.debian}.deb`;
  writeDeb(join(work, deb), join(work, name), machine, quick);
  return [`${name}.tar.gz`, deb];
}

await main(() => {
  const options = {
    quick: { type: 'boolean' },
    output: { type: 'string', default: join(ROOT, 'release') },
    node: { type: 'string' },
  };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const machines = (positionals.length === 0 ? ['x64'] : positionals).map((arch) => {
    if (!Object.hasOwn(MACHINES, arch)) throw new Error(`There are packages for x64 and arm64, and none for ${arch}.`);
    return MACHINES[arch];
  });
  const output = resolve(values.output);
  process.umask(0o022);
  mkdirSync(output, { recursive: true });
  for (const machine of machines) {
    const work = mkdtempSync(join(output, '.partial-'));
    try {
      for (const file of pack(machine, work, values)) {
        renameSync(join(work, file), join(output, file));
        console.log(join(output, file));
      }
    } finally {
      rmSync(work, { recursive: true, force: true });
    }
  }
});
