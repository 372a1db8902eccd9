// The user-space programs that the tests trace, built once and cached by their sources and compilers.

import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { cached, digest, fixture, runTool } from './host.mjs';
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
