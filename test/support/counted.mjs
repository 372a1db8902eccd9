// What the probes of a small program would count, from callgrind's executions of each instruction.

import { basename, dirname, join } from 'node:path';
import { compilerCommand } from '../../dist/vm/compile.js';
import { DEFAULT_PLATFORM } from '../../dist/vm/platforms.js';
import { countInstructions } from '../accuracy/ground-truth.mjs';
import { generated, openMetadata, sitesNamed } from './btfgen.mjs';
import { needPackages, runTool, temporaryDirectory } from './index.mjs';

/** Runs the compiler with these arguments and an output file, whose path it returns. */
export function built(compiler, args) {
  const binary = join(temporaryDirectory('counted'), 'program');
  const [program, ...target] = compilerCommand(compiler, DEFAULT_PLATFORM);
  runTool(program, [...target, ...args, '-o', binary]);
  return binary;
}

export function metadataOf(binary) {
  return openMetadata(generated(['--split', binary]).directory, basename(binary));
}

/** Gives the program's `output`, and `of(name)`: the function's hits, its sites, and their caveats' texts by code. */
export function counted(binary) {
  needPackages(['valgrind']);
  const { output, executions } = countInstructions(binary, [], dirname(binary));
  const image = metadataOf(binary);
  const of = (name) => {
    const sites = sitesNamed(image, name).filter((site) => site.function.name === name);
    const probes = sites.flatMap((site) => site.probes);
    return {
      sites,
      hits: probes.reduce((sum, { address, weight }) => sum + weight * (executions[Number(address)] ?? 0), 0),
      caveats: Object.fromEntries(sites.flatMap(({ caveats }) => caveats.map(({ code, text }) => [code, text]))),
    };
  };
  return { output, of };
}
