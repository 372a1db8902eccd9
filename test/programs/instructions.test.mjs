// The check that stands between metadata and a breakpoint inside an instruction, against objdump.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { withElf } from '../../dist/src/host/elf-source.js';
import { readBytes } from '../../dist/src/host/files.js';
import { Instructions } from '../../dist/src/trace/program/instructions.js';
import { runTool } from '../support/index.mjs';
import { stepsProgram, withDebugLink, workersProgram } from '../support/programs.mjs';

/** By address: each instruction's first byte and its text. */
function disassemble(path) {
  const text = runTool('objdump', ['-d', '-w', '-z', '-j', '.text', path], { maxBuffer: 1 << 30 });
  const lines = text.matchAll(/^ *([0-9a-f]+):\t([0-9a-f]{2})[^\t]*\t(.*)$/gm);
  return new Map([...lines].map(([, at, byte, words]) => [BigInt(`0x${at}`), { byte: parseInt(byte, 16), words }]));
}

const PROGRAMS = {
  'a PIE': () => stepsProgram(),
  'a stripped fixed-address program': () => withDebugLink(stepsProgram(['-no-pie', '-fno-pie'])),
  'a stripped static program': () => withDebugLink(stepsProgram(['-static'])),
  'a C++ program from clang': () => workersProgram('clang++'),
  "Debian's libc": () => '/lib/x86_64-linux-gnu/libc.so.6',
};

for (const [name, build] of Object.entries(PROGRAMS)) {
  test(`in ${name}, exactly objdump's addresses are instructions, in any order of asking`, () => {
    const path = build();
    const known = disassemble(path);
    const addresses = [...known.keys()];
    const bytes = readBytes(path);
    withElf(path, (elf) => {
      const instructions = new Instructions(elf);
      fc.assert(
        fc.property(fc.noBias(fc.bigInt(addresses[0], addresses.at(-1))), (address) => {
          const verdict = instructions.judge(address);
          assert.equal(verdict !== 'not-an-instruction', known.has(address));
          if (verdict.offset !== undefined) assert.equal(bytes[verdict.offset], known.get(address).byte);
        }),
        { numRuns: 5000, seed: 8 },
      );
    });
  });
}

test('what a uprobe refuses or mishandles is told from what it emulates and steps', () => {
  const libc = '/lib/x86_64-linux-gnu/libc.so.6';
  const known = [...disassemble(libc)];
  withElf(libc, (elf) => {
    const instructions = new Instructions(elf);
    const verdicts = (pattern) => {
      const matching = known.filter(([, { words }]) => pattern.test(words)).slice(0, 200);
      return [
        ...new Set(
          matching
            .map(([address]) => instructions.judge(address))
            .map((each) => each.form ?? (each.what ? 'instruction' : each)),
        ),
      ];
    };
    for (const refused of [/^lock /, /^vmovdqu/, /^syscall/, /^hlt/, /^rep stos/, /^cs nop/, /^call/, /^nopl/])
      assert.deepEqual(verdicts(refused), ['instruction'], String(refused));
    assert.deepEqual(verdicts(/^(push +%r|jmp +[0-9a-f]|jne )/), ['emulated']);
    assert.deepEqual(verdicts(/^(mov|ret|lea) /), ['stepped']);
    assert.equal(instructions.judge(elf.section('.rodata').address), 'not-code');
  });
});
