// Compiles addon/ with a compiler of the caller's choice. node-gyp would look for headers of its own, so this takes the
// sources and options from its file.

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ROOT, run } from './native.mjs';

/**
 * Each file of dist/addon, with a function that compiles it to a path. `toolPrefix` comes before `gcc`, and
 * `libbpfFlags` find libbpf's headers and link it.
 */
export function addonParts(toolPrefix, libbpfFlags) {
  const { targets } = JSON.parse(readFileSync(join(ROOT, 'addon/binding.gyp'), 'utf8'));
  const addonFlags = [
    ['-shared', '-fPIC', `-I${createRequire(import.meta.url)('node-addon-api').include_dir}`],
    [`-I${join(process.execPath, '../../include/node')}`, ...libbpfFlags],
  ].flat();
  return targets.map(({ target_name: name, type, sources, defines = [], cflags = [] }) => {
    const inputs = ['-O2', ...cflags, ...defines.map((each) => `-D${each}`), ...sources.map((file) => `addon/${file}`)];
    return type === 'executable'
      ? { file: name, compile: (path) => run(`${toolPrefix}gcc`, [...inputs, '-o', path]) }
      : { file: `${name}.node`, compile: (path) => run(`${toolPrefix}g++`, [...inputs, ...addonFlags, '-o', path]) };
  });
}
