// A worker thread: it waits for one job, does its share, and posts the result.

import { parentPort } from 'node:worker_threads';
import { InlinetraceError } from '../src/base/error';
import { cancel, encodeModules, type ModulesJob, scanUnits, type UnitsJob } from './jobs';
import type { Reply } from './pool';

parentPort?.once('message', (job: UnitsJob | ModulesJob) => {
  const reply = (message: Reply, transfer: ArrayBuffer[] = []): void => parentPort?.postMessage(message, transfer);
  try {
    if (job.kind === 'modules') reply({ result: encodeModules(job) });
    else {
      const part = scanUnits(job).part();
      reply(
        { result: part },
        part.units.flatMap(({ rows, ranges, flow }) =>
          [rows, ranges?.words ?? [], flow?.bodies ?? []].flat().map(({ buffer }) => buffer as ArrayBuffer),
        ),
      );
    }
  } catch (error) {
    cancel(job.tickets);
    // An error's class does not survive the passage between threads.
    if (!(error instanceof InlinetraceError)) throw error;
    reply({ failure: { code: error.code, message: error.message } });
  }
});
