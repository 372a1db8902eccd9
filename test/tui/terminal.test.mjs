// The real TUI in a real terminal, on saved results and on a made run.

import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { printable } from '../../dist/src/base/text.js';
import { tryReadText } from '../../dist/src/host/files.js';
import {
  HOSTILE_NAMES,
  hostileProfile,
  makeProfile,
  nestedProfile,
  saved,
  sourceFunction,
} from '../report/made-run.mjs';
import { INLINETRACE, quote, runInlinetrace, temporaryDirectory } from '../support/index.mjs';
import { openTerminal } from '../support/tmux.mjs';

const PRESENT = fileURLToPath(new URL('../report/present-made-run.mjs', import.meta.url));
const NESTED = saved(nestedProfile());
const report = (...words) => [process.execPath, INLINETRACE, 'report', ...words];

/** Starts a command so that its pid, its stderr, its status and the terminal's modes can be checked afterwards. */
async function start(context, words, { environment = [], ...size } = {}) {
  const cwd = temporaryDirectory('tui');
  const terminal = await openTerminal({ cwd, ...size });
  context.after(() => terminal.close());
  const command = ['env', ...environment, ...words].map(quote).join(' ');
  writeFileSync(join(cwd, 'run'), `echo $$ > pid; exec ${command} 2> errors`);
  await terminal.run('stty -g > before; sh run; status=$?; stty -g > after; echo status=$status');
  const read = (name) => readFileSync(join(cwd, name), 'utf8');
  return Object.assign(terminal, {
    cwd,
    signal: (name) => process.kill(Number(read('pid')), name),
    /** Waits for the end, checks that the terminal is as it was, and gives what is left on it. */
    async ended(status = 0, errors = /^$/) {
      const screen = await terminal.waitFor(/status=\d+/);
      assert.match(read('errors'), errors);
      assert.match(screen, new RegExp(`status=${status}\\n`));
      assert.equal(read('after'), read('before'));
      assert.equal(await terminal.state('#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{keypad_flag}'), '0 1 0 0');
      return terminal.history();
    },
  });
}

test('keys open a row, show its site and its source, and q leaves that view behind', async (context) => {
  const source = temporaryDirectory('source');
  mkdirSync(join(source, 'net'));
  writeFileSync(join(source, 'net/input.c'), `${'\n'.repeat(119)}\tput(skb, 0);\n`);
  const terminal = await start(context, report(NESTED, '--source', source));
  const first = await terminal.waitFor(/\? help/);
  assert.match(first, /Linux 6\.12\.0-test {2}10\.0s.*\n6 sites attached {2}2 refused {2}0 lost {2}overhead ~0\.25%/);
  for (const row of [
    /~1,800 .* hash/,
    /≥750 .* 3\/4 +100% +▸ put/,
    / refused .* early/,
    / 0 .* drop/,
    /no sites .* gone/,
  ]) {
    assert.match(first, row);
  }
  await terminal.keys('Down', 'j', 'j', 'Enter');
  await terminal.waitFor(/700 .* receive\+0x30[\s\S]*Refused \[jump-label\] at 1 site/);
  await terminal.keys('l', 'd');
  await terminal.waitFor(/int put\(struct sk_buff \*skb, int flags\)[\s\S]*skb: rdi[\s\S]*> +120 +put\(skb, 0\);/);
  await terminal.keys('d', 'Left', 'h', 'S');
  await terminal.waitFor(/↑HITS.*\nno sites/);
  await terminal.keys('/', 'h', 'a', 'Enter');
  await terminal.waitFor((screen) => screen.includes('/ha') && !screen.includes('early'));
  await terminal.keys('Escape');
  await terminal.waitFor(/early/);
  await terminal.keys('?');
  await terminal.waitFor(/attach the calls inlined into the row/);
  await terminal.keys('q', 'q');
  assert.match(await terminal.ended(), /↑HITS.*\nno sites .*\n +1,000 .* receive [\s\S]*Refused \[notrace\]/);
});

