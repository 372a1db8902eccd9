// npm's `install` step. It also works by hand, once a compiler or libbpf has been added: `node scripts/install.mjs`.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ADDON_PACKAGES, BPF_PACKAGES, buildAddon, buildBpf, buildIfPossible, ROOT } from './native.mjs';

buildIfPossible('the addon', buildAddon, ADDON_PACKAGES);
// A tarball brings the BPF objects. A checkout, or a package made from git without clang, does not.
if (!existsSync(join(ROOT, 'dist/bpf/probe.bpf.o'))) buildIfPossible('the BPF program', buildBpf, BPF_PACKAGES);
