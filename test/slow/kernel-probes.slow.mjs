// Arms every planned probe of vmlinux whose instruction the kernel emulates, fixes up or patches, and a random sample
// of the others, under a workload: first as traps, and then as the jumps that the kernel makes of some. Each batch has
// a boot of its own, which is quicker than removing it.
//
//   SAFETY_BOOT=retpolines     only that boot, or only `unmitigated`
//   SAFETY_BATCHES=0,1         only those batches
//   INLINETRACE_VM_KERNEL=6.1  another kernel

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { KPROBE_KINDS } from '../../dist/src/arch/x86/probeable.js';
import { RunningCode } from '../../dist/src/arch/x86/running-code.js';
import { openCatalog } from '../../dist/src/catalog/catalog.js';
import { withElf } from '../../dist/src/host/elf-source.js';
import { tracerMetadata } from '../support/attach.mjs';
import {
  buildModule,
  cached,
  compileStatic,
  DEFAULT_SERIES,
  digest,
  fixture,
  guest,
  kernel,
  needPackages,
} from '../support/index.mjs';
import { selectedBy, tallyText } from '../support/safety.mjs';

const BOOTS = { retpolines: 'spectre_v2=retpoline,generic', unmitigated: 'mitigations=off' };
const BATCHES = 8;
const SAMPLE = 20_000;
const SEED = 11;
const FOLDER = '/sys/kernel/debug/bulk';
const RESULT_BYTES = 8;
const JUMP = 0xe9;

needPackages(['e2fsprogs']);
const series = DEFAULT_SERIES;
const tested = kernel(series);
const metadata = tracerMetadata({ kernel: tested });
const module = buildModule(tested, fixture('safety/bulk.c'));
const workload = compileStatic(fixture('safety/workload.c'));
const { start, file } = withElf(tested.vmlinux, (elf) => ({
  start: elf.section('.text').address,
  file: Buffer.from(elf.read(elf.section('.text'))),
}));

/** The offsets in `.text` of every probe that `attach` would submit. */
async function plannedOffsets() {
  const [image] = (await openCatalog({ btf: metadata })).named('vmlinux');
  const folder = cached(`planned/${digest(metadata)}`, (output) => {
    const offsets = new Set();
    for (const each of [...image.functionNames()].flatMap((name) => image.functionsNamed(name))) {
      const sites = image.sitesOf(each).filter(({ refused, unreachable }) => refused === null && !unreachable);
      for (const { address } of sites.flatMap(({ probes }) => probes)) offsets.add(Number(address - start));
    }
    writeFileSync(join(output, 'offsets.json'), JSON.stringify([...offsets].sort((left, right) => left - right)));
  });
  return JSON.parse(readFileSync(join(folder, 'offsets.json'), 'utf8'));
}

/** By offset: each probe's kind in the code that runs, with `entry` for an ftrace call and `patched` for other changes. */
function classify(offsets, text) {
  const code = new RunningCode((address, size) => text.subarray(Number(address), Number(address) + size));
  const kinds = new Map();
  for (const planned of offsets) {
    assert.ok(planned < text.length, `a probe lies outside .text, at +${planned}`);
    const offset = file.readUInt32BE(planned) === 0xf30f1efa ? planned + 4 : planned;
    const kind = code.judge(BigInt(offset));
    assert.equal(typeof KPROBE_KINDS[kind], 'string', `_text+${offset} is planned, and is ${JSON.stringify(kind)}`);
    const isPatched = file[offset] !== text[offset] && KPROBE_KINDS[kind] === 'copied';
    kinds.set(offset, !isPatched ? kind : kind === 'nop' && file[offset] === 0xe8 ? 'entry' : 'patched');
  }
  return kinds;
}

/** The same for each run, whichever batches it takes. */
function shuffled(offsets) {
  const rank = (offset) => Math.imul(Math.imul(offset + SEED, 0x9e3779b1) ^ (offset >>> 7), 0x85ebca6b);
  return offsets.toSorted((left, right) => rank(left) - rank(right) || left - right);
}

function chooseBatch(kinds, batch) {
  const isOrdinary = (offset) => ['plain', 'nop'].includes(kinds.get(offset));
  const all = shuffled([...kinds.keys()]);
  const chosen = [...all.filter((offset) => !isOrdinary(offset)), ...all.filter(isOrdinary).slice(0, SAMPLE)];
  return chosen.filter((_, index) => index % BATCHES === batch).sort((left, right) => left - right);
}

const PREPARE = `
  set -e
  insmod ${module} start=${start} size=${file.length}
  modprobe brd rd_nr=1 rd_size=32768
  mkfs.ext4 -q /dev/ram0
  mkdir /tmp/ext4 /tmp/tmpfs
  mount /dev/ram0 /tmp/ext4
  cp ${workload} /tmp/workload
  echo 0 > /proc/sys/debug/kprobes-optimization
  cat /sys/devices/system/cpu/vulnerabilities/spectre_v2
  dmesg -C`;

