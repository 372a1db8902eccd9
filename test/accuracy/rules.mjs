// Where each tool would put its probes in a binary. Every rule gives, by function label, a list of
// `{address, weight}`. In a program an address is the link-time one, as a number; in a module it is `SECTION+OFFSET`.

import { spawnSync } from 'node:child_process';
import { readdirSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { openImage } from '../../dist/btfgen/image/open-image.js';
import { Scanner } from '../../dist/btfgen/scan/scanner.js';
import { BTFGEN, kernel, kernelMetadata, runInlinetrace, runTool, temporaryDirectory } from '../support/index.mjs';
import { functionLabel } from './ground-truth.mjs';

const PERF_BATCH = 64;

function append(plans, label, probes) {
  plans.set(label, [...(plans.get(label) ?? []), ...probes]);
}

export function hitsOf(probes, executions) {
  return (probes ?? []).reduce((sum, { address, weight }) => sum + weight * (executions[address] ?? 0), 0);
}

const isModule = (file) => file.endsWith('.ko');

/** Where `site`, as `list --json` gives it, has its probes. */
export function probesOf({ section, probes }, file) {
  return probes.map((probe) => ({
    address: isModule(file) ? `${probe.section ?? section}+${Number(probe.address)}` : Number(probe.address),
    weight: probe.weight,
  }));
}

/** A folder for `--btf`, with the test kernel's metadata and that of `modules`. */
export function moduleMetadata(modules) {
  const folder = temporaryDirectory('modules');
  const base = kernelMetadata(kernel());
  for (const name of readdirSync(base)) symlinkSync(join(base, name), join(folder, name));
  runTool(process.execPath, [BTFGEN, '--split', '-q', '--base', join(base, 'vmlinux.BTF'), '-o', folder, ...modules]);
  return folder;
}

/** The functions of a program or a module, as `list --json` gives them. */
export function listedFunctions(file) {
  const source = isModule(file) ? ['--btf', moduleMetadata([file]), `${basename(file, '.ko')}:*`] : ['-x', file, '*'];
  const { stdout, stderr, status } = runInlinetrace(['list', '--json', ...source]);
  if (status !== 0) throw new Error(stderr);
  return JSON.parse(stdout).functions;
}

export function labelOf({ name, declared }) {
  return functionLabel(name, declared?.file ?? '');
}

/** Ours, as a user gets it: `{plans, caveats, sites}`, each a map by label. A refused site counts nothing. */
export function ourPlans(binary) {
  const [plans, caveats, sites] = [new Map(), new Map(), new Map()];
  for (const listed of listedFunctions(binary)) {
    const label = labelOf(listed);
    const notes = listed.sites.flatMap((site) => (site.refused === null ? site.caveats : [site.refused]));
    append(
      plans,
      label,
      listed.sites.flatMap((site) => (site.refused === null ? probesOf(site, binary) : [])),
    );
    caveats.set(label, [...new Set([...(caveats.get(label) ?? []), ...notes.map((note) => note.code)])]);
    append(sites, label, listed.sites);
  }
  return { plans, caveats, sites };
}

function addressIn(image, offset) {
  const section = image.sectionAt(offset);
  return image.kind === 'module' ? `${section?.name}+${offset - section?.start}` : Number(image.base) + offset;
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
    const probes = [{ address: addressIn(image, ranges[0]), weight: 1 }];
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

/** perf names a place in a module by a symbol, and in a program by a file offset, which in these builds is its address. */
function perfAddresses(file) {
  if (!isModule(file)) return Number;
  const listed = runTool('objdump', ['-t', file]).matchAll(/^(\w+) .{6}F (\S+)\t\w+ (.*)/gm);
  const symbols = new Map([...listed].map(([, value, section, name]) => [name, [section, Number.parseInt(value, 16)]]));
  return (place) => {
    const [name, offset = 0] = place.split('+');
    const [section, start] = symbols.get(name) ?? [name, 0];
    return `${section}+${start + Number(offset)}`;
  };
}

/** Entries of a map. */
export function perfPlans(binary, labels) {
  if (labels.length > PERF_BATCH) {
    return [...perfPlans(binary, labels.slice(0, PERF_BATCH)), ...perfPlans(binary, labels.slice(PERF_BATCH))];
  }
  const definitions = labels.flatMap((label, index) => ['-D', `f${index}x=${label}`]);
  const options = { encoding: 'utf8', maxBuffer: 1 << 28 };
  const { stdout, status } = spawnSync(
    'perf',
    ['probe', isModule(binary) ? '-m' : '-x', binary, '--max-probes=100000', ...definitions],
    options,
  );
  // One function that perf cannot find fails its whole batch.
  if (status !== 0 && labels.length > 1) {
    const half = labels.length >> 1;
    return [...perfPlans(binary, labels.slice(0, half)), ...perfPlans(binary, labels.slice(half))];
  }
  const plans = new Map();
  const addressOf = perfAddresses(binary);
  for (const [, index, place] of stdout.matchAll(/^p:\w+\/f(\d+)x\w* \S+:(\S+)/gm)) {
    append(plans, labels[index], [{ address: addressOf(place), weight: 1 }]);
  }
  return [...plans];
}
