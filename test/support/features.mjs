// What each test kernel cannot do. A test that needs such a thing still runs there, and has to be refused.

import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { DEFAULT_SERIES, guest, kernelMetadata } from './index.mjs';

/** By the names of `doctor`'s checks. This comes from the kernels' history, not from our trials. */
const LACKING = {
  '5.10': ['arguments', 'sampling', 'lost hits', 'many uprobes'],
  6.1: ['lost hits', 'many uprobes'],
  6.12: [],
  '7.x': [],
};
const CAUSES = { arguments: /lacks the BPF helper bpf_loop/, sampling: /lacks BPF cookies/ };

export const lackedBy = (series) => LACKING[series];
export const lacks = (check, series = DEFAULT_SERIES) => LACKING[series].includes(check);

/** It is asked once in a boot. */
async function doctorChecks(vm) {
  const file = join(vm.scratch, 'doctor.json');
  if (!existsSync(file))
    writeFileSync(file, await vm.check(['inlinetrace', 'doctor', '--json', '--btf', kernelMetadata(vm.kernel)]));
  return JSON.parse(readFileSync(file, 'utf8')).checks;
}

/** `message` has to name what is missing, in the words of `doctor`'s warning. */
export async function assertRefusedFor(check, message, series = DEFAULT_SERIES) {
  assert.match(String(message), CAUSES[check]);
  const { status, text } = (await doctorChecks(await guest({ kernel: series }))).find((each) => each.check === check);
  assert.equal(status, 'warning');
  assert.ok(message.includes(text), message);
}

/** Gives a stand-in for `test`. On a kernel that lacks the feature, each body has to fail with the refusal. */
export function testsNeeding(check) {
  if (!lacks(check)) return test;
  return (name, body) =>
    test(`refused for lack of ${check}: ${name}`, async (context) => {
      const error = await body(context).then(
        () => assert.fail('It was not refused.'),
        (reason) => reason,
      );
      await assertRefusedFor(check, error.message);
    });
}
