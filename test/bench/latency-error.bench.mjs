// How far the reported means are from the times that the calls were asked to take, and that their callers saw.

import { functionNamed } from '../support/attach.mjs';
import { guest, kernel } from '../support/index.mjs';
import { ASKED, MILLISECOND, runJobs, timedModule, timedProgram } from '../support/latency.mjs';
import { moduleJob, programJob } from '../support/latency-cases.mjs';

const [program, module] = [timedProgram(), timedModule(kernel('6.12'))];
const names = Object.keys(ASKED);
const vm = await guest({ fresh: true });
await vm.check(['insmod', module.file]);
const results = await runJobs(vm, {
  program: programJob(program, names, { latency: true }),
  module: moduleJob(module, names, { latency: true }),
});
await vm.close();

const rows = Object.entries(results).flatMap(([where, { counts, seen }]) =>
  Object.entries(ASKED).map(([name, [, milliseconds]]) => {
    const { meanNanoseconds, totalNanoseconds, probeNanoseconds } = functionNamed(counts, name).latency;
    const ratioTo = (nanoseconds) => Number((totalNanoseconds / nanoseconds).toFixed(3));
    const ratios = { toAsked: ratioTo(milliseconds * MILLISECOND), toSeen: ratioTo(seen[name]) };
    return { where, name, meanNanoseconds, probeNanoseconds, ...ratios };
  }),
);
console.table(rows);
