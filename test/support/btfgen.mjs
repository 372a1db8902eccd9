// Builds small inputs for btfgen, opens what it writes, and compares that with libdw's view.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, renameSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { Btf } from '../../dist/src/btf/btf.js';
import { joinBlobs } from '../../dist/src/btf/builder.js';
import { openStoredImage } from '../../dist/src/sites/sites-file/image.js';
import { blob, kernelObjection, VECTOR_A } from './btf.mjs';
import { pack, shareByDwz } from './dwarf.mjs';
import {
  cached,
  digest,
  fixture,
  needPackages,
  PROJECT_ROOT,
  runBtfgen,
  runTool,
  temporaryDirectory,
} from './index.mjs';

/** Links the two-unit fixture without a C library, so that any target will do. */
export function buildShapes(compiler, flags = [], name = 'shapes') {
  needPackages([compiler, 'lld']);
  const output = join(temporaryDirectory('shapes'), name);
  const linking = [
    flags.includes('-r') ? '-r' : '-static',
    '-nostdlib',
    ...(compiler === 'clang' ? ['-fuse-ld=lld'] : []),
  ];
  // Without the names of this machine's folders, a build is the same on every run.
  const fixed = [`-ffile-prefix-map=${dirname(output)}=/build`, `-ffile-prefix-map=${PROJECT_ROOT}=/source`];
  const sources = ['first.c', 'second.c'].map((file) => fixture(`btfgen/${file}`));
  runTool(
    compiler,
    ['-O2', '-g', '-fno-stack-protector', '-Wl,--build-id', ...linking, ...fixed, ...flags, '-o', output, ...sources],
    { cwd: dirname(output) },
  );
  return output;
}

/** Runs btfgen, which must succeed, and returns its folder and its JSON summary. */
export function generated(args, directory = temporaryDirectory('metadata')) {
  const { status, stdout, stderr } = runBtfgen(['--json', '-o', directory, ...args]);
  assert.equal(status, 0, stderr);
  return { directory, summary: JSON.parse(stdout) };
}

/** The last blob of the chain of `name`, on `parent` unless it has a distilled base. */
export function openChain(directory, name, parent = null) {
  const files = ['.BTF.base', '.BTF', '.BTF.inline'].map((suffix) => join(directory, name + suffix)).filter(existsSync);
  return files.reduce((below, file) => new Btf(readFileSync(file), file, below), parent);
}

export function openMetadata(directory, name, parent = null) {
  const file = join(directory, `${name}.sites`);
  return openStoredImage(readFileSync(file), file, () => openChain(directory, name, parent));
}

export function sitesNamed(image, name) {
  return image.functionsNamed(name).flatMap((found) => image.sitesOf(found));
}

export function allSites(image) {
  return [...new Set([...image.functionNames()].flatMap((name) => sitesNamed(image, name)))];
}

/** Asks this machine's kernel about the whole chain, or about the base alone if it predates the location kinds. */
export function assertKernelAccepts(top) {
  const judged = [top, top.parent].find(
    (_, index) =>
      kernelObjection(
        index === 0 ? blob(VECTOR_A.records, VECTOR_A.strings) : blob(VECTOR_A.records.slice(0, 3), VECTOR_A.strings),
      ) === null,
  );
  if (judged !== undefined) assert.equal(kernelObjection(joinBlobs(judged.chain())), null);
}

function instancesByLibdw(elf) {
  const source = join(PROJECT_ROOT, 'test/oracles/instances.c');
  needPackages(['gcc', 'libdw-dev']);
  const folder = cached(`oracles/${digest(readFileSync(source))}`, (output) =>
    runTool('gcc', ['-O2', '-o', join(output, 'instances'), source, '-ldw', '-lelf']),
  );
  const lines = execFileSync(join(folder, 'instances'), [elf], { encoding: 'utf8', maxBuffer: 1 << 30 }).split('\n');
  return lines.slice(0, -1).map((line) => line.split('\t'));
}

/**
 * Each of libdw's instances must be a site with the same function, parent and call position, or be counted as left out.
 * It must be at libdw's entry too, but for the few whose entry the planner corrects from the line table. Returns how many instances there are.
 */
