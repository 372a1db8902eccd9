// btfgen itself, on an arm64 machine.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { buildModule, fixture, guest, kernel, runBtfgen, temporaryDirectory } from '../support/index.mjs';

for (const platform of ['x86-64', 'arm64']) {
  test(`both kinds of machine make the same files for a module of ${platform}`, async () => {
    const module = buildModule(kernel('6.12', platform), fixture('accuracy/entries.c'));
    const [here, there] = [temporaryDirectory('here'), temporaryDirectory('there')];
    const words = (folder) => ['--split', '-q', '-o', folder, module];
    const { status, stderr } = runBtfgen(words(here));
    assert.equal(status, 0, stderr);
    await (await guest()).check(['btfgen', ...words(there)]);
    assert.deepEqual(readdirSync(there), readdirSync(here));
    for (const name of readdirSync(here))
      assert.ok(readFileSync(join(here, name)).equals(readFileSync(join(there, name))), name);
  });
}
