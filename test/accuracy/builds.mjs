// Fetches, builds and runs the benchmark's programs, once: every result is cached under a hash of what made it.

import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CACHE_ROOT } from '../../dist/vm/cache.js';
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

function fetchSources({ npm = [], debian = [] }) {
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
}

/** The JSON in `file`, which `compute` makes the first time. */
export function cachedJson(file, compute) {
  if (!existsSync(file)) {
    writeFileSync(`${file}.${process.pid}`, JSON.stringify(compute()));
    renameSync(`${file}.${process.pid}`, file);
  }
  return JSON.parse(readFileSync(file, 'utf8'));
}

export function buildProgram(name, compiler, flags) {
  const program = PROGRAMS[name];
  const workload = join(WORKLOADS, `${name}.c`);
  const recipe = JSON.stringify([program, flags, run(compiler, ['--version']), readFileSync(workload, 'utf8')]);
  const folder = join(CACHE, `${name}-${compiler}-${createHash('sha256').update(recipe).digest('hex').slice(0, 12)}`);
  const binary = join(folder, name);
  fetchSources(program);
  if (!existsSync(binary)) {
    process.stderr.write(`building ${name} with ${compiler} ${flags[0]}\n`);
    mkdirSync(folder, { recursive: true });
    const objects = program.sources.map((source) => {
      const object = join(folder, `${basename(source, '.c')}.o`);
      run(compiler, ['-w', ...flags, ...program.flags, '-c', source, '-o', object], SOURCES);
      return object;
    });
    const libraries = flags.includes('--coverage') ? ['-lm', '-lgcov'] : ['-lm'];
    const unmeasured = [workload, ...(program.support ?? [])];
    const partial = `${binary}.${process.pid}`;
    run(compiler, ['-w', ...program.flags, ...unmeasured, ...objects, ...libraries, '-o', partial], SOURCES);
    renameSync(partial, binary);
  }
  return { folder, binary, args: program.input ? [join(SOURCES, program.input)] : [] };
}

/** `{output, calls}`: the true calls of each function, by `functionLabel`. */
export function trueCalls(name) {
  const { folder, binary, args } = buildProgram(name, 'gcc', COVERAGE_FLAGS);
  return cachedJson(join(folder, 'calls.json'), () => {
    // gcov adds to the counts of an earlier, interrupted run.
    for (const file of readdirSync(folder)) if (file.endsWith('.gcda')) rmSync(join(folder, file));
    return { output: run(binary, args), calls: readCalls(folder) };
  });
}

/** `{folder, binary, args, output, executions}`: the optimised build, and how often each of its addresses runs. */
export function optimisedRun(name, compiler, flags = KERNEL_FLAGS) {
  // valgrind 3.19 cannot read clang's DWARF 5.
  const built = buildProgram(name, compiler, compiler === 'clang' ? [...flags, '-gdwarf-4'] : flags);
  const { folder, binary, args } = built;
  return { ...built, ...cachedJson(join(folder, 'executions.json'), () => countInstructions(binary, args, folder)) };
}
