// Runs an arm64 program on the host, under qemu-user.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { compileShared } from '../../dist/vm/compile.js';
import { needPackages } from '../../dist/vm/packages.js';
import { run } from './ground-truth.mjs';

const PLUGIN = fileURLToPath(new URL('count-user-instructions.c', import.meta.url));

/** Returns its output. */
export function runEmulated(binary, args, options = []) {
  needPackages(['qemu-user']);
  return run('qemu-aarch64', ['-cpu', 'neoverse-n1', '-L', '/usr/aarch64-linux-gnu', ...options, binary, ...args]);
}

/** As `countInstructions`. */
export function countEmulatedInstructions(binary, args, folder) {
  const file = join(folder, 'counts');
  const output = runEmulated(binary, args, ['-plugin', `${compileShared(PLUGIN)},counts=${file}`]);
  const counts = readFileSync(file);
  const executions = {};
  for (let at = 0; at < counts.length; at += 8) {
    const count = Number(counts.readBigUInt64LE(at));
    if (count > 0) executions[at / 2] = count;
  }
  return { output, executions };
}
