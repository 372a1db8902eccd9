// The tarball and the .deb of `npm run package`: on this machine first, and then on bare Debian systems in the VM.
// INLINETRACE_RELEASE names a folder of packages to test; without it, they are made from this checkout.

import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { after, describe, test } from 'node:test';
import { VERSION } from '../../dist/src/host/version.js';
import { callsProgram, functionNamed } from '../support/attach.mjs';
import { debianRoot, mountRoot } from '../support/debian-root.mjs';
import {
  fixture,
  guest,
  kernel,
  kernelMetadata,
  needPackages,
  PROJECT_ROOT,
  quote,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';
import { Scrape } from '../support/serve.mjs';

const work = temporaryDirectory('packages');
const release = resolve(process.env.INLINETRACE_RELEASE ?? work);
if (release === work)
  runTool(process.execPath, [join(PROJECT_ROOT, 'scripts/package.mjs'), '--quick', '--output', release]);
const deb = `inlinetrace_${VERSION}_amd64.deb`;
const name = `inlinetrace-${VERSION}-linux-x64`;
mkdirSync(join(work, 'any folder'));
runTool('tar', ['-xf', join(release, `${name}.tar.gz`), '-C', join(work, 'any folder')]);
const prefix = join(work, 'any folder', name);
const home = join(prefix, 'lib/inlinetrace');
const withNoPrograms = { env: { PATH: '/nonexistent', XDG_CACHE_HOME: join(work, 'cache') }, cwd: work };
const carriedNode = (script) => runTool(join(home, 'runtime/bin/node'), ['-p', script], { cwd: home }).trim();

test('on the host, lintian finds no error', (context) => {
  needPackages(['lintian']);
  context.diagnostic(runTool('lintian', ['--allow-root', '--fail-on=error', join(release, deb)]));
});

test('on the host, the commands run through a link, with their own xz and zstd', () => {
  needPackages(['xz-utils', 'zstd']);
  for (const command of ['btfgen', 'inlinetrace']) symlinkSync(join(prefix, 'bin', command), join(work, command));
  runTool('gcc', ['-g', '-O2', '-DBUILD=1', '-o', join(work, 'scale'), fixture('catalog/scale.c')]);
  const module = join(kernel().debugModules, 'kernel/drivers/block/loop.ko');
  runTool('sh', ['-c', `xz -0 < ${module} > loop.ko.xz && zstd < ${module} > loop.ko.zst`], { cwd: work });
  const base = join(kernelMetadata(kernel()), 'vmlinux.BTF');
  for (const ending of ['xz', 'zst']) {
    runTool('./btfgen', ['--split', '--base', base, '-o', ending, `loop.ko.${ending}`], withNoPrograms);
    assert.ok(existsSync(join(work, ending, 'loop.sites')));
  }
  assert.match(runTool('./inlinetrace', ['list', '-x', 'scale', 'twice'], withNoPrograms), /twice/);
});

test('on the host, the carried Node takes the code cache, and finds every library that the code requires', () => {
  const source = `fs.readFileSync('dist/cli/bundle.js', 'latin1')`;
  const [writer] = readFileSync(join(home, 'dist/cli/bundle.cache'), 'latin1').split('\n', 1);
  assert.equal(writer, carriedNode(`[process.arch, process.version, process.versions.v8].join(' ')`));
  const cachedData = `fs.readFileSync('dist/cli/bundle.cache').subarray(${writer.length + 1})`;
  assert.equal(carriedNode(`new vm.Script(${source}, { cachedData: ${cachedData} }).cachedDataRejected`), 'false');
  const required = runTool('grep', ['-rhoE', '--include=*.js', 'require\\("[^.":][^":]*"\\)', join(home, 'dist')]);
  assert.match(required, /prom-client/);
  assert.equal(carriedNode(`${[...new Set(required.split('\n'))].join(';')} 'loaded'`), 'loaded');
});

test('on the host, every component has its licence, and no file names the place where it was built', () => {
  const documents = join(prefix, 'share/doc/inlinetrace');
  const components = [...readFileSync(join(documents, 'copyright'), 'utf8').matchAll(/^ {2}(\S+) .*: (.*)$/gm)];
  // SQLite is in the public domain.
  const licensed = components.filter(([, , licence]) => licence !== 'blessing').map(([, component]) => component);
  assert.deepEqual(readdirSync(join(documents, 'licenses')).sort(), licensed.sort());
  for (const component of ['nodejs', 'openssl', 'libbpf', 'elfutils', 'yaml']) assert.ok(licensed.includes(component));
  const search = `grep -rlF -e ${quote(PROJECT_ROOT)} -e inlinetrace-dev/release -e .partial- . || true`;
  assert.equal(runTool('sh', ['-c', search], { cwd: prefix }), '');
});

let booting;
after(async () => (await booting)?.close());

async function bareSystem(suite, extras) {
  const bare = debianRoot(suite, extras);
  const [calls, metadata] = [callsProgram(), kernelMetadata(kernel())];
  booting ??= guest({ fresh: true, hostFolders: release === work ? [] : [release] });
  const vm = await booting;
  const folders = { release, metadata, unpacked: prefix, workload: dirname(calls) };
  const places = Object.entries(folders).map(([place, folder]) => [`/media/${place}`, folder]);
  const root = await mountRoot(vm, bare, Object.fromEntries(places));
  const entering = ['env', '-i', 'PATH=/usr/sbin:/usr/bin:/sbin:/bin', 'HOME=/root', 'chroot', root];
  const inside = (script) => vm.check([...entering, 'sh', '-ec', script], { timeoutSeconds: 300 });
  const fsyncsCountedBy = async (command) => {
    const result = await inside(
      `${command} attach vfs_fsync --json --btf /media/metadata -- /media/workload/calls fsync=1000`,
    );
    return functionNamed(JSON.parse(result), 'vfs_fsync').hits;
  };
  // Whatever differs from the bare system is in the overlay's upper folder.
  const changes = () => vm.check(`cd ${root}/../upper && find . ! -type d -o -path '*inlinetrace*' | sort`);
  return { vm, root, calls, inside, fsyncsCountedBy, changes };
}

for (const [version, suite] of [
  [11, 'bullseye'],
  [13, 'trixie'],
]) {
  describe(`Debian ${version}`, () => {
    let system;

    test(`in Debian ${version}, with no Node, compiler or libbpf, the tarball counts 1,000 fsyncs`, async () => {
      system = await bareSystem(suite);
      assert.match(await system.inside('cat /etc/debian_version'), new RegExp(`^${version}\\.`));
      const packages = await system.inside(`dpkg-query -W`);
      assert.doesNotMatch(packages, /^(node|libbpf|libelf|gcc\s|g\+\+|clang|xz-utils|zstd)/m);
      assert.equal(await system.fsyncsCountedBy('/media/unpacked/bin/inlinetrace'), 1000);
    });

    test(`in Debian ${version}, the .deb counts 1,000 fsyncs, and its removal leaves nothing`, async () => {
      const before = (await system.changes()).split('\n');
      await system.inside(`dpkg --install /media/release/${deb}`);
      assert.equal(await system.fsyncsCountedBy('inlinetrace'), 1000);
      await system.inside('dpkg --purge inlinetrace');
      const added = (await system.changes()).split('\n').filter((path) => !before.includes(path));
      const isDpkgs = (path) => /^\.\/var\/(lib\/dpkg\/|log\/dpkg\.log)/.test(path) && !path.includes('inlinetrace');
      assert.deepEqual(
        added.filter((path) => !isDpkgs(path)),
        [],
      );
    });
  });
}

test('under systemd, the unit is off at first; enabled, it counts, reloads and profiles; removal stops it', async (context) => {
  const { vm, root, calls } = await bareSystem('trixie', ['systemd']);
  const boot = `cd ${root} && pivot_root . mnt && exec env -i container=other /lib/systemd/systemd --unit=basic.target`;
  const { pid } = await vm.start(
    `exec unshare --pid --mount-proc=${root}/proc --fork sh -c ${quote(boot)} >/dev/null 2>&1`,
    {
      timeoutSeconds: 600,
    },
  );
  const entering = `nsenter --pid --mount --target $(pgrep --parent ${pid}) env -i PATH=/usr/sbin:/usr/bin`;
  const inside = (script) => vm.check(`${entering} sh -ec ${quote(script)}`, { timeoutSeconds: 300 });
  const awaiting = (condition) => `until ${condition}; do sleep 0.5; done`;
  await vm.check(awaiting(`${entering} systemctl is-active basic.target`));

  await inside(`dpkg --install /media/release/${deb}`);
  const state = 'systemctl show --value --property=ActiveState --property=UnitFileState inlinetrace';
  assert.deepEqual((await inside(state)).trim().split('\n'), ['inactive', 'disabled']);
  await inside(`echo 'btf: /media/metadata' >> /etc/inlinetrace/serve.yaml; systemctl enable --now inlinetrace`);
  const curl = 'curl -sSf http://127.0.0.1:9763';
  try {
    await vm.check(awaiting(`${curl}/metrics`));
    await vm.check([calls, 'fsync=1000']);
    await inside('systemctl reload inlinetrace');
    // systemd waits only until the signal is sent.
    await vm.check(awaiting(`${curl}/metrics | grep -x 'inlinetrace_config_reloads_total 1'`));
    const scrape = new Scrape(await vm.check(`${curl}/metrics`));
    assert.deepEqual([scrape.hits(), scrape.sum('inlinetrace_config_reloads_total')], [1000, 1]);
    context.diagnostic(`${Math.round(scrape.sum('process_resident_memory_bytes') / 2 ** 20)} MiB`);
    await vm.check(`${curl}/debug/pprof/profile?seconds=1 | gunzip | grep -a cpu >/dev/null`, { timeoutSeconds: 200 });
  } finally {
    context.diagnostic(await inside('journalctl --output=cat --unit=inlinetrace'));
  }

  await inside('dpkg --purge inlinetrace');
  assert.notEqual((await vm.run(`${curl}/metrics`)).status, 0);
  assert.equal(await inside(`find /etc /usr /var -xdev -name 'inlinetrace*'`), '');
  await vm.check(awaiting('! grep inlinetrace_ /sys/kernel/tracing/kprobe_events'));
});
