// Counting one moderately hot inlined function of SQLite, beside callgrind and the untraced run, all in the VM.
// Ours is the whole command, from the start of Node to the report, with the metadata in the cache.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { PROGRAMS } from '../accuracy/programs.mjs';
import {
  fixture,
  guest,
  medians,
  PROJECT_ROOT,
  printFigures,
  runInlinetrace,
  runTool,
  seconds,
  temporaryDirectory,
} from '../support/index.mjs';
import { sqlitePredictions } from '../support/programs.mjs';

const ROUNDS = Number(process.env.ROUNDS ?? 10);
/** Calls in one round. The hot function shows what a hit costs. */
const MODERATE_CALLS = 5000;
const HOT_CALLS = 40_000;

const env = { XDG_CACHE_HOME: temporaryDirectory('cache') };
const { folder, functions } = sqlitePredictions();
const binary = join(temporaryDirectory('sqlite'), 'sqlite');
const sources = [fixture('programs/rounds.c'), join(PROJECT_ROOT, 'test/accuracy/workloads/sqlite.c')];
runTool(
  'gcc',
  [...PROGRAMS.sqlite.flags, ...sources, join(folder, 'sqlite3.o'), '-lm', '-Wl,--wrap=main', '-o', binary],
  {
    cwd: join(folder, '../sources'),
  },
);
const nearest = (calls) =>
  functions
    .filter(({ hits, traps }) => hits === traps)
    .toSorted((left, right) => Math.abs(left.hits - calls) - Math.abs(right.hits - calls))[0];
const [moderate, hot] = [nearest(MODERATE_CALLS), nearest(HOT_CALLS)];
assert.equal(runInlinetrace(['list', '-x', binary, moderate.pattern], { env }).status, 0);

const vm = await guest({ fresh: true, kernel: process.env.KERNEL ?? '6.12' });
const command = [binary, String(ROUNDS)];
const timed = (words) => seconds(() => vm.check(words, { env, timeoutSeconds: 3600 }));
const counting = (chosen) => () =>
  seconds(async () => {
    const words = ['inlinetrace', 'attach', '--json', '--no-inside', '-x', binary, chosen.pattern, '--', ...command];
    [{ hits: chosen.counted }] = JSON.parse(await vm.check(words, { env, timeoutSeconds: 3600 })).functions;
    // Only the first round sets SQLite up.
    assert.ok(Math.abs(chosen.counted / (chosen.hits * ROUNDS) - 1) < 0.05);
  });

// The guest reads each file from the host once.
await vm.check(['inlinetrace', 'attach', '-x', binary, moderate.pattern, '--', binary, '0'], { env });
await vm.check(['valgrind', '--tool=callgrind', '--callgrind-out-file=/tmp/callgrind', 'true']);
const times = await medians(
  {
    untraced: () => timed(command),
    moderate: counting(moderate),
    hot: counting(hot),
    callgrind: () => timed(['valgrind', '--tool=callgrind', '--callgrind-out-file=/tmp/callgrind', ...command]),
  },
  { runs: Number(process.env.RUNS ?? 3), warmUps: 0 },
);
await vm.close();

const perHit = (times.hot - times.moderate) / (hot.counted - moderate.counted);
const fixedCost = times.moderate - times.untraced - moderate.counted * perHit;
/** In calls for each second of the untraced run. */
const rateAt = (share) => (share * times.callgrind - times.untraced - fixedCost) / perHit / times.untraced;
const name = `count ${moderate.name} (${moderate.counted} calls)`;
printFigures([
  { name, ours: times.moderate, unit: 's', peer: times.callgrind, peerName: 'callgrind', target: 0.25 },
  { name, ours: times.moderate, unit: 's', peer: times.untraced, peerName: 'untraced' },
  { name: 'its rate, untraced', ours: moderate.counted / times.untraced, unit: 'calls/s' },
  { name: `cost of a hit (${hot.name})`, ours: perHit * 1e6, unit: 'µs' },
  { name: 'start and finish', ours: fixedCost, unit: 's' },
  { name: "rate at which it takes 0.25× callgrind's time", ours: rateAt(0.25), unit: 'calls/s' },
  { name: 'rate at which callgrind is as quick', ours: rateAt(1), unit: 'calls/s' },
]);