test('the wheel and clicks move the cursor, and a resize lays the screen out anew', async (context) => {
  const terminal = await start(context, report(NESTED));
  await terminal.waitFor(/─ receive ─/);
  await terminal.type('\x1b[<65;10;5M\x1b[<65;10;5M\x1b[<64;10;5M');
  await terminal.waitFor(/─ put ─/);
  await terminal.type('\x1b[<0;60;5M\x1b[<0;60;5m');
  await terminal.waitFor(/─ lookup ─/);
  await terminal.resize(200, 50);
  await terminal.waitFor(/│ int lookup\([\s\S]*\? help.*\n$/);
  await terminal.resize(50, 12);
  await terminal.waitFor(/^6 attached {2}2 refused {2}0 lost {2}overhead ~0\.25%[\s\S]*≥750 .* put/m);
  await terminal.keys('C-c');
  await terminal.ended();
});

for (const environment of ['TERM=xterm-256color', 'TERM=screen-256color', 'TERM=linux', 'LANG=C', 'NO_COLOR=1']) {
  test(`it draws and prints no error with ${environment}`, async (context) => {
    const terminal = await start(context, report(NESTED), { environment: [environment] });
    const screen = await terminal.waitFor(/\? help/);
    assert.match(screen, /linux|LANG/.test(environment) ? /^[\n -~]*>=750[\n -~]*$/ : /≥750/);
    assert.equal(/\[(\d+;)*3[0-8][;m]/.test(await terminal.screen('-e')), environment !== 'NO_COLOR=1');
    await terminal.keys('q');
    await terminal.ended();
  });
}

test('a dumb terminal gets the text report', async (context) => {
  const terminal = await start(context, report(NESTED), { environment: ['TERM=dumb'] });
  assert.match(await terminal.ended(), /700 +70\.0% +put +input\.c:120/);
});

test('hostile names are shown and not obeyed, and wide ones keep the columns', async (context) => {
  const terminal = await start(context, report(saved(hostileProfile())), { width: 200, height: 50 });
  const screen = await terminal.waitFor(/\? help/);
  for (const name of HOSTILE_NAMES) assert.ok(screen.includes(`▾ ${printable(name)}`), name);
  await terminal.keys('q');
  assert.ok((await terminal.ended()).includes(printable(HOSTILE_NAMES[0])));
  assert.notEqual(await terminal.state('#{pane_title}'), 'title');

  const wide = await start(context, report(saved(makeProfile([[sourceFunction('関数'.repeat(40)), [], { hits: 1 }]]))));
  assert.match(await wide.waitFor(/\? help/), /▾ (関数)+関?… ?\n +1 .* (関数)+関?…/);
});

test('w saves in the format of the name, and asks before it replaces a file', async (context) => {
  const terminal = await start(context, report(NESTED));
  await terminal.waitFor(/\? help/);
  await terminal.type('w\x15none/out.csv\r');
  await terminal.waitFor(/Cannot write none\/out\.csv/);
  writeFileSync(join(terminal.cwd, 'out.csv'), 'mine');
  await terminal.type('w\x15out.csv\r');
  await terminal.waitFor(/It exists/);
  assert.equal(readFileSync(join(terminal.cwd, 'out.csv'), 'utf8'), 'mine');
  await terminal.keys('Enter');
  await terminal.waitFor(/Saved out\.csv as csv/);
  assert.equal(
    readFileSync(join(terminal.cwd, 'out.csv'), 'utf8'),
    runInlinetrace(['report', NESTED, '-f', 'csv']).stdout,
  );
});

test('a live run attaches and detaches inlined calls, pauses and resets', async (context) => {
  const terminal = await start(context, [process.execPath, PRESENT, '-i', '0.1']);
  await terminal.waitFor(/1 site attached[\s\S]* 1k +▇▇+ /);
  await terminal.keys('i');
  await terminal.waitFor(/5 sites attached {2}2 refused[\s\S]* 900 .* lookup since \d/);
  await terminal.keys('i');
  await terminal.waitFor(/1 site attached[\s\S]*Detached 6 sites/);
  await terminal.keys('r', 'p');
  const paused = await terminal.waitFor(/since reset {2}PAUSED/);
  const seconds = /(\d+)\.0s since reset/.exec(paused)[1];
  assert.match(paused, new RegExp(`^ +${seconds},000 `, 'm'));
  await terminal.keys('q');
  assert.match(await terminal.ended(), /hits in total \(exact\)[\s\S]*from \d+/);
});

test('events show in the pane', async (context) => {
  const terminal = await start(context, [process.execPath, PRESENT, '--events'], { width: 120, height: 30 });
  await terminal.waitFor(/6 events delivered, 3 lost[\s\S]*\{red-fg\}\{bold\}tags\{\/\} +42 receive\(flags=/);
  await terminal.keys('e');
  await terminal.waitFor(/int receive\(/);
});

test('Ctrl-Z gives the terminal back until fg', async (context) => {
  const terminal = await openTerminal();
  context.after(() => terminal.close());
  await terminal.run(report(NESTED));
  await terminal.waitFor(/\? help/);
  await terminal.keys('C-z');
  await terminal.waitFor(/Stopped/);
  assert.equal(await terminal.state('#{alternate_on} #{mouse_any_flag}'), '0 0');
  await terminal.run('fg');
  await terminal.waitFor(/\? help/);
  await terminal.keys('j');
  await terminal.waitFor(/─ lookup ─/);
});

test('it ends when its terminal goes away', async () => {
  const terminal = await openTerminal();
  await terminal.run(['exec', process.execPath, PRESENT]);
  await terminal.waitFor(/\? help/);
  const status = `/proc/${await terminal.state('#{pane_pid}')}/status`;
  await terminal.close();
  const isRunning = () => /^State:\s+[^Z]/m.test(tryReadText(status) ?? '');
  for (let tries = 0; tries < 1200 && isRunning(); tries++) await sleep(50);
  assert.ok(!isRunning());
});

const ENDINGS = [
  ['a signal', 'SIGTERM', 0, /^$/],
  ['a hang-up', 'SIGHUP', 0, /^$/],
  ['an error', 'SIGUSR1', 1, /^inlinetrace: The made run has failed\.\n$/],
  ['a bug', 'SIGUSR2', 1, /^inlinetrace: Internal error: a made bug\. .*\n$/],
];
for (const [cause, signal, status, errors] of ENDINGS) {
  test(`the terminal is restored and the table stays after ${cause}`, async (context) => {
    const terminal = await start(context, [process.execPath, PRESENT]);
    await terminal.waitFor(/\? help/);
    terminal.signal(signal);
    assert.match(await terminal.ended(status, errors), /,000 hits in total \(exact\)/);
  });
}
