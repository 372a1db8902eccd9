// A small kernel built from Debian's linux-source-6.12. The build trees stay in the cache, and make resumes them.

import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { tryReadText } from '../../dist/src/host/files.js';
import { CACHE_ROOT, cached, withLock } from '../../dist/vm/cache.js';
import { needPackages, withArchive } from '../../dist/vm/packages.js';
import { announce } from '../../dist/vm/tools.js';
import { fixture, runTool } from './host.mjs';

// The two builds differ in what btfgen meets: a kernel with BTF of its own, and one with LTO and no BTF.
const TOOLCHAINS = {
  gcc: { packages: ['gcc', 'pahole'], settings: [], config: 'CONFIG_DEBUG_INFO_BTF=y\n' },
  clang: { packages: ['clang', 'lld', 'llvm'], settings: ['LLVM=1'], config: 'CONFIG_LTO_CLANG_THIN=y\n' },
};

export function kernelSource() {
  return cached('linux-source-6.12', (directory) => {
    withArchive((archive) => archive.unpack(['linux-source-6.12'], directory));
    const tarball = join(directory, 'usr/src/linux-source-6.12.tar.xz');
    runTool('tar', ['-xf', tarball, '--strip-components=1', '-C', directory]);
    rmSync(join(directory, 'usr/src'), { recursive: true });
  });
}

/** Returns {tree, image, vmlinux, make}, where `make(...words)` runs make in that tree. */
export function smallKernel(compiler, { jobs = availableParallelism() } = {}) {
  const { packages, settings, config } = TOOLCHAINS[compiler];
  needPackages(['make', 'flex', 'bison', 'bc', 'libelf-dev', 'xz-utils', 'kmod', 'python3', ...packages]);
  const source = kernelSource();
  const tree = join(CACHE_ROOT, 'small-kernels', compiler);
  const make = (...words) => runTool('make', ['-s', `-j${jobs}`, '-C', source, `O=${tree}`, ...settings, ...words]);
  withLock(tree, () => {
    announce(`Building a small kernel with ${compiler} in ${tree}`);
    mkdirSync(tree, { recursive: true });
    // Configuring anew can rebuild every object, so it is done only when the options have changed.
    const options = readFileSync(fixture('kernel-build/small.config'), 'utf8') + config;
    if (tryReadText(join(tree, 'options')) !== options) {
      make('tinyconfig');
      writeFileSync(join(tree, '.config'), options, { flag: 'a' });
      make('olddefconfig');
      writeFileSync(join(tree, 'options'), options);
    }
    make('bzImage', 'modules');
  });
  return { tree, image: join(tree, 'arch/x86/boot/bzImage'), vmlinux: join(tree, 'vmlinux'), make };
}
