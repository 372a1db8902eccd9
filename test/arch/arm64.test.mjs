// What can be checked of arm64 without a boot or its kernel. `npm run test:arm64` and test/slow/arm64-kernel have the rest.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { ProgramImports } from '../../dist/btfgen/image/imports.js';
import { ARM64 } from '../../dist/src/arch/arm64/instruction-set.js';
import { A64_EXCLUDED } from '../../dist/src/arch/arm64/probeable.js';
import { withElf } from '../../dist/src/host/elf-source.js';
import { RunningSymbols } from '../../dist/src/trace/observe/symbols.js';
import { Instructions } from '../../dist/src/trace/program/instructions.js';
import { compilerCommand } from '../../dist/vm/compile.js';
import { compareA64WithObjdump } from '../support/arm64-objdump.mjs';
import { withFlow } from '../support/flow.mjs';
import { fixture, runTool, temporaryDirectory } from '../support/index.mjs';
import { kindsProgram, labelsOf } from '../support/safety.mjs';

const folder = temporaryDirectory('arm64');
const bytesOf = (...words) => Buffer.from(Uint32Array.from(words).buffer);

function compiled(compiler, source, flags) {
  const [program, ...target] = compilerCommand(compiler, 'arm64');
  const output = join(folder, `${compiler}${flags.join('')}`);
  runTool(program, [...target, '-O2', '-g', ...flags, '-o', output, fixture(source)]);
  return output;
}

test('the decoder agrees with objdump on the C library', async () => {
  const [gcc] = compilerCommand('gcc', 'arm64');
  const { count, differences } = await compareA64WithObjdump([
    '-d',
    runTool(gcc, ['-print-file-name=libc.so.6']).trim(),
  ]);
  assert.deepEqual(differences, []);
  assert.ok(count > 200_000);
});

test('the decoder agrees with objdump on random words, and what the quick test lets through is on both lists', async () => {
  const any = fc.noBias(fc.nat(0xffff));
  const words = fc.sample(fc.tuple(any, any), { seed: 16, numRuns: 60_000 }).map(([high, low]) => high * 0x10000 + low);
  // Hints, barriers and the like are too few to be drawn.
  for (let operation = 0; operation < 0x80; operation++)
    words.push(0xd503201f + operation * 32, 0xd503301f + operation * 32);
  const file = join(folder, 'words');
  writeFileSync(file, Buffer.from(Uint32Array.from(words).buffer));
  const { count, differences } = await compareA64WithObjdump(['-D', '-b', 'binary', '-m', 'aarch64', file]);
  assert.deepEqual(differences, []);
  assert.ok(count > 20_000);
  const decoder = ARM64.newDecoder();
  for (const word of words) {
    decoder.decode(bytesOf(word), 0, 4);
    if (!ARM64.isOrdinary(decoder)) continue;
    assert.equal(ARM64.kprobeKinds[ARM64.judgeKprobe(decoder)], 'copied');
    assert.equal(ARM64.uprobeKinds[ARM64.judgeUprobe(decoder)], 'copied');
  }
});

test('the planner and the check before attaching both keep off what the list excludes', () => {
  const path = kindsProgram('arm64');
  const labels = labelsOf(path, 'arm64');
  assert.deepEqual(labels.flatMap(({ kind }) => kind ?? []).sort(), Object.keys(ARM64.uprobeKinds).sort());
  withElf(path, (elf) => {
    const instructions = new Instructions(elf, ARM64);
    for (const { name, address, kind, exclusion } of labels) {
      const verdict = instructions.judge(BigInt(address));
      assert.equal(kind ? verdict.kind : verdict, kind ?? A64_EXCLUDED[exclusion], name);
    }
    assert.equal(instructions.judge(BigInt(labels[0].address + 2)), 'not-an-instruction');
  });
  withFlow(path, (image, flowOf) => {
    for (const { name, host, kind } of labels) {
      const flow = flowOf(host.symbol);
      assert.equal(flow.refusalAt(flow.graph.nodeAt(image.symbolOffset(name))) === null, kind !== undefined, name);
    }
  });
});

