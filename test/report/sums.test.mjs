// A saved result must add up, and every result that a run can write does.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import fc from 'fast-check';
import { joinIntervals, profileSince } from '../../dist/src/counts/periods.js';
import { jsonDocument } from '../../dist/src/report/json.js';
import { parseSavedResult } from '../../dist/src/report/saved.js';
import { fixture } from '../support/index.mjs';
import { buildProfile, makeCounts, makeSelection, makeSites, observations, PUT, tally } from './made-run.mjs';

const open = (json) => parseSavedResult(Buffer.from(json), 'run.json');
const released = readFileSync(fixture('report/schema-1-linux-6.12.json'), 'utf8');

function edited(change) {
  const value = JSON.parse(released);
  const entry = value.functions.find(({ name }) => name === 'vfs_fsync');
  change(
    entry,
    entry.sites.find(({ hits }) => hits > 0),
  );
  return JSON.stringify(value);
}

test('a result whose parts do not add up is refused, with the place', () => {
  const trim = (entry) => entry.sites.map((site) => delete site.tallies);
  const everywhere = (entry, site) => [
    entry.groups[0],
    entry.groups[0].histogram[0],
    entry.histogram[0],
    entry.stacks[0],
    site.tallies[0],
  ];
  for (const [change, message] of [
    [(entry) => entry.groups[0].hits++, /groups\[0\]\.hits is 101, but the sites' tallies for it add up to 100/],
    [(entry) => entry.groups.pop(), /groups lacks datasync=0/],
    [(entry) => entry.groups.push(entry.groups[0]), /groups\[1\]\.hits is 100, .* add up to 0/],
    [(entry) => entry.groups[0].histogram[0].hits--, /groups\[0\]\.histogram\[0\]\.hits is/],
    [(entry) => entry.histogram[0].hits--, /\]\.histogram\[0\]\.hits is/],
    [(entry) => entry.stacks[0].hits++, /stacks\[0\]\.hits is/],
    [(entry) => entry.untallied++, /untallied is 1, but its sites add up to 0/],
    [(entry) => entry.verdicts.matched++, /verdicts\.matched is 101/],
    [(entry) => entry.verdicts.rejected++, /verdicts\.rejected is/],
    [(_, site) => site.verdicts.matched--, /sites\[\d+\]\.verdicts\.matched is 99/],
    [(_, site) => site.probes[0].hits++, /sites\[\d+\]\.hits is 100, but its probes add up to 101/],
    [(_, site) => site.probes[0].weight++, /its probes add up to 200/],
    [(entry, site) => everywhere(entry, site).map((part) => part.hits--), /its tallies add up to 99/],
    [(entry) => trim(entry) && entry.groups[0].hits++, /hits is 100, but its groups add up to 101/],
  ])
    assert.throws(() => open(edited(change)), { name: 'InlinetraceError', message });
  assert.ok(open(edited(trim)));
});

test('readings that caught hits halfway open, and so do their intervals and the sum of those', () => {
  // Between two readings: the executions of each probe, and how far the tallies are behind or ahead of the counters.
  const reading = fc.record({
    runs: fc.array(fc.nat(9000), { minLength: 2, maxLength: 2 }),
    skew: fc.integer({ min: -8, max: 9000 }),
  });
  const weights = fc.constantFrom([1], [2], [1, 1], [1, 3]);
  const property = fc.property(weights, fc.array(reading, { minLength: 1, maxLength: 4 }), (plan, readings) => {
    const [made] = makeSites([[PUT, [], {}]]);
    const sites = [{ ...made, probes: plan.map((weight) => ({ ...made.probes[0], weight })) }];
    const executions = plan.map(() => 0);
    const profiles = readings.map(({ runs, skew }, index) => {
      const isLast = index === readings.length - 1;
      for (const at of plan.keys()) executions[at] += runs[at] + 8;
      const counters = [...executions];
      const ahead = isLast ? 0 : skew;
      executions[0] += Math.max(0, ahead);
      const tallied = plan.reduce((sum, weight, at) => sum + weight * counters[at], ahead * plan[0]);
      const fields = {
        duration: index + 1,
        phases: isLast ? { attach: 1, disarm: 1 } : { attach: 1 },
        observations: observations({ by: ['k'], tallies: [tally(0, tallied, { values: ['1'] })] }),
      };
      return buildProfile(
        makeSelection(sites),
        makeCounts(sites, fields, (_, at) => counters[at]),
      );
    });
    const intervals = profiles.map((profile, index) =>
      index === 0 ? profile : profileSince(profile, profiles[index - 1]),
    );
    for (const profile of [...profiles, ...intervals, intervals.reduce(joinIntervals)])
      assert.ok(open(jsonDocument(profile)));
  });
  fc.assert(property, { seed: 11, numRuns: 200 });
});
