// Joins the compiled `inlinetrace` command into one file, with V8's code cache beside it. Finding, reading and parsing
// its modules one by one takes longer than attaching does. Each module still runs only when it is first required.

import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { build } from 'esbuild';
import { writeCodeCache } from './code-cache.mjs';
import { ROOT } from './native.mjs';

const OUTPUT = join(ROOT, 'dist/cli/bundle.js');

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
  const { outputFiles } = await build({
    absWorkingDir: ROOT,
    entryPoints: ['dist/cli/main.js'],
    outfile: OUTPUT,
    bundle: true,
    platform: 'node',
    packages: 'external',
    plugins: [keepFolders],
    banner: { js: '(function (require, __dirname, exports) {' },
    footer: { js: '})' },
    write: false,
    logLevel: 'warning',
  });
  // One character beyond ASCII, in a comment or a regex, would double the size of the source in memory.
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const source = outputFiles[0].text.replace(/[\x80-\uffff]/g, escaped);
  writeFileSync(OUTPUT, source);
  writeCodeCache(OUTPUT);
}
