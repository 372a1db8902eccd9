// From a run's readings to counters, over made results. test/vm/serve.vm.mjs has real ones.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { joinIntervals, profileSince } from '../../dist/src/counts/periods.js';
import { SeriesFeed } from '../../dist/src/serve/feed.js';
import { renderMetrics } from '../../dist/src/serve/metrics.js';
import { SeriesBook } from '../../dist/src/serve/series.js';
import {
  HOSTILE_NAMES,
  hostileProfile,
  makeProfile,
  note,
  observations,
  RECEIVE,
  sourceFunction,
  tally,
} from '../report/made-run.mjs';
import { Scrape } from '../support/serve.mjs';

const SEED = Number(process.env.SEED ?? 17);
const BY_TASK = [['task', 'comm']];
const newFeed = (config) =>
  new SeriesFeed(new SeriesBook({ name: 'p', request: {}, labels: [], maxSeries: 3, ...config }));
const readingOf = (duration, site, fields) => makeProfile([[RECEIVE, [], site]], { duration, ...fields });

async function scrapeOf(feed, now = 0) {
  const probe = { config: feed.book.config, feed, isUp: true, health: () => feed.health(now) };
  return new Scrape(await renderMetrics([probe], { count: 0, succeeded: true }));
}

function grouped(duration, groups, untallied = 0) {
  const tallies = [...groups].map(([name, hits]) => tally(0, hits, { values: [name] }));
  const observed = observations({ by: ['comm'], tallies, untallied: new Map([['vmlinux:0', untallied]]) });
  return readingOf(
    duration,
    { hits: tallies.reduce((sum, { hits }) => sum + hits, untallied) },
    { observations: observed },
  );
}

test(`the series add up to the hits and never fall, whatever is forgotten or reloaded (SEED=${SEED})`, async () => {
  const step = fc.tuple(fc.constantFrom('hit', 'hit', 'forget', 'scrape', 'reload'), fc.constantFrom(...'abcdef'));
  const property = fc.asyncProperty(fc.array(step, { size: 'medium' }), async (steps) => {
    let feed = newFeed({ labels: BY_TASK });
    let [groups, untallied, now] = [new Map(), 0, 0];
    const [truth, seen] = [new Map(), new Map()];
    for (const [action, name] of [...steps, ['scrape']]) {
      if (action === 'hit') {
        for (const counts of [groups, truth]) counts.set(name, (counts.get(name) ?? 0) + 1);
      } else if (action === 'forget') {
        untallied += groups.get(name) ?? 0;
        groups.delete(name);
      } else {
        feed.take(grouped(++now, groups, untallied), now);
        const scrape = await scrapeOf(feed);
        scrape.assertNoneFell(seen);
        assert.equal(
          scrape.hits(),
          [...truth.values()].reduce((sum, hits) => sum + hits, 0),
        );
        assert.ok(scrape.matching('inlinetrace_hits_total').length <= 4);
        for (const [task, hits] of truth) assert.ok((scrape.hits({ task }) ?? 0) <= hits);
        if (action === 'reload') [feed, groups, untallied] = [new SeriesFeed(feed.book), new Map(), 0];
      }
    }
  });
  await fc.assert(property, { seed: SEED, numRuns: 40 });
});

test('a count that steps back is held, and is not counted twice', async () => {
  const feed = newFeed();
  const shown = [];
  for (const [now, hits] of [5, 4, 5, 6].entries()) {
    feed.take(readingOf(now, { hits }), now);
    shown.push((await scrapeOf(feed)).hits());
  }
  assert.deepEqual(shown, [5, 5, 5, 6]);
});

test('under forgetAfter an idle series gives up its place', async () => {
  const feed = newFeed({ labels: BY_TASK, maxSeries: 1, forgetAfter: 10 });
  feed.take(grouped(1, [['old', 2]]), 1);
  feed.take(grouped(20, [['old', 2]]), 20);
  feed.take(grouped(21, Object.entries({ old: 2, young: 3 })), 21);
  const scrape = await scrapeOf(feed);
  assert.deepEqual([scrape.hits({ task: 'old' }), scrape.hits({ task: 'young' }), scrape.hits()], [undefined, 3, 3]);
});

test('a gap is in the periods that it touches, in their sum, and in the health for a minute', async () => {
  const cut = note('cut-short');
  const gaps = [[], [cut], [cut], [{ ...cut, endedAt: 2.5 }], [{ ...cut, endedAt: 2.5 }]];
  const readings = gaps.map((each, index) => readingOf(index, { hits: index, gaps: each }));
  const periods = readings.slice(1).map((later, index) => profileSince(later, readings[index]));
  const accuracyOf = ({ functions }) => functions[0].accuracy;
  assert.deepEqual(periods.map(accuracyOf), ['lower-bound', 'lower-bound', 'lower-bound', 'exact']);
  assert.deepEqual(periods.reduce(joinIntervals).functions[0].sites[0].gaps, gaps.at(-1));

  const feed = newFeed();
  for (const [now, reading] of readings.entries()) feed.take(reading, now);
  const exactAt = async (now) => (await scrapeOf(feed, now)).sum('inlinetrace_accuracy', { accuracy: 'exact' });
  assert.deepEqual([await exactAt(30), await exactAt(70)], [0, 1]);
});

test('hits that are lost at no known site mark only their own period', () => {
  const [start, lossy, quiet] = [0, 2, 2].map((lostHits, index) => readingOf(index, { hits: 1 }, { lostHits }));
  const accuracies = [profileSince(lossy, start), profileSince(quiet, lossy)].map(
    ({ functions }) => functions[0].accuracy,
  );
  assert.deepEqual(accuracies, ['lower-bound', 'exact']);
});

test('namesakes are kept apart, a refused function has no count, and names stay inside their labels', async () => {
  const feed = newFeed();
  const namesakes = ['a.c', 'b.c'].map((file, index) => [sourceFunction('probe', file, 1), [], { hits: index + 1 }]);
  feed.take(makeProfile([...namesakes, [RECEIVE, [], { refused: note('notrace') }]]), 0);
  const scrape = await scrapeOf(feed);
  assert.deepEqual([scrape.hits({ function: 'probe@b.c:1' }), scrape.hits({ function: 'receive' })], [2, undefined]);
  assert.equal(scrape.sum('inlinetrace_refused_sites', { function: 'receive' }), 1);

  const hostile = newFeed({ labels: BY_TASK, maxSeries: 100 });
  hostile.take(hostileProfile(), 0);
  const { text } = await scrapeOf(hostile);
  for (const line of text.split('\n')) assert.match(line, /^(# .*|\w+(\{(\w+="([^"\\]|\\.)*",?)+\})? \S+|)$/);
  assert.equal(new Scrape(text).hits(), (HOSTILE_NAMES.length * (HOSTILE_NAMES.length + 1)) / 2);
});
