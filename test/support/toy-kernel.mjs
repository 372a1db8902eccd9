// A few functions that btfgen takes for a kernel and its modules, for tests that are about files and not about code.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fixture, runTool, temporaryDirectory } from './host.mjs';

const FLAGS = ['-g', '-O2', '-nostdlib', '-Wl,--build-id'];

/** Writes `name`.ko, whose one inlined function is `name`_`build`. */
export function toyModule(tree, name, build = 1) {
  const source = join(temporaryDirectory('module'), `${name}.c`);
  const inlined = `static inline __attribute__((always_inline)) void ${name}_${build}(volatile int *sink) { *sink = ${build}; }`;
  writeFileSync(source, `${inlined}\nvoid ${name}_entry(int *sink) { ${name}_${build}(sink); }\n`);
  runTool('gcc', [...FLAGS, '-r', '-o', join(tree, `${name}.ko`), source]);
  return join(tree, `${name}.ko`);
}

export function toyKernel(tree, ...flags) {
  const settings = ['-DBUILD=1', '-DRELEASE="1.0"', '-static', '-Wl,-e,main', ...flags];
  runTool('gcc', [...FLAGS, ...settings, '-o', join(tree, 'vmlinux'), fixture('released/kernel.c')]);
  return join(tree, 'vmlinux');
}
