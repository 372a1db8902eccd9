// A test kernel's metadata. btfgen runs outside the guest, once for each version of its own code.

import { readdirSync, readFileSync, rmSync, statSync, utimesSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { CACHE_ROOT, cached, digest, PROJECT_ROOT } from './cache';
import type { DebianKernel } from './kernels';
import { announce, runTool } from './tools';

const BTFGEN = join(PROJECT_ROOT, 'dist/cli/btfgen.js');
const KEPT_MILLISECONDS = 2 * 60 * 60 * 1000;

function filesUnder(directory: string, suffix: string): string[] {
  const names = readdirSync(directory, { recursive: true, encoding: 'utf8' });
  return names.filter((name) => name.endsWith(suffix)).map((name) => join(directory, name));
}

/** Covers dist/btfgen/ and whatever it requires, so that a change to the tracer or the reports regenerates nothing. */
function generatorDigest(): string {
  const sources = new Map<string, string>();
  const files = new Set(filesUnder(join(PROJECT_ROOT, 'dist/btfgen'), '.js'));
  for (const file of files) {
    const source = readFileSync(file, 'utf8');
    sources.set(relative(PROJECT_ROOT, file), source);
    for (const [, name] of source.matchAll(/require\(["'](\.[^"']+)["']\)/g)) {
      try {
        files.add(require.resolve(resolve(dirname(file), name)));
      } catch {
        // Left in dist/ by a source that has since been removed.
      }
    }
  }
  return digest(...[...sources].sort().flat());
}

function dropUnused(root: string): void {
  for (const name of readdirSync(root)) {
    const used = statSync(join(root, name), { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Date.now() - used > KEPT_MILLISECONDS) rmSync(join(root, name), { recursive: true, force: true });
  }
}

/** A folder for `--btf`, covering vmlinux and the named modules. It is shared: copy it before changing it. */
export function kernelMetadata(kernel: DebianKernel, modules: readonly string[] = []): string {
  const directory = cached(`metadata/${kernel.release}-${digest(generatorDigest(), ...modules)}`, (output) => {
    announce(`Generating metadata for ${kernel.release}`);
    const all = filesUnder(kernel.debugModules, '.ko');
    const files = modules.map((name) => all.find((file) => file.replaceAll('-', '_').endsWith(`/${name}.ko`)) ?? name);
    runTool(process.execPath, [BTFGEN, '--split', '-o', output, kernel.vmlinux, ...files]);
  });
  utimesSync(directory, new Date(), new Date());
  dropUnused(join(CACHE_ROOT, 'metadata'));
  return directory;
}
