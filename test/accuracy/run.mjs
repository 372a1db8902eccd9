// The accuracy benchmark: for each inlined function that ran, do the probes of a plan add up to its true calls?
//
//   npm run bench:accuracy [-- PROGRAM... COMPILER... --no-perf --quiet]
//
// The first run builds everything, which takes about a quarter of an hour. Later ones only plan and score.

import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { needPackages } from '../support/packages.mjs';
import { cachedJson, optimisedRun, trueCalls } from './builds.mjs';
import { PROGRAMS } from './programs.mjs';
import { dwarfPlans, hitsOf, ourPlans, perfPlans } from './rules.mjs';

const COMPILERS = ['gcc', 'clang'];
const COLUMNS = ['functions', 'symbol', 'upstream', 'perf', 'ours', 'no caveat', 'exact of those', 'no trace'];

function score(program, compiler, withPerf) {
  const { calls, output } = trueCalls(program);
  const optimised = optimisedRun(program, compiler);
  if (optimised.output !== output) throw new Error(`${program} does not do the same when ${compiler} optimises it.`);
  const { binary, folder, executions } = optimised;
  const ours = ourPlans(binary);
  const { inlined, symbol, upstream } = dwarfPlans(binary);
  const ran = Object.keys(calls).filter((label) => calls[label] > 0);
  const labels = ran.filter((label) => inlined.has(label)).sort();
  const perf = withPerf ? new Map(cachedJson(join(folder, 'perf.json'), () => perfPlans(binary, labels))) : null;
  const isExact = (plans, label) => hitsOf(plans.get(label), executions) === calls[label];
  const functions = labels.map((label) => ({
    label,
    calls: calls[label],
    hits: hitsOf(ours.plans.get(label), executions),
    caveats: ours.caveats.get(label) ?? ['no site'],
    symbol: isExact(symbol, label),
    upstream: isExact(upstream, label),
    perf: perf && isExact(perf, label),
    ours: isExact(ours.plans, label),
  }));
  // The compiler left neither a copy nor an instance of these, so no tool can even name them.
  const traceless = ran.filter((label) => !inlined.has(label) && !ours.plans.has(label)).length;
  return { name: program, compiler, functions, traceless };
}

function share(functions, test) {
  return functions.length === 0 ? '-' : `${((100 * functions.filter(test).length) / functions.length).toFixed(1)}%`;
}

function row(title, cells) {
  return (
    title.padEnd(20) + cells.map((cell, at) => String(cell).padStart(Math.max(COLUMNS[at].length, 6) + 2)).join('')
  );
}

function figures({ name, compiler, functions, traceless }) {
  const isSure = ({ caveats }) => caveats.length === 0;
  const exact = (rule) => (functions[0][rule] === null ? '-' : share(functions, (scored) => scored[rule]));
  return row(`${name}, ${compiler}`, [
    functions.length,
    ...['symbol', 'upstream', 'perf', 'ours'].map(exact),
    share(functions, isSure),
    share(functions.filter(isSure), ({ ours }) => ours),
    traceless,
  ]);
}

function printWrong({ name, compiler, functions }) {
  console.log(`\nMiscounted in ${name}, ${compiler} (calls, hits, caveats):`);
  for (const { label, calls, hits, caveats } of functions.filter(({ ours }) => !ours)) {
    console.log(`  ${label.padEnd(64)}${String(calls).padStart(9)}${String(hits).padStart(9)}  ${caveats.join(', ')}`);
  }
}

const { values, positionals } = parseArgs({
  options: { 'no-perf': { type: 'boolean' }, quiet: { type: 'boolean' } },
  allowPositionals: true,
});
const known = [...Object.keys(PROGRAMS), ...COMPILERS];
const unknown = positionals.find((word) => !known.includes(word));
if (unknown !== undefined) {
  console.error(`Unknown name ${unknown}. Choose from: ${known.join(', ')}.`);
  process.exit(2);
}
const chosen = (names) =>
  names.some((name) => positionals.includes(name)) ? names.filter((name) => positionals.includes(name)) : names;

needPackages(['gcc', 'clang', 'valgrind', ...(values['no-perf'] ? [] : ['linux-perf'])]);
const table = [];
for (const compiler of chosen(COMPILERS)) {
  const results = chosen(Object.keys(PROGRAMS)).map((program) => score(program, compiler, !values['no-perf']));
  if (!values.quiet) results.forEach(printWrong);
  table.push(...results.map(figures));
  if (results.length === 1) continue;
  const traceless = results.reduce((sum, result) => sum + result.traceless, 0);
  table.push(figures({ name: 'all', compiler, functions: results.flatMap((result) => result.functions), traceless }));
}
console.log(`\nInlined functions that ran, and the share of them that each rule counts exactly:\n`);
console.log([row('', COLUMNS), ...table].join('\n'));
