#!/usr/bin/env node
// Runs the bundle that scripts/bundle.mjs makes of main.ts.

import { readFileSync } from 'node:fs';
import { Script } from 'node:vm';

const filename = `${__dirname}/bundle.js`;
// V8 checks only its own version, and crashes on the cache of another build of Node. So the first line names the writer.
const writer = `${process.arch} ${process.version} ${process.versions.v8}\n`;
const cache = readFileSync(`${__dirname}/bundle.cache`);
const cachedData = cache.toString('latin1', 0, writer.length) === writer ? cache.subarray(writer.length) : undefined;
new Script(readFileSync(filename, 'latin1'), { filename, cachedData }).runInThisContext()(require, __dirname, {});
