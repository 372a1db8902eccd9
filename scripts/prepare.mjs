// npm's `prepare` step: after `npm ci` in a checkout, before `npm pack`, and when installing from git.
// It installs no system package.

import { ADDON_PACKAGES, BPF_PACKAGES, buildAddon, buildBpf, buildIfPossible } from './native.mjs';
import { buildJavaScript, main } from './setup.mjs';

await main(async () => {
  await buildJavaScript();
  buildIfPossible('the BPF program', buildBpf, BPF_PACKAGES);
  buildIfPossible('the addon', buildAddon, ADDON_PACKAGES);
});
