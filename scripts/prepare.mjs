// npm's `prepare` step: after `npm ci` in a checkout, before `npm pack`, and when installing from git.
// It installs no system package.

import { BPF_PACKAGES, buildBpf, buildIfPossible } from './native.mjs';
import { compileTypeScript, main } from './setup.mjs';

await main(() => {
  compileTypeScript();
  buildIfPossible('the BPF program', buildBpf, BPF_PACKAGES);
});
