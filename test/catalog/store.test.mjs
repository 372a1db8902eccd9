// Metadata from `btfgen --store`, behind a real nginx. test/slow/store.slow.mjs traces a real kernel from one.

import assert from 'node:assert/strict';
import { copyFileSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync, gzipSync } from 'node:zlib';
import { openCatalog } from '../../dist/src/catalog/catalog.js';
import { elfFacts } from '../../dist/src/host/debug-files.js';
import { openMetadata } from '../../dist/src/index/index.js';
import { generator } from '../../dist/src/run/generator.js';
import { select } from '../../dist/src/select/select.js';
import { encodeBundle, readBundle } from '../../dist/src/sites/bundle.js';
import { runBtfgen, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';
import { stepsProgram } from '../support/programs.mjs';
import { certificate, nginx } from '../support/servers.mjs';
import { toyKernel, toyModule } from '../support/toy-kernel.mjs';

const [tree, site] = [temporaryDirectory('tree'), temporaryDirectory('site')];
const store = join(site, 'good');
const [vmlinux, one, two] = [toyKernel(tree), toyModule(tree, 'one'), toyModule(tree, 'two')];
const [steps, otherSteps] = [stepsProgram(), stepsProgram(['-DBIAS=2'])];
for (const inputs of [
  [vmlinux, tree],
  [steps, otherSteps],
]) {
  const { status, stderr } = runBtfgen(['-j1', '--store', store, ...inputs]);
  assert.equal(status, 0, stderr);
}
const stripped = join(temporaryDirectory('stripped'), 'steps');
runTool('objcopy', ['--strip-all', steps, stripped]);
const idOf = (path) => elfFacts(path).buildId;
const bundleOf = (path) => `buildid/${idOf(path)}.bundle.gz`;

/** Empties the cache, and gives a function that lists the files in it. */
function newCache(urls = '') {
  const cache = temporaryDirectory('cache');
  Object.assign(process.env, { XDG_CACHE_HOME: cache, INLINETRACE_URLS: urls, DEBUGINFOD_URLS: '' });
  return () =>
    readdirSync(cache, { recursive: true, withFileTypes: true }).flatMap((entry) =>
      entry.isFile() ? [entry.name] : [],
    );
}

const root = temporaryDirectory('machine');
async function selected(pattern, options, modules = { one: idOf(one) }) {
  const machine = {
    root,
    release: '1.0',
    buildId: idOf(vmlinux),
    modules: Object.keys(modules),
    moduleBuildId: (name) => modules[name],
  };
  const qualifiers = pattern.split(':').slice(0, -1);
  return select(await openCatalog({ machine, generator, allowHttp: true, qualifiers, ...options }), {
    patterns: [pattern],
  });
}

test('a store', async (context) => {
  const { pem, directives } = certificate();
  writeFileSync(join(site, 'passwords'), 'ann:{PLAIN}hunter2\n');
  const plain = await nginx(context, `root ${site}; location /moved/ { rewrite ^/moved(.*) /good$1 redirect; }`);
  const http = `http://127.0.0.1:${plain.ports[0]}`;
  const secure = await nginx(
    context,
    `${directives} root ${site}; auth_basic on; auth_basic_user_file ${site}/passwords;
     location /down/ { rewrite ^/down(.*) ${http}/good$1 redirect; }`,
  );
  const https = `https://ann:hunter2@127.0.0.1:${secure.ports[0]}`;

  await context.test('gives the kernel and its loaded modules, whole and once', async () => {
    const cached = newCache();
    for (let round = 0; round < 2; round++) {
      const { functions, notes } = await selected('one_1', { btf: `${http}/good/` });
      assert.deepEqual([functions[0].sites.length, notes], [1, []]);
    }
    assert.deepEqual(
      plain.asked(),
      [vmlinux, one].map((path) => `/good/${bundleOf(path)}`),
    );
    const loose = temporaryDirectory('loose');
    runBtfgen(['--split', '-o', loose, vmlinux, one]);
    assert.deepEqual(cached().sort(), readdirSync(loose).sort());
    await assert.rejects(selected('scale', {}), /There is no metadata for Linux/);
  });

  await context.test('is found by INLINETRACE_URLS, past those that are down or lack the build', async () => {
    const gone = await nginx(context, 'return 444;');
    newCache(`http://127.0.0.1:${gone.ports[0]}, ${http}/empty ${http}/moved`);
    const { functions, notes } = await selected('one_1', {}, { one: idOf(one), closed: 'ab' });
    assert.equal(functions.length, 1);
    assert.match(notes.at(-1).text, /lack of metadata: closed/);
    assert.equal(gone.asked().length, 1);
  });

  await context.test('gives a module that is only installed, or was rebuilt, and can be a folder', async () => {
    newCache();
    mkdirSync(join(root, 'lib/modules/1.0'), { recursive: true });
    writeFileSync(join(root, 'lib/modules/1.0/modules.dep'), `${two}:\n`);
    assert.equal((await selected('two:two_1', { btf: store })).functions.length, 1);
    const rebuilt = toyModule(temporaryDirectory('rebuilt'), 'one', 2);
    runBtfgen(['--store', store, vmlinux, rebuilt]);
    assert.equal((await selected('one_2', { btf: store }, { one: idOf(rebuilt) })).functions.length, 1);
  });

  const rewrite = (change) => (path) => writeFileSync(path, change(readFileSync(path)));
  const mixed = (packed) => {
    const files = readBundle(gunzipSync(packed), 'bundle', 'x');
    files.set(
      'x.BTF.inline',
      readBundle(gunzipSync(readFileSync(join(store, bundleOf(two)))), 'bundle', 'x').get('x.BTF.inline'),
    );
    return gzipSync(encodeBundle('x', files));
  };
  const faults = {
    missing: [rmSync, /is not there \(HTTP status 404\)\. Add this build/],
    truncated: [rewrite((bytes) => bytes.subarray(0, -40)), /bundle\.gz.* damaged or cut short/],
    swapped: [
      (path) => copyFileSync(join(store, bundleOf(otherSteps)), path),
      /is for another build: it describes the program steps/,
    ],
    mixed: [rewrite(mixed), /BTF\.inline/],
    'a-web-page': [rewrite(() => '<html>Sign in</html>'), /gzip data does not unpack/],
    escaping: [
      rewrite(() => gzipSync(encodeBundle('', new Map([['/../../x', Buffer.alloc(1)]])))),
      /no ending of a metadata file/,
    ],
  };
  for (const [name, [spoil, message]] of Object.entries(faults)) {
    await context.test(`a file that is ${name} is an error, and is not cached`, async () => {
      const btf = `${http}/${name}`;
      const spoiling = (...paths) => {
        cpSync(store, join(site, name), { recursive: true });
        for (const path of paths) spoil(join(site, name, bundleOf(path)));
      };
      const cached = newCache(btf);
      spoiling(vmlinux, steps);
      for (const options of [{ btf }, {}]) {
        await assert.rejects(selected('scale', options), message);
        await assert.rejects(selected('step', { ...options, binary: stripped }), message);
      }
      assert.deepEqual(cached(), []);
      spoiling(one);
      await assert.rejects(selected('one:one_1', { btf }), message);
      assert.ok(cached().every((file) => file.startsWith('vmlinux.')));
      spoiling();
      assert.equal((await selected('one:one_1', { btf })).functions.length, 1);
    });
  }

  await context.test('plain HTTP takes its flag, in the library too, even once the files are cached', async () => {
    newCache();
    const source = { btf: `${http}/good`, binary: stripped };
    const selecting = async (options) => (await openMetadata(options)).select('step');
    assert.equal((await selecting({ ...source, allowHttp: true })).functions[0].sites.length, 3);
    await assert.rejects(selecting(source), { code: 'usage', message: /plain HTTP.*--allow-http/ });
    process.env.INLINETRACE_URLS = source.btf;
    await assert.rejects(selected('scale', { allowHttp: false }), /plain HTTP/);
  });

  await context.test('HTTPS checks the certificate, takes a password, and is not redirected to HTTP', () => {
    const list = (flags, env = { NODE_EXTRA_CA_CERTS: pem }) => {
      const result = runInlinetrace(['list', '-x', stripped, 'step', ...flags], { env });
      assert.doesNotMatch(result.stdout + result.stderr, /hunter/);
      return result.stdout + result.stderr;
    };
    assert.match(list(['--btf', `${https}/good`], {}), /Cannot fetch https:.*self.signed certificate/);
    assert.match(list(['--btf', `${https}/good`]), /3 sites/);
    assert.match(list(['--btf', `${https}/down`]), /is plain HTTP/);
    assert.match(list(['--btf', `${https}/down`, '--allow-http']), /3 sites/);
  });
});

test('what has no build ID is not stored', () => {
  const folder = join(site, 'none');
  const { status, stderr } = runBtfgen(['--store', folder, stepsProgram(['-Wl,--build-id=none'])]);
  assert.match(stderr, /has no build ID/);
  assert.deepEqual([status, existsSync(folder)], [1, false]);
});
