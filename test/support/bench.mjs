// The benchmarks' harness. Times depend on the machine, so a figure is a ratio to a peer that was measured in turns
// with it, and each side is a median.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BTFGEN, runTool, temporaryDirectory } from './host.mjs';
import { needPackages } from './packages.mjs';

/** The words that start btfgen: the checkout's, or the program that `$INLINETRACE_BENCH_BTFGEN` names. */
export const BTFGEN_COMMAND = process.env.INLINETRACE_BENCH_BTFGEN
  ? [process.env.INLINETRACE_BENCH_BTFGEN]
  : [process.execPath, BTFGEN];

export function median(values) {
  const sorted = [...values].sort((left, right) => left - right);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The seconds that `work` takes. */
export async function seconds(work) {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

/** Runs a program on the host, with spawnSync's options, and returns {seconds, mebibytes}: wall time and peak RSS. */
export function measureCommand([program, ...args], options) {
  needPackages(['time']);
  const report = join(temporaryDirectory('time'), 'peak');
  const started = performance.now();
  runTool('/usr/bin/time', ['-f', '%M', '-o', report, program, ...args], options);
  return { seconds: (performance.now() - started) / 1000, mebibytes: Number(readFileSync(report, 'utf8')) / 1024 };
}

/**
 * Calls the contenders in turns, so that a change in the machine's load falls on all of them. Each returns a number
 * or an object of numbers, and the result holds the medians in the same shape, under the contenders' names.
 */
export async function medians(contenders, { runs = 5, warmUps = 1 } = {}) {
  const samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = -warmUps; round < runs; round++) {
    for (const [name, measure] of Object.entries(contenders)) {
      const sample = await measure();
      if (round >= 0) samples[name].push(sample);
    }
  }
  const middle = (values) =>
    typeof values[0] === 'number'
      ? median(values)
      : Object.fromEntries(Object.keys(values[0]).map((key) => [key, median(values.map((value) => value[key]))]));
  return Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, middle(values)]));
}

function figure(value, unit) {
  return `${value >= 100 ? value.toFixed(0) : value.toPrecision(3)}${unit ? ` ${unit}` : ''}`;
}

/**
 * Prints rows of {name, ours, unit, peer?, peerName?, target?, limit?}. `target` is the highest acceptable ratio of
 * ours to the peer, and `limit` the highest acceptable value of ours.
 */
export function printFigures(rows) {
  const lines = rows.map(({ name, ours, unit, peer, peerName, target, limit }) => {
    const ratio = peer === undefined ? undefined : ours / peer;
    const [bound, met] =
      target === undefined ? [`${limit} ${unit ?? ''}`.trim(), ours <= limit] : [`${target}×`, ratio <= target];
    return [
      name,
      figure(ours, unit),
      peer === undefined ? '' : `${figure(peer, unit)}${peerName ? ` (${peerName})` : ''}`,
      ratio === undefined ? '' : `${ratio.toPrecision(2)}×`,
      (target ?? limit) === undefined ? '' : `≤ ${bound}: ${met ? 'met' : 'MISSED'}`,
    ];
  });
  const table = [['', 'ours', 'peer', 'ratio', 'target'], ...lines];
  const widths = table[0].map((_, column) => Math.max(...table.map((line) => line[column].length)));
  for (const line of table) {
    const cells = line.map((cell, column) => cell.padEnd(widths[column]));
    console.log(cells.join('  ').trimEnd());
  }
}
