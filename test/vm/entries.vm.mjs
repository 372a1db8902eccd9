// Awkward entries in a real kernel: a module counts its own calls, and attach has to agree.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { functionNamed } from '../support/attach.mjs';
import {
  buildModule,
  fixture,
  guest,
  kernelMetadata,
  runBtfgen,
  runTool,
  temporaryDirectory,
} from '../support/index.mjs';

const PARAMETERS = '/sys/module/entries/parameters';
const NAMES = ['loop_header', 'unrolled', 'split', 'jump_label', 'between_branches', 'by_difference', 'static_caller'];

function metadataWith(kernel, module) {
  const folder = temporaryDirectory('entries');
  runTool('cp', ['-r', `${kernelMetadata(kernel)}/.`, folder]);
  const { status, stderr } = runBtfgen(['--split', '-q', '--base', join(folder, 'vmlinux.BTF'), '-o', folder, module]);
  assert.equal(status, 0, stderr);
  return folder;
}

test(`a module's own counters agree with attach, with its static key off and on`, async () => {
  const vm = await guest();
  const module = buildModule(vm.kernel, fixture('accuracy/entries.c'));
  const attach = ['inlinetrace', 'attach', '--btf', metadataWith(vm.kernel, module), '--json', '--strict'];
  await vm.check(['insmod', module]);
  try {
    // The key is flipped while the probes are in place, since patching next to a probe is part of the risk.
    const work = 'echo 31 > rounds; echo 1 > key; echo 47 > rounds; echo 0 > key; echo 5 > rounds';
    const patterns = NAMES.map((name) => `entries:${name}`);
    const result = JSON.parse(await vm.check([...attach, ...patterns, '--', 'sh', '-c', work], { cwd: PARAMETERS }));
    const counters = await vm.check(['cat', ...NAMES.map((name) => `${PARAMETERS}/${name}_calls`)]);
    const calls = counters.trim().split('\n').map(Number);
    assert.deepEqual(calls, [83, 332, 249, 166, 54, 54, 83]);
    // With 5.10's jump labels, the line table puts this one's last statements after the join, which is a caveat.
    const doubted = vm.kernel.series === '5.10' ? 'between_branches' : null;
    assert.deepEqual(
      NAMES.map((name) => [name, functionNamed(result, name).hits, functionNamed(result, name).accuracy]),
      NAMES.map((name, index) => [name, calls[index], name === doubted ? 'approximate' : 'exact']),
    );

    // Each function has to have the shape that it is there for.
    const sitesOf = (name) => functionNamed(result, name).sites;
    const isMoved = ({ address, probes }) => probes.every((probe) => probe.address !== address);
    for (const name of ['loop_header', 'jump_label', 'by_difference']) assert.ok(sitesOf(name).some(isMoved), name);
    assert.equal(sitesOf('between_branches')[0].probes[0].via, 'breakpoint');
    assert.equal(sitesOf('unrolled').length, 4);
    assert.match(runTool('nm', [module]), /split\.part\.\d/);
  } finally {
    await vm.check(['rmmod', 'entries']);
  }
});
