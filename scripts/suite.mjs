// Runs test files under node:test and keeps the score. A test that is skipped or marked to-do counts as failed,
// as does a file that holds no test, since any of those would hide a kernel feature that never ran. Only what
// the machine itself rules out (see `notRun` in test/support) is not failed: it is named and counted in the closing lines.

import { readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { run } from 'node:test';
import { inspect } from 'node:util';
import { ROOT } from './native.mjs';

const FILE_TIMEOUT_MILLISECONDS = 15 * 60 * 1000;

/** The files under test/ with that ending whose paths hold one of the filters, if there are any filters. */
export function findFiles(ending, filters = []) {
  return readdirSync(join(ROOT, 'test'), { recursive: true })
    .map((name) => join('test', name))
    .filter((path) => path.endsWith(ending) && (filters.length === 0 || filters.some((text) => path.includes(text))))
    .sort();
}

function indent(text) {
  return text.trimEnd().replace(/^/gm, '    ');
}

function describeError(error) {
  const cause = error?.code === 'ERR_TEST_FAILURE' && error.cause !== undefined ? error.cause : error;
  const text = typeof cause === 'string' ? cause : (cause?.stack ?? inspect(cause));
  return text.replace(/^ +at .*\(?node:.*\n?/gm, '');
}

export class Score {
  passed = 0;
  failures = [];
  notRun = [];
  /** Before each test's name. */
  prefix = '';
  #started = performance.now();

  pass(name, milliseconds = 0) {
    this.passed++;
    console.log(`ok    ${name}${milliseconds >= 1000 ? ` (${(milliseconds / 1000).toFixed(1)} s)` : ''}`);
  }

  fail(name, reason) {
    this.failures.push(name);
    console.log(`FAIL  ${name}\n${indent(reason)}`);
  }

  /** Prints the closing lines and sets the exit status. */
  finish() {
    console.log(`\nTook ${Math.round((performance.now() - this.#started) / 1000)} s.`);
    for (const name of this.failures) console.log(`FAIL  ${name}`);
    for (const text of this.notRun) console.log(`NOT RUN  ${text}`);
    const notRun = this.notRun.length === 0 ? '' : `, ${this.notRun.length} not run`;
    console.log(`${this.passed} passed, ${this.failures.length} failed${notRun}`);
    process.exitCode = this.failures.length === 0 && this.passed > 0 ? 0 : 1;
  }
}

async function runFile(file, score, timeout) {
  const path = join(ROOT, file);
  const label = score.prefix + relative('test', file).replace(/\.\w+\.mjs$/, '');
  for await (const { type, data } of run({ files: [path], timeout })) {
    if (type === 'test:stdout' || type === 'test:stderr') console.log(indent(data.message));
    if (type === 'test:diagnostic' && data.file !== undefined) console.log(indent(data.message));
    if (type !== 'test:pass' && type !== 'test:fail') continue;
    // node:test reports a file as a test of its own when it has none, or when its process fails.
    const isFile = data.name === path;
    const name = isFile ? label : `${label}: ${data.name}`;
    const { error, duration_ms: milliseconds } = data.details;
    if (type === 'test:pass' && String(data.skip).startsWith('This machine '))
      score.notRun.push(`${name}. ${data.skip}`);
    else if (data.skip !== undefined || data.todo !== undefined) score.fail(name, 'Skipped or marked to-do.');
    else if (type === 'test:fail') {
      if (error.failureType !== 'subtestsFailed') score.fail(name, describeError(error));
    } else if (isFile) score.fail(name, 'The file holds no test.');
    else if (data.details.type !== 'suite') score.pass(name, milliseconds);
  }
}

export async function runFiles(files, score, { concurrency = 1, timeout = FILE_TIMEOUT_MILLISECONDS } = {}) {
  const queue = [...files];
  const work = async () => {
    while (queue.length > 0) await runFile(queue.shift(), score, timeout);
  };
  await Promise.all(Array.from({ length: concurrency }, work));
}

/** One file at a time, with their guests shared. */
export async function runVmFiles(files, score, options) {
  if (files.length === 0) return;
  const { startPool } = await import('../dist/vm/pool.js');
  const pool = await startPool();
  process.env.INLINETRACE_VM_POOL = pool.socket;
  try {
    await runFiles(files, score, options);
  } finally {
    await pool.close();
  }
}
