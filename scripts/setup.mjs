// Takes a checkout from nothing but Node to a full build. Each step does nothing when it has been done.

import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ADDON_PACKAGES, BPF_PACKAGES, buildAddon, buildBpf, ROOT } from './native.mjs';

/** Runs a program in the checkout with its output on our stderr, and says whether it succeeded. */
export function succeeds(program, args, env = {}) {
  return spawnSync(program, args, { cwd: ROOT, stdio: ['ignore', 2, 2], env: { ...process.env, ...env } }).status === 0;
}

function hasDependencies() {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  return Object.entries(packages).every(([folder, { version, optional }]) => {
    if (folder === '' || optional) return true;
    const manifest = join(ROOT, folder, 'package.json');
    return existsSync(manifest) && JSON.parse(readFileSync(manifest, 'utf8')).version === version;
  });
}

/** The part of the build that needs only Node. */
export async function buildJavaScript() {
  if (!hasDependencies()) {
    // `npm install -g` of a git URL hands its own settings down to this npm, and installs no dev dependencies itself.
    const local = ['--global=false', '--location=project', `--prefix=${ROOT}`, '--include=dev', '--dry-run=false'];
    if (!succeeds('npm', ['ci', ...local, '--ignore-scripts', '--no-audit', '--no-fund'])) {
      throw new Error('npm ci failed.');
    }
  }
  if (!succeeds(join(ROOT, 'node_modules/.bin/tsc'), [])) throw new Error('The TypeScript does not compile.');
  await (await import('./bundle.mjs')).bundleCommands();
  (await import('./man-pages.mjs')).writeManPages();
}

/** Builds everything, installing the Debian packages that this needs. */
export async function setUp() {
  await buildJavaScript();
  const { needPackages } = await import('../dist/vm/packages.js');
  const { VM_PACKAGES } = await import('../dist/vm/machine.js');
  // Asked for together, so that a user without the right to install them gets one list.
  needPackages([...new Set([...ADDON_PACKAGES, ...BPF_PACKAGES, ...VM_PACKAGES])]);
  buildBpf();
  buildAddon();
}

/** Runs a script's body, and prints a failure as a sentence. */
export async function main(body) {
  try {
    await body();
  } catch (error) {
    process.stderr.write(`${error.message}\n`);
    process.exitCode = 1;
  }
}
