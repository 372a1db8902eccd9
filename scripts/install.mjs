// npm's `install` step. It also works by hand, once a compiler or libbpf has been added: `node scripts/install.mjs`.

import { spawnSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, realpathSync, rmSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ADDON_PACKAGES, BPF_PACKAGES, buildAddon, buildBpf, buildIfPossible, compileAddon, ROOT } from './native.mjs';

/** Its status when it is given no command. */
const LAUNCHER_NOT_RUN = 125;

// To install from git, npm first runs a second npm in a temporary clone, and packs that. Under -g the second one is
// global too: it replaces the folder that the first is filling with a link to the clone, which is about to be deleted.
// An empty folder in the link's place is all that the first needs, because package.json bundles the dependencies.
function undoGlobalLink() {
  const folder = join(process.env.npm_config_global_prefix ?? '', 'lib/node_modules/inlinetrace');
  if (!existsSync(folder) || !lstatSync(folder).isSymbolicLink() || realpathSync(folder) !== ROOT) return;
  unlinkSync(folder);
  mkdirSync(folder);
}

/** Builds the addon unless the packed one works here, or lacks only libbpf, without which none can be built. */
function ensureAddon() {
  const options = { cwd: join(ROOT, 'dist'), encoding: 'utf8', env: { ...process.env, LD_BIND_NOW: '1' } };
  const loading = spawnSync(process.execPath, ['-e', 'require("./addon/inlinetrace.node")'], options);
  if (/libbpf\.so\S*: cannot open/.test(loading.stderr)) {
    process.stderr.write('inlinetrace: `attach` needs libbpf 1.0 or later. On Debian and Ubuntu that is: libbpf1\n');
  } else if (loading.status !== 0 || spawnSync('addon/inlinetrace-launcher', options).status !== LAUNCHER_NOT_RUN) {
    buildIfPossible('the addon', compileAddon, ADDON_PACKAGES);
  }
}

/** Another architecture's objects would load, and read the wrong registers. */
function ensureBpf() {
  if (existsSync(join(ROOT, `dist/bpf/for-${process.arch}`))) return;
  rmSync(join(ROOT, 'dist/bpf'), { recursive: true, force: true });
  buildIfPossible('the BPF program', buildBpf, BPF_PACKAGES);
}

const isCheckout = existsSync(join(ROOT, 'tsconfig.json'));
if (isCheckout && process.env._PACOTE_NO_PREPARE_ !== undefined) {
  undoGlobalLink();
} else {
  if (isCheckout) buildIfPossible('the addon', buildAddon, ADDON_PACKAGES);
  else ensureAddon();
  ensureBpf();
}
