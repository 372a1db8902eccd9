// --by, --hist, --where, --events, -K and --emit on real kernels, against workloads whose arguments are known.

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test as testAnywhere } from 'node:test';
import { buildForms, observe, PASSED, runForms, withModule } from '../support/arguments.mjs';
import { randomExpressions, valuesFromCompiler } from '../support/expressions.mjs';
import { testsNeeding } from '../support/features.mjs';
import {
  ALL_SERIES,
  compileStatic,
  fixture,
  guest,
  kernel,
  kernelMetadata,
  needPackages,
  runInlinetrace,
} from '../support/index.mjs';

const test = testsNeeding('arguments');
needPackages(['bpftrace']);
const calls = compileStatic(fixture('arguments/calls.c'));
const metadata = kernelMetadata(kernel());
const modules = { gcc: buildForms(kernel(), 'gcc'), clang: buildForms(kernel(), 'clang') };

const groupsOf = ({ groups }) =>
  Object.fromEntries(groups.map(({ key, hits }) => [Object.values(key).map(String).join(' '), hits]));
const bucketsOf = ({ histogram }) =>
  Object.fromEntries(histogram.map(({ low, high, hits }) => [`${low}..${high}`, hits]));
const valuesOf = ({ args }) => Object.fromEntries(args.map(({ name, value }) => [name, value]));

test('--by splits fsync from fdatasync, and -K starts each stack with the inline frames', async () => {
  const result = await observe(await guest(), metadata, ['vfs_fsync', '--by', 'datasync', '-K'], [calls, 'syncs']);
  const [counted] = result.functions;
  assert.deepEqual(groupsOf(counted), { 0: 750, 1: 250 });
  assert.equal(counted.hits, 1000);
  const stacks = counted.stacks.map(({ frames, hits }) => `${hits} ${frames.map(({ name }) => name).join(' ')}`).sort();
  assert.equal(stacks.length, 2);
  assert.match(stacks[0], /^250 vfs_fsync do_fsync .*sys_fdatasync .*do_syscall_64 entry_SYSCALL_64\w*$/);
  assert.match(stacks[1], /^750 vfs_fsync do_fsync .*sys_fsync .*do_syscall_64 entry_SYSCALL_64\w*$/);
  assert.equal(counted.stacks[0].frames[1].file, 'fs/sync.c');
  const callers = counted.stacks[0].frames.slice(2).map(({ name, offset, file, line }) => {
    assert.ok(line > 0, name);
    return `${name}${offset === null ? '' : '+'} ${file.split('/').pop()}`;
  });
  const entryFile = kernel().series === '7.x' ? 'syscall_64.c' : 'common.c';
  assert.deepEqual(callers, [
    '__do_sys_fsync sync.c',
    '__se_sys_fsync sync.c',
    '__x64_sys_fsync+ sync.c',
    `do_syscall_x64 ${entryFile}`,
    `do_syscall_64+ ${entryFile}`,
    'entry_SYSCALL_64_after_hwframe+ entry_64.S',
  ]);
});

for (const series of ALL_SERIES) {
  test(`--where on a field, with strings as groups, on ${series}`, async () => {
    const words = ['vfs_fsync', '--where', 'file->f_flags & 02000 && comm == "calls"'];
    const by = ['--by', 'file->f_path.dentry->d_name.name, datasync'];
    const vm = await guest({ kernel: series });
    const [counted] = (await observe(vm, kernelMetadata(vm.kernel), [...words, ...by], [calls, 'syncs'])).functions;
    assert.deepEqual(counted.verdicts, { matched: 250, rejected: 750, unjudged: 0 });
    assert.deepEqual(groupsOf(counted), { 'beta 0': 150, 'beta 1': 100 });
    assert.equal(counted.hits, 250);
  });
}

test('an enum shows by its names', async () => {
  // 5.10 gives no reasons yet.
  const words = kernel().series === '5.10' ? ['tcp_drop', '--by', 'skb'] : ['tcp_drop_reason', '--by', 'reason'];
  const { functions } = await observe(await guest(), metadata, [...words, '-a'], [calls, 'drops']);
  // 6.1 does not yet tell an old segment from any other that is out of the window.
  const reason = kernel().series === '6.1' ? 'INVALID' : 'OLD';
  assert.equal(groupsOf(functions[0])[`SKB_DROP_REASON_TCP_${reason}_SEQUENCE`], 40);
});

