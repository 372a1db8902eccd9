// Where each tool would put its probes in a binary. Every rule gives, by function label, a list of
// `{address, weight}` with link-time addresses as numbers.

import { spawnSync } from 'node:child_process';
import { openImage } from '../../dist/btfgen/image/open-image.js';
import { Scanner } from '../../dist/btfgen/scan/scanner.js';
import { runInlinetrace } from '../support/host.mjs';
import { functionLabel } from './ground-truth.mjs';

const PERF_BATCH = 64;

function append(plans, label, probes) {
  plans.set(label, [...(plans.get(label) ?? []), ...probes]);
}

export function hitsOf(probes, executions) {
  return (probes ?? []).reduce((sum, { address, weight }) => sum + weight * (executions[address] ?? 0), 0);
}

/** Ours, as a user gets it: `{plans, caveats, sites}`, each a map by label. A refused site counts nothing. */
export function ourPlans(binary) {
  const { stdout, stderr, status } = runInlinetrace(['list', '-x', binary, '--json', '*']);
  if (status !== 0) throw new Error(stderr);
  const [plans, caveats, sites] = [new Map(), new Map(), new Map()];
  for (const listed of JSON.parse(stdout).functions) {
    const label = functionLabel(listed.name, listed.declared?.file ?? '');
    const probes = listed.sites.filter((site) => site.refused === null).flatMap((site) => site.probes);
    const notes = listed.sites.flatMap((site) => (site.refused === null ? site.caveats : [site.refused]));
    append(
      plans,
      label,
      probes.map(({ address, weight }) => ({ address: Number(address), weight })),
    );
    caveats.set(label, [...new Set([...(caveats.get(label) ?? []), ...notes.map((note) => note.code)])]);
    append(sites, label, listed.sites);
  }
  return { plans, caveats, sites };
}

/**
 * `inlined`: the labels with an inline instance in the DWARF, whether or not we make a site of it. `symbol`: the symbol
 * of the function's own name, as in bpftrace and BCC. `upstream`: pahole's rule, the start of each instance's first
 * range, plus every out-of-line copy and clone.
 */
export function dwarfPlans(binary) {
  const inlined = new Set();
  const [symbol, upstream] = [new Map(), new Map()];
  const opened = openImage(binary, { shared: false });
  const record = (image, { origin, parent, ranges }) => {
    const label = functionLabel(origin.name, scanner.types.strings.strings[origin.file]);
    if (parent !== null) inlined.add(label);
    if (ranges.length === 0) return;
    const probes = [{ address: Number(image.base) + ranges[0], weight: 1 }];
    const name = parent === null ? (image.functionAt(ranges[0])?.name ?? '') : '';
    if (name === origin.name) append(symbol, label, probes);
    if (!/\.(part|cold)/.test(name)) append(upstream, label, probes);
  };
  const scanner = new Scanner(opened.data, (image) => ({
    plan({ bodies }) {
      for (const scope of bodies.splice(0).flat()) record(image, scope);
    },
  }));
  for (let unit = 0; unit < scanner.dwarf.unitCount; unit++) scanner.scanUnit(unit);
  opened.close();
  return { inlined, symbol, upstream };
}

/** Entries of a map. perf prints file offsets, which equal addresses in the text of these position-independent builds. */
export function perfPlans(binary, labels) {
  if (labels.length > PERF_BATCH) {
    return [...perfPlans(binary, labels.slice(0, PERF_BATCH)), ...perfPlans(binary, labels.slice(PERF_BATCH))];
  }
  const definitions = labels.flatMap((label, index) => ['-D', `f${index}x=${label}`]);
  const options = { encoding: 'utf8', maxBuffer: 1 << 28 };
  const { stdout, status } = spawnSync('perf', ['probe', '-x', binary, '--max-probes=100000', ...definitions], options);
  // One function that perf cannot find fails its whole batch.
  if (status !== 0 && labels.length > 1) {
    const half = labels.length >> 1;
    return [...perfPlans(binary, labels.slice(0, half)), ...perfPlans(binary, labels.slice(half))];
  }
  const plans = new Map();
  for (const [, index, offset] of stdout.matchAll(/^p:\w+\/f(\d+)x\w* \S+:(0x[0-9a-f]+)/gm)) {
    append(plans, labels[index], [{ address: Number(offset), weight: 1 }]);
  }
  return [...plans];
}
