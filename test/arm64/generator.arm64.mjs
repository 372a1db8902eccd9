// btfgen itself, on an arm64 machine.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { compileStatic, fixture, guest, runBtfgen, temporaryDirectory } from '../support/index.mjs';

for (const platform of ['x86-64', 'arm64']) {
  test(`both kinds of machine make the same files for a program of ${platform}`, async () => {
    const program = compileStatic(fixture('trace/calls.c'), { platform });
    const [here, there] = [temporaryDirectory('here'), temporaryDirectory('there')];
    const words = (folder) => ['--split', '-q', '-o', folder, program];
    const { status, stderr } = runBtfgen(words(here));
    assert.equal(status, 0, stderr);
    await (await guest()).check(['btfgen', ...words(there)]);
    assert.deepEqual(readdirSync(there), readdirSync(here));
    for (const name of readdirSync(here))
      assert.ok(readFileSync(join(here, name)).equals(readFileSync(join(there, name))), name);
  });
}
