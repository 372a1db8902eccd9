// btfgen over Debian's 6.12 vmlinux and all its modules: the first run, which takes minutes and is timed once, and later ones.

import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  BTFGEN_COMMAND,
  kernel,
  measureCommand,
  medians,
  printFigures,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';

const { vmlinux, debugModules } = kernel('6.12');
const modules = runTool('find', [debugModules, '-name', '*.ko']).trim().split('\n');
const original = modules.find((path) => path.endsWith('/loop.ko'));
const changing = join(temporaryDirectory('tree'), 'loop.ko');
const inputs = [vmlinux, changing, ...modules.filter((path) => path !== original)];
const command = [...BTFGEN_COMMAND, '--split', '-q', '-j2', '-o', temporaryDirectory('output'), ...inputs];
const env = { ...process.env, XDG_CACHE_HOME: temporaryDirectory('cache') };
const unchanged = () => measureCommand(command, { env }).seconds;
const oneChanged = () => {
  copyFileSync(original, changing);
  return unchanged();
};

const first = { unit: 's', peer: oneChanged(), peerName: 'the first run' };
const later = await medians({ unchanged, oneChanged }, { runs: 3, warmUps: 0 });
printFigures([
  { name: `vmlinux and ${modules.length} modules, unchanged`, ours: later.unchanged, ...first, target: 0.1 },
  { name: '  one module changed', ours: later.oneChanged, ...first },
]);
