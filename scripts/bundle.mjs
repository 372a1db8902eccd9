// Joins the compiled `inlinetrace` command into one file, with V8's code cache beside it. Finding, reading and parsing
// its modules one by one takes longer than attaching does. Each module still runs only when it is first required.

import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build } from 'esbuild';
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
  // The cache holds only what has been compiled, and is valid only under the flags that it was written with.
  setFlagsFromString('--no-lazy');
  const script = new Script(source);
  setFlagsFromString('--lazy');
  const writer = Buffer.from(`${process.arch} ${process.version} ${process.versions.v8}\n`);
  writeFileSync(OUTPUT.replace(/js$/, 'cache'), Buffer.concat([writer, script.createCachedData()]));
}
