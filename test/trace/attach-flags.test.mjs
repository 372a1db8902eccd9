// Wrong uses of `attach`. All carry --dry-run, so that a bug here cannot probe this machine's kernel.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseDuration } from '../../dist/cli/commands/attach/flags.js';
import { DEFAULT_MAX_PROBES } from '../../dist/src/trace/plan.js';
import { built } from '../support/counted.mjs';
import { runInlinetrace, temporaryDirectory } from '../support/index.mjs';

test('a duration is in seconds unless it has a unit', () => {
  assert.deepEqual(['10', '2.5', '.5s', '500ms', '2m', '1h'].map(parseDuration), [10, 2.5, 0.5, 0.5, 120, 3600]);
  for (const text of ['0', '-1', '1e3', '5 s', '3d', '', '9999h'])
    assert.throws(() => parseDuration(text), /Give a time/);
});

test('wrong usage has status 2, and says what to do', () => {
  for (const [args, message] of [
    [['f', '-p', '1,2'], /one whole number/],
    [['f', '-C', 'first'], /0,2-5/],
    [['f', '--max-overhead', '0'], /percentage/],
    [['f', '-a', '-p', '1'], /cannot be used with/],
    [['f', '-p', '1', '--', 'true'], /Give one of them/],
    [['f', '--'], /No command follows/],
    [['--', 'true'], /No pattern/],
  ]) {
    const { status, stdout, stderr } = runInlinetrace(['attach', '--dry-run', ...args]);
    assert.deepEqual([status, stdout], [2, ''], stderr);
    assert.match(stderr, message);
  }
});

test('the help gives the real default', () => {
  assert.match(runInlinetrace(['attach', '--help']).stdout, new RegExp(`default:\\s+${DEFAULT_MAX_PROBES}\\)`));
});

test('a dry run names the arguments that it could read at no site', () => {
  const folder = temporaryDirectory('scale');
  // No probe can read a vector register.
  const code = 'volatile double sum; __attribute__((noipa)) void scale(int n, double by) { sum += n * by; }';
  writeFileSync(join(folder, 'scale.c'), `${code}\nint main(void) { scale(2, 0.5); }\n`);
  const program = built('gcc', ['-O2', '-g', join(folder, 'scale.c')]);
  const planned = (...flags) =>
    runInlinetrace(['attach', '--dry-run', '-x', program, 'scale', ...flags], { env: { XDG_CACHE_HOME: folder } })
      .stdout;
  assert.match(planned('--events'), /^Note: These arguments are unavailable at every site: scale\(by\)\.$/m);
  assert.deepEqual(planned('--by', 'n,by').match(/^Note: [^;]*/gm), ['Note: --by by is unavailable at 1 of 1 site']);
});
