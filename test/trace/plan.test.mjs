// What is decided before the kernel is touched: the plan, the breakpoints, the limits, and what the guard takes out.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { refusalNote } from '../../dist/src/sites/notes.js';
import { KernelTarget } from '../../dist/src/trace/kernel/target.js';
import { withCounterweights } from '../../dist/src/trace/ledger.js';
import { OverheadMeter } from '../../dist/src/trace/overhead.js';
import { checkProbeLimit, planSite } from '../../dist/src/trace/plan.js';
import { previewRun } from '../../dist/src/trace/preview.js';

const image = { info: { name: 'vmlinux', kind: 'kernel' } };
let sitesMade = 0;

/** `plan` maps addresses to weights. */
function site(plan, refusal = null, more = {}) {
  const probes = Object.entries(plan).map(([at, weight]) => ({ section: '.text', address: BigInt(at), weight }));
  const refused = refusal && refusalNote(refusal);
  const basics = { image, section: '.text', address: 999n, params: [], caveats: [], unreachable: false };
  return { key: `site${sitesMade++}`, ...basics, probes, refused, ...more };
}

function preview(functions, options = {}) {
  const selected = functions.map(([chosenBy, ...sites]) => ({ function: { name: 'f' }, chosenBy, sites }));
  const { sites, mechanisms, notes } = previewRun({ functions: selected }, { breakpoints: true, ...options });
  return {
    refused: [...sites.values()].map(({ refused }) => refused?.code ?? null),
    probes: Array.from(mechanisms, ([place, via]) => `${via} ${place.split(' ').at(-1)}`),
    notes: notes.map(({ code }) => code),
  };
}

test('sites share a probe, and nothing refused or unreachable is submitted', () => {
  const sites = [
    site({ 1: 1 }),
    site({ 1: 1, 2: -1 }),
    site({ 3: 1 }, 'notrace'),
    site({ 4: 1 }, null, { unreachable: true }),
  ];
  assert.deepEqual(preview([['pattern', ...sites, site({})]]), {
    refused: [null, null, 'notrace', null, 'no-probe'],
    probes: ['kprobe 1', 'kprobe 2'],
    notes: [],
  });
});

test('hit by hit, a plan with a negative weight gives way to the entry and a caveat', () => {
  const { probes, caveats } = planSite(site({ 1: 1, 2: -1 }), true);
  assert.deepEqual([probes.map(({ address }) => address), caveats.map(({ code }) => code)], [[999n], ['loop-header']]);
  assert.equal(planSite(site({ 1: 1, 2: 2 }), true).probes.length, 2);
});

test('breakpoints go only where they complete a function that was named', () => {
  const named = ['name', site({ 1: 1 }), site({ 1: 1, 2: 1 }, 'jump-label'), site({ 3: 1 }, 'notrace')];
  assert.deepEqual(preview([named]), {
    refused: [null, null, null],
    probes: ['kprobe 1', 'breakpoint 2', 'breakpoint 3'],
    notes: ['breakpoints'],
  });
  assert.deepEqual(preview([named], { breakpoints: false }).probes, ['kprobe 1']);
  assert.deepEqual(preview([['pattern', ...named.slice(1)]]).probes, ['kprobe 1']);
  assert.deepEqual(preview([[...named, site({ 4: 1 }, 'blacklist')]]), {
    refused: [null, 'jump-label', 'notrace', 'blacklist'],
    probes: ['kprobe 1'],
    notes: ['no-breakpoints'],
  });
});

test('functions share the four debug registers in turn', () => {
  const needing = (...addresses) => ['name', ...addresses.map((at) => site({ [at]: 1 }, 'notrace'))];
  const { probes, notes } = preview([needing(1, 2, 3), needing(4, 5), needing(3, 6)]);
  assert.deepEqual(probes, ['breakpoint 1', 'breakpoint 2', 'breakpoint 3', 'breakpoint 6']);
  assert.deepEqual(notes, ['breakpoints', 'no-breakpoints', 'breakpoints']);
});

