// The smallest whole trace, for tests of what surrounds the tracer: installation, kernel builds and diagnoses.

import assert from 'node:assert/strict';
import { compileStatic } from '../../dist/vm/compile.js';
import { fixture } from './host.mjs';

/** The arguments that count vfs_fsync in a program that calls fsync 100 times. */
export function countFsyncs(...flags) {
  return ['attach', 'vfs_fsync', '--json', ...flags, '--', compileStatic(fixture('vm/fsyncs.c'))];
}

/** Checks the result of such a run, and returns its report. */
export function assertFsyncsCounted({ stdout, stderr, status }) {
  assert.equal(status, 0, stderr);
  const report = JSON.parse(stdout);
  assert.equal(report.functions.find(({ name }) => name === 'vfs_fsync').hits, 100);
  return report;
}