export function assertAgreesWithLibdw(elf, image, summary) {
  const sectionStarts = new Map(image.info.sections.map(({ name, address }) => [name, address]));
  const sites = allSites(image).filter((site) => site.kind === 'inline');
  const leftOut = Object.values(summary.leftOut).reduce((sum, count) => sum + count, 0);
  assert.equal(sites.length, summary.inlineSites);
  assert.equal(sites.length, summary.instances - leftOut + summary.extraEntries);

  const unmarked = sites.filter(({ caveats }) => caveats.some(({ code }) => code === 'no-entry-mark')).length;
  const unclaimed = new Map();
  const add = (key) => unclaimed.set(key, (unclaimed.get(key) ?? 0) + 1);
  const claim = (key) => unclaimed.get(key) > 0 && unclaimed.set(key, unclaimed.get(key) - 1);
  for (const { function: callee, frames, section, address } of sites) {
    const [{ function: caller, file, line, column }] = frames;
    const call = [
      callee.name,
      callee.declared?.line ?? 0,
      caller.name,
      basename(file ?? ''),
      line ?? 0,
      column ?? 0,
    ].join(' ');
    add(`${section} ${address - sectionStarts.get(section)} ${call}`);
    add(call);
  }
  const instances = instancesByLibdw(elf);
  const callOf = ([, , name, line, parent, file, ...place]) => [name, line, parent, basename(file), ...place].join(' ');
  const elsewhere = instances.filter(
    (instance) => !(claim(`${instance[0]} ${instance[1]} ${callOf(instance)}`) && claim(callOf(instance))),
  );
  const missing = elsewhere.filter((instance) => !claim(callOf(instance)));
  assert.ok(
    elsewhere.length - leftOut <= instances.length / 100 + unmarked,
    `${elsewhere.length} are not at their entry`,
  );
  assert.equal(instances.length, summary.instances);
  assert.ok(
    missing.length <= leftOut,
    `${missing.length} missing, ${leftOut} left out: ${missing.slice(0, 9).join('\n')}`,
  );
  return instances.length;
}

let victims = null;

function buildVictims() {
  const folder = temporaryDirectory('mutations');
  needPackages(['g++']);
  const builds = [
    ['gcc'],
    ['gcc', '-gdwarf-4'],
    ['gcc', '-r'],
    ['gcc', '-flto'],
    ['gcc', '-gz=zlib'],
    ['clang'],
    ['clang', '-r', '-gdwarf-4'],
    ['gcc', '-gsplit-dwarf', '-fdebug-types-section'],
    ['clang', '-r', '-gsplit-dwarf', '-gdwarf-4'],
    ['gcc', '-r', '-gdwarf-4', '-fdebug-types-section'],
  ];
  const samples = builds.map(([compiler, ...flags]) => buildShapes(compiler, flags));
  const split = ['-gsplit-dwarf', '-fdebug-types-section', fixture('btfgen/nested.cpp'), '-fno-exceptions'];
  const packed = [
    ['gcc', '-gdwarf-4'],
    ['clang', '-gdwarf-5'],
  ].map(([compiler, version]) => {
    const elf = buildShapes(compiler, [version, ...split]);
    pack(compiler, elf);
    return elf;
  });
  const shared = buildShapes('gcc');
  shareByDwz(shared, '-5');
  for (const [index, elf] of [...samples, ...packed, shared].entries())
    renameSync(dirname(elf), join(folder, `victim${index}`));
  return folder;
}

/** Runs `count` seeded cases of damaged input. A failure names its seed, which replays it as the first of a run. */
export function assertSurvivesMutations(seed, count) {
  victims ??= buildVictims();
  const script = join(PROJECT_ROOT, 'test/support/mutations.mjs');
  const tally = JSON.parse(
    runTool(process.execPath, ['--max-old-space-size=400', script, String(seed), String(count), victims]),
  );
  assert.equal(tally.failures.join('\n'), '');
  assert.ok(tally.peakMebibytes < 600, `${tally.peakMebibytes} MiB`);
  assert.ok(tally.refused > count / 4 && tally.accepted > count / 10, JSON.stringify(tally));
}
