// The accuracy benchmark: for each inlined function, do the probes of a plan add up to its true calls?
//
//   npm run bench:accuracy [-- CORPUS... COMPILER... --live --no-perf --quiet]
//
// The first run builds everything, which takes over an hour. Later ones only plan and score.

import { parseArgs } from 'node:util';
import { needPackages } from '../support/packages.mjs';
import { COMPILERS } from './compilers.mjs';
import { scoreCorpus } from './corpora.mjs';
import { stopRecorder } from './kernel/runs.mjs';
import { SUBSYSTEMS } from './kernel/subsystems.mjs';
import { PROGRAMS } from './programs.mjs';
import { figuresOf, isRight } from './score.mjs';

const GROUPS = { kernel: Object.keys(SUBSYSTEMS), programs: Object.keys(PROGRAMS) };
const SHARES = {
  symbol: 'symbol',
  upstream: 'pahole',
  perf: 'perf',
  right: 'ours',
  calledExact: 'called exact',
  rightOfThose: 'right of those',
  approximate: 'approximate',
  control: 'control',
};
const NUMBERS = {
  boundsTooHigh: 'bounds too high',
  idle: 'idle',
  idleWithHits: 'with hits',
  unsteady: 'unsteady',
  traceless: 'no trace',
};
const HEADINGS = ['ran', ...Object.values(SHARES), ...Object.values(NUMBERS)];

function row(title, cells) {
  const padded = cells.map((cell, at) => String(cell).padStart(Math.max(HEADINGS[at].length, 5) + 2));
  return title.padEnd(38) + padded.join('');
}

function figuresRow(title, functions) {
  const figures = figuresOf(functions);
  const shares = Object.keys(SHARES).map((name) => figures[name]?.toFixed(1) ?? '-');
  return row(title, [figures.functions, ...shares, ...Object.keys(NUMBERS).map((name) => figures[name])]);
}

function printWrong(title, functions) {
  console.log(`\nMiscounted in ${title} (calls, hits, accuracy):`);
  const wrong = functions.filter((each) => each.kind !== 'traceless' && each.calls !== null && !isRight(each));
  for (const { label, kind, calls, hits, accuracy, notes } of wrong) {
    const remarks = [accuracy, ...notes, ...(kind === 'control' ? ['never inlined'] : [])].join(', ');
    console.log(`  ${label.padEnd(64)}${String(calls).padStart(9)}${String(hits).padStart(9)}  ${remarks}`);
  }
}

const flag = { type: 'boolean' };
const { values, positionals } = parseArgs({
  options: { 'no-perf': flag, quiet: flag, live: flag },
  allowPositionals: true,
});
const words = positionals.flatMap((word) => GROUPS[word] ?? word);
const known = [...Object.entries(GROUPS).flat(2), ...Object.keys(COMPILERS)];
const unknown = words.find((word) => !known.includes(word));
if (unknown !== undefined) {
  console.error(`Unknown name ${unknown}. Choose from: ${known.join(', ')}.`);
  process.exit(2);
}
const chosen = (names) =>
  names.some((name) => words.includes(name)) ? names.filter((name) => words.includes(name)) : names;

const options = { perf: !values['no-perf'], live: values.live };
needPackages(['gcc', 'binutils', 'valgrind', ...(options.perf ? ['linux-perf'] : [])]);
const table = [];
for (const [group, members] of Object.entries(GROUPS)) {
  const names = chosen(Object.values(GROUPS).flat()).filter((name) => members.includes(name));
  // A module cannot have link-time optimisation unless its kernel has, and the recorder is an x86-64 VM.
  const compilers = chosen(Object.keys(COMPILERS)).filter(
    (name) => group === 'programs' || !(COMPILERS[name].isThinLto || COMPILERS[name].platform),
  );
  for (const compiler of compilers) {
    const all = [];
    for (const name of names) {
      const { isHeldOut, functions } = await scoreCorpus(name, compiler, options);
      // Whoever works on the planner must not see what it gets wrong there, unless that corpus is asked for by name.
      if (!values.quiet && (!isHeldOut || positionals.includes(name))) printWrong(`${name}, ${compiler}`, functions);
      table.push(figuresRow(`${name}${isHeldOut ? ' (held out)' : ''}, ${compiler}`, functions));
      all.push(...functions);
    }
    if (names.length > 1) table.push(figuresRow(`all, ${compiler}`, all));
  }
}
await stopRecorder();
console.log('\nInlined functions that ran, and the percentage of them that each rule counts right:\n');
console.log([row('', HEADINGS), ...table].join('\n'));
