// Bare Debian systems, for a guest to enter.

import { join } from 'node:path';
import { mirrorOf, withArm64Archive } from '../../dist/vm/packages.js';
import { cached, digest, needPackages, quote, runTool } from './index.mjs';

/** Debian's essential packages and `extras`, properly installed, so that dpkg works there. */
export function debianRoot(suite, extras = []) {
  const folder = cached(`roots/${suite}-${digest(...extras)}`, (partial) => {
    needPackages(['mmdebstrap']);
    const included = extras.map((name) => `--include=${name}`);
    const source = `deb ${mirrorOf(suite)} ${suite} main`;
    runTool('mmdebstrap', ['--variant=essential', ...included, suite, join(partial, 'root'), source]);
  });
  return join(folder, 'root');
}

/** Only glibc's files: this machine cannot run the scripts that would install arm64 packages. */
export function unpackedArm64Root(suite) {
  return cached(`roots/${suite}-arm64-glibc`, (root) =>
    withArm64Archive([suite], (archive) => archive.unpack(['base-files', 'libc6'], root)),
  );
}

/** Mounts a copy of `root` that can be written, and returns its path. `folders` are the guest's, by their places in it. */
export async function mountRoot(vm, root, folders) {
  const binds = Object.entries({ '/proc': '/proc', '/sys': '/sys', '/dev': '/dev', ...folders }).map(
    ([place, folder]) => `mkdir -p root${place}; mount --rbind ${quote(folder)} root${place}`,
  );
  const script = `set -e; cd $(mktemp -d); mkdir upper work root
    mount -t overlay -o lowerdir=${root},upperdir=upper,workdir=work bare root
    ${binds.join('\n')}
    mount -t tmpfs run root/run
    realpath root`;
  return (await vm.check(script)).trim();
}
