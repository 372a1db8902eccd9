// `npm run bench [-- NAME...]`: runs test/bench/NAME.bench.mjs, one at a time.

import { spawnSync } from 'node:child_process';
import { cpus } from 'node:os';
import { basename } from 'node:path';
import { main, setUp } from './setup.mjs';
import { findFiles } from './suite.mjs';

await main(async () => {
  const benchmarks = new Map(findFiles('.bench.mjs').map((file) => [basename(file, '.bench.mjs'), file]));
  const names = process.argv.length > 2 ? process.argv.slice(2) : [...benchmarks.keys()];
  if (!names.every((name) => benchmarks.has(name))) {
    throw new Error(`The benchmarks are: ${[...benchmarks.keys()].join(', ')}.`);
  }
  await setUp();
  console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}`);
  const failed = names.filter((name) => {
    console.log(`\n== ${name}`);
    return spawnSync(process.execPath, [benchmarks.get(name)], { stdio: 'inherit' }).status !== 0;
  });
  if (failed.length > 0) throw new Error(`These benchmarks did not finish: ${failed.join(', ')}.`);
});
