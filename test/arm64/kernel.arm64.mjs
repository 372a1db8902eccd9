// Arguments, stacks, lines and breakpoints on Debian's arm64 kernels.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openMetadata } from '../../dist/src/index/index.js';
import { buildForms, observe, PASSED, runForms, withModule } from '../support/arguments.mjs';
import { attachJson, functionNamed, tracerMetadata } from '../support/attach.mjs';
import { compileStatic, fixture, guest, kernel } from '../support/index.mjs';
import { hitsByKey } from '../support/latency.mjs';

const [calls, packets] = ['arguments/calls.c', 'lines/packets.c'].map((file) => compileStatic(fixture(file)));
const forms = buildForms(kernel('6.12'), 'gcc');
const stacksOf = ({ stacks }) =>
  stacks.map(({ frames, hits }) => `${hits} ${frames.map(({ name }) => name).join(' ')}`).sort();

test('--by splits fsync from fdatasync, and -K has the caller of a function that has made no frame yet', async () => {
  const vm = await guest();
  const words = ['vfs_fsync', 'vfs_fsync_range', '--by', 'datasync', '-K'];
  const result = await observe(vm, tracerMetadata(vm), words, [calls, 'syncs']);
  const [inlined, real] = ['vfs_fsync', 'vfs_fsync_range'].map((name) => functionNamed(result, name));
  assert.deepEqual(hitsByKey(real), { 0: 750, 1: 250 });
  // GCC 12 gives this parameter no location in this copy.
  const { location } = inlined.sites.find(({ hits }) => hits > 0).params.find(({ name }) => name === 'datasync');
  assert.deepEqual(hitsByKey(inlined), location === null ? { null: 1000 } : { 0: 750, 1: 250 });
  const callers = (call) =>
    `vfs_fsync do_fsync __do_sys_${call} __se_sys_${call} __arm64_sys_${call} __invoke_syscall .* el0t_64_sync$`;
  for (const [counted, own] of [
    [inlined, ''],
    [real, 'vfs_fsync_range '],
  ]) {
    const stacks = stacksOf(counted);
    assert.equal(stacks.length, 2, String(stacks));
    assert.match(stacks[0], new RegExp(`^250 ${own}${callers('fdatasync')}`));
    assert.match(stacks[1], new RegExp(`^750 ${own}${callers('fsync')}`));
  }
});

test('every form of location gives the value that a module passed', async () => {
  const vm = await guest();
  const { functions, records } = await withModule(vm, forms, () =>
    observe(vm, forms.metadata, ['forms:form_*', '--events'], runForms(1)),
  );
  assert.deepEqual(records.map((record) => record.function).sort(), Object.keys(PASSED).sort());
  const seen = records.flatMap((record) => {
    const { params } = functions.flatMap(({ sites }) => sites).find(({ id }) => id === record.site.id);
    const expected = params.map(({ name, location }) => [name, location && String(PASSED[record.function][name])]);
    assert.deepEqual(
      record.args.map(({ name, value }) => [name, value]),
      expected,
      record.function,
    );
    return params.flatMap(({ location }) => location ?? []);
  });
  for (const form of [/^x\d$/, /x(19|2\d)/, /^x\d+:x\d+$/, /^\[sp/, /^=/, /&/])
    assert.ok(
      seen.some((location) => form.test(location)),
      `no ${form} in ${seen}`,
    );
});

test('the lines of tcp_v4_rcv agree with probes at its calls', async () => {
  const flags = ['--lines', '--calls', '--max-overhead', '100', '-a'];
  const result = await attachJson(await guest(), [...flags, 'tcp_v4_rcv', '--', packets]);
  const { hits, lines, instructions } = functionNamed(result, 'tcp_v4_rcv');
  assert.ok(hits >= 220 && instructions.self > 50 * hits, JSON.stringify({ hits, instructions }));
  assert.equal(functionNamed(result, 'tcp_v4_send_reset').hits, 10);
  const made = result.functions
    .flatMap(({ sites }) => sites)
    .filter(({ call, frames }) => call && frames.length === 1 && frames[0].name === 'tcp_v4_rcv')
    .map((site) => ({ line: site.frames[0].line, hits: site.hits }));
  const lone = made.filter(
    (call) => call.hits > 0 && made.every((other) => other === call || other.line !== call.line),
  );
  assert.ok(lone.length >= 4);
  for (const call of lone)
    assert.equal(lines.find(({ line }) => line === call.line).hits, call.hits, `line ${call.line}`);
});

test("locate annotates a sleeping task's stack", async () => {
  const vm = await guest();
  const metadata = await openMetadata({ btf: tracerMetadata(vm) });
  const asleep = 'sleep 20 & until grep -q nanosleep /proc/$!/stack; do :; done; cat /proc/$!/stack; kill $!';
  const { locations, notes } = await metadata.annotate(await vm.check(asleep));
  assert.deepEqual(notes, []);
  const names = locations.flatMap(({ frames }) => frames.map(({ name }) => name)).join(' ');
  assert.match(names, /__do_sys_clock_nanosleep __se_sys_clock_nanosleep __arm64_sys_clock_nanosleep/);
});

test('6.1: vfs_fsync is counted, and split by datasync', async () => {
  const vm = await guest({ kernel: '6.1' });
  const result = await observe(vm, tracerMetadata(vm), ['vfs_fsync', '--by', 'datasync'], [calls, 'syncs']);
  assert.deepEqual(hitsByKey(functionNamed(result, 'vfs_fsync')), { 0: 750, 1: 250 });
});
