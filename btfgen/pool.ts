// Worker threads for one job. They are started before the job is known, so that they load while the input is read.

import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { type ErrorCode, InlinetraceError } from '../src/base/error';
import type { ModulesJob, UnitsJob } from './jobs';

export type Reply =
  { readonly result: unknown } | { readonly failure: { readonly code: ErrorCode; readonly message: string } };

export class Pool {
  private readonly workers: Worker[];
  private readonly replies: Promise<Reply | Error>[];

  constructor(size: number) {
    this.workers = Array.from({ length: size }, () => new Worker(join(__dirname, 'worker.js')));
    this.replies = this.workers.map(
      (worker) => new Promise((resolve) => worker.once('message', resolve).once('error', resolve)),
    );
  }

  /** Gives every worker the job, runs `share` on this thread meanwhile, and collects all results. */
  async run<Own, Result>(job: UnitsJob | ModulesJob, share: () => Own): Promise<[Own, Result[]]> {
    for (const worker of this.workers) worker.postMessage(job);
    const own = share();
    const results = (await Promise.all(this.replies)).map((reply) => {
      if (reply instanceof Error) throw reply;
      if ('failure' in reply) throw new InlinetraceError(reply.failure.code, reply.failure.message);
      return reply.result as Result;
    });
    return [own, results];
  }

  async close(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.terminate()));
  }
}
