// A seeded sample of the real kernel's argument locations, against libdw.
//
// Both sides are evaluated on made-up registers and memory, so they may be spelled differently but must mean the same.
// Where a probe is at its instance's DW_AT_entry_pc, only the list entry for that address and view will do.
// A probe that was moved off the entry may keep the entry's location, if the code between leaves it alone. DWARF has
// nothing to say about that, so it is checked once, at the entry. Nor has it any for a copy that btfgen restored from the
// code of a merged function, or for a parameter of -O0 code before the prologue has stored it: vm/identity reads those.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { bitsAt, termPlace } from '../../dist/src/expr/term.js';
import { openImages } from '../../dist/src/run/choose.js';
import { locationText } from '../../dist/src/sites/location-text.js';
import { constantOf, evaluate, NotEvaluated } from '../oracles/dwarf-expression.mjs';
import { kernel, kernelMetadata, needPackages, PROJECT_ROOT, runTool, temporaryDirectory } from '../support/index.mjs';
import { wordOf } from '../support/terms.mjs';

const SAMPLE = Number(process.env.LOCATION_SAMPLE ?? 10_000);
const DW_OP_FBREG = 0x91;
const SEED = process.env.LOCATION_SEED ?? 'locations';

const random = (label) => createHash('md5').update(`${SEED} ${label}`).digest().readBigUInt64LE(0);

function machineOf(registerOf) {
  const byteAt = (address) => (BigInt.asUintN(64, address * 0x9e3779b97f4a7c15n) >> 40n) & 0xffn;
  const load = (address, size) => (size === 0 ? 0n : byteAt(address) | (load(address + 1n, size - 1) << 8n));
  return { registers: Array.from({ length: 64 }, (_, number) => registerOf(number)), load };
}

/** Wide values tell truncations and signs apart; small ones keep shifts in range and make comparisons go both ways. */
const MACHINES = [machineOf((number) => random(number)), machineOf((number) => random(number) % 5n)];

/** Every site is as likely as any other. */
function sampleOf(image) {
  const places = [...image.functionNames()]
    .flatMap((name) => image.functionsNamed(name))
    .flatMap((owner) => Array.from({ length: image.countSites(owner) }, (_, index) => [owner, index]));
  const decoded = new Map();
  const sample = [];
  for (let drawn = 0; sample.length < SAMPLE && drawn < places.length; drawn++) {
    const other = drawn + Number(random(`site ${drawn}`) % BigInt(places.length - drawn));
    const [owner, index] = places[other];
    places[other] = places[drawn];
    if (!decoded.has(owner)) decoded.set(owner, image.sitesOf(owner));
    const site = decoded.get(owner)[index];
    if (site.caveats.some(({ code }) => code === 'copied-code')) continue;
    const atEntry = { address: site.address, locations: site.params.map(({ location }) => location) };
    for (const { address, locations } of [atEntry, ...site.probes.filter(({ address }) => address !== site.address)]) {
      for (const [index, location] of locations.entries()) {
        const kept = address !== site.address && isDeepStrictEqual(location, atEntry.locations[index]);
        if (location !== null && !kept) sample.push({ site, address, location, parameter: site.params[index] });
      }
    }
  }
  return sample;
}

function askLibdw(vmlinux, sample) {
  needPackages(['gcc', 'libdw-dev']);
  const oracle = join(temporaryDirectory('oracle'), 'locations');
  runTool('gcc', ['-O2', '-o', oracle, join(PROJECT_ROOT, 'test/oracles/locations.c'), '-ldw', '-lelf']);
  const input = sample.map(({ site, address }) => `${address.toString(16)} ${site.function.name}\n`).join('');
  return execFileSync(oracle, [vmlinux], { input, encoding: 'utf8', maxBuffer: 1 << 30 })
    .trim()
    .split('\n');
}

/** For each description that DWARF gives of the parameter there, a function from a machine to the value. */
function descriptionsOf({ site, address, parameter }, { instances, cfa, frameBase }, size, atAnyView) {
  const inline = Number(site.kind === 'inline');
  const ofCall = instances.filter(
    (each) => each.inline === inline && (!inline || each.line === (site.frames[0].line ?? 0)),
  );
  const entered = address === site.address ? ofCall.filter(({ isEntry }) => isEntry) : [];
  const frame = {
    cfa,
    base: frameBase[0]?.operations,
    atEntry: address - site.address === -BigInt(site.host?.offset ?? -1),
  };
  const descriptions = (entered.length > 0 ? entered : ofCall).flatMap(({ params, view }) =>
    params
      .filter(({ name }) => name === parameter.name)
      .flatMap((described) => {
        if (constantOf(described) !== null) return [() => BigInt.asUintN(size * 8, constantOf(described))];
        // The line table may put the entry a view later than DW_AT_GNU_entry_view does, so take the first that is not over.
        const current = described.entries.filter(({ from, to }) => to < 0 || (view < to && from < to));
        const covering = current.filter(({ from }) => from <= view);
        const atView = covering.length > 0 ? covering : current.slice(0, 1);
        return (entered.length > 0 && !atAnyView ? atView : described.entries).map(
          ({ operations }) =>
            (machine) =>
              evaluate(operations, size, { ...machine, frame }),
        );
      }),
  );
  return { descriptions, byView: entered.length > 0 };
}

