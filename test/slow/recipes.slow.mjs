// The guide's recipes, each against the situation that it claims to find, and the values that they are made of.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { generated } from '../support/btfgen.mjs';
import {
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

/** The guide's command that starts with these words. */
function recipe(words) {
  const lines = GUIDE.replaceAll('\\\n', ' ').split('\n');
  return lines.find((line) => line.trim().startsWith(`inlinetrace attach ${words}`)).replace(/ +# .*/, '');
}

const groupsOf = ({ counts }) => Object.assign({}, ...counts.functions.map(hitsByKey));

const folders = new Map();

function programJob(binary, name, options) {
  const btf = folders.get(binary) ?? generated(['--split', binary]).directory;
  folders.set(binary, btf);
  return { source: { binary, btf }, patterns: [name], options: { command: [binary], ...options } };
}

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
    const output = (words, situation, flags) => {
      const command = recipe(words).replace('sk_skb_reason_drop', dropper);
      return vm.check(`${command} --btf ${source.btf} --max-overhead 100 ${flags} -- ${situations} ${situation}`);
    };
    const follow = async (words, situation) => ({ counts: JSON.parse(await output(words, situation, '--json')) });
    const { picked, timed } = await runJobs(vm, {
      picked: job(dropper, 'drops', {
        by: ['ntohs(tcp_hdr(skb)->dest), tcp_hdr(skb)->syn ? "syn" : "other"'],
        where: 'skb && ntop(ip_hdr(skb)->daddr) == "127.0.0.2" && tcp_hdr(skb)->dest == 8081',
      }),
      timed: job('vfs_fsync', 'syncs', {
        by: [
          'path(file), uid, curtask->comm, curtask->tgid == pid, cgroup, init_task.comm, $duration > 0 ? datasync : 9',
        ],
        where: 'comm == "memory"',
        events: true,
      }),
    });

    await suite.test('which packets are dropped, why and where', async () => {
      const drops = await follow('sk_skb_reason_drop', 'drops');
      const wanted = {
        'SKB_DROP_REASON_NO_SOCKET 127.0.0.2 8081': 5,
        'SKB_DROP_REASON_SOCKET_FILTER 127.0.0.3 8082': 4,
        'SKB_DROP_REASON_NO_SOCKET 127.0.0.4 5353': 3,
        'SKB_DROP_REASON_NO_SOCKET ::1 5354': 2,
        'BACKLOG_FULL 127.0.0.5 8083': 6,
      };
      const groups = groupsOf(drops);
      assert.deepEqual(
        Object.fromEntries(Object.keys(wanted).map((key) => [key, groups[key]])),
        wanted,
        JSON.stringify(groups),
      );
      assert.deepEqual(Object.keys(drops.counts.functions[0].groups[0].key), ['reason', 'to', 'port']);
      assert.deepEqual(
        drops.counts.functions.map(({ accuracy }) => accuracy),
        ['exact', 'exact'],
      );
      const tallies = drops.counts.functions.flatMap(({ sites }) => sites.flatMap((site) => site.tallies));
      const hitsThrough = (port, caller) =>
        tallies
          .filter(({ key, stack }) => key.port === port && stack.some(({ name }) => name === caller))
          .reduce((sum, { hits }) => sum + hits, 0);
      const callers = {
        8081: 'tcp_v4_rcv',
        8082: 'tcp_v4_rcv',
        5353: '__udp4_lib_rcv',
        5354: '__udp6_lib_rcv',
        8083: 'tcp_rcv_state_process',
      };
      assert.deepEqual(
        Object.fromEntries(Object.entries(callers).map(([port, caller]) => [port, hitsThrough(port, caller)])),
        { 8081: 5, 8082: 4, 5353: 3, 5354: 2, 8083: 6 },
      );
      assert.deepEqual(groupsOf(picked), { '8081 syn': 5 });
    });

    await suite.test('which listener has a full backlog, and its address by value in text alone', async () => {
      const address = "--by 'sk->__sk_common.skc_rcv_saddr'";
      assert.match(await output('tcp_listendrop', 'drops', address), /8083\b.*\b2130706437\b/);
      const counts = JSON.parse(await output('tcp_listendrop', 'drops', `${address} --json`));
      assert.deepEqual(groupsOf({ counts }), { '8083 83886207': 6 });
    });

    await suite.test('which process syncs which path', async () => {
      assert.deepEqual(groupsOf(await follow('vfs_fsync_range', 'syncs')), {
        'first /tmp/recipes/db1/wal': 5,
        'second /tmp/recipes/db2/wal': 3,
        [`long /tmp/recipes/${'n'.repeat(94)}…`]: 1,
        'detached [/wal]': 1,
        'root /': 1,
        // The guest's root is an overlay, which passes the sync on to its upper layer.
        'root [/]': 1,
        [`deep …${'/d'.repeat(15)}/wal`]: 1,
        'memory [memfd:scratch]': 2,
      });
    });

    await suite.test('whose call it is, kept until its exit', () => {
      assert.deepEqual(groupsOf(timed), { '[memfd:scratch] 1234 memory true 1 swapper/0 0': 2 });
      assert.equal(timed.events[0].args.find(({ name }) => name === 'path(file)').value, '"[memfd:scratch]"');
    });
  });
}

