// User-space programs on real kernels: with uprobe-multi, and one probe at a time.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { CASES, READING_CASES } from '../programs/guest-cases.mjs';
import { assertNothingLeft } from '../support/attach.mjs';
import { assertRefusedFor, lacks } from '../support/features.mjs';
import { guest, needPackages, PROJECT_ROOT, runInlinetrace, temporaryDirectory } from '../support/index.mjs';
import { ledgerProgram, sqlitePredictions, stepsProgram, withDebugLink, workersProgram } from '../support/programs.mjs';
import { openTerminal, PROMPT } from '../support/tmux.mjs';

/** Without uprobe-multi, removing a probe takes the kernel tens of milliseconds. */
const sqliteProbes = (series) => (lacks('many uprobes', series) ? 150 : 500);
const SQLITE_TRAPS = 50_000;

needPackages(['libc6-dbg', 'util-linux']);
const env = { XDG_CACHE_HOME: temporaryDirectory('cache') };
const programs = {
  steps: stepsProgram(),
  rebuilt: stepsProgram(['-DBIAS=2']),
  shifted: stepsProgram(['-O1']),
  fixed: stepsProgram(['-no-pie', '-fno-pie']),
  stripped: withDebugLink(stepsProgram(['-static'])),
  contained: withDebugLink(stepsProgram(['-DBIAS=3'])),
  workers: workersProgram(),
  clangWorkers: workersProgram('clang++'),
  ledger: ledgerProgram(),
};
const sqlite = sqlitePredictions();

// Metadata is made here, where that is quick. The container's has to be made in the guest.
const { steps, fixed, stripped, workers, clangWorkers, ledger } = programs;
for (const [binary, ...patterns] of [
  [steps, 'main', 'libscale:clamp', 'libc:tcache_put'],
  ...[fixed, stripped, workers, clangWorkers].map((binary) => [binary, 'main']),
  [ledger, 'ledger::main'],
  [sqlite.binary, 'sqlite3_open'],
]) {
  const { stderr, status } = runInlinetrace(['list', '-x', binary, ...patterns], { env });
  assert.equal(status, 0, stderr);
}

/** The functions that cost the fewest probes, then the fewest traps, as far as the budgets go. */
function affordable(probeBudget) {
  let [probes, traps] = [0, 0];
  return sqlite.functions
    .toSorted((left, right) => left.probes - right.probes || left.traps - right.traps)
    .filter((each) => {
      if (each.traps > SQLITE_TRAPS / 25 || traps + each.traps > SQLITE_TRAPS || probes + each.probes > probeBudget)
        return false;
      probes += each.probes;
      traps += each.traps;
      return true;
    });
}

after(async () => {
  await assertNothingLeft(await guest());
});

test('programs', async (context) => {
  const vm = await guest();
  // Those of uprobe-multi and of perf events. Without cookies there are no links at all.
  const links = lacks('many uprobes', vm.kernel.series) ? [0, lacks('sampling', vm.kernel.series) ? 0 : 9] : [2, 0];
  const command = ['node', join(PROJECT_ROOT, 'test/programs/guest-cases.mjs'), JSON.stringify({ ...programs, links })];
  const { stdout, stderr, status } = await vm.run(command, { env, timeoutSeconds: 600 });
  if (process.env.VERBOSE) console.log(stderr);
  assert.equal(status, 0, stderr);
  const outcomes = JSON.parse(stdout);
  for (const name of Object.keys(CASES)) {
    if (name in READING_CASES && lacks('arguments', vm.kernel.series))
      await context.test(`refused for lack of arguments: ${name}`, () =>
        assertRefusedFor('arguments', outcomes[name], vm.kernel.series),
      );
    else await context.test(name, () => assert.equal(outcomes[name], null));
  }
});

test('SQLite gives the hits that the accuracy benchmark predicts, and its own output', async (context) => {
  const vm = await guest();
  const chosen = affordable(sqliteProbes(vm.kernel.series));
  assert.ok(chosen.length >= 100, `only ${chosen.length} functions`);
  const patterns = chosen.map(({ pattern }) => pattern);
  const command = ['inlinetrace', 'attach', '--json', '-x', sqlite.binary, ...patterns, '--', sqlite.binary];
  const { stdout, stderr, status } = await vm.run(command, { env, timeoutSeconds: 600 });
  assert.equal(status, 0, stderr);
  // With JSON on stdout, the command's output goes to stderr.
  assert.equal(stderr, sqlite.output);
  const byName = (functions) => Object.fromEntries(functions.map(({ name, hits }) => [name, hits]));
  assert.deepEqual(byName(JSON.parse(stdout).functions), byName(chosen));
  context.diagnostic(`${chosen.length} of ${sqlite.functions.length} inlined functions`);
});

test('the TUI counts a running process, and attaches the calls inlined into a row', async (context) => {
  const vm = await guest();
  const fifo = `${(await vm.check(['mktemp', '-d'])).trim()}/rounds`;
  const traced = await vm.start(`mkfifo ${fifo} && exec ${steps} serve <> ${fifo}`);
  const terminal = await openTerminal({ vm });
  context.after(() => Promise.all([terminal.close(), traced.kill('KILL')]));
  await traced.waitForOutput(/total 0/);
  const attach = ['inlinetrace', 'attach', 'steps:visit', '--no-inside', '-p', String(traced.pid)];
  await terminal.run(['env', `XDG_CACHE_HOME=${env.XDG_CACHE_HOME}`, ...attach]);
  await terminal.waitFor(/^ +0 .* visit/m);
  await terminal.keys('i');
  await terminal.waitFor(/^ +0 .* step since/m);
  await vm.check(`echo 41 > ${fifo}`);
  await terminal.waitFor(/^ +41 .* visit[\s\S]*^ +123 .* step since/m);
  await terminal.keys('q');
  await terminal.waitFor(PROMPT);
});