/** The frame is made after the entry, so a slot below the return address holds nothing there. */
function isNotStoredYet({ site, parameter, location }, { instances }) {
  if (site.kind !== 'outline' || site.host?.offset !== 0 || location.kind !== 'register') return false;
  const described = instances.flatMap(({ params }) => params).filter(({ name }) => name === parameter.name);
  const operations = described.flatMap(({ entries }) => entries).flatMap((entry) => entry.operations);
  return (
    operations.length > 0 &&
    operations.every(({ code, first }) => code === DW_OP_FBREG && BigInt.asIntN(64, BigInt(first)) < 0n)
  );
}

/** Where DWARF says nothing at a function's entry, the ABI does. The kernel has no floating point. */
function isWhereTheAbiSays({ site, address, parameter, location }, { instances }, info) {
  if (site.kind !== 'outline' || site.host?.offset !== 0 || address !== site.address) return false;
  const described = instances.flatMap(({ params }) => params).filter(({ name }) => name === parameter.name);
  const index = site.params.indexOf(parameter);
  return (
    described.every(({ entries }) => entries.length === 0) &&
    site.params.slice(0, index + 1).every(({ size }) => size > 0 && size <= 8) &&
    locationText(location, info) === ['rdi', 'rsi', 'rdx', 'rcx', 'r8', 'r9'][index]
  );
}

function agrees(description, location, size, linkBase) {
  const place = termPlace(location);
  const words = [0, 8].filter((at) => at < size).map((at) => bitsAt(place, at * 8, Math.min(size - at, 8) * 8, false));
  const results = MACHINES.map((machine) => {
    const [low, high = 0n] = words.map((term) => wordOf(term, { ...machine, linkBase }));
    // A shift out of range is unknown, which claims nothing.
    if (low === null || high === null) return null;
    try {
      return description(machine) === (low | (high << 64n));
    } catch (error) {
      if (error instanceof NotEvaluated) return false;
      throw error;
    }
  });
  return !results.includes(false);
}

test('10,000 locations of the real vmlinux mean what libdw says', async (context) => {
  const debian = kernel('6.12');
  const images = await openImages({ btf: kernelMetadata(debian) });
  const [image] = images.searched();
  const sample = sampleOf(image);
  const answers = askLibdw(debian.vmlinux, sample);
  const tally = { byView: 0, atAnotherView: 0 };
  const wrong = sample.filter((drawn, index) => {
    const size = Math.min(drawn.parameter.size, 16);
    const answer = JSON.parse(answers[index]);
    const isAmong = ({ descriptions }) =>
      descriptions.some((description) => agrees(description, drawn.location, size, image.info.linkBase));
    const atEntryView = descriptionsOf(drawn, answer, size, false);
    tally[drawn.location.kind] = (tally[drawn.location.kind] ?? 0) + 1;
    tally.byView += Number(atEntryView.byView);
    if (isAmong(atEntryView) || isWhereTheAbiSays(drawn, answer, image.info)) return false;
    // An unrolled loop or a join can put copies of an entry at the address of the first, and libdw knows the view of that
    // one alone. They are rare, so a mistake in views would break the bound below.
    tally.atAnotherView++;
    return !isAmong(descriptionsOf(drawn, answer, size, true)) && !isNotStoredYet(drawn, answer);
  });
  context.diagnostic(`seed ${SEED}: ${sample.length} locations, ${wrong.length} wrong, ${JSON.stringify(tally)}`);
  const describe = ({ site, address, parameter, location }) =>
    `${address.toString(16)} ${site.function.name} ${parameter.name}: ${locationText(location, image.info)}`;
  assert.deepEqual(wrong.slice(0, 20).map(describe), []);
  assert.ok(tally.atAnotherView <= SAMPLE / 500);
  assert.ok(sample.length >= SAMPLE && tally.byView > SAMPLE / 2);
  for (const kind of ['register', 'offset', 'memory', 'constant', 'address', 'expression'])
    assert.ok(tally[kind] > 0, kind);
});
