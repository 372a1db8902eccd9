// `npm test [-- FILTER...]`: types, lint, then the host's tests beside the VM's. With filters, only the files whose paths
// hold one of them run, and the linter does not.

import { availableParallelism } from 'node:os';
import { main, setUp, succeeds } from './setup.mjs';
import { findFiles, runFiles, runVmFiles, Score } from './suite.mjs';

await main(async () => {
  const filters = process.argv.slice(2);
  const [hostFiles, vmFiles] = [findFiles('.test.mjs', filters), findFiles('.vm.mjs', filters)];
  if (hostFiles.length + vmFiles.length === 0) throw new Error(`No test file's path holds ${filters.join(' or ')}.`);
  const score = new Score();
  await setUp();
  if (filters.length === 0) {
    if (succeeds('npm', ['run', '--silent', 'lint'])) score.pass('lint');
    else score.fail('lint', 'The findings are above. `npm run format` mends most of them.');
  }
  // The emulator runs on one core, and the host's tests get the others.
  const concurrency = Math.max(1, Math.min(availableParallelism() - Math.min(vmFiles.length, 1), 8));
  await Promise.all([runFiles(hostFiles, score, { concurrency }), runVmFiles(vmFiles, score)]);
  score.finish();
});
