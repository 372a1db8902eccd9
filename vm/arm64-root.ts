// The arm64 guest's programs, which it cannot borrow from the host: Debian 13's, since Debian 12's Node is too old.
// The packages are only unpacked, so the little that their scripts would have set up is done here.

import { copyFileSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { cached, digest } from './cache';
import { withArm64Archive } from './packages';

const PACKAGES = (
  'base-files base-passwd bash bpftool bpftrace busybox-static coreutils dash diffutils findutils grep gzip kmod libbpf-dev ' +
  'libc-bin mawk mount ncurses-base nodejs procps sed tmux util-linux xz-utils'
).split(' ');

export function arm64Root(): string {
  return cached(`roots/arm64-${digest(...PACKAGES)}`, (root) => {
    withArm64Archive(['trixie'], (archive) => archive.unpack(archive.closure(PACKAGES), root));
    for (const name of ['passwd', 'group']) {
      copyFileSync(join(root, `usr/share/base-passwd/${name}.master`), join(root, 'etc', name));
    }
    symlinkSync('mawk', join(root, 'usr/bin/awk'));
    mkdirSync(join(root, 'usr/lib/modules'), { recursive: true });
  });
}
