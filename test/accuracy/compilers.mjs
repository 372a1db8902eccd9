// The compilers that the benchmark builds with. Those of Debian's other suites are unpacked into the cache, with the
// libraries that they need, and never installed.

import { join } from 'node:path';
import { CACHE_ROOT, cached } from '../../dist/vm/cache.js';
import { compilerCommand } from '../../dist/vm/compile.js';
import { needPackages, withSuites } from '../../dist/vm/packages.js';
import { runTool } from '../../dist/vm/tools.js';

/** Without a `suite`, it is the machine's own. */
export const COMPILERS = {
  gcc: { family: 'gcc' },
  'gcc-arm64': { family: 'gcc', platform: 'arm64' },
  'gcc-14': { family: 'gcc', suite: 'trixie' },
  'gcc-16': { family: 'gcc', suite: 'sid' },
  clang: { family: 'clang' },
  'clang-arm64': { family: 'clang', platform: 'arm64' },
  'clang-23': { family: 'clang', suite: 'sid' },
  'clang-23-thinlto': { family: 'clang', suite: 'sid', isThinLto: true },
};

function programsOf(family, version) {
  if (family === 'clang') return ['clang', 'lld'].map((name) => `usr/lib/llvm-${version}/bin/${name}`);
  const passes = ['cc1', 'collect2'].map((name) => `usr/libexec/gcc/x86_64-linux-gnu/${version}/${name}`);
  return [`usr/bin/x86_64-linux-gnu-gcc-${version}`, 'usr/bin/x86_64-linux-gnu-as', ...passes];
}

function unpacked(family, version, suite) {
  const entry = `compilers/${family}-${version}`;
  const root = join(CACHE_ROOT, entry);
  return cached(entry, (folder) => {
    needPackages(['patchelf']);
    const names = [`${family}-${version}`, ...(family === 'clang' ? [`lld-${version}`] : [])];
    withSuites([suite], (archive) => archive.unpack(archive.closure(names), folder));
    // They need their own suite's C library, and only its own loader can load that.
    const libraries = join(root, 'usr/lib/x86_64-linux-gnu');
    const search = `${libraries}:${root}/usr/lib/llvm-${version}/lib`;
    for (const program of programsOf(family, version).map((path) => join(folder, path))) {
      runTool('patchelf', ['--set-interpreter', join(libraries, 'ld-linux-x86-64.so.2'), program]);
      runTool('patchelf', ['--force-rpath', '--set-rpath', search, program]);
    }
    // A library with a search path of its own does not use its program's.
    const llvm = '-type f ( -name libLLVM.so* -o -name libclang-cpp.so* )'.split(' ');
    runTool('find', [folder, ...llvm, '-exec', 'patchelf', '--remove-rpath', '{}', ';']);
  });
}

/** `{name, family, isThinLto, platform, command}`, where `command` is the words that start it. */
export function compilerNamed(name) {
  const { family, suite, isThinLto = false, platform = 'x86-64' } = COMPILERS[name];
  const version = name.split('-')[1];
  if (suite === undefined) {
    return { name, family, isThinLto, platform, command: compilerCommand(family, platform) };
  }
  const root = unpacked(family, version, suite);
  const program = join(root, programsOf(family, version)[0]);
  // A newer GCC writes directives that only a newer assembler knows.
  const assembler = family === 'gcc' ? [`-B${root}/usr/bin/x86_64-linux-gnu-`] : [];
  return { name, family, isThinLto, platform, command: [program, ...assembler] };
}
