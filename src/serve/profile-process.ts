// The process that profiles.ts starts: a request on stdin, and its pprof profile on stdout.

import { json } from 'node:stream/consumers';
import { messageOf } from '../base/error';
import { renderProfile } from '../report/formats';
import { prepareRun } from '../run/prepare';
import type { RunRequest } from '../run/request';
import { Run } from '../run/run';

async function writeProfile(): Promise<void> {
  const run = await Run.start(await prepareRun((await json(process.stdin)) as RunRequest));
  run.hold();
  process.stdout.write(await renderProfile(await run.complete(), 'pprof'));
}

writeProfile().catch((error: unknown) => {
  process.stderr.write(messageOf(error));
  process.exitCode = 1;
});
