// Fires a probe on every kind of instruction that the list allows, and sees the check before attaching refuse the rest.

import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { before, test } from 'node:test';
import { A64_EXCLUDED } from '../../dist/src/arch/arm64/probeable.js';
import { instructionSetOf } from '../../dist/src/arch/instruction-sets.js';
import { describeExclusion } from '../../dist/src/arch/safe-list.js';
import { EXCLUDED as X86_EXCLUDED } from '../../dist/src/arch/x86/probeable.js';
import { tracerMetadata } from '../support/attach.mjs';
import { fixture, guest, guestTool, onArm64, runTool, SIGNING, temporaryDirectory } from '../support/index.mjs';
import { generate, kindsModule, kindsProgram, labelsOf } from '../support/safety.mjs';

const EXCLUDED = onArm64 ? A64_EXCLUDED : X86_EXCLUDED;
const { kprobeKinds, uprobeKinds } = instructionSetOf(onArm64 ? 'arm64' : 'x86-64');
const ROUNDS = 100;
const labels = {};
let found;

before(async () => {
  const vm = await guest(SIGNING);
  const [module, path] = [kindsModule(vm.kernel), kindsProgram()];
  const btf = temporaryDirectory('safety');
  cpSync(tracerMetadata(vm), btf, { recursive: true });
  generate(['--base', join(btf, 'vmlinux.BTF'), module], btf);
  labels.kprobes = labelsOf(module);
  labels.uprobes = labelsOf(path);
  const settings = {
    rounds: ROUNDS,
    kernel: { btf, labels: labels.kprobes },
    program: { path, btf: generate([path]).folder, labels: labels.uprobes },
  };
  // The kernel would take each label for the start of a function.
  const stripped = join(temporaryDirectory('safety'), 'kinds.ko');
  runTool(guestTool('objcopy'), ['--wildcard', '--strip-symbol=at_*', '--strip-symbol=not_*', module, stripped]);
  await vm.check(['insmod', stripped]);
  try {
    found = JSON.parse(await vm.check(['node', fixture('safety/fire-kinds.mjs'), JSON.stringify(settings)]));
  } finally {
    if (vm.usable) await vm.check(['rmmod', 'kinds']);
  }
});

for (const [probes, kinds] of Object.entries({ kprobes: kprobeKinds, uprobes: uprobeKinds })) {
  test(`${probes} fire on every kind of instruction that is allowed, and change no result`, () => {
    assert.deepEqual(
      Object.fromEntries(labels[probes].flatMap(({ name, kind }) => (kind ? [[kind, found[probes][name]]] : []))),
      Object.fromEntries(Object.keys(kinds).map((kind) => [kind, ROUNDS])),
    );
  });

  test(`${probes} that no planner has vetted are refused where they are unsafe, each with its cause`, () => {
    for (const { name, exclusion } of labels[probes].filter((label) => label.exclusion)) {
      const { code, text } = found[probes][name];
      assert.equal(code, 'unsafe', `${name}: ${text}`);
      assert.ok(text.includes(describeExclusion(EXCLUDED[exclusion])), `${name}: ${text}`);
    }
  });
}

test('every exclusion is tried', () => {
  const tried = new Set([...labels.kprobes, ...labels.uprobes].flatMap(({ exclusion }) => exclusion ?? []));
  assert.deepEqual([...tried].sort(), Object.keys(EXCLUDED).sort());
});

test('a site that follows a retpoline call is counted, and the kernel lives', () => {
  assert.ok(found.kprobes.trace_timer_expire_exit > 0, JSON.stringify(found.kprobes.trace_timer_expire_exit));
});
