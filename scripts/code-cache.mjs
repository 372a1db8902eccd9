// V8's code cache for a bundle. Only the V8 that wrote a cache accepts it, so the packages run this file with their own
// Node: `node code-cache.mjs BUNDLE...`.

import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';

/** Writes NAME.cache beside NAME.js. */
export function writeCodeCache(bundle) {
  // The cache holds only what has been compiled, and is valid only under the flags that it was written with.
  setFlagsFromString('--no-lazy');
  const script = new Script(readFileSync(bundle, 'latin1'));
  setFlagsFromString('--lazy');
  const writer = Buffer.from(`${process.arch} ${process.version} ${process.versions.v8}\n`);
  writeFileSync(bundle.replace(/js$/, 'cache'), Buffer.concat([writer, script.createCachedData()]));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) process.argv.slice(2).forEach(writeCodeCache);
