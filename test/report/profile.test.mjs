// The profile model: its sums, its accuracy, and the arithmetic on periods.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { buildListing } from '../../dist/src/counts/listing.js';
import { joinIntervals, profileSince } from '../../dist/src/counts/periods.js';
import { textReport } from '../../dist/src/report/text.js';
import { percentText, roundedText, secondsText } from '../../dist/src/report/wording.js';
import { locationText } from '../../dist/src/sites/location-text.js';
import {
  buildProfile,
  makeCounts,
  makeProfile,
  makeSelection,
  makeSites,
  manySites,
  NESTED_SPECS,
  nestedProfile,
  note,
  observations,
  PUT,
  RECEIVE,
  sourceFunction,
  tally,
} from './made-run.mjs';

const inlined = (fields) => [PUT, [[RECEIVE, 120]], fields];
const accuracyOf = (specs, fields) => makeProfile(specs, fields).functions[0].accuracy;

test('a listing has addresses, frames and locations, and no counts', () => {
  const [entry] = buildListing(makeSelection(makeSites([inlined({})]))).functions;
  assert.equal(entry.signature, 'int put(struct sk_buff *skb, int flags)');
  assert.deepEqual(
    Object.keys(entry).filter((key) => ['hits', 'accuracy', 'groups'].includes(key)),
    [],
  );
  const { address, frames, probes, params, hits } = entry.sites[0];
  assert.deepEqual(
    { address, frames, probes, locations: params.map((param) => param.location), hits },
    {
      address: '0xffffffff81000000',
      frames: [{ name: 'receive', file: 'net/input.c', line: 120, column: 2 }],
      probes: [{ address: '0xffffffff81000000', weight: 1, via: 'kprobe' }],
      locations: ['rdi', null],
      hits: undefined,
    },
  );
});

test('a caveat counts only in the direction in which it can be wrong', () => {
  const beside = (hits, code) => accuracyOf([inlined({ hits: 5 }), inlined({ hits, caveats: [note(code)] })]);
  const codes = ['no-effects', 'branch-free', 'shared-code', 'from-a-newer-file'];
  assert.deepEqual(
    codes.map((code) => [beside(0, code), beside(2, code)]),
    [
      ['lower-bound', 'lower-bound'],
      ['exact', 'approximate'],
      ['lower-bound', 'approximate'],
      ['approximate', 'approximate'],
    ],
  );
});

test('every known doubt shows in the accuracy, and nothing else does', () => {
  const counted = inlined({ hits: 1 });
  assert.equal(accuracyOf([counted, inlined({ unreachable: true, caveats: [note('a')] })]), 'exact');
  assert.equal(accuracyOf([counted], { lostHits: null }), 'exact');
  assert.equal(accuracyOf([counted, inlined({ refused: note('a'), caveats: [note('b')] })]), 'lower-bound');
  assert.equal(accuracyOf([inlined({ gaps: [note('cut-short')] })]), 'lower-bound');
  assert.equal(accuracyOf([counted], { lostHits: 2 }), 'lower-bound');
  assert.equal(accuracyOf([counted, inlined({ startedAt: 3 })]), 'lower-bound');
  assert.equal(accuracyOf([inlined({ caveats: [note('a')] }), inlined({ refused: note('b') })]), 'approximate');
  const verdicts = new Map([['vmlinux:0', { matched: 1, rejected: 5, unjudged: 2 }]]);
  assert.equal(accuracyOf([counted], { observations: observations({ where: 'flags', verdicts }) }), 'lower-bound');

  const sites = makeSites([counted]);
  const selection = makeSelection(sites);
  selection.functions[0].gaps.push(note('module-without-metadata'));
  const profile = buildProfile(selection, makeCounts(sites));
  assert.match(textReport(profile, 'summary'), /At least 1 hit in total \(lower-bound\)[\s\S]*module-without-metadata/);
});

test('a site that was never attached is refused, not zero', () => {
  const [site] = buildProfile(makeSelection(makeSites([inlined({})])), makeCounts([])).functions[0].sites;
  assert.deepEqual([site.hits, site.refused.code], [null, 'not-attached']);
});

