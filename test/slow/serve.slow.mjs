// Other people's readers of the exporter, in the VM: Prometheus, promtool and pprof.

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertNothingLeft, callsProgram } from '../support/attach.mjs';
import { guest, needPackages, PROJECT_ROOT, quote, runTool, temporaryDirectory } from '../support/index.mjs';
import { pprofProgram } from '../support/profile-readers.mjs';
import { startServe } from '../support/serve.mjs';

needPackages(['prometheus']);
const pprof = pprofProgram();
const PROMETHEUS = '127.0.0.1:9090';
const IN_LOOP = 'loop_control_get_free';

const fsyncs = { name: 'fsyncs', patterns: ['vfs_fsync'], by: ['datasync'], latency: true, maxOverhead: 100 };
const loop = { name: 'loop', patterns: [`loop:${IN_LOOP}`], maxOverhead: 100 };
const umasks = { name: 'umasks', patterns: ['__do_sys_umask'], maxOverhead: 0.5 };
let vm;
let served;
const calls = (...steps) => vm.check([callsProgram(), ...steps]);
const ioctls = (count) => calls('open=/dev/loop-control', `ioctl=${count}`);

async function assertQuery(query, expected) {
  const command = ['curl', '-sS', `http://${PROMETHEUS}/api/v1/query`, '--data-urlencode', `query=${query}`];
  let answer;
  for (const deadline = Date.now() + 45_000; Date.now() < deadline; await sleep(1000)) {
    answer = await vm.run(command);
    if (answer.stdout.startsWith('{') && JSON.parse(answer.stdout).data?.result[0]?.value[1] === String(expected))
      return;
  }
  assert.fail(`${query} should be ${expected}: ${answer.stdout}${answer.stderr}\n${await served.log()}`);
}

before(async () => {
  vm = await guest({ fresh: true });
  served = await startServe(vm, { probes: [fsyncs, loop, umasks] });
  const job = { job_name: 'inlinetrace', static_configs: [{ targets: [new URL(served.url).host] }] };
  const config = { global: { scrape_interval: '3s', scrape_timeout: '3s' }, scrape_configs: [job] };
  await vm.check(`echo ${quote(JSON.stringify(config))} > /tmp/prometheus.yml`);
  const flags = `--config.file=/tmp/prometheus.yml --storage.tsdb.path=/tmp/tsdb --web.listen-address=${PROMETHEUS}`;
  await vm.start(`exec prometheus ${flags} 2> /tmp/prometheus.log`, { timeoutSeconds: 900 });
});
after(() => vm?.close());

test('a probe that costs too much is cut, and says so', async () => {
  const hot = await vm.start([callsProgram(), 'umask=1000', 'again']);
  const scrape = await served.until((each) => each.sum('inlinetrace_cut_sites', { probe: 'umasks' }) > 0);
  hot.kill('KILL');
  assert.equal(scrape.sum('inlinetrace_accuracy', { probe: 'umasks', accuracy: 'exact' }), 0);
  assert.ok(scrape.sum('inlinetrace_overhead_seconds_total', { probe: 'umasks' }) > 0);
});

test("a query returns the known count across a reload, and a module's load and unload", async () => {
  const hits = (probe) => `sum(inlinetrace_hits_total{probe="${probe}"})`;
  await calls('fsync=1000');
  assert.equal((await served.scrape()).sum('inlinetrace_probe_up', { probe: 'loop' }), 0);
  await vm.check('modprobe loop');
  await served.until((scrape) => scrape.hits({ probe: 'loop' }) === 0);
  await ioctls(30);
  await assertQuery(hits('fsyncs'), 1000);
  await assertQuery(hits('loop'), 30);

  await vm.check('rmmod loop');
  await served.reload({ probes: [{ ...fsyncs, hist: 'datasync' }, loop, umasks] });
  await calls('fsync=500');
  await vm.check('modprobe loop');
  await served.untilProbed('loop');
  await ioctls(12);
  await assertQuery(hits('loop'), 42);
  await assertQuery(hits('fsyncs'), 1500);
  await assertQuery('sum(inlinetrace_latency_seconds_count{datasync="0"})', 1500);
  await assertQuery('histogram_quantile(0.5, sum by (le) (inlinetrace_latency_seconds_bucket)) < bool 0.01', 1);
  await assertQuery('sum(resets(inlinetrace_hits_total[1h]))', 0);
});

test('the probe that was cut comes back, and counts on from where it was', async () => {
  const back = await served.until((scrape) => scrape.sum('inlinetrace_cut_sites', { probe: 'umasks' }) === 0);
  await calls('umask=77');
  assert.equal((await served.scrape()).hits({ probe: 'umasks' }), back.hits({ probe: 'umasks' }) + 77);
});

test('promtool finds nothing wrong', async () => {
  const { text } = await served.scrape();
  assert.match(text, /^inlinetrace_value_bucket/m);
  assert.equal(runTool('promtool', ['check', 'metrics'], { input: text }), '');
});

test("promtool accepts the manual's scrape configuration and alerts", () => {
  const folder = temporaryDirectory('prometheus');
  const blocks = readFileSync(join(PROJECT_ROOT, 'docs/fleet.md'), 'utf8').matchAll(/```yaml\n# (\S+)\n([^`]*)```/g);
  for (const [, name, text] of blocks) writeFileSync(join(folder, name), text);
  assert.match(runTool('promtool', ['check', 'config', join(folder, 'prometheus.yml')]), /3 rules found/);
});

test('pprof reads the profile URL', async () => {
  const busy = await vm.start([callsProgram(), 'getpgid=1000', 'again']);
  const url = `${served.url}/debug/pprof/profile`;
  // The emulator takes longer to start the sampler and to name its samples than pprof waits by itself.
  const command = [pprof, '-top', '-symbolize=none', '-seconds=3', '-timeout=150', url];
  const top = await vm.check(command, { timeoutSeconds: 200 }).finally(() => busy.kill('KILL'));
  assert.match(top, /getpgid/);
  assert.match(top, /\(inline\)/);
  const statusOf = (target) => vm.check(['curl', '-s', '-o', '/dev/null', '-w', '%{http_code}', target]);
  assert.deepEqual([await statusOf(`${url}?seconds=1e9`), await statusOf(`${served.url}/other`)], ['400', '404']);
});

test('a probe that cannot be armed again after Ctrl-Z is down, and later counts on', async () => {
  const before = (await served.scrape()).hits({ probe: 'fsyncs' });
  await vm.check(`kill -TSTP ${served.pid}; until grep -q stopped /proc/${served.pid}/status; do sleep 0.2; done`);
  // As another tool might. The kernel keeps the events that are still in use.
  await vm.run(`cd /sys/kernel/tracing
    for event in $(cut -d' ' -f1 kprobe_events | cut -d: -f2 | sort -u); do echo "-:$event" >> kprobe_events; done`);
  await vm.check(`kill -CONT ${served.pid}`);
  const isUp = (scrape) => scrape.sum('inlinetrace_probe_up', { probe: 'fsyncs' }) === 1;
  await served.until((scrape) => !isUp(scrape));
  assert.match(await served.log(), /fsyncs: .* It is tried again every 30 s/);
  await served.until(isUp);
  await calls('fsync=25');
  assert.equal((await served.scrape()).hits({ probe: 'fsyncs' }), before + 25);
});

test('it leaves nothing behind', async (context) => {
  context.diagnostic(await served.log());
  await served.stop();
  await assertNothingLeft(vm);
  assert.doesNotMatch(await vm.check(['dmesg']), /WARNING|BUG|Oops/);
});
