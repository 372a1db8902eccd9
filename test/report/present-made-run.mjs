// A program that presents a made run of `receive`, as attach presents a real one:
//   present-made-run.mjs [output flags] [-i SECONDS] [--events] [-T] [--steps N]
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
  const presenter = new Presenter(flags, {
    interval,
    events: flags.events ?? false,
    hasCommand: false,
    timeOfDay: flags.T,
  });
  const events = { delivered: 0, lost: 3, skipped: 0 };
  const selection = makeSelection(makeSites(NESTED_SPECS).slice(0, 1));
  let end;
  const ended = new Promise((resolve, reject) => {
    end = resolve;
    process.on('SIGUSR1', () => reject(new InlinetraceError('kernel', 'The made run has failed.')));
  });
  process.on('SIGUSR2', () => {
    throw new Error('a made bug');
  });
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
  const run = steppedRun(selection, flags.events ? { observations: observations({ events }) } : {}, {
    ended,
    onEvents,
  });
  const read = run.read.bind(run);
  let isOver = false;
  let readings = 0;
  run.read = () => {
    const now = read();
    // The presenter's first reading only says what is counted.
    if (readings++ > 0 && !isOver && run.advance() >= Number(flags.steps) - 1) {
      isOver = true;
      end();
    }
    return now;
  };
  run.hold();
  await presenter.present(run).finally(() => Promise.allSettled([run.stop(), run.complete()]));
  process.send?.('presented', () => process.disconnect());
}

const program = new Command('inlinetrace')
  .option('-i <seconds>')
  .option('--events')
  .option('-T')
  .option('--steps <count>');
await runProgram(addOutputFlags(program).action(present));
