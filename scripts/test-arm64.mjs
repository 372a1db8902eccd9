// `npm run test:arm64 [-- FILTER...]`: the VM's tests on an arm64 kernel. A skipped test fails, as in `npm test`.

import { main, setUp } from './setup.mjs';
import { findFiles, runVmFiles, Score } from './suite.mjs';

process.env.INLINETRACE_VM_ARCH = 'arm64';

await main(async () => {
  const filters = process.argv.slice(2);
  const files = [...findFiles('.vm.mjs', filters), ...findFiles('.arm64.mjs', filters)];
  if (files.length === 0) throw new Error(`No test file's path holds ${filters.join(' or ')}.`);
  const score = new Score();
  await setUp();
  await runVmFiles(files, score);
  score.finish();
});
