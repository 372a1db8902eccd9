// Traces programs from inside the guest, in-process, with the calls that `inlinetrace attach` makes.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, copyFileSync, mkdtempSync, openSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { choose as chooseSites } from '../../dist/src/run/choose.js';
import { LaunchedCommand } from '../../dist/src/trace/launcher.js';
import { Observer } from '../../dist/src/trace/observe/observer.js';
import { Session } from '../../dist/src/trace/session.js';

let undo = [];

/** Ends whatever the last case started. */
export async function tidy() {
  const steps = undo.reverse();
  undo = [];
  for (const step of steps) await step();
}

export async function until(isSo) {
  for (const deadline = Date.now() + 60_000; !isSo(); await sleep(50))
    assert.ok(Date.now() < deadline, `never: ${isSo}`);
}

/** A copy of `steps` and its library that a case may replace or damage. */
export function copyOf(steps) {
  const folder = mkdtempSync('/tmp/steps-');
  for (const name of ['steps', 'libscale.so.1']) copyFileSync(join(dirname(steps), name), join(folder, name));
  return join(folder, 'steps');
}

/** A running `steps serve`. `ask` has it do some rounds, and gives its answer. */
export async function server([program, ...args]) {
  const child = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  undo.push(() => child.kill('SIGKILL'));
  assert.equal((await lines.next()).value, 'total 0');
  return {
    pid: child.pid,
    async ask(rounds) {
      child.stdin.write(`${rounds}\n`);
      return (await lines.next()).value;
    },
    async quit() {
      child.stdin.end();
      assert.deepEqual(await exited, [0, null]);
    },
  };
}

export function choose(patterns, { binary, btf, pid, command }) {
  return chooseSites({ patterns, binary, btf, pid }, { live: true, command });
}

/** Gives a started `session`, and `stop`, which gives the result with its functions `named`. */
export async function begin({ selection, images }, { pid, command, observe, filters } = {}) {
  const observer = observe && new Observer(observe, selection, images);
  const session = await Session.open(selection, { filters: { pid, ...filters }, command, observer, maxOverhead: 100 });
  undo.push(() => session.close());
  session.start();
  return {
    session,
    async stop() {
      const profile = await session.stop();
      await session.close();
      return { ...profile, named: Object.fromEntries(profile.functions.map((each) => [each.name, each])) };
    },
  };
}

export async function traceProcess(patterns, options) {
  return begin(await choose(patterns, options), options);
}

/** The result also has the command's `output` and `status`. */
export async function traceCommand(patterns, words, options = {}) {
  const chosen = options.chosen ?? (await choose(patterns, { ...options, command: words }));
  const path = join(mkdtempSync('/tmp/output-'), 'stdout');
  const stdout = openSync(path, 'w');
  const command = await LaunchedCommand.start(words, stdout);
  closeSync(stdout);
  undo.push(() => command.terminate());
  const run = await begin(chosen, { ...options, command });
  await options.meanwhile?.();
  command.release();
  const status = await command.exited;
  return { ...(await run.stop()), status, output: readFileSync(path, 'utf8') };
}

export function hitsOf({ functions }) {
  return Object.fromEntries(functions.map(({ name, hits }) => [name, hits]));
}

/** Hits by the values of `--by`, joined with commas. */
export function groupsOf({ groups }) {
  return Object.fromEntries(groups.map(({ key, hits }) => [Object.values(key).join(), hits]));
}

export function noteCodes({ notes }) {
  return notes.map(({ code }) => code);
}
