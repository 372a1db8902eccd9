// `npm run test:arm64 [-- FILTER...]`: the VM's tests on an arm64 kernel. A skipped test fails, as in `npm test`.

import { main, setUp } from './setup.mjs';
import { findFiles, runVmFiles, Score } from './suite.mjs';

/** The files of test/vm that hold for any machine. test/arm64 stands in for the others, which are written for x86-64's code or start Node often. */
const SHARED = ['identity', 'latency', 'metadata', 'safety', 'top'];

process.env.INLINETRACE_VM_ARCH = 'arm64';

await main(async () => {
  const filters = process.argv.slice(2);
  const shared = findFiles('.vm.mjs', filters).filter((file) =>
    SHARED.some((name) => file.endsWith(`/${name}.vm.mjs`)),
  );
  const files = [...shared, ...findFiles('.arm64.mjs', filters)];
  if (files.length === 0) throw new Error(`No test file's path holds ${filters.join(' or ')}.`);
  const score = new Score();
  await setUp();
  await runVmFiles(files, score);
  score.finish();
});
