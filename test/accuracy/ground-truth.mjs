// What really happens in a C program: its calls, from gcov on an unoptimised build, and the executions of each
// instruction of an optimised build, from callgrind.

import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';

/** Those of the kernel's flags that shape code and that a program with floating point and a C library can take. */
export const KERNEL_FLAGS = [
  '-O2',
  '-g',
  '-falign-loops=1',
  '-falign-jumps=1',
  '-fno-strict-aliasing',
  '-fno-strict-overflow',
  '-fno-delete-null-pointer-checks',
];

/** GCC inlines `always_inline` functions before it adds the counters, even at -O0, which would hide their calls. */
export const COVERAGE_FLAGS = ['-O0', '--coverage', '-Dalways_inline=unused'];

export function run(command, args, cwd) {
  return execFileSync(command, args, { cwd, encoding: 'utf8', maxBuffer: 1 << 30, stdio: ['ignore', 'pipe', 'pipe'] });
}

/** How the benchmark names a source function, on gcov's side and on ours. */
export function functionLabel(name, file) {
  return `${name}@${basename(file)}`;
}

/** Calls by function label, from the .gcda files that a run left in `folder`. */
export function readCalls(folder) {
  const calls = {};
  for (const name of readdirSync(folder).filter((entry) => entry.endsWith('.gcda'))) {
    for (const { file, functions } of JSON.parse(run('gcov', ['--json-format', '--stdout', name], folder)).files) {
      for (const counted of functions) {
        const label = functionLabel(counted.name, file);
        calls[label] = (calls[label] ?? 0) + counted.execution_count;
      }
    }
  }
  return calls;
}

/** Runs `binary` under callgrind. Returns its output, and the executions of its instructions by link-time address. */
export function countInstructions(withDwarf, args, folder) {
  // valgrind 3.19 cannot read the DWARF of newer compilers, and needs none.
  const binary = join(folder, `${basename(withDwarf)}.stripped`);
  run('strip', ['--strip-debug', '-o', binary, withDwarf]);
  const profile = join(folder, `${basename(binary)}.callgrind`);
  // By default callgrind adds a PLT stub's instructions to the call that reaches it.
  const options = ['--dump-instr=yes', '--dump-line=no', '--compress-pos=no', '--compress-strings=no', '--skip-plt=no'];
  const output = run('valgrind', ['--tool=callgrind', `--callgrind-out-file=${profile}`, ...options, binary, ...args]);
  const executions = {};
  let inBinary = false;
  let isCallCost = false;
  for (const line of readFileSync(profile, 'utf8').split('\n')) {
    if (line.startsWith('ob=')) inBinary = basename(line) === basename(binary);
    if (line.startsWith('0x') && inBinary && !isCallCost) {
      const [address, count] = line.split(' ').map(Number);
      executions[address] = (executions[address] ?? 0) + count;
    }
    isCallCost = line.startsWith('calls=');
  }
  return { output, executions };
}