test('--hist puts writes of 1 to 1,000 bytes in their buckets', async () => {
  const { functions } = await observe(await guest(), metadata, ['new_sync_write', '--hist', 'len'], [calls, 'writes']);
  const lows = Array.from({ length: 10 }, (_, power) => 2 ** power);
  const expected = lows.map((low) => [`${low}..${2 * low - 1}`, Math.min(low, 1001 - low)]);
  assert.deepEqual(bucketsOf(functions[0]), Object.fromEntries(expected));
});

test('an address in the kernel follows KASLR, and shows as its symbol', async () => {
  const words = ['spin_lock', '--in', '*iterate_supers*', '--by', 'lock'];
  const [counted] = (await observe(await guest(), metadata, words, [calls, 'sync'])).functions;
  assert.ok(counted.sites.some(({ params, hits }) => hits > 0 && params[0].location.startsWith('&0x')));
  assert.deepEqual(groupsOf(counted), { sb_lock: counted.hits });
});

/** How `list` spells each form. */
const FORMS = {
  register: /^r\w+$/,
  pair: /^r\w+:r\w+$/,
  'register + offset': /^r\w+[+-]\d+$/,
  memory: /^\[(?!rsp)r\w+[+-]\d+\]$/,
  'stack slot': /^\[rsp([+-]\d+)?\]$/,
  constant: /^=/,
  address: /^\(?&/,
  expression: /^\(r.* .*\)$/,
};
// clang 14 describes neither a value that it never loaded nor an address that it never computed.
const NOT_FROM_CLANG = ['memory', 'address'];

for (const [compiler, module] of Object.entries(modules)) {
  test(`every form of location gives the value that ${compiler}'s code passed`, async () => {
    const vm = await guest();
    const { functions, records, events } = await withModule(vm, module, () =>
      observe(vm, module.metadata, ['forms:form_*', '--events'], runForms(2)),
    );
    assert.deepEqual(events, { delivered: 2 * Object.keys(PASSED).length, lost: 0, skipped: 0 });
    const seen = [];
    for (const record of records) {
      const { params } = functions.flatMap(({ sites }) => sites).find(({ id }) => id === record.site.id);
      const expected = params.map(({ name, location }) => [name, location && String(PASSED[record.function][name])]);
      assert.deepEqual(valuesOf(record), Object.fromEntries(expected), record.function);
      assert.equal(record.comm, 'sh');
      assert.ok(record.pid > 1 && record.tid === record.pid && record.time > 0 && record.time < 200);
      seen.push(...params.flatMap(({ location }) => location ?? []));
    }
    for (const [form, spelling] of Object.entries(FORMS)) {
      const occurs = seen.some((location) => spelling.test(location));
      assert.ok(occurs || (compiler === 'clang' && NOT_FROM_CLANG.includes(form)), `no ${form} in ${seen}`);
    }
    assert.equal(valuesOf(records.find((record) => record.function === 'form_lost')).lost, null);
  });
}

test('the interpreter agrees with gcc, and reads strings, bitfields and types that only the kernel has', async () => {
  // Each comparison sets one bit.
  const compared = (left, right) =>
    ['<', '<=', '>', '>=', '==', '!='].map((sign, bit) => `((${left} ${sign} ${right}) << ${bit})`).join(' | ');
  const arithmetic = [
    ...['/', '%', '>>'].flatMap((sign) => [`sample->big ${sign} 7`, `sample->ubig ${sign} 7`]),
    'sample->big / sample->half + sample->uword % sample->tiny',
    ...[
      ['sample->big', '1'],
      ['sample->ubig', '1'],
      ['sample->half', '-30000'],
    ].map((pair) => compared(...pair)),
    ...randomExpressions(36, 6),
  ];
  const known = {
    'sample->name': 'eighteen',
    'sample->next->inner.label': 'second\\x09"one"',
    'str(sample->inner.label, sample->colour)': 'hello',
    'sample->inner.label == "hello, world"': 'true',
    'sample->inner.label == "hello, worl"': 'false',
    'sample->address': '02:00:de:ad:be:ef',
    'sample->packed.straddle': '-1234567890123456789',
    'uts->name.sysname': 'Linux',
    'pid == tid && cpu < 2': 'true',
    'forms_global[2]': '3',
    'curtask->nsproxy->uts_ns == &init_uts_ns && init_task.comm == "swapper/0" && jiffies > 0': 'true',
    'sample->next->next->word': null,
    '*(int *)0xffff800000000000': null,
    'sample->word % turn': null,
    'sample->next->next->word || sample->flag': 'true',
    'sample->next->next->word && sample->flag': null,
    'sample->next->next->word && turn': 'false',
  };
  const values = valuesFromCompiler(arithmetic);
  const expected = { ...Object.fromEntries(arithmetic.map((text, index) => [text, values[index]])), ...known };
  const vm = await guest();
  const { functions } = await withModule(vm, modules.gcc, () =>
    observe(
      vm,
      modules.gcc.metadata,
      ['forms:visit', ...Object.keys(expected).map((text) => `--by=${text}`)],
      runForms(1),
    ),
  );
  assert.deepEqual(functions[0].groups, [{ key: expected, hits: 1 }]);
});

test('hits that cannot be judged, and hits that find the map full, are counted', async () => {
  const vm = await guest();
  // `none` is a null pointer in three turns out of four, and `tick` has no such parameter.
  const words = [
    'forms:visit',
    'forms:tick',
    '--where',
    'turn < 1 || none->flag',
    '--hist',
    'turn',
    '--max-groups',
    '8',
  ];
  const { functions } = await withModule(vm, modules.gcc, () => observe(vm, modules.gcc.metadata, words, runForms(40)));
  const [tick, visit] = ['tick', 'visit'].map((wanted) => functions.find(({ name }) => name === wanted));
  assert.deepEqual(visit.verdicts, { matched: 10, rejected: 0, unjudged: 30 });
  assert.deepEqual(tick.verdicts, { matched: 9, rejected: 0, unjudged: 31 });
  assert.notEqual(visit.accuracy, 'exact');
  assert.deepEqual(
    visit.sites[0].gaps.map(({ code }) => code),
    ['unjudged'],
  );
  assert.deepEqual(bucketsOf(tick), { '-15..-8': 1, '-7..-4': 4, '-3..-2': 2, '-1..-1': 1, '0..0': 1 });
  assert.deepEqual(bucketsOf(visit), { '0..0': 1, '4..7': 1, '8..15': 2 });
  assert.equal(visit.untallied, 6);
});

test('under a flood, and past --max-events, every hit is accounted for', async () => {
  const vm = await guest();
  // Strings make the records long, so that the ring buffer fills sooner.
  const strings = [0, 1, 2, 3, 4, 5].map((skip) => `sample->inner.label + ${skip}`).join();
  // With the tracer stopped it is sure to overflow. test/slow/event-flood.slow.mjs floods one that keeps reading.
  const whileStopped = ['sh', '-c', `kill -STOP $PPID; ${runForms(4000)[2]}; kill -CONT $PPID`];
  const [flood, few] = await withModule(vm, modules.gcc, async () => [
    await observe(vm, modules.gcc.metadata, ['forms:visit', '--events', '--by', strings], whileStopped),
    await observe(vm, modules.gcc.metadata, ['forms:tick', '--events', '--max-events', '3', '-K'], runForms(10)),
  ]);
  assert.equal(flood.functions[0].hits, 4000);
  assert.equal(flood.events.delivered, flood.records.length);
  assert.ok(flood.events.lost > 0);
  assert.equal(flood.records.length + flood.events.lost, 4000);
  const turns = flood.records.map((record) => Number(valuesOf(record).turn));
  assert.ok(turns.every((turn, index) => index === 0 || turn > turns[index - 1]));

  assert.deepEqual(
    few.records.map((record) => valuesOf(record).turn),
    ['-8', '-7', '-6'],
  );
  assert.deepEqual(few.events, { delivered: 3, lost: 0, skipped: few.functions[0].hits - 3 });
  const frames = few.records[0].stack.slice(0, 4).map(({ name, module }) => `${module}:${name}`);
  assert.deepEqual(frames, ['forms:tick', 'forms:tick_twice', 'forms:host_tick', 'forms:run']);
  const { file, line } = few.records[0].stack[3];
  assert.match(readFileSync(fixture(`arguments/${basename(file)}`), 'utf8').split('\n')[line - 1], /host_tick\(/);
});

function emitted(format) {
  const { stdout, stderr, status } = runInlinetrace([
    'list',
    '--btf',
    modules.gcc.metadata,
    '--emit',
    format,
    'vfs_fsync',
    'forms:form_*',
  ]);
  assert.equal(status, 0, stderr);
  return stdout;
}

/** Built for 7.x, by GCC 14, three of form_register's integers have no location that is read. */
const UNDESCRIBED = kernel().series === '7.x' ? 3 : 0;

/** `seen` is a list of [function, parameter, value]. Checks the plain integers among them, and says how many. */
function checkIntegers(seen) {
  const integers = seen.filter(([name, parameter]) => /^-?\d+$/.test(PASSED[name]?.[parameter]));
  const word = (value) => BigInt.asUintN(64, BigInt(value));
  for (const [name, parameter, value] of integers)
    assert.equal(word(value), word(PASSED[name][parameter]), `${name} ${parameter}`);
  return integers.length;
}

testAnywhere('the emitted kprobe events run under tracefs and give our counts', async () => {
  const vm = await guest();
  const file = join(vm.scratch, 'emitted.events');
  writeFileSync(file, emitted('kprobe-events'));
  const script = `
    cd /sys/kernel/tracing
    trap 'rmdir instances/emitted; for event in events/inlined/*/; do echo "-:inlined/$(basename $event)" >> kprobe_events; done' EXIT
    mkdir instances/emitted && cat ${file} >> kprobe_events || { cat error_log >&2; exit 1; }
    echo 1 > instances/emitted/events/inlined/enable
    ${calls} syncs
    ${runForms(1)[2]}
    cat instances/emitted/trace`;
  const trace = await withModule(vm, modules.gcc, () => vm.check(script));
  const count = (pattern) => trace.match(pattern).length;
  assert.deepEqual([count(/ vfs_fsync\w*: .* datasync=0/g), count(/ vfs_fsync\w*: .* datasync=1/g)], [750, 250]);
  const records = [...trace.matchAll(/ (form_\w+): \S+(.*)/g)];
  assert.deepEqual(records.map(([, name]) => name).sort(), Object.keys(PASSED).sort());
  const seen = records.flatMap(([, name, rest]) =>
    [...rest.matchAll(/(\w+)=(\S+)/g)].map((pair) => [name, pair[1], pair[2]]),
  );
  assert.ok(checkIntegers(seen) >= 15 - UNDESCRIBED);
});

testAnywhere('the emitted script runs under bpftrace and gives our counts', async () => {
  const vm = await guest();
  const file = join(vm.scratch, 'emitted.bt');
  const script = emitted('bpftrace').replace(/^\{$[^}]*@hits\["(\w+)"\].*$/gm, (body, name) => {
    const variables = name === 'vfs_fsync' ? [] : [...body.matchAll(/\$(\w+) =/g)].map(([, variable]) => variable);
    const prints = variables.map((variable) => `printf("${name} ${variable} %ld\\n", (int64)$${variable});`);
    return [body, ...prints, body.includes('$datasync') ? '@datasync[$datasync] = count();' : ''].join('\n');
  });
  writeFileSync(file, script);
  const workload = join(vm.scratch, 'emitted.sh');
  writeFileSync(workload, `${calls} syncs\n${runForms(1)[2]}\n`);
  // bpftrace 0.17 does not find the BTF of a kernel before 5.11 by itself.
  const env = vm.kernel.series === '5.10' ? { BPFTRACE_BTF: '/sys/kernel/btf/vmlinux' } : {};
  const output = await withModule(vm, modules.gcc, () =>
    vm.check(['bpftrace', '-c', `/bin/sh ${workload}`, file], { env, timeoutSeconds: 200 }),
  );
  const counts = Object.fromEntries(
    [...output.matchAll(/^@\w+\[(\w+)\]: (\d+)$/gm)].map(([, key, hits]) => [key, Number(hits)]),
  );
  const once = Object.fromEntries(Object.keys(PASSED).map((name) => [name, 1]));
  assert.deepEqual(counts, { ...once, vfs_fsync: 1000, 0: 750, 1: 250 });
  assert.ok(
    checkIntegers([...output.matchAll(/^(form_\w+) (\w+) (\S+)$/gm)].map((match) => match.slice(1))) >=
      22 - UNDESCRIBED,
  );
});