// With one CPU, patching needs no IPIs. Tracepoints and statistics flip jump labels beside the optimised probes, and
// the second write to the setting waits for the optimiser.
const ARM_AND_WORK = `
  set -e
  lap() { printf '%s %s s, ' "$1" $SECONDS >> times; SECONDS=0; }
  echo 0 > /sys/devices/system/cpu/cpu1/online
  echo 0 > /sys/kernel/debug/kprobes/enabled
  dd status=none bs=1M if=kprobes of=${FOLDER}/kprobes
  lap registering
  dd status=none bs=1M if=entries of=${FOLDER}/entries
  echo 1 > /sys/kernel/debug/kprobes/enabled
  echo 1 > /sys/devices/system/cpu/cpu1/online
  lap arming
  /tmp/workload /tmp/ext4 /tmp/tmpfs
  lap traps
  echo 0 > /sys/devices/system/cpu/cpu1/online
  echo 1 > /proc/sys/debug/kprobes-optimization
  sleep 0.2
  echo 1 > /proc/sys/debug/kprobes-optimization
  echo 1 > /sys/devices/system/cpu/cpu1/online
  lap optimising
  echo 1 > /proc/sys/kernel/sched_schedstats
  for event in sched/sched_switch timer/timer_expire_exit kmem/kmalloc net/net_dev_xmit; do
    echo 1 > /sys/kernel/tracing/events/$event/enable
  done
  /tmp/workload /tmp/ext4 /tmp/tmpfs
  lap jumps
  cat ${FOLDER}/results > results
  dmesg --level emerg,alert,crit,err,warn > warnings
  cat /proc/sys/kernel/tainted > tainted`;

/** By boot. Without KASLR, the code is the same each time. */
const classified = new Map();

async function runBatch(boot, batch, offsets) {
  const vm = await guest({ kernel: series, fresh: true, append: `nokaslr ${BOOTS[boot]}` });
  try {
    const options = { cwd: vm.scratch, timeoutSeconds: 900 };
    const read = (name) => readFileSync(join(vm.scratch, name));
    assert.equal(/retpolines/i.test(await vm.check(PREPARE, options)), boot === 'retpolines');
    if (!classified.has(boot)) {
      await vm.check(`cat ${FOLDER}/text > text`, options);
      classified.set(boot, classify(offsets, read('text')));
    }
    const kinds = classified.get(boot);
    const chosen = chooseBatch(kinds, batch);
    const lists = { entries: [], kprobes: [] };
    for (const offset of chosen) lists[kinds.get(offset) === 'entry' ? 'entries' : 'kprobes'].push(offset);
    for (const [name, list] of Object.entries(lists)) {
      const addresses = BigUint64Array.from(list, (offset) => start + BigInt(offset));
      writeFileSync(join(vm.scratch, name), addresses);
    }
    await vm.check(ARM_AND_WORK, options);

    // The taints of a machine check, a bad page, an oops and a warning.
    assert.equal(Number(read('tainted')) & 0x2b0, 0, read('warnings').toString());
    assert.doesNotMatch(read('warnings').toString(), /WARNING|BUG|Oops|Call Trace|kprobe|ftrace/i);
    const results = read('results');
    const outcomes = [...lists.kprobes, ...lists.entries].map((offset, index) => ({
      offset,
      kind: kinds.get(offset),
      fired: results.readUInt32LE(index * RESULT_BYTES) > 0,
      error: results.readInt16LE(index * RESULT_BYTES + 4),
      isJump: results[index * RESULT_BYTES + 6] === JUMP,
    }));
    assert.deepEqual(
      outcomes.filter(({ error }) => error !== 0),
      [],
    );
    assert.ok(outcomes.filter(({ fired }) => fired).length > outcomes.length / 50, 'the workload reaches the probes');
    assert.ok(outcomes.some(({ fired, isJump }) => fired && isJump));
    return { outcomes, times: read('times').toString() };
  } finally {
    await vm.close();
  }
}

const offsets = await plannedOffsets();
for (const boot of selectedBy('SAFETY_BOOT', Object.keys(BOOTS))) {
  test(`${series}, ${boot}: the kernel survives its probes`, async (context) => {
    const all = [];
    for (const batch of selectedBy('SAFETY_BATCHES', [...Array(BATCHES).keys()])) {
      const { outcomes, times } = await runBatch(boot, batch, offsets);
      const jumps = outcomes.filter(({ isJump }) => isJump).length;
      console.log(`${boot}, batch ${batch}: ${times}${jumps} became jumps; ${tallyText(outcomes)}`);
      all.push(...outcomes);
    }
    context.diagnostic(`${offsets.length} planned probes are all of listed kinds; ${tallyText(all)}`);
  });
}
