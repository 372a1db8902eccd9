// The development cache under concurrent use and interruption.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { PROJECT_ROOT, temporaryDirectory } from '../support/host.mjs';

/** Starts a process that asks for the entry. `fill` is the text of a function of the folder. */
function ask(cache, fill) {
  const script = `require(${JSON.stringify(join(PROJECT_ROOT, 'dist/vm/cache.js'))}).cached('entry', ${fill})`;
  return spawn(process.execPath, ['-e', script], { env: { ...process.env, INLINETRACE_DEV_CACHE: cache } });
}

test('of several processes that want one entry, one makes it', async () => {
  const cache = temporaryDirectory();
  const fill = `(folder) => { fs.appendFileSync(folder + '/../made', 'x'); child_process.execSync('sleep 0.2'); }`;
  const statuses = await Promise.all([1, 2, 3, 4].map(async () => (await once(ask(cache, fill), 'exit'))[0]));
  assert.deepEqual(statuses, [0, 0, 0, 0]);
  assert.equal(readFileSync(join(cache, 'made'), 'utf8'), 'x');
});

test('a process that is killed leaves neither its lock nor half an entry', async () => {
  const cache = temporaryDirectory();
  await once(
    ask(cache, `(folder) => { fs.writeFileSync(folder + '/half', ''); process.kill(process.pid, 9); }`),
    'exit',
  );
  await once(ask(cache, `(folder) => fs.writeFileSync(folder + '/whole', '')`), 'exit');
  assert.deepEqual(readdirSync(join(cache, 'entry')), ['whole']);
});
