import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import fc from 'fast-check';
import { Decoder } from '../../dist/src/arch/x86/decoder.js';
import { WRITES_MEMORY, writesOf } from '../../dist/src/arch/x86/effects.js';
import { judgeKprobe, judgeUprobe } from '../../dist/src/arch/x86/probeable.js';
import { kernel, runTool } from '../support/index.mjs';

/** The decoder's `const enum`, which leaves nothing to import. */
const Flow = { Next: 0, Call: 1, IndirectCall: 2, Branch: 3, Jump: 4, IndirectJump: 5, Return: 6, Trap: 7 };
const REGISTERS = ['a', 'd', 'c', 'b', 'si', 'di', 'bp', 'sp', '8', '9', '10', '11', '12', '13', '14', '15'];
const PREFIX = /^(lock|rep\w*|[c-gs]s|data16|addr32|notrack|bnd|rex\S*|xacquire|xrelease|\{\w+\}) +/;
/** Their last operand is only read. */
const READERS =
  /^(cmp[bwlq]?|cmps.|scas|test.?|bt[wlq]?|push.?|nop.?|j\w+|call|i?div.?|mul.?|imul.? +[^,]*|prefetch\w*|xchg +%ax,%ax)( |$)/;

function* disassemble(file, options) {
  const text = execFileSync('objdump', ['-d', '-j', '.text', '--insn-width=15', ...options, file], {
    encoding: 'latin1',
    maxBuffer: 1 << 29,
  });
  for (const [line, address, hex, assembly] of text.matchAll(/^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$/gm)) {
    let instruction = assembly.replace(/ +#.*/, '');
    while (PREFIX.test(instruction)) instruction = instruction.replace(PREFIX, '');
    const bytes = Buffer.from(hex.replaceAll(' ', ''), 'hex');
    // objdump joins `fwait` to the next instruction, and gives stray prefixes and data a line of their own.
    if (/\(bad\)|^\.byte|^rex/.test(instruction) || PREFIX.test(`${instruction} `) || bytes[0] === 0x9b) continue;
    yield { line, address: BigInt(`0x${address}`), bytes, instruction };
  }
}

function flowOf(instruction) {
  if (/^l?call/.test(instruction)) return / \*/.test(instruction) ? Flow.IndirectCall : Flow.Call;
  if (/^l?jmp/.test(instruction)) return / \*/.test(instruction) ? Flow.IndirectJump : Flow.Jump;
  if (/^(j|loop|xbegin)/.test(instruction)) return Flow.Branch;
  if (/^([li]?ret|sysret|sysexit)/.test(instruction)) return Flow.Return;
  return /^(ud[012]|int[13])/.test(instruction) ? Flow.Trap : Flow.Next;
}

/** What the last operand shows to be written: a general register or memory. */
function destinationOf(instruction) {
  if (READERS.test(instruction)) return 0;
  if (instruction.endsWith(')')) return WRITES_MEMORY;
  const name = /[, ]%(?:[re]?([a-d])[xlh]|[re]?(si|di|bp|sp)l?|r(\d+)[dwb]?)$/
    .exec(instruction)
    ?.slice(1)
    .find(Boolean);
  return name === undefined ? 0 : 1 << REGISTERS.indexOf(name);
}

function compareWithObjdump(file, options = []) {
  const decoder = new Decoder();
  let count = 0;
  for (const { line, address, bytes, instruction } of disassemble(file, options)) {
    count++;
    const padded = Buffer.concat([bytes, Buffer.alloc(15, 0x90)]);
    assert.ok(decoder.decode(padded, 0, padded.length), line);
    assert.equal(decoder.length, bytes.length, line);
    assert.equal(decoder.flow, flowOf(instruction), line);
    if ([Flow.Call, Flow.Jump, Flow.Branch].includes(decoder.flow)) {
      const target = BigInt.asUintN(64, address + BigInt(decoder.length + decoder.distance));
      assert.equal(target, BigInt(`0x${/ (?:0x)?([0-9a-f]+)( <|$)/.exec(instruction)[1]}`), line);
    }
    const destination = destinationOf(instruction);
    assert.equal(writesOf(decoder) & destination, destination, line);
  }
  return count;
}

function decoded(hex) {
  const decoder = new Decoder();
  const bytes = Buffer.from(hex, 'hex');
  assert.ok(decoder.decode(bytes, 0, bytes.length));
  return decoder;
}

test('agrees with objdump on the C library, with its VEX and EVEX code', () => {
  assert.ok(compareWithObjdump(runTool('gcc', ['-print-file-name=libc.so.6']).trim()) > 200_000);
});

test('agrees with objdump on the first megabyte of a real kernel', () => {
  const range = ['--start-address=0xffffffff81000000', '--stop-address=0xffffffff81100000'];
  assert.ok(compareWithObjdump(kernel('6.12').vmlinux, range) > 200_000);
});

test('reads nothing past an instruction, and rejects one that is cut short', () => {
  const decoder = new Decoder();
  const property = fc.property(fc.uint8Array({ minLength: 1, maxLength: 20 }), (bytes) => {
    if (!decoder.decode(bytes, 0, bytes.length)) return;
    const { length, flow } = decoder;
    assert.ok(length >= 1 && length <= 15);
    assert.ok(decoder.decode(bytes.slice(0, length), 0, length));
    assert.deepEqual([decoder.length, decoder.flow], [length, flow]);
    assert.equal(decoder.decode(bytes, 0, length - 1), false);
  });
  fc.assert(property, { seed: 4, numRuns: 20_000 });
});

test('knows the registers that instructions write without naming them', () => {
  const names = (hex) => REGISTERS.filter((_, number) => writesOf(decoded(hex)) & (1 << number));
  assert.deepEqual(names('48f7f1'), ['a', 'd'], 'div %rcx');
  assert.deepEqual(names('5b'), ['b', 'sp'], 'pop %rbx');
  assert.deepEqual(names('f00fb117'), ['a'], 'lock cmpxchg %edx,(%rdi)');
  assert.deepEqual(names('f348ab'), ['c', 'si', 'di'], 'rep stos');
  assert.deepEqual(names('b401'), ['a'], 'mov $1,%ah');
  assert.deepEqual(names('e800000000'), ['a', 'd', 'c', 'si', 'di', '8', '9', '10', '11'], 'call');
  assert.deepEqual(names('4885ff'), [], 'test %rdi,%rdi');
});

const takesKprobe = (instruction) => typeof judgeKprobe(instruction) === 'string';
const takesUprobe = (instruction) => typeof judgeUprobe(instruction) === 'string';

test('knows what kprobes refuse', () => {
  assert.deepEqual(
    ['0f0b', 'ff5008', '0f01c1', '8ed0', 'ffd0', 'f00fb117', 'c3'].map((hex) => takesKprobe(decoded(hex))),
    [false, false, false, false, false, true, true],
  );
});

test('knows what uprobes refuse or mishandle', () => {
  const refused = {
    'lock incl (%rdi)': 'f0ff07',
    'vpxor %xmm0,%xmm0,%xmm0': 'c5f9efc0',
    'rep stosb': 'f3aa',
    'cs nopw': '662e0f1f840000000000',
    'xchg %rax,%r8': '4990',
    jrcxz: 'e300',
    syscall: '0f05',
  };
  for (const [name, hex] of Object.entries(refused)) assert.equal(takesUprobe(decoded(hex)), false, name);
  for (const hex of ['55', '4889f8', 'ff6008', '7400', 'f30f1efa', 'c3']) assert.ok(takesUprobe(decoded(hex)), hex);
});
