// Selections and counts made by hand, for the cases that a real kernel cannot be asked for: hostile names, every kind
// of doubt, ten thousand sites. What is counted in a real run is tested in the VM.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { assembleProfile } from '../../dist/src/counts/assemble.js';
import { newRecord, recounted } from '../../dist/src/counts/site-records.js';
import { jsonDocument } from '../../dist/src/report/json.js';
import { Run } from '../../dist/src/run/run.js';
import { functionKey } from '../../dist/src/sites/model.js';
import { temporaryDirectory } from '../support/index.mjs';

export const HOSTILE_NAMES = [
  '\x1b[2J\x1b]0;title\x07wipe',
  '{red-fg}{bold}tags{/}',
  'say "hi", it\'s',
  '=cmd|calc',
  'two\nlines;split 7',
  '(1) \u009b31m\u202eflip',
];

export const note = (code) => ({ code, text: `The reason called ${code}.` });

export function sourceFunction(name, file = 'net/core.c', line = 10) {
  return { key: functionKey(name, { file, line }), name, declared: { file, line } };
}

/**
 * `specs` are [function, chain, fields]: the chain is [[function, line], ...] from the inline parent out to the host,
 * and the fields are `hits` and whatever else a site or its record has.
 */
export function makeSites(specs) {
  const sitesOf = (wanted) => sites.filter((site) => site.function === wanted);
  const image = {
    info: { name: 'vmlinux', kind: 'kernel', architecture: 'x86-64', linkBase: 0xffffffff81000000n },
    countSites: (wanted) => sitesOf(wanted).length,
    sitesInside: (wanted) => sites.filter((site) => site.frames[0]?.function === wanted),
  };
  const sites = specs.map(([owner, chain, fields], index) => {
    const address = image.info.linkBase + BigInt(index * 16);
    return {
      key: `vmlinux:${index}`,
      image,
      function: owner,
      kind: chain.length === 0 ? 'outline' : 'inline',
      section: '.text',
      address,
      host: { symbol: (chain.at(-1)?.[0] ?? owner).name, offset: chain.length === 0 ? 0 : index * 16 },
      frames: chain.map(([parent, line]) => ({ function: parent, file: parent.declared.file, line, column: 2 })),
      returnType: 'int',
      params: [
        { name: 'skb', type: 'struct sk_buff *', location: { kind: 'register', register: 5 } },
        { name: 'flags', type: 'int', location: null },
      ],
      probes: [{ section: '.text', address, weight: 1 }],
      caveats: [],
      refused: null,
      unreachable: false,
      hits: 0,
      gaps: [],
      startedAt: 0,
      ...fields,
    };
  });
  return sites;
}

/** The functions of `sites`; those that `named` leaves out count as inlined into the others. */
export function makeSelection(sites, named = null) {
  const byFunction = new Map((named ?? []).map((owner) => [owner, []]));
  for (const site of sites) byFunction.set(site.function, [...(byFunction.get(site.function) ?? []), site]);
  const functions = [...byFunction].map(([owner, members]) => ({
    function: owner,
    sites: members,
    totalSites: members[0]?.image.countSites(owner) ?? 0,
    chosenBy: named === null || named.includes(owner) ? 'name' : 'inside',
    caveats: [],
    gaps: [],
  }));
  const patterns = functions.filter((entry) => entry.chosenBy === 'name').map((entry) => entry.function.name);
  const insideDepth = patterns.length < functions.length ? Infinity : 0;
  return { patterns, functions, insideDepth, insideImplied: false, notes: [] };
}

const records = new WeakMap();

/** `hitsOf` gives the executions of a site's nth probe. */
export function makeCounts(sites, fields = {}, hitsOf = (site) => site.hits) {
  const countOf = (site) => {
    const isCounted = site.refused === null && !site.unreachable;
    const probes = isCounted ? site.probes.map((probe) => ({ probe, via: 'kprobe' })) : [];
    if (!records.has(site))
      records.set(site, { ...newRecord(site, { ...site, probes }), gaps: site.gaps, startedAt: site.startedAt });
    records.set(
      site,
      recounted(records.get(site), (index) => hitsOf(site, index)),
    );
    return [site.key, { record: records.get(site) }];
  };
  return {
    kernel: '6.12.0-test',
    program: null,
    duration: 10,
    phases: { attach: 0.5 },
    lostHits: 0,
    overhead: { percent: 0.25, nanosecondsPerHit: 120 },
    filters: [],
    sites: new Map(sites.map(countOf)),
    observations: null,
    notes: [],
    ...fields,
  };
}

export function buildProfile(selection, { sites, observations, ...heading }) {
  return assembleProfile(selection, heading, sites, observations);
}

export function makeProfile(specs, { named, ...fields } = {}) {
  const sites = makeSites(specs);
  return buildProfile(makeSelection(sites, named), makeCounts(sites, fields));
}

