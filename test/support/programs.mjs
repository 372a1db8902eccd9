// The user-space programs that the tests trace, built once and cached by their sources and compilers.

import { spawnSync } from 'node:child_process';
import { copyFileSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { optimisedRun } from '../accuracy/builds.mjs';
import { hitsOf, ourPlans } from '../accuracy/rules.mjs';
import { cached, digest, fixture, runTool, temporaryDirectory } from './host.mjs';
import { needPackages } from './packages.mjs';

const OPTIMISED = ['-O2', '-g', '-Wall', '-pthread'];

function build(name, sources, compiler, settings, compile) {
  const inputs = sources.map((source) => fixture(`programs/${source}`));
  const recipe = [runTool(compiler, ['--version']), ...settings, ...inputs.map((input) => readFileSync(input))];
  return join(
    cached(`programs/${digest(name, ...recipe)}`, (folder) => compile(folder, ...inputs)),
    name,
  );
}

/** test/fixtures/programs/steps.c, with libscale.so.1 beside it. A copy of the two runs from any folder. */
export function stepsProgram(flags = []) {
  needPackages(['gcc', 'libc6-dev']);
  return build('steps', ['steps.c', 'scale.c'], 'gcc', flags, (cwd, steps, scale) => {
    const library = 'libscale.so.1';
    runTool('gcc', [...OPTIMISED, '-shared', '-fPIC', `-Wl,-soname,${library}`, '-o', library, scale], { cwd });
    const linked = flags.includes('-static') ? [scale] : [library, '-Wl,-rpath,$ORIGIN'];
    runTool('gcc', [...OPTIMISED, ...flags, '-o', 'steps', steps, ...linked], { cwd });
  });
}

/** A copy of `steps` in a new folder, whose DWARF is in a file beside it that `.gnu_debuglink` names. */
export function withDebugLink(steps) {
  const cwd = temporaryDirectory('stripped');
  copyFileSync(join(dirname(steps), 'libscale.so.1'), join(cwd, 'libscale.so.1'));
  runTool('objcopy', ['--only-keep-debug', '--compress-debug-sections', steps, 'steps.dwarf'], { cwd });
  runTool('objcopy', ['--strip-all', '--add-gnu-debuglink=steps.dwarf', steps, 'steps'], { cwd });
  return join(cwd, 'steps');
}

export function workersProgram(compiler = 'g++') {
  needPackages(compiler === 'g++' ? ['g++'] : ['g++', 'clang']);
  return build('workers', ['workers.cpp'], compiler, [], (cwd, source) => {
    runTool(compiler, [...OPTIMISED, '-std=c++17', '-o', 'workers', source], { cwd });
  });
}

export function ledgerProgram() {
  if (spawnSync('rustc', ['--version']).status !== 0) needPackages(['rustc']);
  return build('ledger', ['ledger.rs'], 'rustc', [], (cwd, source) => {
    runTool('rustc', ['--edition=2021', '-O', '-g', '-o', 'ledger', source], { cwd });
  });
}

/**
 * The accuracy benchmark's optimised SQLite, and its inlined functions that ran. Each has a `pattern`, the `hits` that
 * its probe plan gives on callgrind's instruction counts, and the `traps` that counting it takes.
 */
export function sqlitePredictions() {
  needPackages(['gcc', 'valgrind']);
  const built = optimisedRun('sqlite', 'gcc');
  const { plans, sites } = ourPlans(built.binary);
  const functions = [...plans]
    .filter(([label]) => sites.get(label).some(({ kind }) => kind === 'inline'))
    .map(([label, probes]) => ({
      name: label.split('@')[0],
      pattern: label,
      hits: hitsOf(probes, built.executions),
      probes: probes.length,
      traps: probes.reduce((sum, { address }) => sum + (built.executions[address] ?? 0), 0),
    }));
  return { ...built, functions: functions.filter(({ hits }) => hits > 0) };
}
