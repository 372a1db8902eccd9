// The program and the module of fixtures/latency, and runs of the library in a guest that time them.

import assert from 'node:assert/strict';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BTFGEN, buildModule, compileStatic, fixture, kernelMetadata, runTool, temporaryDirectory } from './index.mjs';

export const MILLISECOND = 1e6;

/** By function: its calls, and the milliseconds that they were asked to take in all. */
export const ASKED = {
  nap: [20, 100],
  spin: [20, 20],
  outline_spin: [20, 40],
  several: [20, 100],
  outline_several: [20, 100],
  tail: [20, 60],
  recurse: [6, 42],
  outline_crowd: [200, 4000],
};

/** The source for `openMetadata`. */
export function timedProgram(compiler = 'g++', flags = []) {
  const binary = compileStatic(fixture('latency/timed.cc'), { compiler, flags });
  const btf = temporaryDirectory('timed');
  runTool(process.execPath, [BTFGEN, '--split', '-o', btf, binary]);
  return { binary, btf };
}

export function timedModule(kernel) {
  const file = buildModule(kernel, fixture('latency/timed.c'));
  const btf = join(temporaryDirectory('timed'), 'metadata');
  cpSync(kernelMetadata(kernel), btf, { recursive: true });
  runTool(process.execPath, [BTFGEN, '--split', '--base', join(btf, 'vmlinux.BTF'), '-o', btf, file]);
  return { file, btf };
}

/** Runs jobs of {source, patterns, select?, options, seen?, interval?} in one process. fixtures/latency/run.mjs tells more. */
export async function runJobs(vm, jobs) {
  const path = join(temporaryDirectory('jobs'), 'jobs.json');
  writeFileSync(path, JSON.stringify(jobs));
  const output = await vm.check([process.execPath, fixture('latency/run.mjs'), path], { timeoutSeconds: 400 });
  return JSON.parse(output);
}

export function fatesOf({ hits, latency: { calls, unfinished, untimed, histogram } }) {
  assert.equal(calls + unfinished + untimed, hits);
  assert.equal(
    histogram.reduce((sum, bucket) => sum + bucket.hits, 0),
    calls,
  );
  return { calls, unfinished, untimed };
}

/** No load on the machine can make this fail: a call takes at least what it was asked to, and less than its caller saw. */
export function assertBetween({ name, latency: { totalNanoseconds } }, askedMilliseconds, seenNanoseconds) {
  const text = `${name} took ${totalNanoseconds} ns, was asked for ${askedMilliseconds} ms, and was seen for ${seenNanoseconds}`;
  assert.ok(totalNanoseconds >= askedMilliseconds * MILLISECOND && totalNanoseconds <= seenNanoseconds, text);
}

export const hitsByKey = ({ groups }) =>
  Object.fromEntries(groups.map(({ key, hits }) => [Object.values(key).map(String).join(' '), hits]));