export function observations(fields) {
  const [verdicts, untallied] = [new Map(), new Map()];
  return { by: [], hist: null, where: null, stacks: false, tallies: [], verdicts, untallied, events: null, ...fields };
}

export function tally(siteIndex, hits, fields) {
  return { siteKey: `vmlinux:${siteIndex}`, values: [], bucket: null, stack: null, hits, ...fields };
}

export function saved(profile) {
  const path = join(temporaryDirectory('result'), 'result.json');
  writeFileSync(path, jsonDocument(profile));
  return path;
}

export const [RECEIVE, LOOKUP, HASH, PUT, DROP, EARLY, GONE, OTHER] = [
  sourceFunction('receive', 'net/input.c', 100),
  sourceFunction('lookup', 'net/table.h', 20),
  sourceFunction('hash', 'lib/hash.h', 5),
  sourceFunction('put', 'net/sock.h', 40),
  sourceFunction('drop', 'net/input.c', 30),
  sourceFunction('early', 'init/main.c', 7),
  sourceFunction('gone', 'net/input.c', 60),
  sourceFunction('other', 'net/output.c', 200),
];

/** Calls nested in `receive`, with every state that a site can be in. */
// biome-ignore format: one site a line
export const NESTED_SPECS = [
  [RECEIVE, [], { hits: 1000 }],
  [LOOKUP, [[RECEIVE, 110]], { hits: 900 }],
  [HASH, [[LOOKUP, 22], [RECEIVE, 110]], { hits: 1800, caveats: [note('merged')] }],
  [PUT, [[RECEIVE, 120]], { hits: 700 }],
  [PUT, [[RECEIVE, 130]], { hits: 50 }],
  [PUT, [[RECEIVE, 140]], { refused: note('jump-label') }],
  [DROP, [[RECEIVE, 150]], { hits: 0 }],
  [EARLY, [[RECEIVE, 160]], { refused: note('notrace') }],
  [PUT, [[OTHER, 210]], { hits: 5 }],
];

/** `receive --inside`, with a function that has no sites. The copy of `put` in `other` is not selected. */
export function nestedProfile() {
  const sites = makeSites(NESTED_SPECS).slice(0, -1);
  return buildProfile(makeSelection(sites, [RECEIVE, GONE]), makeCounts(sites));
}

/** Every piece of text that comes from a binary or a process holds a hostile name. Function `i` has `i + 1` hits. */
export function hostileProfile() {
  const owners = HOSTILE_NAMES.map((name) => sourceFunction(name, `${name}.c`));
  const specs = owners.map((owner, index) => [
    owner,
    [[sourceFunction(`${owner.name} host`, `${owner.name}.h`), 3]],
    { hits: index + 1, caveats: [{ code: 'odd', text: owner.name }] },
  ]);
  return makeProfile(specs, {
    kernel: HOSTILE_NAMES[0],
    filters: [`comm ${HOSTILE_NAMES[4]}`],
    observations: observations({
      by: ['comm'],
      tallies: HOSTILE_NAMES.map((name, index) => tally(index, index + 1, { values: [name] })),
    }),
  });
}

/** `count` sites of `functionCount` functions in a thousand hosts, two in three of them idle. */
export function manySites(count, functionCount) {
  const owners = Array.from({ length: functionCount }, (_, index) => sourceFunction(`function_${index}`));
  const hosts = Array.from({ length: 1000 }, (_, index) => sourceFunction(`host_${index}`, `fs/file_${index}.c`));
  return makeSites(
    Array.from({ length: count }, (_, index) => [
      owners[index % functionCount],
      [[hosts[(index * 7) % 997], 20 + index]],
      { hits: index % 3 === 0 ? (index * 7919) % 10_007 : 0 },
    ]),
  );
}

/** A run over a made session, in which each site gains its `hits` at every call of `advance`, and a second passes. */
export function steppedRun(selection, fields = {}, overrides = {}) {
  const attached = new Map(selection.functions.flatMap((entry) => entry.sites.map((site) => [site, 0])));
  const began = 1_700_000_000.25;
  let step = 1;
  const hitsOf = (site) => site.hits * (step - attached.get(site));
  const session = {
    began,
    ended: new Promise(() => {}),
    read: (shown) =>
      buildProfile(
        shown,
        makeCounts([...attached.keys()], { duration: step, unixTime: began + step, ...fields }, hitsOf),
      ),
    async add(sites, progress) {
      progress('Attaching', 0, sites.length);
      for (const site of sites) attached.set(Object.assign(site, { startedAt: step }), step);
    },
    async remove(sites) {
      for (const site of sites) attached.delete(site);
    },
    onEvents() {},
    pause() {},
    async stop() {},
    async close() {},
    ...overrides,
  };
  const images = { searched: () => [selection.functions[0].sites[0].image] };
  const run = new Run({ request: overrides.request ?? {}, selection, images, secondsToSelect: 0 }, session);
  return Object.assign(run, { advance: () => step++, attached });
}
