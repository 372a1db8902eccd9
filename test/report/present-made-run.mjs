// A program that presents a made run of `receive`, as attach presents a real one:
//   present-made-run.mjs [output flags] [-i SECONDS] [--events] [--steps N]
// Each reading of the counts is one step, and so is each batch of events.
// SIGUSR1 makes the run fail, and SIGUSR2 throws as a bug would.

import { Command } from 'commander';
import { addOutputFlags } from '../../dist/cli/shared/output-flags.js';
import { Presenter } from '../../dist/cli/shared/present.js';
import { runProgram } from '../../dist/cli/shared/program.js';
import { InlinetraceError } from '../../dist/src/base/error.js';
import { HOSTILE_NAMES, makeSelection, makeSites, NESTED_SPECS, observations, steppedRun } from './made-run.mjs';

function hostileEvents(time) {
  return HOSTILE_NAMES.map((comm) => {
    const args = [{ name: 'flags', type: 'int', value: null }];
    return { time, cpu: 1, pid: 42, tid: 43, comm, siteKey: 'vmlinux:0', args, stack: null };
  });
}

async function present(flags) {
  const interval = flags.i === undefined ? null : Number(flags.i);
  const presenter = new Presenter(flags, { interval, events: flags.events ?? false, hasCommand: false });
  const events = { delivered: 0, lost: 3, skipped: 0 };
  const selection = makeSelection(makeSites(NESTED_SPECS).slice(0, 1));
  const stepped = steppedRun(selection, flags.events ? { observations: observations({ events }) } : {});
  const keepAlive = setInterval(() => {}, 1000);
  let end;
  const ended = new Promise((resolve, reject) => {
    end = resolve;
    process.on('SIGUSR1', () => reject(new InlinetraceError('kernel', 'The made run has failed.')));
  });
  process.on('SIGUSR2', () => {
    throw new Error('a made bug');
  });
  const counts = () => {
    const now = stepped.counts();
    if (stepped.advance() >= Number(flags.steps) - 1) end();
    return now;
  };
  const onEvents = (listener) => {
    if (!flags.events) return;
    const deliver = (remaining) => {
      listener(hostileEvents(0.5));
      events.delivered += HOSTILE_NAMES.length;
      if (remaining > 1) setImmediate(deliver, remaining - 1);
      else if (flags.steps !== undefined) end();
    };
    setImmediate(deliver, Number(flags.steps ?? 1));
  };
  await presenter.present({ ...stepped, ended, counts, onEvents }).finally(() => clearInterval(keepAlive));
  process.send?.('presented', () => process.disconnect());
}

const program = new Command('inlinetrace').option('-i <seconds>').option('--events').option('--steps <count>');
await runProgram(addOutputFlags(program).action(present));
