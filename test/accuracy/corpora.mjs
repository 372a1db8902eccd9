// One scored build of a program or of a kernel subsystem.

import { dirname, join } from 'node:path';
import { digest } from '../../dist/vm/cache.js';
import { cachedJson, optimisedRun, trueCalls } from './builds.mjs';
import { COMPILERS } from './compilers.mjs';
import { liveCounts } from './kernel/live.mjs';
import { recordedRun, trueKernelCalls } from './kernel/runs.mjs';
import { SUBSYSTEMS } from './kernel/subsystems.mjs';
import { PROGRAMS } from './programs.mjs';
import { perfPlans } from './rules.mjs';
import { predictedCounts, scoreFunctions } from './score.mjs';

function programImages(name, compiler) {
  const optimised = optimisedRun(name, compiler);
  const { calls, output } = trueCalls(name, optimised.platform);
  if (optimised.output !== output) throw new Error(`${name} does not do the same when ${compiler} optimises it.`);
  return [{ file: optimised.binary, calls, executions: optimised.executions }];
}

async function moduleImages(name, compiler, isLive) {
  const calls = await trueKernelCalls(name);
  const { modules, executions } = await recordedRun(name, compiler);
  const live = isLive ? await liveCounts(name, compiler) : {};
  return Object.entries(modules).map(([module, file]) => ({
    file,
    calls: calls[module],
    executions: executions[module],
    live: live[module],
  }));
}

function perfPeer(file, labels) {
  const cache = join(dirname(file), `perf-${digest(file, ...labels)}.json`);
  return { perf: new Map(cachedJson(cache, () => perfPlans(file, labels))) };
}

/** `{name, isHeldOut, functions}`. With `live`, kernel code is counted by `attach` instead of from a recorded run. */
export async function scoreCorpus(name, compiler, { perf = false, live = false } = {}) {
  const images = name in PROGRAMS ? programImages(name, compiler) : await moduleImages(name, compiler, live);
  const functions = images.flatMap((image) =>
    scoreFunctions(image, image.live ?? predictedCounts(image.file, image.executions), (labels) =>
      // The host's perf does not read another machine's code.
      perf && !COMPILERS[compiler].platform ? perfPeer(image.file, labels) : {},
    ),
  );
  return { name, isHeldOut: (PROGRAMS[name] ?? SUBSYSTEMS[name]).isHeldOut === true, functions };
}
