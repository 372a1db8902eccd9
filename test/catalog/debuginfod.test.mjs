// A stripped program's DWARF from elfutils' own server, with nginx in front where a password or a header is wanted.

import assert from 'node:assert/strict';
import { copyFileSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { needPackages, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';
import { stepsProgram } from '../support/programs.mjs';
import { debuginfod, nginx } from '../support/servers.mjs';

test('debuginfod', async (context) => {
  needPackages(['dwz']);
  // As a distribution packs it: the shared file is named by a path that does not exist here.
  const cwd = temporaryDirectory('served');
  const [steps, other] = [stepsProgram(), stepsProgram(['-DBIAS=2'])];
  runTool('objcopy', ['--only-keep-debug', steps, 'one'], { cwd });
  runTool('objcopy', ['--only-keep-debug', other, 'two'], { cwd });
  runTool('dwz', ['-m', 'shared', '-M', '/usr/lib/debug/.dwz/steps.debug', 'one', 'two'], { cwd });
  const stripped = join(temporaryDirectory('stripped'), 'steps');
  runTool('objcopy', ['--strip-all', steps, stripped]);
  const extras = temporaryDirectory('extras');
  writeFileSync(join(extras, 'passwords'), 'ann:{PLAIN}hunter2\n');
  writeFileSync(join(extras, 'headers'), 'X-Team: kernel\n');
  copyFileSync(other, join(extras, 'other'));

  const url = await debuginfod(context, cwd);
  const { ports } = await nginx(
    context,
    `auth_basic on; auth_basic_user_file ${extras}/passwords; location / { proxy_pass ${url}; }`,
    `if ($http_x_team != kernel) { return 403; } location / { proxy_pass ${url}; }`,
    `root ${extras}; try_files /other =404;`,
  );
  const [guarded, picky, wrong] = ports.map((port) => `127.0.0.1:${port}`);
  const list = (urls, more = {}) => {
    const cache = temporaryDirectory('cache');
    const env = { XDG_CACHE_HOME: cache, HOME: cache, DEBUGINFOD_URLS: urls, ...more };
    const result = runInlinetrace(['list', '--json', '-x', stripped, '*'], { env, timeout: 60_000 });
    assert.doesNotMatch(result.stdout + result.stderr, /hunter/);
    const kept = readdirSync(cache, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    return { ...result, kept: kept.map(({ name }) => name) };
  };
  const refused = (message, ...args) => {
    const { status, stderr, kept } = list(...args);
    assert.match(stderr, message);
    assert.deepEqual([status, kept], [1, []]);
  };

  await context.test("gives dwz's shared file too, takes a password, and no download is kept", () => {
    const { stdout, stderr, kept } = list(`http://ann:hunter2@${guarded}//`, { DEBUGINFOD_VERBOSE: '1' });
    assert.equal(stdout, runInlinetrace(['list', '--json', '-x', steps, '*']).stdout, stderr);
    assert.ok(kept.length > 0 && kept.every((name) => name.startsWith('steps.')), kept.join());
  });
  await context.test('a wrong password is not printed', () => {
    refused(/debuginfod gave no debuginfo file/, `http://ann:hunter3@${guarded}//`);
  });
  await context.test('its headers file and its limit on size hold', () => {
    assert.equal(list(`http://${picky}`, { DEBUGINFOD_HEADERS_FILE: join(extras, 'headers') }).status, 0);
    refused(/File too large/, url, { DEBUGINFOD_MAXSIZE: '100' });
  });
  await context.test('an unsigned file under ima:enforcing, and a file of another build, are refused', () => {
    refused(/debuginfod gave no debuginfo file/, `ima:enforcing ${url}`);
    refused(/does not have that build ID/, `http://${wrong}`);
  });
  await context.test('without the client, its package is named', () => {
    mkdirSync(join(extras, 'empty'));
    refused(/debuginfod-find is missing: install debuginfod/, url, { PATH: join(extras, 'empty') });
  });
});