test('the strings of C++ and Rust, enums, and the variables of a library', async () => {
  needPackages(['g++', 'clang', 'libc++-dev', 'libc++abi-dev']);
  if (spawnSync('rustc', ['--version']).status !== 0) needPackages(['rustc']);
  const builds = [['g++'], ['g++', '-D_GLIBCXX_USE_CXX11_ABI=0'], ['clang++'], ['clang++', '-stdlib=libc++']];
  const lookups = builds.map(([compiler, ...flags]) => [
    [compiler, ...flags].join(' '),
    programJob(compileStatic(fixture('values/strings.cpp'), { compiler, flags: ['-std=c++17', ...flags] }), 'lookup', {
      by: ['key, str(key, 2), view=part, key == "short", verb == store::Verb::Get, entry->name'],
      where: 'op == Op::Get && part != "a\\0b"',
    }),
  ]);
  const rust = join(temporaryDirectory('rust'), 'strings');
  runTool('rustc', ['-O', '-g', '-o', rust, fixture('values/strings.rs')]);
  const [library, user] = ['libcopied.so', 'copied'].map((name) => join(temporaryDirectory('copied'), name));
  runTool('gcc', ['-O2', '-g', '-DLIBRARY', '-shared', '-fPIC', '-o', library, fixture('values/copied.c')]);
  runTool('gcc', ['-O2', '-o', user, fixture('values/copied.c'), library]);
  const { greetings, choices, picked, copied, ...results } = await runJobs(await guest(), {
    ...Object.fromEntries(lookups),
    choices: programJob(rust, 'choose', { by: ['count, *shape, owned->Some.__0, done, LIMIT'] }),
    picked: programJob(rust, 'choose', { by: ['count.Some.__0'], where: 'count == Some && *shape != Move' }),
    copied: programJob(library, 'report', { by: ['level, calls'], command: [user] }),
    greetings: programJob(rust, 'greet', { by: ['part, str(owned), str(part, 2), name.Some.__0'] }),
  });
  for (const [build, result] of Object.entries(results)) {
    const wanted = {
      'short sh abc true true trailing': 3,
      'short\\x00er sh a\\x00c false true trailing': 1,
      'too long to lie in the object itself to  false false trailing': 1,
    };
    assert.deepEqual({ [build]: groupsOf(result) }, { [build]: wanted });
  }
  assert.deepEqual(groupsOf(choices), {
    'Some(5) Pair(1, 2) owned Ok(()) 7': 2,
    'None Move{x=-1, y=2} null Err(-3) 7': 1,
    'Some(0) Empty null Ok(()) 7': 1,
  });
  assert.deepEqual(groupsOf(picked), { 5: 2, 0: 1 });
  assert.deepEqual(groupsOf(copied), { '7 40': 1, '7 41': 1 });
  assert.deepEqual(groupsOf(greetings), { 'abc owned ab name': 2, '   null': 1 });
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
    assert.match(await output([`${cpp}:lookup`], (text) => text, cpp), /@hits\[lookup\]: 7/);
  });
  await suite.test("with a member of one of the kernel's structs", async () => {
    const addMember = (text) => text.replaceAll('  @hits', '  @access[$file->f_flags & 3] = count();\n  @hits');
    const text = await output(['vfs_fsync', '--btf', kernelMetadata(vm.kernel)], addMember, `${situations} syncs`);
    assert.match(text, /@access\[1\]: 11\n/);
  });
});