test('a plain kprobe misses inlined copies and clones', () => {
  const clone = [PUT, [], { hits: 20, host: { symbol: 'put.isra.0', offset: 0 } }];
  const profile = makeProfile([[PUT, [], { hits: 70 }], clone, inlined({ hits: 10 })]);
  assert.equal(profile.functions[0].missedBySymbol, 30);
  assert.match(
    textReport(profile, 'summary'),
    /100 hits in total \(exact\), 10 a second\. A plain kprobe would have missed 30 \(30\.0%\)/,
  );
});

test('a mangled host is shown by its source name', () => {
  const profile = makeProfile([inlined({ host: { symbol: '_ZN3net7receiveEv.cold', offset: 12 } })]);
  assert.match(textReport(profile, 'all'), / receive\.cold\+0xc /);
  assert.equal(profile.functions[0].sites[0].symbol, '_ZN3net7receiveEv.cold');
});

test('the text tells zero, refused and no sites apart, and calls no subset a total', () => {
  const text = textReport(nestedProfile(), 'all');
  assert.match(text, /^ +0 +drop /m);
  assert.match(text, /^ refused +early /m);
  assert.match(text, /^no sites .* gone$/m);
  assert.match(text, /At least 750 hits at 3 of 4 sites \(lower-bound\)/);
  assert.match(text, /1,800 {2}receive\+0x20 {2}net\/table\.h:22 {2}in lookup < receive {2}\[merged\]/);
});

