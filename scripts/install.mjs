// npm's `install` step. It also works by hand, once a compiler or libbpf has been added: `node scripts/install.mjs`.

import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ADDON_PACKAGES, BPF_PACKAGES, buildAddon, buildBpf, buildIfPossible, ROOT } from './native.mjs';

// To install from git, npm first runs a second npm in a temporary clone, and packs that. Under -g the second one is
// global too: it replaces the folder that the first is filling with a link to the clone, which is about to be deleted.
// An empty folder in the link's place is all that the first needs, because package.json bundles the dependencies.
function undoGlobalLink() {
  const folder = join(process.env.npm_config_global_prefix ?? '', 'lib/node_modules/inlinetrace');
  if (!existsSync(folder) || !lstatSync(folder).isSymbolicLink() || realpathSync(folder) !== ROOT) return;
  unlinkSync(folder);
  mkdirSync(folder);
}

const isTemporaryClone = process.env._PACOTE_NO_PREPARE_ !== undefined && existsSync(join(ROOT, 'tsconfig.json'));
if (isTemporaryClone) {
  undoGlobalLink();
} else {
  buildIfPossible('the addon', buildAddon, ADDON_PACKAGES);
  // A tarball brings the BPF objects. A checkout, or a package made from git without clang, does not.
  if (!existsSync(join(ROOT, 'dist/bpf/probe.bpf.o'))) buildIfPossible('the BPF program', buildBpf, BPF_PACKAGES);
}
