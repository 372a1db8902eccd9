// Runs a subsystem's workload in the VM, and records how often each instruction of its modules ran. With those records,
// which are cached, any plan can be scored without another boot.

import { closeSync, existsSync, openSync, readFileSync, readSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { digest } from '../../../dist/vm/cache.js';
import { compileShared, compileStatic } from '../../../dist/vm/compile.js';
import { announce, quote, runTool } from '../../../dist/vm/tools.js';
import { guest, needPackages, temporaryDirectory } from '../../support/index.mjs';
import { cachedJson } from '../builds.mjs';
import { MARK } from './mark-calls.mjs';
import { buildModules, COUNTING } from './modules.mjs';
import { SUBSYSTEMS } from './subsystems.mjs';

const FIRST_MODULE = 0xffffffffc0000000n;
const TRUTH_RUNS = 3;
/** Programs that a workload finds in the variables of their names. */
const HELPERS = ['files', 'packets'];

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** The words that run the workload, at a priority that lets no other task in. */
export function workloadOf(name) {
  const helpers = HELPERS.map((each) => `${each}=${compileStatic(here(`../workloads/${each}.c`))}`);
  const script = readFileSync(here(`../workloads/${name}.sh`), 'utf8');
  return ['chrt', '-f', '50', 'env', ...helpers, 'bash', '-ec', script];
}

function workloadDigest(name) {
  const files = [`${name}.sh`, ...HELPERS.map((each) => `${each}.c`)];
  return digest(...files.map((file) => readFileSync(here(`../workloads/${file}`))));
}

export async function loadModules(vm, name, modules) {
  const { needs, packages } = SUBSYSTEMS[name];
  needPackages(packages);
  const loads = Object.values(modules).map((file) => `insmod ${quote(file)}`);
  await vm.check([...needs.map((need) => `modprobe ${need}`), ...loads].join(' && '));
}

function codeSections(file) {
  const listed = runTool('objdump', ['-hw', file]).matchAll(/^ *\d+ (\S+) +(\w+) .*CODE$/gm);
  return [...listed].map(([, name, size]) => ({ name, size: Number.parseInt(size, 16) }));
}

/** By module, the executions of each instruction, under the key `SECTION+OFFSET`. */
async function record({ vm, counters }, name, modules) {
  const spans = [];
  for (const [module, file] of Object.entries(modules)) {
    const loaded = await vm.check(`cd /sys/module/${module}/sections && grep -H . .*text*`);
    for (const { name: section, size } of codeSections(file).filter((each) => !each.name.startsWith('.init'))) {
      const address = loaded.split('\n').find((line) => line.startsWith(`${section}:`));
      if (address) spans.push({ module, section, size, start: BigInt(address.split(':')[1]) - FIRST_MODULE });
    }
  }
  const read = ({ start, size }) => {
    const values = new BigUint64Array(size);
    const descriptor = openSync(counters, 'r');
    readSync(descriptor, values, 0, values.byteLength, start * 8n);
    closeSync(descriptor);
    return values;
  };
  const before = spans.map(read);
  await vm.check(workloadOf(name));
  const executions = Object.fromEntries(Object.keys(modules).map((module) => [module, {}]));
  for (const [index, span] of spans.entries()) {
    for (const [offset, count] of read(span).entries()) {
      if (count !== before[index][offset])
        executions[span.module][`${span.section}+${offset}`] = Number(count - before[index][offset]);
    }
  }
  return executions;
}

let recorder = null;

async function startRecorder() {
  const counters = join(temporaryDirectory('instructions'), 'counters');
  const plugin = `${compileShared(here('count-instructions.c'))},counters=${counters}`;
  const vm = await guest({ fresh: true, cpus: 1, append: 'nokaslr', emulatorArguments: ['-plugin', plugin] });
  return { vm, counters };
}

export async function stopRecorder() {
  await recorder?.vm.close();
  recorder = null;
}

/** `{modules, executions}`, both by module. Each `turn` is a run of its own. */
export async function recordedRun(name, compiler, turn = 0) {
  const modules = buildModules(name, compiler);
  const file = join(dirname(Object.values(modules)[0]), `executions-${workloadDigest(name)}-${turn}.json`);
  let executions = null;
  if (!existsSync(file)) {
    recorder ??= await startRecorder();
    announce(`Running ${name}, built with ${compiler}`);
    await loadModules(recorder.vm, name, modules);
    executions = await record(recorder, name, modules);
    await recorder.vm.check(['rmmod', ...Object.keys(modules)]);
  }
  return { modules, executions: cachedJson(file, () => executions) };
}

function callsIn(file, executions) {
  const calls = {};
  for (const [, offset, section, symbol] of runTool('objdump', ['-t', file]).matchAll(
    /^(\w+) .{7} (\S+)\t\w+ (.*)/gm,
  )) {
    const label = MARK.exec(symbol)?.[1];
    if (label) calls[label] = (calls[label] ?? 0) + (executions[`${section}+${Number.parseInt(offset, 16)}`] ?? 0);
  }
  return calls;
}

/** By module, the true calls of each function by its label: null where they differ from run to run. */
export async function trueKernelCalls(name) {
  const truth = {};
  for (let turn = 0; turn < TRUTH_RUNS; turn++) {
    const { modules, executions } = await recordedRun(name, COUNTING, turn);
    for (const [module, file] of Object.entries(modules)) {
      const calls = callsIn(file, executions[module]);
      truth[module] ??= calls;
      for (const label of Object.keys(calls)) if (calls[label] !== truth[module][label]) truth[module][label] = null;
    }
  }
  return truth;
}
