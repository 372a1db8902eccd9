// Spells a location for people: `rdi`, `rbx+16`, `[rsp+8]`, `rdx:rax`, `=4`, `&0xffffffff82a0c000`, `(rax & 255)`.

import { registerName } from '../arch/registers';
import { hex } from '../base/text';
import type { BinaryOperator, Location, Step } from './location';
import type { ImageInfo } from './model';

type Image = Pick<ImageInfo, 'architecture' | 'linkBase'>;

const SIGNS: Readonly<Record<BinaryOperator, string>> = {
  add: '+',
  sub: '-',
  mul: '*',
  and: '&',
  or: '|',
  xor: '^',
  shl: '<<',
  shr: '>>',
  sar: 's>>',
  eq: '==',
  ne: '!=',
  lt: '<',
  le: '<=',
  gt: '>',
  ge: '>=',
};

/** Small numbers read best in decimal, masks and addresses in hex. */
function numberText(value: bigint): string {
  const signed = BigInt.asIntN(64, value);
  return signed > -4096n && signed <= 4096n ? String(signed) : hex(value);
}

function displaced(base: string, offset: bigint): string {
  const signed = BigInt.asIntN(64, offset);
  return signed === 0n ? base : `${base}${signed > 0n ? '+' : ''}${numberText(signed)}`;
}

function addressText(section: string | null, offset: bigint, image: Image): string {
  return `&${section === null ? hex(BigInt.asUintN(64, image.linkBase + offset)) : `${section}+${hex(offset)}`}`;
}

function expressionText(steps: readonly Step[], image: Image): string {
  const stack: string[] = [];
  const pop = (): string => stack.pop() ?? '?';
  for (const step of steps) {
    if (step.op === 'register') stack.push(registerName(image.architecture, step.register));
    else if (step.op === 'constant') stack.push(numberText(step.value));
    else if (step.op === 'address') stack.push(addressText(step.section, step.offset, image));
    else if (step.op === 'load') {
      stack.push(`${step.size === 8 ? '' : `u${step.size * 8}`}[${pop().replace(/^\((.*)\)$/, '$1')}]`);
    } else if (step.op === 'neg' || step.op === 'not') stack.push(`${step.op === 'neg' ? '-' : '~'}${pop()}`);
    else {
      const right = pop();
      stack.push(`(${pop()} ${SIGNS[step.op]} ${right})`);
    }
  }
  return stack.reverse().join(':');
}

/** Brackets read memory, a pair is `high:low`, and addresses are link-time ones. */
export function locationText(location: Location, image: Image): string {
  const register = (number: number): string => registerName(image.architecture, number);
  switch (location.kind) {
    case 'register':
      return register(location.register);
    case 'pair':
      return `${register(location.high)}:${register(location.low)}`;
    case 'offset':
      return displaced(register(location.register), location.offset);
    case 'memory':
      return `[${displaced(register(location.register), location.offset)}]`;
    case 'constant':
      return `=${numberText(location.value)}`;
    case 'address':
      return addressText(null, location.offset, image);
    case 'expression':
      return expressionText(location.steps, image);
  }
}
