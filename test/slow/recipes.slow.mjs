// The guide's recipes, each against the situation that it claims to find, and the values that they are made of.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  BTFGEN,
  compileStatic,
  fixture,
  guest,
  kernel,
  kernelMetadata,
  needPackages,
  runInlinetrace,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';
import { hitsByKey, runJobs } from '../support/latency.mjs';

const situations = compileStatic(fixture('values/situations.c'));
const GUIDE = readFileSync(new URL('../../docs/guide.md', import.meta.url), 'utf8');
const DROPS =
  'reason, to=ip_hdr(skb) ? ntop(ip_hdr(skb)->daddr) : ntop(ipv6_hdr(skb)->daddr), port=tcp_hdr(skb) ? tcp_hdr(skb)->dest : udp_hdr(skb)->dest';
const BACKLOG = 'port=sk->__sk_common.skc_num';
const SYNCS = 'comm, path=path(file)';

const groupsOf = ({ counts }) => hitsByKey(counts.functions[0]);

function programJob(binary, name, options) {
  const btf = temporaryDirectory('strings');
  runTool(process.execPath, [BTFGEN, '--split', '-o', btf, binary]);
  return { source: { binary, btf }, patterns: [name], options: { ...options, command: [binary] } };
}

test('the recipes are those of the guide', () => {
  for (const column of [DROPS, BACKLOG, SYNCS].join(', ').split(', ')) assert.ok(GUIDE.includes(column), column);
});

for (const [series, dropper] of [
  ['6.12', 'sk_skb_reason_drop'],
  ['6.1', 'kfree_skb_reason'],
]) {
  test(`on Linux ${series}`, async (suite) => {
    const source = { btf: kernelMetadata(kernel(series)) };
    const job = (name, situation, options) => ({
      source,
      patterns: [name],
      options: { ...options, command: [situations, situation] },
    });
    const vm = await guest({ kernel: series });
    const { drops, picked, backlog, syncs, timed } = await runJobs(vm, {
      drops: job(dropper, 'drops', { by: [DROPS], where: 'skb', stacks: true }),
      picked: job(dropper, 'drops', {
        by: ['ntohs(tcp_hdr(skb)->dest), tcp_hdr(skb)->syn ? "syn" : "other"'],
        where: 'skb && ntop(ip_hdr(skb)->daddr) == "127.0.0.2" && tcp_hdr(skb)->dest == 8081',
      }),
      backlog: job('tcp_listendrop', 'drops', { by: [BACKLOG] }),
      syncs: job('vfs_fsync_range', 'syncs', { by: [SYNCS] }),
      timed: job('vfs_fsync', 'syncs', {
        by: ['path(file), uid, curtask->comm, curtask->tgid == pid, cgroup, $duration > 0 ? datasync : 9'],
        where: 'comm == "memory"',
        events: true,
      }),
    });

    await suite.test('which packets are dropped, why and where', () => {
      const wanted = {
        'SKB_DROP_REASON_NO_SOCKET 127.0.0.2 8081': 5,
        'SKB_DROP_REASON_SOCKET_FILTER 127.0.0.3 8082': 4,
        'SKB_DROP_REASON_NO_SOCKET 127.0.0.4 5353': 3,
        'SKB_DROP_REASON_NO_SOCKET ::1 5354': 2,
      };
      const groups = groupsOf(drops);
      assert.deepEqual(
        Object.fromEntries(Object.keys(wanted).map((key) => [key, groups[key]])),
        wanted,
        JSON.stringify(groups),
      );
      assert.deepEqual(Object.keys(drops.counts.functions[0].groups[0].key), ['reason', 'to', 'port']);
      for (const caller of ['tcp_v4_rcv', '__udp4_lib_rcv'])
        assert.ok(JSON.stringify(drops.counts).includes(caller), caller);
      assert.deepEqual(groupsOf(picked), { '8081 syn': 5 });
    });

    await suite.test('which listener has a full backlog', () => assert.deepEqual(groupsOf(backlog), { 8083: 6 }));

    await suite.test('which process syncs which path', () => {
      assert.deepEqual(groupsOf(syncs), {
        'first /tmp/recipes/db1/wal': 5,
        'second /tmp/recipes/db2/wal': 3,
        [`long /tmp/recipes/${'n'.repeat(94)}…`]: 1,
        'root /': 1,
        [`deep …${'/d'.repeat(15)}/wal`]: 1,
        'memory [memfd:scratch]': 2,
      });
    });

    await suite.test('whose call it is, kept until its exit', () => {
      assert.deepEqual(groupsOf(timed), { '[memfd:scratch] 1234 memory true 1 0': 2 });
      assert.equal(timed.events[0].args.find(({ name }) => name === 'path(file)').value, '"[memfd:scratch]"');
    });
  });
}

test('the strings of C++ and Rust', async () => {
  needPackages(['g++']);
  if (spawnSync('rustc', ['--version']).status !== 0) needPackages(['rustc']);
  const cpp = compileStatic(fixture('values/strings.cpp'), { compiler: 'g++', flags: ['-std=c++17'] });
  const rust = join(temporaryDirectory('rust'), 'strings');
  runTool('rustc', ['-O', '-g', '-o', rust, fixture('values/strings.rs')]);
  const { lookups, greetings } = await runJobs(await guest(), {
    lookups: programJob(cpp, 'lookup', {
      by: ['str(key), view=part, key == "short", verb == store::Verb::Get, entry->name'],
      where: 'op == Op::Get',
    }),
    greetings: programJob(rust, 'greet', { by: ['str(part), str(owned), str(part, 2)'] }),
  });
  assert.deepEqual(groupsOf(lookups), {
    'short abc true true trailing': 3,
    'too long to lie in the object itself  false false trailing': 1,
  });
  assert.deepEqual(groupsOf(greetings), { 'abc owned ab': 2, '  ': 1 });
});

test('an emitted script runs as its header says', async (suite) => {
  needPackages(['bpftrace', 'g++']);
  const vm = await guest();
  const output = async (words, change, command) => {
    const { stdout } = runInlinetrace(['list', ...words, '--emit', 'bpftrace']);
    const file = join(vm.scratch, 'recipe.bt');
    writeFileSync(file, change(stdout));
    const start = /Run it with: (.*) FILE/.exec(stdout)[1].split(' ');
    return vm.check([...start, '-c', command, file], { timeoutSeconds: 100 });
  };
  await suite.test('for a program', async () => {
    const cpp = compileStatic(fixture('values/strings.cpp'), { compiler: 'g++', flags: ['-std=c++17'] });
    assert.match(await output([`${cpp}:lookup`], (text) => text, cpp), /@hits\[lookup\]: 5/);
  });
  await suite.test("with a member of one of the kernel's structs", async () => {
    const addMember = (text) => text.replaceAll('  @hits', '  @access[$file->f_flags & 3] = count();\n  @hits');
    const text = await output(['vfs_fsync', '--btf', kernelMetadata(vm.kernel)], addMember, `${situations} syncs`);
    assert.match(text, /@access\[1\]: 10\n/);
  });
});
