// Cross-compiles the native parts for arm64, into dist/arm64/addon and dist/arm64/bpf. The TypeScript is built first.
// They link against Debian 12's C library and compile against its libbpf headers, like the x86-64 ones.

import { join } from 'node:path';
import { arm64Root } from '../dist/vm/arm64-root.js';
import { needPackages } from '../dist/vm/packages.js';
import { addonParts } from './cross-addon.mjs';
import { addonSources, BPF_PACKAGES, buildBpf, isStale, replace } from './native.mjs';
import { main } from './setup.mjs';

const FOLDER = 'dist/arm64';

await main(() => {
  needPackages([...BPF_PACKAGES, 'g++-aarch64-linux-gnu', 'libc6-dev-arm64-cross']);
  buildBpf({ arch: 'arm64', folder: FOLDER });
  const libbpf = ['-idirafter', '/usr/include', `${arm64Root()}/usr/lib/aarch64-linux-gnu/libbpf.so`];
  for (const { file, compile } of addonParts('aarch64-linux-gnu-', libbpf)) {
    const output = join(FOLDER, 'addon', file);
    if (isStale(output, addonSources())) replace(output, compile);
  }
});
