// The test runner's score: whatever did not run must not pass.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { test } from 'node:test';
import { notRun, PROJECT_ROOT, temporaryDirectory } from '../support/host.mjs';

/** The closing line and the exit status for a test file with that body. */
function score(body) {
  const file = join(temporaryDirectory(), 'case.test.mjs');
  writeFileSync(file, `import { after, describe, test } from 'node:test';\n${body}`);
  const script = `import { runFiles, Score } from './scripts/suite.mjs';
    const score = new Score();
    await runFiles([${JSON.stringify(relative(PROJECT_ROOT, file))}], score);
    score.finish();`;
  const runner = join(temporaryDirectory(), 'runner.mjs');
  writeFileSync(runner, script.replace('./scripts', join(PROJECT_ROOT, 'scripts')));
  const { stdout, status } = spawnSync(process.execPath, [runner], { encoding: 'utf8', env: {} });
  return [stdout.trimEnd().split('\n').at(-1), status];
}

test('only tests that ran and held count as passed', () => {
  assert.deepEqual(score(`describe('a', () => test('b', () => {}));`), ['1 passed, 0 failed', 0]);
  for (const trouble of [
    `test('b', { skip: true }, () => {});`,
    `test('b', (context) => context.skip());`,
    `test.todo('b');`,
    `describe('b', () => test('c', () => { throw new Error(); }));`,
    `after(() => { throw new Error(); });`,
    `process.on('exit', () => process.reallyExit(3));`,
  ]) {
    assert.deepEqual(score(`test('a', () => {});\n${trouble}`), ['1 passed, 1 failed', 1], trouble);
  }
  const impossible = `test('a', () => {}); test('b', ${JSON.stringify(notRun('has no wings'))}, () => {});`;
  assert.deepEqual(score(impossible), ['1 passed, 0 failed, 1 not run', 0]);
  assert.deepEqual(score(''), ['0 passed, 1 failed', 1]);
});
