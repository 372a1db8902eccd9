// Finds the slots that the BPF program can run without its interpreter, in a run that only times calls.

import { ENDINGS, type EndingKind, type Instruction } from './instructions';

const timerOf = ({ immediate = 0 }: Instruction): bigint => BigInt.asUintN(32, BigInt(immediate));

function ends({ opcode, size }: Instruction, kind: EndingKind): boolean {
  return opcode === 'end-call' && size === ENDINGS.indexOf(kind);
}

/** A slot's instructions, headed by one that stands for them all if they are just one entry or one exit. */
export function withShortcut(instructions: readonly Instruction[]): readonly Instruction[] {
  const [first, start] = instructions;
  if (instructions.length === 1 && ends(first, 'finish')) return [{ ...first, opcode: 'quick-end' }];
  const isOneEntry =
    start?.opcode === 'start-call' &&
    start.offset === instructions.length - 2 &&
    ends(first, 'give-up') &&
    first.immediate === timerOf(start);
  return isOneEntry ? [{ ...start, opcode: 'quick-start' }, ...instructions] : instructions;
}
