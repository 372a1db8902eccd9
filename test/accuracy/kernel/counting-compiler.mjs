// Stands in for the compiler: `node counting-compiler.mjs gcc ARGUMENTS`. Each function of the preprocessed source gets
// a `nop` as its first statement, under a symbol that names it. The optimiser must run a volatile `asm` exactly as
// often as the source does, so the executions of those are the function's calls, even where it is `always_inline`.

import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { markCalls } from './mark-calls.mjs';

const [compiler, ...words] = process.argv.slice(2);

function compile(...list) {
  const { status } = spawnSync(compiler, list, { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

const source = words.at(-1);
const object = words[words.indexOf('-o') + 1];
if (words.includes('-c') && source.endsWith('.c') && !/\.mod\.c$|module-common/.test(source)) {
  const flags = words.slice(0, words.indexOf('-o')).filter((word) => word !== '-c' && word !== '-g');
  compile(...flags, '-E', '-o', `${object}.i`, source);
  writeFileSync(`${object}.i`, markCalls(readFileSync(`${object}.i`, 'latin1')), 'latin1');
  compile(...flags, '-w', '-c', '-o', object, `${object}.i`);
} else {
  compile(...words);
}
