// The TUI with 10,000 sites: the time of a frame, and the share of a core that it takes while nobody touches it.
// The real view and terminal adapter run in tmux at 200×50, on a made run in which a third of the sites keep counting.

import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { showLive } from '../../dist/src/tui/app.js';
import { handleInput } from '../../dist/src/tui/controls.js';
import { Feed } from '../../dist/src/tui/feed.js';
import { Terminal } from '../../dist/src/tui/terminal.js';
import { View } from '../../dist/src/tui/view.js';
import { makeSelection, manySites, steppedRun } from '../report/made-run.mjs';
import { median, printFigures, temporaryDirectory } from '../support/index.mjs';
import { openTerminal } from '../support/tmux.mjs';

const SITES = 10_000;
const FRAMES = 60;
const IDLE_SECONDS = 16;

function medianMilliseconds(prepare, work) {
  const times = Array.from({ length: FRAMES }, () => {
    const prepared = prepare();
    const started = performance.now();
    work(prepared);
    return performance.now() - started;
  });
  return median(times);
}

function measureFrames(functionCount) {
  const run = steppedRun(makeSelection(manySites(SITES, functionCount)));
  const feed = new Feed(run);
  const terminal = new Terminal({ onInput() {}, onResize() {}, onHangUp() {} });
  const view = Object.assign(new View(feed.profile(), true, terminal.glyphs, () => null), { size: terminal.size() });
  const press = (key) => handleInput(view, { kind: 'key', key });
  const draw = () => terminal.draw(view.frame());
  terminal.enter();
  // Every site gets a row of its own.
  for (const key of ['b', '+', '+']) press(key);
  const nextCounts = () => run.advance() && run.read();
  const takeIn = (counts) => view.outline.update(feed.profile(counts));
  const intake = medianMilliseconds(nextCounts, takeIn);
  const refresh = medianMilliseconds(() => takeIn(nextCounts()), draw);
  const scroll = medianMilliseconds(() => press('pagedown'), draw);
  terminal.leave();
  return { intake, refresh, scroll };
}

async function measureIdle() {
  const run = steppedRun(makeSelection(manySites(SITES, 100)));
  const read = run.read.bind(run);
  run.read = () => run.advance() && read();
  let percent;
  const ended = (async () => {
    await sleep(5000);
    const before = process.cpuUsage();
    await sleep(IDLE_SECONDS * 1000);
    const { user, system } = process.cpuUsage(before);
    percent = (user + system) / 1e4 / IDLE_SECONDS;
  })();
  await showLive(Object.assign(run, { ended }), { readSource: () => null }, null);
  return percent;
}

if (process.argv[2] === '--in-terminal') {
  // Idle comes first, or it would include collecting the garbage of the other measurements.
  const figures = { idle: await measureIdle(), one: measureFrames(1), many: measureFrames(2000) };
  writeFileSync(process.argv[3], JSON.stringify(figures));
} else {
  const results = join(temporaryDirectory('bench'), 'figures.json');
  const terminal = await openTerminal({ width: 200, height: 50 });
  await terminal.run([process.execPath, fileURLToPath(import.meta.url), '--in-terminal', results]);
  await terminal.waitFor(() => existsSync(results)).finally(() => terminal.close());
  const { one, many, idle } = JSON.parse(readFileSync(results, 'utf8'));
  const frame = (name, ours) => ({ name, ours, unit: 'ms', limit: 10 });
  printFigures([
    frame('TUI frame after a key, 1 function', one.scroll),
    frame('TUI frame after a key, 2,000 functions', many.scroll),
    frame('TUI frame sorted anew, 1 function', one.refresh),
    frame('TUI frame sorted anew, 2,000 functions', many.refresh),
    { name: 'TUI reading new counts, at each refresh', ours: Math.max(one.intake, many.intake), unit: 'ms' },
    { name: 'TUI idle, refreshing every 2 s, of one core', ours: idle, unit: '%', limit: 2 },
  ]);
}
