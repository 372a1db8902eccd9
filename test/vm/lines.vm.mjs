// `--lines`, `file.c:LINE` and `--calls` with real probes.

import assert from 'node:assert/strict';
import { test as testAnywhere } from 'node:test';
import { openMetadata } from '../../dist/src/index/index.js';
import { attachJson, callsProgram, functionNamed, tracerMetadata } from '../support/attach.mjs';
import { lacks, testsNeeding } from '../support/features.mjs';
import { compileStatic, fixture, guest, kernel } from '../support/index.mjs';
import { hitsOfLine, hostTruths, linesProgram } from '../support/lines.mjs';

const test = testsNeeding('arguments');
const paths = linesProgram('paths.c');
const packets = compileStatic(fixture('lines/packets.c'));
tracerMetadata({ kernel: kernel() });

test("a program's lines, instructions and indirect calls", async () => {
  const vm = await guest();
  const flags = ['--json', '--lines', '--calls', '-x', paths.binary, '--btf', paths.btf];
  const result = JSON.parse(
    await vm.check(['inlinetrace', 'attach', ...flags, 'loops', 'cases', 'lone', '--', paths.binary]),
  );
  for (const name of ['loops', 'cases', 'lone'])
    assert.equal(functionNamed(result, name).instructions.total, hostTruths(paths).get(name).instructions);
  for (const [line, hits] of paths.expected) assert.equal(hitsOfLine(result, line) ?? 0, hits, `line ${line}`);
  assert.ok(result.code.some(({ blocks }) => blocks.some(({ probe }) => probe?.way)));
  const indirect = result.functions.flatMap(({ name, sites }) =>
    sites.flatMap(({ call, hits }) => (call?.indirect ? [[name, hits]] : [])),
  );
  assert.deepEqual(indirect.sort(), [
    ['first', 8],
    ['second', 2],
  ]);
});

if (lacks('arguments')) {
  testAnywhere("a kernel function's lines are counted all the same", async () => {
    const result = await attachJson(await guest(), ['--lines', 'vmlinux:do_fsync', '--', callsProgram(), 'fsync=100']);
    const { hits, lines } = functionNamed(result, 'do_fsync');
    assert.equal(hits, 100);
    assert.ok(lines.filter((line) => line.hits === 100).length >= 3, JSON.stringify(lines));
  });
}

test('the lines of tcp_v4_rcv agree with probes at its calls, and those of a notrace function are unknown', async () => {
  const vm = await guest();
  const flags = ['--lines', '--calls', '--max-overhead', '100', '-a'];
  const result = await attachJson(vm, [...flags, 'tcp_v4_rcv', 'vmlinux:xa_load', '--', packets]);
  const { hits, lines, instructions } = functionNamed(result, 'tcp_v4_rcv');
  assert.ok(hits >= 220);
  assert.equal(functionNamed(result, 'tcp_v4_send_reset').hits, 10);
  assert.ok(instructions.self > 50 * hits);
  for (const name of ['tcp_v4_fill_cb', 'tcp_v4_do_rcv', 'tcp_v4_send_reset']) {
    const calls = functionNamed(result, name).sites.filter(({ call, hits }) => call && hits > 0);
    assert.ok(calls.length > 0, name);
    for (const { frames, hits } of calls) {
      const counted = lines.find(({ line }) => line === frames.at(-1).line);
      if (counted.doubt === undefined) assert.equal(counted.hits, hits, name);
      else assert.notEqual(counted.hits, 0, name);
    }
  }

  const refused = functionNamed(result, 'xa_load');
  assert.equal(refused.instructions.total, null);
  assert.ok(
    refused.lines.length > 0 && refused.lines.every((line) => line.hits === null && line.instructions === null),
  );
});

test('one line, with groups and stacks', async () => {
  const vm = await guest();
  const [{ sites }] = (
    await (await openMetadata({ btf: tracerMetadata(vm) })).select('vfs_fsync', { within: 'do_fsync' })
  ).functions;
  const [{ file, line }] = sites[0].frames;
  const flags = [`${file}:${line}`, '--by', 'comm', '-K'];
  const [{ hits, groups, stacks }] = (
    await attachJson(vm, [...flags, '--', callsProgram(), 'name=syncing', 'fsync=100'])
  ).functions;
  assert.deepEqual([hits, groups], [100, [{ key: { comm: 'syncing' }, hits: 100 }]]);
  assert.match(stacks[0].frames.map(({ name }) => name).join(' '), /^fs\/sync.c:\d+ do_fsync .*do_syscall_64/);
});