for (const [compiler, ...flags] of [['gcc'], ['gcc', '-r', '-nostdlib'], ['clang']]) {
  test(`${[compiler, ...flags].join(' ')}: every case of a jump table is found`, () => {
    const path = compiled(compiler, 'accuracy/switches.c', flags);
    withFlow(path, (_, flowOf) => {
      for (const [name, cases] of Object.entries({ narrow: 20, wide: 20, looped: 20, threaded: 3 })) {
        const { graph } = flowOf(name);
        const ways = new Array(graph.nodeCount).fill(0);
        for (let edge = 0; edge < graph.edgeCount; edge++) ways[graph.from[edge]]++;
        assert.equal(Math.max(...ways), cases, name);
      }
    });
  });
}

test('a call through the PLT is known by name', () => {
  withFlow(compiled('gcc', 'accuracy/switches.c', []), (image, flowOf) => {
    const { calls } = flowOf('main');
    const targets = [...calls.view()].filter((_, index) => index % 2 === 1);
    assert.deepEqual(
      targets.flatMap((target) => new ProgramImports(image).atStub(target) ?? []),
      ['abort'],
    );
  });
});

test('the stack pointer is followed through a prologue and an epilogue', () => {
  const decoder = ARM64.newDecoder();
  const changes = {
    'stp x29, x30, [sp, #-48]!': [0xa9bd7bfd, -48],
    'ldp x29, x30, [sp], #48': [0xa8c37bfd, 48],
    'stp q0, q1, [sp, #-32]!': [0xadbf07e0, -32],
    'str x19, [sp, #-16]!': [0xf81f0ff3, -16],
    'sub sp, sp, #1, lsl #12': [0xd14007ff, -4096],
    'str x19, [sp, #16]': [0xf9000bf3, 0],
    'mov x29, sp': [0x910003fd, 0],
    'mov sp, x29': [0x910003bf, 1],
  };
  for (const [name, [word, change]] of Object.entries(changes)) {
    decoder.decode(bytesOf(word), 0, 4);
    assert.equal(ARM64.stackChangeOf(decoder), change, name);
  }
});

test('no breakpoint goes into an exclusive sequence, or on a kernel that would never get past it', () => {
  const start = 0xffff800080010000n;
  // ldxr x0, [x1]; add x0, x0, #1; stxr w2, x0, [x1]; add x0, x0, #1
  const bytes = bytesOf(0xc85f7c20, 0x91000400, 0xc8027c20, 0x91000400);
  const code = ARM64.kernelCode((address, size) =>
    address < start ? Buffer.alloc(0) : bytes.subarray(Number(address - start), Number(address - start) + size),
  );
  for (const offset of [0n, 4n, 8n]) assert.match(code.breakpointHazard(start + offset, '6.12.1'), /exclusive/);
  const isAllowed = (release) => code.breakpointHazard(start + 12n, release) === null;
  assert.deepEqual(['6.12.1', '6.1.90-cloud', '6.1.54', '6.5.0', '5.15.0-91'].map(isAllowed), [
    true,
    true,
    false,
    false,
    false,
  ]);
});

test('a module below the kernel is named by a symbol that nothing else is called', () => {
  const lines = ['ffff800080000000 T _text', 'ffff800080010000 t probe', 'ffff80007a000000 t first\t[loop]'];
  const table = new RunningSymbols(
    [...lines, 'ffff80007a000100 t probe\t[loop]', 'ffff80007b000000 t probe\t[tun]', ''].join('\n'),
  );
  assert.deepEqual(table.placeOf(0xffff80007a000110n), { name: 'probe', module: 'loop', offset: 0x10 });
  assert.deepEqual(table.uniquePlaceOf(0xffff80007a000110n), { name: 'first', module: 'loop', offset: 0x110 });
  assert.equal(table.uniquePlaceOf(0xffff80007b000010n), null);
});
