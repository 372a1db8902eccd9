// Joins the compiled `inlinetrace` command into one file. Finding and reading its modules one by one takes longer
// than attaching does. Each module still runs only when it is first required.

import { readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { build } from 'esbuild';
import { ROOT } from './native.mjs';

const OUTPUT = join(ROOT, 'dist/cli/inlinetrace.js');

/** Modules find the addon, the BPF objects and btfgen from their own folders. */
const keepFolders = {
  name: 'keep-folders',
  setup(bundler) {
    bundler.onLoad({ filter: /\.js$/ }, ({ path }) => {
      const folder = JSON.stringify(relative(dirname(OUTPUT), dirname(path)));
      const ownFolder = `require('node:path').join(__dirname, ${folder})`;
      return { contents: readFileSync(path, 'utf8').replaceAll('__dirname', ownFolder) };
    });
  },
};

export async function bundleCommand() {
  await build({
    absWorkingDir: ROOT,
    entryPoints: ['dist/cli/main.js'],
    outfile: OUTPUT,
    bundle: true,
    platform: 'node',
    packages: 'external',
    plugins: [keepFolders],
    logLevel: 'warning',
  });
}
