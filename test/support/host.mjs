// Running things on the host: our two commands, other programs, and folders to do it in.

import { spawnSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT_ROOT } from '../../dist/vm/cache.js';
import { temporaryFolder } from '../../dist/vm/shared-folder.js';

export { cached, digest, PROJECT_ROOT } from '../../dist/vm/cache.js';
export { quote, runTool } from '../../dist/vm/tools.js';

export const INLINETRACE = join(PROJECT_ROOT, 'dist/cli/inlinetrace.js');
export const BTFGEN = join(PROJECT_ROOT, 'dist/cli/btfgen.js');

/** The path of a file under test/fixtures/. */
export function fixture(name) {
  return join(PROJECT_ROOT, 'test/fixtures', name);
}

/** A new empty folder that is removed when the process exits. Guests can read and write it, at the same path. */
export function temporaryDirectory(label = 'test') {
  const directory = temporaryFolder(label);
  chmodSync(directory, 0o755);
  return directory;
}

let cacheHome;

/** Returns {stdout, stderr, status}. Options are spawnSync's; `env` adds to ours. The user's own cache is not used. */
function runCommand(script, args, options = {}) {
  cacheHome ??= temporaryDirectory('cache');
  const { stdout, stderr, status, signal, error } = spawnSync(process.execPath, [script, ...args], {
    encoding: 'utf8',
    maxBuffer: 1 << 30,
    timeout: 600_000,
    ...options,
    env: { ...process.env, XDG_CACHE_HOME: cacheHome, DEBUGINFOD_URLS: '', INLINETRACE_URLS: '', ...options.env },
  });
  if (status === null) throw new Error(`${script} ${args.join(' ')} ended with ${error ?? signal}:\n${stderr}`);
  return { stdout, stderr, status };
}

/** Never `attach` with this: probes go into the VM's kernel only. */
export function runInlinetrace(args, options) {
  return runCommand(INLINETRACE, args, options);
}

export function runBtfgen(args, options) {
  return runCommand(BTFGEN, args, options);
}

/** A test's options. `lack` is null, or what the machine lacks that no package gives; the score then counts it as not run. */
export function notRun(lack) {
  return lack === null ? {} : { skip: `This machine ${lack}.` };
}

export const AS_ROOT = notRun(process.geteuid() === 0 ? null : 'does not run the tests as root');
