// Fetches, builds and runs the benchmark's programs, once: every result is cached under a hash of what made it.

import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CACHE_ROOT, digest } from '../../dist/vm/cache.js';
import { compilerCommand } from '../../dist/vm/compile.js';
import { withSuites } from '../../dist/vm/packages.js';
import { announce } from '../../dist/vm/tools.js';
import { compilerNamed } from './compilers.mjs';
import { countEmulatedInstructions, runEmulated } from './emulated.mjs';
import { COVERAGE_FLAGS, countInstructions, KERNEL_FLAGS, readCalls, run } from './ground-truth.mjs';
import { PROGRAMS } from './programs.mjs';

const CACHE = join(CACHE_ROOT, 'accuracy');
const SOURCES = join(CACHE, 'sources');
const WORKLOADS = fileURLToPath(new URL('workloads', import.meta.url));

function unpack(name, fill) {
  const folder = join(SOURCES, name);
  if (existsSync(folder)) return;
  const partial = `${folder}.${process.pid}`;
  mkdirSync(partial, { recursive: true });
  fill(partial);
  renameSync(partial, folder);
}

function fetchSources({ npm = [], debian = [], debianSources = [] }) {
  for (const specifier of npm) {
    unpack(specifier.split('@')[0], (folder) => {
      run('npm', ['pack', '--silent', specifier], folder);
      run('tar', ['xzf', readdirSync(folder)[0], '--strip-components=1'], folder);
    });
  }
  for (const name of debian) {
    unpack(name, (folder) => {
      run('apt-get', ['download', name], folder);
      run('dpkg-deb', ['-x', readdirSync(folder)[0], '.'], folder);
    });
  }
  for (const name of debianSources) {
    unpack(name, (folder) => withSuites(['bookworm'], (archive) => archive.unpackSource(name, folder), 'source'));
  }
}

/** The JSON in `file`, which `compute` makes the first time. */
export function cachedJson(file, compute) {
  if (!existsSync(file)) {
    writeFileSync(`${file}.${process.pid}`, JSON.stringify(compute()));
    renameSync(`${file}.${process.pid}`, file);
  }
  return JSON.parse(readFileSync(file, 'utf8'));
}

export function buildProgram(name, compilerName, flags) {
  const program = PROGRAMS[name];
  const { command, isThinLto, platform } = compilerNamed(compilerName);
  const compile = (...words) => run(command[0], [...command.slice(1), '-w', ...words], SOURCES);
  const workload = join(WORKLOADS, `${name}.c`);
  fetchSources(program);
  const version = compile('--version').split('\n')[0];
  const key = digest(JSON.stringify([program.sources, program.flags, flags, version]), readFileSync(workload));
  const folder = join(CACHE, `${name}-${compilerName}-${key}`);
  const binary = join(folder, name);
  if (!existsSync(binary)) {
    announce(`Building ${name} with ${compilerName} ${flags[0]}`);
    mkdirSync(folder, { recursive: true });
    const objectOf = (source) => join(folder, `${basename(source, '.c')}.o`);
    const lto = isThinLto ? ['-flto=thin'] : [];
    for (const source of program.sources)
      compile(...flags, ...lto, ...program.flags, '-c', source, '-o', objectOf(source));
    const partial = `${binary}.${process.pid}`;
    const libraries = flags.includes('--coverage') ? ['-lm', '-lgcov'] : ['-lm'];
    const unmeasured = [workload, ...(program.support ?? [])];
    const link = [...program.flags, ...unmeasured, ...program.sources.map(objectOf), ...libraries, '-o', partial];
    // The machine's own compiler knows where its C library is. The other suite's clang must be told.
    if (isThinLto) compile('-fuse-ld=lld', '-Wl,--lto-O2', '--gcc-toolchain=/usr', ...link);
    else run(compilerCommand('gcc', platform)[0], ['-w', ...link], SOURCES);
    renameSync(partial, binary);
  }
  return { folder, binary, platform, args: program.input ? [join(SOURCES, program.input)] : [] };
}

/** `{output, calls}`: the true calls of each function, by `functionLabel`. */
export function trueCalls(name, platform = 'x86-64') {
  const { folder, binary, args } = buildProgram(name, platform === 'arm64' ? 'gcc-arm64' : 'gcc', COVERAGE_FLAGS);
  return cachedJson(join(folder, 'calls.json'), () => {
    // gcov adds to the counts of an earlier, interrupted run.
    for (const file of readdirSync(folder)) if (file.endsWith('.gcda')) rmSync(join(folder, file));
    return { output: (platform === 'arm64' ? runEmulated : run)(binary, args), calls: readCalls(folder) };
  });
}

/** `{folder, binary, args, output, executions}`: the optimised build, and how often each of its addresses runs. */
export function optimisedRun(name, compiler, flags = KERNEL_FLAGS) {
  const built = buildProgram(name, compiler, flags);
  const { folder, binary, args } = built;
  const count = built.platform === 'arm64' ? countEmulatedInstructions : countInstructions;
  return { ...built, ...cachedJson(join(folder, 'executions.json'), () => count(binary, args, folder)) };
}
