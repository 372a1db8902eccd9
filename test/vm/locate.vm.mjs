// `locate` on what a running kernel really prints.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openMetadata } from '../../dist/src/index/index.js';
import { guest, kernel, kernelMetadata } from '../support/index.mjs';

const metadata = await openMetadata({ btf: kernelMetadata(kernel(), ['loop']) });
const chainsOf = ({ locations }) => locations.map(({ frames }) => frames.map(({ name }) => name).join(' ')).join('; ');

test('a backtrace in the kernel log, and a sleeping task in /proc', async () => {
  const vm = await guest();
  const log = await metadata.annotate(await vm.check('echo l > /proc/sysrq-trigger; dmesg | tail -100'));
  assert.deepEqual(log.notes, []);
  assert.match(chainsOf(log), /pde_write proc_reg_write;.* ksys_write;.* do_syscall_64/);
  assert.match(log.text, /proc_reg_write\+0x\w+\/0x\w+\n +pde_write \(inlined\) {2}fs\/proc\/inode\.c:\d+\n/);
  const asleep = 'sleep 20 & until grep -q nanosleep /proc/$!/stack; do :; done; cat /proc/$!/stack; kill $!';
  assert.match(
    chainsOf(await metadata.annotate(await vm.check(asleep))),
    /__do_sys_clock_nanosleep __se_sys_clock_nanosleep __x64_/,
  );
});

test('the sizes that kallsyms implies are never taken for another build', async () => {
  const vm = await guest();
  const text = await vm.check('modprobe loop && cat /proc/kallsyms && rmmod loop');
  const symbols = [...text.matchAll(/^(\w+) (\w) (\S+)(?:\t(\[\w+\]))?$/gm)]
    .map(([, address, type, name, module = '']) => ({ address: BigInt(`0x${address}`), type, name, module }))
    .sort((left, right) => Number(left.address - right.address));
  const queries = symbols.flatMap(({ address, type, name, module }, index) => {
    const next = symbols[index + 1];
    const isChosen = module === '[loop]' || (module === '' && index % 97 === 0);
    if (!isChosen || !/t/i.test(type) || next?.module !== module || next.address === address) return [];
    return `${name}+0x0/0x${(next.address - address).toString(16)} ${module}`;
  });
  const locations = await metadata.locate(queries);
  assert.deepEqual(
    locations.filter(({ problem }) => problem?.code === 'other-build'),
    [],
  );
  const found = locations.filter(({ problem }) => problem === null || problem.code === 'ambiguous');
  assert.ok(found.length > 0.99 * queries.length, `${found.length} of ${queries.length}`);
  assert.ok(found.filter(({ module }) => module === 'loop').length > (vm.kernel.series === '6.1' ? 30 : 50));
});
