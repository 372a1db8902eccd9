// `npm run test:slow -- NAME...|all`: the suites in test/slow/, which take too long for `npm test`.

import { basename } from 'node:path';
import { main, setUp } from './setup.mjs';
import { findFiles, runVmFiles, Score } from './suite.mjs';

await main(async () => {
  const suites = new Map(findFiles('.slow.mjs').map((file) => [basename(file, '.slow.mjs'), file]));
  const names = process.argv[2] === 'all' ? [...suites.keys()] : process.argv.slice(2);
  if (names.length === 0 || !names.every((name) => suites.has(name))) {
    throw new Error(`Name a suite, or \`all\`: npm run test:slow -- ${[...suites.keys()].join(' | ')}`);
  }
  const score = new Score();
  await setUp();
  const files = names.map((name) => suites.get(name));
  await runVmFiles(files, score, { timeout: Number.POSITIVE_INFINITY });
  score.finish();
});
