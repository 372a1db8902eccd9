// `top` and -U on a module and a program whose proportions are known, with no DWARF in the guest.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { assertNothingLeft } from '../support/attach.mjs';
import { busyFixtures } from '../support/busy.mjs';
import { testsNeeding } from '../support/features.mjs';
import { fixture, guest, onArm64, runInlinetrace, SIGNING, temporaryDirectory } from '../support/index.mjs';

const test = testsNeeding('sampling');

function report(result, ...flags) {
  const file = join(temporaryDirectory(), 'top.json');
  writeFileSync(file, JSON.stringify(result));
  const { stdout, stderr, status } = runInlinetrace(['report', file, ...flags]);
  assert.equal(status, 0, stderr);
  return stdout;
}

const namesOf = ({ stacks }) => stacks.map(({ frames, hits }) => `${hits} ${frames.map(({ name }) => name).join(' ')}`);

test('top and user stacks', async (context) => {
  const vm = await guest(SIGNING);
  const { module, program, metadata } = busyFixtures(vm.kernel);
  await vm.check(['insmod', module]);
  context.after(() => vm.check(['rmmod', 'busy']));
  // Both emulated CPUs share one thread, so whatever runs on one slows the other.
  const script = ['taskset', '-c', '0', 'node', fixture('sample/in-guest.mjs'), metadata, program];
  const { whole, troubled, stacks } = JSON.parse(await vm.check(script, { timeoutSeconds: 400 }));

  for (const space of ['kernel', 'program']) {
    await context.test(`${space}: inlined loops that work in the ratio 1:3 get 25% and 75%`, () => {
      const [light, heavy, host] = ['light', 'heavy', 'run_shares'].map(
        (name) => whole.functions.find((each) => each.name === name && each.space === space).samples,
      );
      const shares = [light, heavy].map(({ total }) => (100 * total) / host.total);
      context.diagnostic(`${shares.map((share) => share.toFixed(1))} of ${host.total} samples`);
      assert.ok(Math.abs(shares[0] - 25) <= 3 && Math.abs(shares[1] - 75) <= 3, String(shares));
      assert.ok(host.self < 0.02 * host.total);
    });
  }
  await context.test('stacks lead from the task to the inlined function', () => {
    const folded = report(whole, '-f', 'folded');
    assert.match(folded, /^\[busy-program\];main;work\S*;run_shares\S*;heavy\S* \d+$/m);
    assert.match(folded, /^\[sh\];.*;ksys_write;vfs_write;.*;work\S*;run_shares\S*;light\S* \d+$/m);
  });
  await context.test('lost samples and full maps are shown, and no sample is dropped', () => {
    const { sampling, functions } = troubled;
    assert.equal(
      functions.reduce((sum, { samples }) => sum + samples.self, 0),
      sampling.samples,
    );
    // The arm64 guest has a PMU.
    const text = report(troubled, '-v');
    assert.match(
      text,
      /samples of (cpu-clock|cycles) at 997 Hz, [1-9][\d,]+ lost, [1-9][\d,]* not tallied \(map full\)/,
    );
    assert.match(text, /\[not tallied: map full\]/);
  });
  await context.test('-U follows frame pointers, and marks where there are none', () => {
    const byName = Object.fromEntries(stacks.program.map((each) => [each.name, namesOf(each)]));
    assert.deepEqual(byName, {
      other_work: ['20 other_work work main'],
      tiny_call: ['100 tiny_call run_tiny work main'],
    });
    const [written, ...others] = namesOf(stacks.kernel[0]);
    assert.deepEqual(others, []);
    assert.match(written, /^1 ksys_write .*(entry_SYSCALL_64\w*|el0t_64_sync) \w*write \w+ /);
    // Debian's arm64 programs keep their frame pointers.
    assert.equal(/\[(cut short|missing frames)\]/.test(written), !onArm64, written);
  });
  await context.test('kill -9 leaves nothing in the kernel', async () => {
    const run = await vm.start([
      'inlinetrace',
      'top',
      '--btf',
      metadata,
      '--comm',
      'none',
      '-F',
      '9',
      '-i',
      '0.2',
      '--json',
    ]);
    await run.waitForOutput(/"interval"/);
    assert.match(await vm.check('bpftool prog'), /name it_sample /);
    run.kill('KILL');
    await run.result;
    await assertNothingLeft(vm);
  });
});
