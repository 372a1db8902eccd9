// Building the two native parts: the BPF objects with clang, and the addon with npm's own node-gyp.
// This file ships in the package and runs before anything is compiled, so it imports only from Node.

import { spawnSync } from 'node:child_process';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));

export const ADDON_PACKAGES = ['g++', 'make', 'python3', 'libbpf-dev'];
export const BPF_PACKAGES = ['clang', 'llvm', 'libbpf-dev', 'linux-libc-dev'];

export function run(program, args) {
  const { status, error, stdout, stderr } = spawnSync(program, args, { cwd: ROOT, encoding: 'utf8' });
  if (error?.code === 'ENOENT') throw new Error(`${program} is not installed`);
  if (status === 0) return;
  // The first errors name the cause, such as a missing header. C++ follows them with pages more.
  const lines = `${stdout}${stderr}`.split('\n').filter((line) => !line.startsWith('gyp '));
  throw new Error(`${program} failed:\n${lines.slice(0, 25).join('\n').trim()}`);
}

/** The files, but not the folders, in one of the project's folders. */
export function filesIn(folder) {
  if (!existsSync(join(ROOT, folder))) return [];
  const entries = readdirSync(join(ROOT, folder), { withFileTypes: true });
  return entries.filter((entry) => entry.isFile()).map((entry) => join(folder, entry.name));
}

export function isStale(output, inputs) {
  const built = statSync(join(ROOT, output), { throwIfNoEntry: false })?.mtimeMs ?? -1;
  return inputs.some((input) => statSync(join(ROOT, input)).mtimeMs > built);
}

/** Has `write` make the file under another name first, so that a running process never sees half of it. */
export function replace(output, write) {
  const path = join(ROOT, output);
  mkdirSync(dirname(path), { recursive: true });
  write(`${path}.${process.pid}`);
  renameSync(`${path}.${process.pid}`, path);
}

/** Compiles each bpf/NAME.bpf.c into FOLDER/bpf/NAME.bpf.o. `arch` is as in `process.arch`. */
export function buildBpf({ arch = process.arch, folder = 'dist' } = {}) {
  const inputs = filesIn('bpf');
  for (const source of inputs.filter((name) => name.endsWith('.bpf.c'))) {
    const output = join(folder, source.replace(/\.c$/, '.o'));
    if (!isStale(output, inputs)) continue;
    replace(output, (path) => {
      const triple = `${arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu`;
      const includes = ['-Ibpf', arch === process.arch ? `-I/usr/include/${triple}` : `-I/usr/${triple}/include`];
      const target = [
        '-target',
        'bpf',
        `-D__TARGET_ARCH_${arch === 'arm64' ? 'arm64' : 'x86'}`,
        '-fdebug-compilation-dir=.',
      ];
      run('clang', ['-O2', '-g', '-Wall', '-Werror', ...target, ...includes, '-c', source, '-o', path]);
      // libbpf needs the BTF that -g gives. The DWARF only takes room, so a missing llvm-strip is no failure.
      spawnSync('llvm-strip', ['-g', path]);
    });
  }
  writeFileSync(join(ROOT, folder, `bpf/for-${arch}`), '');
}

function nodeGyp() {
  if (process.env.npm_config_node_gyp) return process.env.npm_config_node_gyp;
  const npm = realpathSync(join(dirname(process.execPath), 'npm'));
  return createRequire(npm).resolve('node-gyp/bin/node-gyp.js');
}

export function addonSources() {
  return [...filesIn('addon'), ...filesIn('bpf').filter((name) => name.endsWith('.h'))];
}

export function buildAddon() {
  if (isStale('dist/addon/inlinetrace.node', addonSources())) compileAddon();
}

/** Compiles addon/ into dist/addon/. */
export function compileAddon() {
  // With the headers that came with this Node, node-gyp downloads nothing.
  const prefix = dirname(dirname(realpathSync(process.execPath)));
  const headers = existsSync(join(prefix, 'include/node/node_api.h')) ? [`--nodedir=${prefix}`] : [];
  const options = ['--directory=addon', `--jobs=${availableParallelism()}`, '--loglevel=error', ...headers];
  run(process.execPath, [nodeGyp(), 'configure', 'build', ...options]);
  // The addon goes last, since its age stands for all three.
  for (const name of ['inlinetrace-launcher', 'inlinetrace-reaper', 'inlinetrace.node']) {
    replace(join('dist/addon', name), (path) => copyFileSync(join(ROOT, 'addon/build/Release', name), path));
  }
}

/** Only `attach` needs the native parts, so a failure to build one must not fail an installation. */
export function buildIfPossible(part, build, packages) {
  try {
    build();
  } catch (error) {
    process.stderr.write(
      `inlinetrace: ${part} was not built: ${error.message}\n` +
        `Everything but \`attach\` works without it. On Debian and Ubuntu it needs: ${packages.join(' ')}\n`,
    );
  }
}