test('past the limit, the error gives the count and the ways out', () => {
  checkProbeLimit(5000, 9000, 5000);
  assert.throws(() => checkProbeLimit(5001, 9000, 5000), {
    code: 'limit',
    message: /9,000 sites takes 5,001 probes.*5,000.*--in .*--max-probes 5001/,
  });
});

test("another machine's kernel is refused by name", () => {
  const arm = { info: { ...image.info, architecture: 'arm64' } };
  assert.throws(() => new KernelTarget().verify([arm]), {
    code: 'unsupported',
    message: /is for arm64, and this machine is x86-64/,
  });
});

test('cutting one probe of a difference cuts all that it is tied to', () => {
  const [a, b, c, d] = Array.from({ length: 4 }, (_, slot) => ({ slot, users: new Set() }));
  for (const terms of [
    [a, 1, b, -1],
    [b, 1, c, -1],
    [c, 1, d, 1],
  ]) {
    const entry = { terms: [0, 2].map((at) => ({ tap: terms[at], probe: { weight: terms[at + 1] } })) };
    entry.record = { probes: entry.terms.map(({ probe }) => probe) };
    for (const { tap } of entry.terms) tap.users.add(entry);
  }
  assert.deepEqual([...withCounterweights([a])], [a, b, c]);
});

/** One second of one CPU, in which each probe takes so many percent. */
const loadsOf = (percents) =>
  percents.map((percent, probe) => ({ probe, hitsByCpu: [percent], nanosecondsPerHit: 1e7 }));

test('the guard lets a burst pass, and acts at once only in an emergency', () => {
  const meter = new OverheadMeter(10);
  const limit = '10% of all CPUs';
  const verdicts = [[30], [5], [30], [1, 30], [70]].map((percents) => meter.record(loadsOf(percents), 1, 1));
  assert.deepEqual(verdicts, [
    null,
    null,
    null,
    { probes: [1], urgent: false, limit },
    { probes: [0], urgent: true, limit },
  ]);
  assert.deepEqual(meter.summary(0), { percent: 166 / 5, nanosecondsPerHit: 1e7 });
  assert.equal(new OverheadMeter(100).record(loadsOf([300]), 1, 1), null);
});

test('the guard takes out the hottest probes until the rest fit, and no cold one', () => {
  const property = fc.property(fc.array(fc.nat(40)), fc.integer({ min: 1, max: 99 }), (percents, limit) => {
    const meter = new OverheadMeter(limit);
    const { probes } = meter.record(loadsOf(percents), 1, 1) ?? meter.record(loadsOf(percents), 1, 1) ?? { probes: [] };
    const kept = percents.filter((_, probe) => !probes.includes(probe));
    const sum = (values) => values.reduce((total, value) => total + value, 0);
    assert.ok(sum(kept) <= limit);
    assert.equal(probes.length === 0, sum(percents) <= limit);
    assert.ok(probes.every((probe) => percents[probe] > 0 && percents[probe] >= Math.max(0, ...kept)));
  });
  fc.assert(property, { seed: 7 });
});

test('on a large machine, the guard also saves the one CPU that takes the hits', () => {
  const onCpu = (probe, busy, percent) => {
    const hitsByCpu = Array.from({ length: 128 }, (_, cpu) => (busy === null || cpu === busy ? percent : 0));
    return { probe, hitsByCpu, nanosecondsPerHit: 1e7 };
  };
  const verdict = (limit, loads) => {
    const meter = new OverheadMeter(limit);
    return meter.record(loads, 1, 128) ?? meter.record(loads, 1, 128);
  };
  const loads = [onCpu('spread', null, 5), onCpu('queue', 77, 90), onCpu('mild', 3, 40)];
  assert.deepEqual(verdict(20, loads), { probes: ['queue'], urgent: false, limit: '50% of CPU 77' });
  assert.equal(verdict(20, [loads[0], loads[2]]), null);
  assert.equal(verdict(96, loads), null);
});
