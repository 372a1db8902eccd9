// Cross-compiles the native parts for arm64, into dist/arm64/addon and dist/arm64/bpf. The TypeScript is built first.
// They link against Debian 12's C library and compile against its libbpf headers, like the x86-64 ones.

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { arm64Root } from '../dist/vm/arm64-root.js';
import { needPackages } from '../dist/vm/packages.js';
import { BPF_PACKAGES, buildBpf, filesIn, isStale, ROOT, replace, run } from './native.mjs';
import { main } from './setup.mjs';

const FOLDER = 'dist/arm64';

/** node-gyp would look for headers of its own, so this takes the sources and options from its file and runs g++. */
function buildTarget({ target_name: name, type, sources, defines = [], cflags = [], libraries = [] }) {
  const isProgram = type === 'executable';
  const output = join(FOLDER, 'addon', isProgram ? name : `${name}.node`);
  if (!isStale(output, [...filesIn('addon'), ...filesIn('bpf').filter((file) => file.endsWith('.h'))])) return;
  const root = arm64Root();
  const addonFlags = [
    ['-shared', '-fPIC', `-I${createRequire(import.meta.url)('node-addon-api').include_dir}`],
    [`-I${join(process.execPath, '../../include/node')}`, '-idirafter', '/usr/include'],
    libraries.map((flag) => `${root}/usr/lib/aarch64-linux-gnu/lib${flag.slice('-l'.length)}.so`),
  ].flat();
  const inputs = ['-O2', ...cflags, ...defines.map((each) => `-D${each}`), ...sources.map((file) => `addon/${file}`)];
  const compiler = `aarch64-linux-gnu-${isProgram ? 'gcc' : 'g++'}`;
  replace(output, (path) => run(compiler, [...inputs, ...(isProgram ? [] : addonFlags), '-o', path]));
}

await main(() => {
  needPackages([...BPF_PACKAGES, 'g++-aarch64-linux-gnu', 'libc6-dev-arm64-cross']);
  buildBpf({ arch: 'arm64', folder: FOLDER });
  for (const target of JSON.parse(readFileSync(join(ROOT, 'addon/binding.gyp'), 'utf8')).targets) buildTarget(target);
});
