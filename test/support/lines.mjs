// Runs of `--lines` and `--calls` that need no kernel: each probe's count is callgrind's count of its instruction.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { assembleProfile } from '../../dist/src/counts/assemble.js';
import { withCodeFigures } from '../../dist/src/counts/code/figures.js';
import { newRecord, recounted } from '../../dist/src/counts/site-records.js';
import { prepareRun } from '../../dist/src/run/prepare.js';
import { sitesToCount } from '../../dist/src/trace/measure.js';
import { countInstructions } from '../accuracy/ground-truth.mjs';
import { cached, digest, fixture, runBtfgen, runTool, temporaryDirectory } from './host.mjs';
import { needPackages } from './packages.mjs';

const FACTS = { kernel: 'none', duration: 1, phases: {}, lostHits: 0, overhead: null, filters: [], notes: [] };

export function metadataOf(binary) {
  const btf = temporaryDirectory('lines');
  const { status, stderr } = runBtfgen(['--split', '-q', '-o', btf, binary]);
  if (status !== 0) throw new Error(stderr);
  return btf;
}

/** A file of test/fixtures/lines/, built. `expected` has a `[line, hits]` for each of its "runs" comments. */
export function linesProgram(name, compiler = 'gcc', level = '-O2') {
  needPackages([compiler.replace('clang++', 'clang'), 'valgrind']);
  const source = fixture(`lines/${name}`);
  const text = readFileSync(source, 'utf8');
  const stem = name.split('.')[0];
  const folder = cached(`programs/${digest(source, text, runTool(compiler, ['--version']), level)}`, (cwd) => {
    // valgrind 3.19 cannot read clang's DWARF 5.
    runTool(compiler, [level, compiler.includes('clang') ? '-gdwarf-4' : '-g', '-o', stem, source], { cwd });
  });
  const binary = join(folder, stem);
  const expected = text.split('\n').flatMap((line, index) => {
    const hits = /\/\/ runs (\d+)$/.exec(line)?.[1];
    return hits === undefined ? [] : [[index + 1, Number(hits)]];
  });
  const { executions } = countInstructions(binary, [], temporaryDirectory('callgrind'));
  return { source, binary, btf: metadataOf(binary), expected, executions };
}

export async function simulate(program, request, doctor) {
  const { binary, btf } = program;
  const { selection, measures } = await prepareRun({ binary, btf, inside: 0, ...request }, { isDryRun: true });
  return simulatedProfile(program, selection, measures, doctor);
}

/** `doctor` may change each site's record. */
export function simulatedProfile({ binary, executions }, selection, measures = [], doctor = (record) => record) {
  const records = new Map(
    sitesToCount(selection, measures).map((site) => {
      const probes = site.refused === null ? site.probes.map((probe) => ({ probe, via: 'uprobe' })) : [];
      const counted = recounted(
        newRecord(site, { ...site, probes }),
        (index) => executions[site.probes[index].address] ?? 0,
      );
      return [site.key, { record: doctor(counted) }];
    }),
  );
  const profile = measures.reduce(
    (profile, measure) => measure.annotate(profile, ({ key }) => records.get(key)?.record),
    assembleProfile(selection, { ...FACTS, program: binary }, records, null),
  );
  // A probe that reads which way its branch goes has the count of the block there.
  const withWay = (block) =>
    block.probe?.way && block.probe.hits !== null
      ? { ...block, probe: { ...block.probe, hits: executions[Number(block.address)] ?? 0 } }
      : block;
  return profile.code
    ? withCodeFigures({ ...profile, code: profile.code.map((body) => ({ ...body, blocks: body.blocks.map(withWay) })) })
    : profile;
}

/** By symbol, cold parts included: callgrind's count, and from objdump where blocks begin and whether there is a `rep`. */
export function hostTruths({ binary, executions }) {
  const hosts = new Map();
  let host;
  for (const line of runTool('objdump', ['-d', '--no-show-raw-insn', binary], { maxBuffer: 1 << 30 }).split('\n')) {
    const symbol = /^[0-9a-f]+ <(.+?)(?:\.cold)?>:$/.exec(line)?.[1];
    if (symbol !== undefined) {
      host = hosts.get(symbol) ?? { instructions: 0, leaders: new Set(), returnPoints: new Set(), repeats: false };
      hosts.set(symbol, Object.assign(host, { symbol, isAfterJump: true, isAfterCall: false }));
    }
    const [, address, text] = /^ +([0-9a-f]+):\t(.*)/.exec(line) ?? [];
    if (address === undefined) continue;
    host.instructions += executions[Number.parseInt(address, 16)] ?? 0;
    host.repeats ||= /^rep\w* +(?!ret)/.test(text);
    if (/nop|xchg +%ax,%ax/.test(text)) continue;
    if (host.isAfterJump) host.leaders.add(address);
    if (host.isAfterCall) host.returnPoints.add(address);
    host.isAfterCall = text.startsWith('call');
    host.isAfterJump = /^(?:notrack )?(?:j|ret|ud2)/.test(text);
    const [, target, owner] = /^j\w+ +([0-9a-f]+) <(.+?)(?:\.cold)?[+>]/.exec(text) ?? [];
    if (owner === host.symbol) host.leaders.add(target);
  }
  return hosts;
}

/** The hits of a line, over all functions that have it. */
export function hitsOfLine({ functions }, line) {
  const counts = functions.flatMap(({ lines = [] }) => lines).filter((count) => count.line === line);
  return counts.length === 0 || counts.some(({ hits }) => hits === null)
    ? null
    : counts.reduce((sum, { hits }) => sum + hits, 0);
}

export function probesOf({ code, functions }) {
  const atBlocks = code.flatMap(({ blocks }) => blocks.flatMap(({ probe }) => probe ?? []));
  const atSites = functions.flatMap(({ sites }) => sites.flatMap(({ probes }) => probes));
  return [...new Map([...atBlocks, ...atSites].map((probe) => [probe.address, probe])).values()];
}
