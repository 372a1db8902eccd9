// Builds a subsystem's modules against the test kernel's headers, with that kernel's own flags.

import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cached, digest } from '../../../dist/vm/cache.js';
import { clangSettings } from '../../../dist/vm/compile.js';
import { debianKernel, kernelHeaders } from '../../../dist/vm/kernels.js';
import { announce, runTool } from '../../../dist/vm/tools.js';
import { kernelSource } from '../../support/small-kernel.mjs';
import { compilerNamed } from '../compilers.mjs';
import { SUBSYSTEMS } from './subsystems.mjs';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Stands for a compiler: the build whose marks give the true calls. */
export const COUNTING = 'counting';

function settingsFor(compilerName, folder) {
  if (compilerName === COUNTING) return [`CC=${process.execPath} ${here('counting-compiler.mjs')} gcc`];
  const { family, command } = compilerNamed(compilerName);
  return [...(family === 'clang' ? clangSettings(folder) : []), `CC=${command.join(' ')}`];
}

/** The paths of the modules, by name. */
export function buildModules(name, compilerName) {
  const kernel = debianKernel();
  const { modules, flags = [], isShipped } = SUBSYSTEMS[name];
  const sources = Object.values(modules).flat();
  const isOurs = (source) => source.startsWith('workloads/');
  const inputs = [...sources.filter(isOurs).map((source) => `../${source}`), 'mark-calls.mjs'];
  const used = compilerName === COUNTING ? inputs : inputs.slice(0, -1);
  const key = digest(kernel.release, JSON.stringify([modules, flags]), ...used.map((file) => readFileSync(here(file))));
  const built = cached(`accuracy/${name}-${compilerName}-${key}`, (folder) => {
    if (isShipped && compilerName === 'gcc') {
      // Debian has built these with this compiler already.
      for (const [module, [source]] of Object.entries(modules)) {
        const file = `${module}.ko`;
        copyFileSync(join(kernel.debugModules, 'kernel', dirname(source), file), join(folder, file));
      }
      return;
    }
    announce(`Building ${name} with ${compilerName}`);
    const lines = [`ccflags-y := -w ${flags.join(' ')}`];
    for (const source of sources) {
      const path = isOurs(source) ? here(`../${source}`) : join(kernelSource(), source);
      mkdirSync(join(folder, dirname(source)), { recursive: true });
      copyFileSync(path, join(folder, source));
      lines.push(`CFLAGS_${source.replace(/c$/, 'o')} := -I${dirname(path)}`);
    }
    for (const [module, parts] of Object.entries(modules)) {
      lines.push(`obj-m += ${module}.o`, `${module}-y := ${parts.map((part) => part.replace(/c$/, 'o')).join(' ')}`);
    }
    writeFileSync(join(folder, 'Kbuild'), `${lines.join('\n')}\n`);
    const settings = [`M=${folder}`, ...settingsFor(compilerName, folder)];
    runTool('make', ['-C', kernelHeaders(kernel), ...settings, 'modules']);
  });
  return Object.fromEntries(Object.keys(modules).map((module) => [module, join(built, `${module}.ko`)]));
}
