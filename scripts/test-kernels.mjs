// `npm run test:kernels [-- [--kernel SERIES]... TEXT...]`: the VM's tests on each kernel, or on those that are named.
// With texts, only the files whose paths hold one of them run. A skipped test fails, as in `npm test`.

import { parseArgs } from 'node:util';
import { main, setUp } from './setup.mjs';
import { findFiles, runVmFiles, Score } from './suite.mjs';

/** The slow suites that run too. Each takes the place of the file in test/vm that has its name. */
const SLOW = ['following-calls', 'fork-storm', 'kernel-tables', 'program-runs', 'random-sites'];

function filesFor(filters) {
  const isAmongSlow = (file) => SLOW.some((name) => file.includes(`/${name}.`));
  const quick = findFiles('.vm.mjs', filters).filter((file) => !isAmongSlow(file));
  return [...quick, ...findFiles('.slow.mjs', filters).filter(isAmongSlow)];
}

await main(async () => {
  const options = { kernel: { type: 'string', multiple: true } };
  const { values, positionals: filters } = parseArgs({ options, allowPositionals: true });
  const files = filesFor(filters);
  if (files.length === 0) throw new Error(`No test file's path holds ${filters.join(' or ')}.`);
  const score = new Score();
  await setUp();
  const { ALL_SERIES, debianKernel } = await import('../dist/vm/kernels.js');
  for (const { series, release } of (values.kernel ?? ALL_SERIES).map((name) => debianKernel(name))) {
    process.env.INLINETRACE_VM_KERNEL = series;
    score.prefix = `[${release}] `;
    await runVmFiles(files, score);
  }
  score.finish();
});
