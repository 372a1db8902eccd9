// Sites over pahole's BTF for a fixture, with locations of the test's choosing, and that fixture's memory.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Btf } from '../../dist/src/btf/btf.js';
import { Kind } from '../../dist/src/btf/kinds.js';
import { ExpressionQuery } from '../../dist/src/expr/query.js';
import { isUnavailable } from '../../dist/src/expr/reading.js';
import { Signatures } from '../../dist/src/sites/signature.js';
import { compileStatic, fixture, needPackages, runTool, temporaryDirectory } from '../support/index.mjs';
import { wordOf } from '../support/terms.mjs';

needPackages(['dwarves']);
const program = compileStatic(fixture('arguments/signatures.c'), { flags: ['-no-pie'] });
const encoded = join(temporaryDirectory('btf'), 'signatures.btf');
runTool('pahole', ['--btf_encode_detached', encoded, '--btf_gen_floats', program]);

export const LINK_BASE = 0xffffffff81000000n;

export function imageOf(types, kind = 'kernel') {
  const info = { name: kind === 'kernel' ? 'vmlinux' : 'thing', kind, architecture: 'x86-64', linkBase: LINK_BASE };
  return { info: { ...info, buildId: 'abcd', release: '6.12.0' }, types, functionsNamed: () => [], sitesOf: () => [] };
}

export const image = imageOf(new Btf(readFileSync(encoded), encoded));

export const inRegister = (register) => ({ kind: 'register', register });

let sites = 0;

/** By default, parameter N is in register N. */
export function siteOf(name, locations, overrides = {}) {
  const { types } = overrides.image ?? image;
  const id = types.idsNamed(name).find((candidate) => types.kind(candidate) === Kind.FUNC);
  const params = new Signatures(types).of(id).params.map((parameter, index) => ({
    ...parameter,
    location: locations === undefined ? inRegister(index) : (locations[index] ?? null),
  }));
  const place = { section: '.text', address: LINK_BASE + 0x1010n };
  return {
    ...place,
    key: `${name}#${sites++}`,
    image,
    function: { key: name, name, declared: null },
    kind: 'inline',
    host: { symbol: 'host', offset: 16 },
    frames: [],
    params,
    probes: [{ ...place, weight: 1, vetted: true, locations: params.map(({ location }) => location) }],
    caveats: [],
    refused: null,
    unreachable: false,
    ...overrides,
  };
}

export function queryOf(text, sites, kernel = null) {
  return new ExpressionQuery({ by: [], hist: null, where: null, ...text }, sites, () => kernel);
}

/** The address of the fixture's `first`. */
export const FIRST = BigInt(`0x${/^(\w+) d first$/m.exec(runTool('nm', [program]))[1]}`);

/** Gives a program's initialised memory from an address on, or null where there is none. */
export function memoryOf(path) {
  const file = readFileSync(path);
  const segments = [...runTool('readelf', ['-lW', path]).matchAll(/LOAD +(\S+) (\S+) \S+ (\S+)/g)].map((match) =>
    match.slice(1).map(Number),
  );
  return (address) => {
    const [offset, start] = segments.find(([, start, size]) => address >= start && address < start + size) ?? [];
    return offset === undefined ? null : file.subarray(offset + Number(address) - start);
  };
}

const fixtureMemory = memoryOf(program);

function machineWith(registers, memoryAt, linkBase) {
  const machine = {
    registers,
    memoryAt,
    linkBase,
    load(address, size) {
      const bytes = memoryAt(address);
      return bytes && BigInt.asUintN(size * 8, bytes.readBigUInt64LE(0));
    },
    text({ address, limit, length }) {
      const bytes = memoryAt(wordOf(address, machine) ?? 0n);
      const most = length === null ? limit : Math.min(limit, Number(wordOf(length, machine)));
      return bytes?.subarray(0, Math.min(bytes.indexOf(0), most)) ?? null;
    },
  };
  return machine;
}

function fetched(fetch, machine) {
  if (isUnavailable(fetch)) return null;
  if (fetch.kind === 'text') return machine.text(fetch.text);
  if (fetch.kind === 'bytes') return machine.memoryAt(wordOf(fetch.address, machine) ?? 0n);
  const words = fetch.words.map((word) => wordOf(word, machine));
  return words.includes(null) ? null : Buffer.from(BigUint64Array.from(words).buffer);
}

/** What `--by` would show at a hit with these registers. */
export function shown(
  text,
  site,
  registers,
  { others = [], kernel = null, forPeople = false, memory = fixtureMemory } = {},
) {
  const [reading] = queryOf({ by: [text], forPeople }, [site, ...others], kernel).at(site, site.probes[0].locations).by;
  const bytes = fetched(reading.fetch, machineWith(registers, memory, site.image.info.linkBase));
  return bytes && reading.show(bytes, { quoted: false, nameAddress: () => null });
}
