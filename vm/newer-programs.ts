// Programs of Debian's newer suites. They are unpacked into the cache, with the libraries that they need, and never installed.

import { join } from 'node:path';
import { CACHE_ROOT, cached } from './cache';
import { needPackages, withSuites } from './packages';
import { runTool } from './tools';

export type CompilerFamily = 'gcc' | 'clang';

/** They need their own suite's C library, which will be under `root`, and only its own loader can load that. */
export function bindToLibraries(programs: readonly string[], root: string, moreFolders: readonly string[] = []): void {
  needPackages(['patchelf']);
  const libraries = join(root, 'usr/lib/x86_64-linux-gnu');
  for (const program of programs) {
    runTool('patchelf', ['--set-interpreter', join(libraries, 'ld-linux-x86-64.so.2'), program]);
    runTool('patchelf', ['--force-rpath', '--set-rpath', [libraries, ...moreFolders].join(':'), program]);
  }
}

function programsOf(family: CompilerFamily, version: string): string[] {
  if (family === 'clang') return ['clang', 'lld'].map((name) => `usr/lib/llvm-${version}/bin/${name}`);
  const passes = ['cc1', 'collect2'].map((name) => `usr/libexec/gcc/x86_64-linux-gnu/${version}/${name}`);
  return [`usr/bin/x86_64-linux-gnu-gcc-${version}`, 'usr/bin/x86_64-linux-gnu-as', ...passes];
}

/** The words that start it. */
export function newerCompiler(family: CompilerFamily, version: string, suite: string): string[] {
  const entry = `compilers/${family}-${version}`;
  const root = join(CACHE_ROOT, entry);
  const programs = programsOf(family, version);
  cached(entry, (folder) => {
    const names = [`${family}-${version}`, ...(family === 'clang' ? [`lld-${version}`] : [])];
    withSuites([suite], (archive) => archive.unpack(archive.closure(names), folder));
    const unpacked = programs.map((path) => join(folder, path));
    bindToLibraries(unpacked, root, [`${root}/usr/lib/llvm-${version}/lib`]);
    // A library with a search path of its own does not use its program's.
    const llvm = '-type f ( -name libLLVM.so* -o -name libclang-cpp.so* )'.split(' ');
    runTool('find', [folder, ...llvm, '-exec', 'patchelf', '--remove-rpath', '{}', ';']);
  });
  // A newer GCC writes directives that only a newer assembler knows.
  const assembler = family === 'gcc' ? [`-B${root}/usr/bin/x86_64-linux-gnu-`] : [];
  return [join(root, programs[0]), ...assembler];
}
