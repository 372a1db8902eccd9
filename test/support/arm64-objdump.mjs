// Holds the A64 decoder against objdump, from whose text alone the flow and the written registers are worked out.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { ARM64 } from '../../dist/src/arch/arm64/instruction-set.js';
import { guestTool } from './platform.mjs';

/** In the order of `Flow`, which is a `const enum` and leaves nothing to import. */
const FLOWS = [
  ['next', null],
  ['call', /^bl$/],
  ['indirect call', /^blr/],
  ['branch', /^(bc?\.\w+|[ct]bn?z)$/],
  ['jump', /^b$/],
  ['indirect jump', /^br(a[ab]z?)?$/],
  ['return', /^(e?ret(a[ab])?|drps)$/],
  ['trap', /^(brk|hlt|udf)$/],
];
const LINE = /^ *([0-9a-f]+):\t([0-9a-f]{8}) \t([a-z][\w.]*)\t?([^/]*)/;
const ATOMIC = '(add|clr|eor|set|[su]max|[su]min)a?l?[bh]?$';
const READS_FIRST = /^(st|c?cm[pn]$|tst$|[ct]bn?z$|b|e?ret|rmif|setf|cterm|wf[ei]t)/;
const LOADS_SECOND = new RegExp(`^(swp|ld${ATOMIC})`);
const WRITES_MEMORY = new RegExp(`^(st|swp|cas|cpy|setg?[pme]|ld${ATOMIC})`);
/** What these write is up to other code, or is too rare to list, so the decoder has to claim everything. */
const ANYTHING = /^(svc|hvc|smc|dcps\d|tcancel|ld64b|st64b\w*)$/;
const CALL_CLOBBERS = [...Array.from({ length: 19 }, (_, number) => number), 30];

function numberOf(operand = '') {
  const match = /^\[?(?:[wx](\d+)|w?(sp))\]?!?$/.exec(operand);
  return match === null ? [] : [match[2] ? 31 : Number(match[1])];
}

function destinationsOf(mnemonic, operands) {
  if (/^(pac|aut)i[ab](sp|z)$|^xpaclri$/.test(mnemonic)) return [30];
  if (/^(pac|aut)i[ab]1716$/.test(mnemonic)) return [17];
  if (/^(cpy|setg?[pme])/.test(mnemonic)) return operands.filter((each) => each.endsWith('!')).flatMap(numberOf);
  const base = operands.find((each) => each.startsWith('['));
  const isWrittenBack = operands.at(-1).endsWith('!') || (base?.endsWith(']') && base !== operands.at(-1));
  const named = /^(ldn?p|ldpsw|lda?xp|casp\w*)$/.test(mnemonic)
    ? operands.slice(0, 2)
    : LOADS_SECOND.test(mnemonic)
      ? [operands[1]]
      : READS_FIRST.test(mnemonic) && !/^(stl?x[rp]|bf|bic)/.test(mnemonic)
        ? []
        : [operands[0]];
  return [...named, ...(isWrittenBack ? [base] : [])].flatMap(numberOf);
}

/** How the decoder differs from one line of objdump's, or null. */
function differenceOn(decoder, [, address, hex, mnemonic, rest]) {
  decoder.decode(Buffer.from(hex, 'hex').reverse(), 0, 4);
  const flow = FLOWS.find(([, pattern]) => pattern?.test(mnemonic))?.[0] ?? 'next';
  if (FLOWS[decoder.flow][0] !== flow) return `flow ${FLOWS[decoder.flow][0]}`;
  const operands = rest.replace(/ <.*/, '').trim().split(', ');
  if (['call', 'jump', 'branch'].includes(flow)) {
    const target = BigInt.asUintN(64, BigInt(`0x${address}`) + BigInt(4 + decoder.distance));
    if (target !== BigInt(`0x${operands.at(-1).replace('0x', '')}`)) return `target ${target.toString(16)}`;
  }
  const { registers, memory } = ARM64.writesOf(decoder);
  const expected = flow.endsWith('call') ? CALL_CLOBBERS : destinationsOf(mnemonic, operands);
  if (registers !== (ANYTHING.test(mnemonic) ? -1 : expected.reduce((bits, number) => bits | (1 << number), 0)))
    return `registers ${(registers >>> 0).toString(16)}`;
  return WRITES_MEMORY.test(mnemonic) && !memory ? 'no store' : null;
}

/** Gives the number of instructions, and one line for each mnemonic on which the two differ. */
export async function compareA64WithObjdump(args) {
  const child = spawn(guestTool('objdump', 'arm64'), args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'close');
  const decoder = ARM64.newDecoder();
  const differences = new Map();
  let count = 0;
  createInterface({ input: child.stdout }).on('line', (line) => {
    const match = LINE.exec(line);
    if (match === null) return;
    count++;
    const difference = differenceOn(decoder, match);
    if (difference !== null) differences.set(match[3], `${line.trim()}: ${difference}`);
  });
  const [status] = await exited;
  if (status !== 0) throw new Error(`objdump ended with status ${status}`);
  return { count, differences: [...differences.values()] };
}
