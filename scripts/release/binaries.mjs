// The machine code of a package: Node, xz, zstd, our own programs, and every library that those need but glibc.

import { chmodSync, copyFileSync, cpSync, existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { needPackages } from '../../dist/vm/packages.js';
import { announce, runTool } from '../../dist/vm/tools.js';
import { addonParts } from '../cross-addon.mjs';
import { buildBpf, ROOT, run } from '../native.mjs';
import { componentOf, createEnvironment, toolchain } from './conda.mjs';
import { libbpfFor } from './libbpf.mjs';
import { NODE_LINE, OLDEST_GLIBC } from './machines.mjs';

/** Fetched anew for each package, like Node, so that it has the latest fixes. */
const RUNTIME = ['xz-tools', 'zstd', 'zlib', 'libstdcxx'];
/** OpenSSL reads its configuration and loads modules from here, so it must be root's on every machine. */
const INSTALLED_RUNTIME = '/usr/lib/inlinetrace/runtime';
const IN_GLIBC = /^(ld-linux.*|lib(c|dl|m|pthread|rt|util))\.so\.\d$/;

function copy(source, target) {
  mkdirSync(dirname(target), { recursive: true });
  copyFileSync(source, target);
  return target;
}

/** It must come before `setLibraryPath`: strip breaks a program that patchelf has had to enlarge. */
function strip(file, { prefix }) {
  runTool(`${prefix}strip`, ['--strip-unneeded', '--remove-section=.comment', file]);
  chmodSync(file, /\.(so(\.\d+)*|node)$/.test(file) ? 0o644 : 0o755);
  return file;
}

/** Checks that the file runs on any machine that the packages are for, and names the libraries to carry. */
function librariesOf(file, { prefix }) {
  const facts = runTool(`${prefix}readelf`, ['--dynamic', '--version-info', '--wide', file]);
  for (const [, version] of facts.matchAll(/Name: GLIBC_([\d.]+)/g)) {
    if (version.localeCompare(OLDEST_GLIBC, 'en', { numeric: true }) > 0)
      throw new Error(`${file} needs glibc ${version}, and the packages must run on ${OLDEST_GLIBC}.`);
  }
  // Root would load libraries from a folder that anybody might make.
  const searched = [...facts.matchAll(/\(R(?:UN)?PATH\).*\[(.*)\]/g)].flatMap(([, paths]) => paths.split(':'));
  const foreign = searched.find((path) => !path.startsWith('$ORIGIN'));
  if (foreign !== undefined) throw new Error(`${file} looks for libraries in '${foreign}', outside the package.`);
  return [...facts.matchAll(/\(NEEDED\).*\[(.*)\]/g)].map(([, name]) => name).filter((name) => !IN_GLIBC.test(name));
}

function compileOwnParts(prefix, home, tools, libbpf) {
  announce('Compiling the addon');
  for (const folder of [join(prefix, 'bin'), join(home, 'dist/addon')]) mkdirSync(folder, { recursive: true });
  const hardened = ['-Wl,-z,relro,-z,now', '-fstack-protector-strong'];
  const parts = addonParts(tools.prefix, [...libbpf.flags, ...hardened]).map(({ file, compile }) => {
    compile(join(home, 'dist/addon', file));
    return join(home, 'dist/addon', file);
  });
  for (const command of ['inlinetrace', 'btfgen']) {
    parts.push(join(prefix, 'bin', command));
    run(`${tools.prefix}gcc`, ['-O2', ...hardened, `-DCOMMAND="${command}"`, 'packaging/start.c', '-o', parts.at(-1)]);
  }
  return parts;
}

/** conda-forge's compilers add their own folder. An RPATH, unlike a RUNPATH, comes before $LD_LIBRARY_PATH. */
function setLibraryPath(file, path) {
  // Setting it blanks the old text, which removing it would leave in the file.
  runTool('patchelf', ['--force-rpath', '--set-rpath', path ?? '$ORIGIN', file]);
  if (path === undefined) runTool('patchelf', ['--remove-rpath', file]);
}

/** `home` is the package's folder under `prefix`. Returns others' components, and the words that run the Node here. */
export function addBinaries(prefix, home, machine, work, givenNode) {
  needPackages(['patchelf', ...machine.needs]);
  const environment = join(work, 'runtime');
  const wanted = givenNode === undefined ? [`nodejs=${NODE_LINE}`, ...RUNTIME] : RUNTIME;
  createEnvironment(environment, wanted, { platform: machine.conda, finalPlace: INSTALLED_RUNTIME });
  const tools = toolchain(machine);
  const libbpf = libbpfFor(tools, environment);

  const bpfFolder = machine.arch === process.arch ? 'dist' : `dist/${machine.arch}`;
  buildBpf({ arch: machine.arch, folder: bpfFolder });
  cpSync(join(ROOT, bpfFolder, 'bpf'), join(home, 'dist/bpf'), { recursive: true });

  const files = compileOwnParts(prefix, home, tools, libbpf).map((file) => strip(file, tools));
  for (const file of files) setLibraryPath(file, file.endsWith('.node') ? '$ORIGIN/../../runtime/lib' : undefined);
  const addToRuntime = (source, file) => {
    files.push(strip(copy(source, join(home, 'runtime', file)), tools));
    return files.at(-1);
  };
  setLibraryPath(addToRuntime(libbpf.libelf, 'lib/libelf.so.1'), '$ORIGIN');

  const components = [...libbpf.components];
  if (givenNode !== undefined) {
    // Otherwise it would load the machine's libstdc++, which may be too old for the addon.
    setLibraryPath(addToRuntime(givenNode.program, 'bin/node'), '$ORIGIN/../lib');
    components.push(givenNode.component);
  }
  const carry = (file) => {
    if (existsSync(join(home, 'runtime', file))) return;
    addToRuntime(join(environment, file), file);
    components.push(componentOf(environment, file));
  };
  for (const program of ['node', 'xz', 'zstd']) carry(`bin/${program}`);
  // The list grows while it is walked.
  for (const file of files) for (const library of librariesOf(file, tools)) carry(`lib/${library}`);

  const emulator = machine.emulator === undefined ? [] : [machine.emulator, '-L', tools.sysroot];
  return { components, node: [...emulator, join(home, 'runtime/bin/node')] };
}
