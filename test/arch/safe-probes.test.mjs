// The list of safe instructions, and the planner's use of it. test/vm/safety.vm.mjs fires the same fixtures.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { Decoder } from '../../dist/src/arch/x86/decoder.js';
import { EXCLUDED, isOrdinary, judgeKprobe, judgeUprobe } from '../../dist/src/arch/x86/probeable.js';
import { RunningCode } from '../../dist/src/arch/x86/running-code.js';
import { openCatalog } from '../../dist/src/catalog/catalog.js';
import { withFlow } from '../support/flow.mjs';
import { fixture, kernel, needPackages, runTool, temporaryDirectory } from '../support/index.mjs';
import { generate, kindsModule, kindsProgram, labelsOf } from '../support/safety.mjs';

for (const [what, build, judge] of [
  ['kprobe', () => kindsModule(kernel('6.12')), judgeKprobe],
  ['uprobe', kindsProgram, judgeUprobe],
]) {
  test(`each label for a ${what} has the kind that it is named for, and the planner keeps off the excluded`, () => {
    const path = build();
    const decoder = new Decoder();
    withFlow(path, (image, flowOf) => {
      for (const { name, host, kind, exclusion } of labelsOf(path)) {
        const address = image.symbolOffset(name);
        const { start, size } = image.functionAt(address);
        assert.ok(decoder.decode(image.read(start, size), address - start, size));
        const isInTables = exclusion === 'faulting' || exclusion === 'beforeHiddenTarget';
        assert.equal(judge(decoder), kind ?? (isInTables ? 'plain' : EXCLUDED[exclusion]), name);
        const flow = flowOf(host.symbol);
        assert.equal(flow.refusalAt(flow.graph.nodeAt(address)) === null, kind !== undefined, name);
      }
    });
  });
}

test('an entry on the nop that aligns a loop is counted elsewhere', async () => {
  needPackages(['clang']);
  const path = join(temporaryDirectory('leaf'), 'leaf');
  runTool('clang', ['-O2', '-g', '-fno-unroll-loops', '-o', path, fixture('safety/nop-in-leaf.c')]);
  const listing = runTool('objdump', ['--disassemble=leaf', path]);
  const nops = [...listing.matchAll(/^ *(\w+):\t0f 1f 44 00 00/gm)].map(([, address]) => BigInt(`0x${address}`));
  const [image] = (await openCatalog({ btf: generate([path]).folder })).named('leaf');
  const [{ refused, probes }] = image.sitesOf(image.functionsNamed('step')[0]);
  assert.ok(nops.length > 0 && probes.length > 0);
  assert.equal(refused, null);
  assert.ok(probes.every(({ address }) => !nops.includes(address)));
});

test("what the planner's quick test lets through is on both lists", () => {
  const decoder = new Decoder();
  const prefix = fc.subarray([0x66, 0x67, 0xf0, 0xf3, 0x2e, 0x65, 0x48, 0x0f], { maxLength: 2 });
  const rest = fc.noBias(fc.uint8Array({ minLength: 13, maxLength: 13 }));
  const property = fc.property(prefix, rest, (first, others) => {
    const bytes = Uint8Array.of(...first, ...others);
    if (!decoder.decode(bytes, 0, bytes.length) || !isOrdinary(decoder)) return;
    assert.equal(typeof judgeKprobe(decoder), 'string');
    assert.equal(typeof judgeUprobe(decoder), 'string');
  });
  fc.assert(property, { numRuns: 20_000, seed: 11 });
});

test('an instruction under another kprobe is not judged by what hides it', () => {
  const memory = Buffer.alloc(0x200, 0x90);
  // An optimised probe, a trap, a move, a plain jump and a `call *%rax`; then the trampoline of the first.
  Buffer.from('e9fb000000cc89c1e900000000ffd0', 'hex').copy(memory, 0);
  Buffer.from('6a18549c', 'hex').copy(memory, 0x100);
  const code = new RunningCode((address, size) => memory.subarray(Number(address), Number(address) + size));
  for (const address of [0n, 1n, 4n, 5n]) assert.equal(code.judge(address), null);
  assert.equal(code.judge(8n), 'jump');
  assert.equal(code.judge(13n), EXCLUDED.indirectTransfer);
  assert.equal(code.startsInstruction(0n, 13n), null);
  assert.deepEqual([code.startsInstruction(6n, 13n), code.startsInstruction(6n, 12n)], [true, false]);
});

function tablesModule(flags) {
  const path = join(temporaryDirectory('tables'), 'tables.ko');
  runTool('gcc', ['-O2', '-g', '-c', ...flags, '-o', path, fixture('safety/tables.c')]);
  return path;
}

test("tables are read by the image's own types, and only a WARN's trap gains a way on", () => {
  withFlow(tablesModule([]), (image, flowOf) => {
    const flow = flowOf('host');
    const nodeOf = (label) => flow.graph.nodeAt(image.symbolOffset(label));
    const factsOf = (label) => [flow.refusalAt(nodeOf(label)), flow.graph.fallThroughInto(nodeOf(label) + 1) >= 0];
    assert.equal(flow.caveat, null);
    assert.deepEqual(['warning', 'label', 'bug', 'warning_on_jump', 'warning_on_move'].map(factsOf), [
      ['bug-trap', true],
      ['jump-label', true],
      ['bug-trap', false],
      ['bug-trap', false],
      ['bug-trap', true],
    ]);
    const sources = flow.graph.edgesInto(nodeOf('label_target')).map((edge) => flow.graph.from[edge]);
    assert.deepEqual(sources, [nodeOf('label')]);
  });
});

test('a table that cannot be read is a line in the summary, and a caveat on sites that are then not vetted', async () => {
  const { folder, summary } = generate([tablesModule(['-DRENAMED'])]);
  assert.match(summary, /not read +__jump_table: the layout is unknown/);
  const [image] = (await openCatalog({ btf: folder })).named('tables');
  const [{ caveats, probes }] = image.sitesOf(image.functionsNamed('host')[0]);
  assert.deepEqual(
    caveats.map(({ code }) => code),
    ['unknown-table'],
  );
  assert.ok(probes.every(({ vetted }) => !vetted));
});

test('the probes of released metadata are not vetted', async () => {
  const [image] = (await openCatalog({ btf: fixture('stored/sites-1') })).named('sample');
  const functions = [...image.functionNames()].flatMap((name) => image.functionsNamed(name));
  const probes = functions.flatMap((each) => image.sitesOf(each)).flatMap((site) => site.probes);
  assert.ok(probes.length > 0 && probes.every(({ vetted }) => !vetted));
});
