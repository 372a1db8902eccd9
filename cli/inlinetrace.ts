#!/usr/bin/env node
// Runs the bundle that scripts/bundle.mjs makes of main.ts. V8 passes over a cache that another version of it wrote.

import { readFileSync } from 'node:fs';
import { Script } from 'node:vm';

const filename = `${__dirname}/bundle.js`;
const cachedData = readFileSync(`${__dirname}/bundle.cache`);
new Script(readFileSync(filename, 'latin1'), { filename, cachedData }).runInThisContext()(require, __dirname, {});
