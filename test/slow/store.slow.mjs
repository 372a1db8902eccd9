// A machine with no metadata and no DWARF traces its kernel, a module and a stripped program from a store behind nginx.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { elfFacts } from '../../dist/src/host/debug-files.js';
import { CACHE_ROOT } from '../../dist/vm/cache.js';
import {
  compileStatic,
  fixture,
  guest,
  kernel,
  needPackages,
  runBtfgen,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';
import { certificate } from '../support/servers.mjs';

needPackages(['nginx-light']);
const { vmlinux, debugModules } = kernel('6.12');
const loop = join(debugModules, 'kernel/drivers/block/loop.ko');
const calls = compileStatic(fixture('catalog/calls.c'));
const home = temporaryDirectory('store');
// It stays, so that btfgen finds the kernel unchanged the next time.
const site = join(CACHE_ROOT, 'site');
const [store, scale] = [join(site, 'store'), join(home, 'scale')];
runTool('gcc', ['-g', '-O2', '-static', '-DBUILD=1', '-o', scale, fixture('catalog/scale.c')]);
for (const inputs of [[vmlinux, loop], [scale]]) {
  const { status, stderr } = runBtfgen(['--store', store, ...inputs], { env: { XDG_CACHE_HOME: site } });
  assert.equal(status, 0, stderr);
}
runTool('strip', [scale]);
const { pem, directives } = certificate();
writeFileSync(
  join(home, 'nginx.conf'),
  `user root; pid /run/nginx.pid; events {}
   http { access_log /run/asked; server { listen 127.0.0.1:443 ssl; ${directives} root ${site}; location /spoiled/ { root /run; } } }`,
);

const vm = await guest({ fresh: true });
test.after(() => vm.close());
await vm.check(`/usr/sbin/nginx -e stderr -c ${home}/nginx.conf >/run/nginx.log 2>&1 && modprobe loop`);
const inlinetrace = `NODE_EXTRA_CA_CERTS=${pem} inlinetrace`;
const listed = `INLINETRACE_URLS=https://127.0.0.1/store ${inlinetrace}`;

async function hitsOf(command) {
  const { functions } = JSON.parse(await vm.check(command, { timeoutSeconds: 300 }));
  return Object.fromEntries(functions.map(({ name, hits }) => [name, hits]));
}

const bundleOf = (file) => `buildid/${elfFacts(file).buildId}.bundle.gz`;
const spoiled = `/run/spoiled/${bundleOf(vmlinux)}`;

for (const [fault, spoil, cause] of [
  ['cut short', `head -c 100000 ${store}/${bundleOf(vmlinux)} > ${spoiled}`, /damaged or cut short/],
  ["another build's", `cp ${store}/${bundleOf(loop)} ${spoiled}`, /is for another build: it describes the module loop/],
  ['missing', `rm -f ${spoiled}`, /is not there \(HTTP status 404\)/],
]) {
  test(`a bundle that is ${fault} is an error that gives its URL, and leaves no cache`, async () => {
    await vm.check(`mkdir -p /run/spoiled/buildid && ${spoil}`);
    const url = 'https://127.0.0.1/spoiled';
    const { status, stderr } = await vm.run(`${inlinetrace} attach --btf ${url} vfs_fsync -- ${calls}`);
    assert.match(stderr, cause);
    assert.ok(stderr.includes(`${url}/${bundleOf(vmlinux)}`), stderr);
    assert.equal(status, 1);
    await vm.check('test ! -e /root/.cache/inlinetrace');
  });
}

test('the kernel, a module and a program are counted exactly', async () => {
  assert.deepEqual(await hitsOf(`${listed} attach --json vfs_fsync loop:loop_control_get_free -- ${calls}`), {
    vfs_fsync: 100,
    loop_control_get_free: 50,
  });
  assert.deepEqual(await hitsOf(`${listed} attach --json -x ${scale} twice -- ${scale}`), { twice: 1 });
});

test('what was fetched serves with the store down', async () => {
  await vm.check('kill $(cat /run/nginx.pid) && while test -e /run/nginx.pid; do sleep 0.1; done');
  const command = `${inlinetrace} attach --json --btf https://127.0.0.1/store vmlinux:vfs_fsync -- ${calls}`;
  assert.deepEqual(await hitsOf(command), { vfs_fsync: 100 });
});