test('sites are listed only if all is asked for', () => {
  const sites = manySites(30, 1);
  const profile = buildProfile(makeSelection(sites), makeCounts(sites));
  assert.doesNotMatch(textReport(profile, 'summary'), /host_/);
  assert.match(textReport(profile, 'summary'), /Not listed: each site's count/);
  assert.equal(textReport(profile, 'all').match(/host_\d+\+0x/g).length, 30);
});

test('groups, histograms and stacks add up over sites, with the unreadable and the untallied in view', () => {
  const bucket = (low, high) => ({ low: String(low), high: String(high) });
  const stack = [{ name: 'put', module: null, offset: null, file: 'net/sock.h', line: 40 }];
  const tallies = [
    tally(0, 4, { values: ['1'], bucket: bucket(16, 31), stack }),
    tally(0, 1, { values: [null] }),
    tally(1, 3, { values: ['1'], bucket: bucket(2, 3), stack }),
    tally(1, 2, { values: ['0'], bucket: bucket(-7, -4) }),
  ];
  const untallied = new Map([['vmlinux:1', 6]]);
  const profile = makeProfile([inlined({ hits: 5 }), inlined({ hits: 11 })], {
    observations: observations({ by: ['flags'], hist: 'len', stacks: true, tallies, untallied }),
  });
  const [entry] = profile.functions;
  assert.deepEqual(
    entry.groups.map(({ key, hits }) => [key.flags, hits]),
    [
      ['1', 7],
      ['0', 2],
      [null, 1],
    ],
  );
  assert.deepEqual(
    entry.histogram.map(({ low, hits }) => [low, hits]),
    [
      ['-7', 2],
      ['2', 3],
      ['16', 4],
      [null, 1],
    ],
  );
  assert.deepEqual(entry.stacks, [
    { frames: stack, hits: 7 },
    { frames: null, hits: 3 },
  ]);
  const text = textReport(profile, 'summary');
  assert.match(text, /1 +6\.3% {2}\(unavailable\)/);
  assert.match(text, /2\.\.3 {2}3 {2}#+\n +4\.\.7 {2}0\n +8\.\.15 {2}0\n +16\.\.31 {2}4 {2}#{40}\n/);
  assert.match(text, /6 hits \(not tallied: map full\)/);
});

test('groups that were read after the counters do not outgrow their function', () => {
  const fields = { by: ['flags'], where: 'flags', tallies: [tally(0, 12, { values: ['1'] })] };
  const [entry] = makeProfile([inlined({ hits: 10 })], { observations: observations(fields) }).functions;
  assert.deepEqual([entry.hits, entry.verdicts.matched, entry.sites[0].probes[0].hits], [12, 12, 12]);
});

test('the intervals of a run add up to the run', () => {
  const sites = makeSites(NESTED_SPECS);
  const selection = makeSelection(sites);
  const gains = fc.array(fc.array(fc.nat(50), { minLength: sites.length, maxLength: sites.length }), { minLength: 1 });
  const property = fc.property(gains, (steps) => {
    const readings = steps.map((_, last) => {
      const hitsOf = (site) => steps.slice(0, last + 1).reduce((sum, step) => sum + step[sites.indexOf(site)], 0);
      const tallies = hitsOf(sites[0]) > 0 ? [tally(0, hitsOf(sites[0]), { values: ['1'] })] : [];
      const fields = { duration: last + 1, observations: observations({ by: ['flags'], tallies }) };
      return buildProfile(selection, makeCounts(sites, fields, hitsOf));
    });
    const intervals = readings.map((now, index) => (index === 0 ? now : profileSince(now, readings[index - 1])));
    assert.deepEqual(
      intervals.map((interval) => interval.functions[0].hits),
      steps.map(([gain]) => gain),
    );
    assert.deepEqual(intervals.reduce(joinIntervals), readings.at(-1));
  });
  fc.assert(property, { seed: 5, numRuns: 50 });
});

test('rounding never makes a part look like none or all', () => {
  assert.deepEqual([percentText(1, 1e6), percentText(999_999, 1e6), percentText(0, 0)], ['<0.1%', '>99.9%', '-']);
  assert.deepEqual([0.001, 0.25, 999.7, 12_345, 4.5e9].map(roundedText), ['<0.01', '0.25', '1k', '12.3k', '4.5G']);
  assert.deepEqual([0.25, 12.34, 125, 3725].map(secondsText), ['0.25s', '12.3s', '2m05s', '1h02m05s']);
});

test('every form of location has a spelling', () => {
  const steps = [
    { op: 'register', register: 3 },
    { op: 'constant', value: 8n },
    { op: 'add' },
    { op: 'load', size: 4 },
  ];
  const spellings = [
    [{ kind: 'pair', low: 0, high: 1 }, 'rdx:rax'],
    [{ kind: 'offset', register: 3, offset: 16n }, 'rbx+16'],
    [{ kind: 'memory', register: 6, offset: -8n }, '[rbp-8]'],
    [{ kind: 'constant', value: -1n }, '=-1'],
    [{ kind: 'address', offset: 0x20n }, '&0xffffffff81000020'],
    [{ kind: 'expression', steps: [...steps, { op: 'constant', value: 255n }, { op: 'and' }] }, '(u32[rbx + 8] & 255)'],
  ];
  const image = { architecture: 'x86-64', linkBase: 0xffffffff81000000n };
  for (const [location, text] of spellings) assert.equal(locationText(location, image), text);
});

test('only a site that lost hits accounts for them', () => {
  const accuracyBeside = (code) => {
    const specs = [inlined({ hits: 1 }), [sourceFunction('hot'), [], { hits: 9, gaps: [note(code)] }]];
    return makeProfile(specs, { lostHits: 2 }).functions[0].accuracy;
  };
  assert.deepEqual(['lost-hits', 'cut-short'].map(accuracyBeside), ['exact', 'lower-bound']);
});

test('intervals add up to the run although a count with a negative weight stepped back', () => {
  const probes = [1, -1].map((weight, index) => ({ section: '.text', address: BigInt(index), weight }));
  const sites = makeSites([inlined({ probes })]);
  const reading = (duration, ...executions) =>
    buildProfile(
      makeSelection(sites),
      makeCounts(sites, { duration }, (_, index) => executions[index]),
    );
  const [first, second, third] = [reading(1, 11, 0), reading(2, 11, 1), reading(3, 16, 1)];
  const sum = [first, profileSince(second, first), profileSince(third, second)].reduce(joinIntervals);
  assert.equal(sum.functions[0].hits, 15);
});
