// Joins the compiled commands into few files.

import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { build } from 'esbuild';
import { writeCodeCache } from './code-cache.mjs';
import { ROOT } from './native.mjs';

const DIST = join(ROOT, 'dist');
/** Where a process or a thread of btfgen begins. */
const BTFGEN_ENTRIES = ['cli/btfgen', 'btfgen/child', 'btfgen/worker'];

/** Modules find the addon, the BPF objects and btfgen from their own folders in dist/. */
function keepFolders(output) {
  return {
    name: 'keep-folders',
    setup(bundler) {
      bundler.onLoad({ filter: /\.[jt]s$/ }, ({ path }) => {
        const isSource = path.endsWith('.ts');
        const compiled = isSource ? join(DIST, relative(ROOT, path)) : path;
        const folder = JSON.stringify(relative(dirname(output), dirname(compiled)));
        const ownFolder = `require('node:path').join(__dirname, ${folder})`;
        const contents = readFileSync(path, 'utf8').replaceAll('__dirname', ownFolder);
        return { contents, loader: isSource ? 'ts' : 'js' };
      });
      bundler.onResolve({ filter: /^\..*\/package\.json$/ }, () => ({ path: join(ROOT, 'package.json') }));
    },
  };
}

async function bundled(entry, output, options) {
  const { outputFiles } = await build({
    absWorkingDir: ROOT,
    entryPoints: [entry],
    outfile: output,
    bundle: true,
    platform: 'node',
    packages: 'external',
    plugins: [keepFolders(output)],
    write: false,
    logLevel: 'warning',
    ...options,
  });
  // One character beyond ASCII, in a comment or a regex, would double the size of the source in memory.
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return outputFiles[0].text.replace(/[\x80-\uffff]/g, escaped);
}

/**
 * `inlinetrace`, with V8's code cache beside it. Finding, reading and parsing its modules one by one takes longer than
 * attaching does. Each module still runs only when it is first required.
 */
async function bundleInlinetrace() {
  const output = join(DIST, 'cli/bundle.js');
  const wrapper = { banner: { js: '(function (require, __dirname, exports) {' }, footer: { js: '})' } };
  writeFileSync(output, await bundled('dist/cli/main.js', output, wrapper));
  writeCodeCache(output);
}

/**
 * It replaces what tsc made of the entry. Bundled from the sources, all modules share one scope, so that V8 sees
 * constants and functions where it would otherwise look up and check a property of another module.
 */
async function bundleBtfgen(entry) {
  const output = join(DIST, `${entry}.js`);
  const options = { minifySyntax: true, supported: { 'dynamic-import': false } };
  const source = await bundled(`${entry}.ts`, output, options);
  // btfgen takes a newer file for another version of itself.
  if (source !== readFileSync(output, 'utf8')) writeFileSync(output, source);
}

export async function bundleCommands() {
  await Promise.all([bundleInlinetrace(), ...BTFGEN_ENTRIES.map(bundleBtfgen)]);
}
