// Runs SQLite with a uprobe on every address that is planned in it, as gcc and as clang compile it.
//
//   SAFETY_COMPILER=gcc     only that build

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { openCatalog } from '../../dist/src/catalog/catalog.js';
import { withElf } from '../../dist/src/host/elf-source.js';
import { Instructions } from '../../dist/src/trace/program/instructions.js';
import { optimisedRun } from '../accuracy/builds.mjs';
import { countInstructions } from '../accuracy/ground-truth.mjs';
import { cached, digest, fixture, guest, needPackages, runTool } from '../support/index.mjs';
import { generate, selectedBy, tallyText } from '../support/safety.mjs';

needPackages(['gcc', 'clang', 'valgrind']);

/** The accuracy benchmark's build and statements on a tenth of its rows, since a hit takes the guest 44 µs. */
function smallRun(compiler) {
  const built = optimisedRun('sqlite', compiler);
  const whole = readFileSync(new URL('../accuracy/workloads/sqlite.c', import.meta.url), 'utf8');
  const source = whole.replace('i < 700', 'i < 70');
  assert.notEqual(source, whole);
  const folder = cached(`programs/${digest(built.folder, source)}`, (output) => {
    const [driver, binary] = [join(output, 'driver.c'), join(output, 'sqlite')];
    writeFileSync(driver, source);
    const headers = join(built.folder, '../sources/better-sqlite3/deps/sqlite3');
    runTool(compiler, [`-I${headers}`, driver, join(built.folder, 'sqlite3.o'), '-lm', '-o', binary]);
    writeFileSync(join(output, 'truth.json'), JSON.stringify(countInstructions(binary, [], output)));
  });
  return { binary: join(folder, 'sqlite'), ...JSON.parse(readFileSync(join(folder, 'truth.json'), 'utf8')) };
}

async function plannedAddresses(btf) {
  const [image] = (await openCatalog({ btf })).named('sqlite');
  const functions = [...image.functionNames()].flatMap((name) => image.functionsNamed(name));
  const sites = functions.flatMap((each) => image.sitesOf(each)).filter(({ refused }) => refused === null);
  return [...new Set(sites.flatMap(({ probes }) => probes.map(({ address }) => Number(address))))];
}

async function probeEverything(binary, btf, addresses) {
  const vm = await guest({ fresh: true });
  try {
    const list = join(vm.scratch, 'addresses.json');
    writeFileSync(list, JSON.stringify(addresses));
    const command = ['node', fixture('safety/probe-everything.mjs'), binary, btf, list];
    const run = JSON.parse(await vm.check(command, { timeoutSeconds: 1800 }));
    assert.doesNotMatch(await vm.check(['dmesg']), /WARNING:|BUG:|Oops|uprobe: /);
    return run;
  } finally {
    await vm.close();
  }
}

for (const compiler of selectedBy('SAFETY_COMPILER', ['gcc', 'clang'])) {
  const { binary, output, executions } = smallRun(compiler);
  test(`SQLite from ${compiler} does the same with every probe armed`, async (context) => {
    const { folder } = generate(['--no-ranges', binary]);
    const addresses = await plannedAddresses(folder);
    const { printed, refused, probes } = await probeEverything(binary, folder, addresses);
    assert.equal(refused, null);
    assert.equal(probes.length, addresses.length);
    assert.equal(printed, output);

    const outcomes = withElf(binary, (elf) => {
      const instructions = new Instructions(elf);
      return probes.map(([address, hits]) => ({ kind: instructions.judge(BigInt(address)).kind, fired: hits > 0 }));
    });
    context.diagnostic(`${tallyText(outcomes)}; ${probes.reduce((sum, [, hits]) => sum + hits, 0)} hits`);

    const differing = probes.filter(([address, hits]) => hits !== (executions[address] ?? 0));
    assert.deepEqual(differing, [], "each probe has callgrind's count");
  });
}
