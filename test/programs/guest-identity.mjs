// Runs in the guest for test/vm/identity.vm.mjs: `node guest-identity.mjs JOBS_JSON` prints what was counted.

import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { server, tidy, traceCommand, traceProcess } from './guest-tracing.mjs';

const { threadExec, readings } = JSON.parse(process.argv[2]);
// A session's own timers do not keep a process alive.
const alive = setInterval(() => {}, 1000);

async function acrossExec(waitsForProbes) {
  const traced = await server([threadExec]);
  const run = await traceProcess(['tick'], { binary: threadExec, pid: traced.pid });
  await traced.ask(1);
  // The kernel maps a page for stepping into a process at its first hit.
  const wasHit = () => readFileSync(`/proc/${traced.pid}/maps`, 'utf8').includes('[uprobes]');
  for (let turn = 0; waitsForProbes && turn < 100 && !wasHit(); turn++) {
    await sleep(300);
    await traced.ask(1);
  }
  // The round that was hit first may have begun before the probes counted.
  if (waitsForProbes) await sleep(100).then(() => traced.ask(1));
  await traced.quit();
  const { hits, accuracy, sites } = (await run.stop()).named.tick;
  await tidy();
  return { hits, accuracy, gaps: sites.flatMap(({ gaps }) => gaps.map(({ text }) => text)) };
}

const result = { brief: await acrossExec(false), lasting: await acrossExec(true), values: [] };
for (const { binary, name, values } of readings) {
  const { functions } = await traceCommand([name], [binary], { binary, observe: { by: Object.keys(values) } });
  result.values.push(functions[0].groups[0].key);
  await tidy();
}
clearInterval(alive);
console.log(JSON.stringify(result));
