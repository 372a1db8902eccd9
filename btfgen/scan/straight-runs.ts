// The calls that code makes before it decides anything. A function that only passes control on shows in them.

import { Flow } from '../../src/arch/instruction-set';
import { instructionSetOf } from '../../src/arch/instruction-sets';
import type { CodeImage } from '../image/code-image';

export interface Departure {
  /** Of the call or jump. */
  readonly address: number;
  /** Null when it is indirect. */
  readonly target: number | null;
  /** Whether nothing before it does more than load registers. */
  readonly isFirstAct: boolean;
}

const MAX_INSTRUCTIONS = 64;

/** From `start` to the first branch, jump or return. Null for code that cannot be decoded here. */
export function transfersFrom(image: CodeImage, start: number): Departure[] | null {
  const section = image.sectionAt(start);
  if (section === null) return null;
  const isa = instructionSetOf(image.architecture);
  const decoder = isa.newDecoder();
  const size = Math.min(MAX_INSTRUCTIONS * isa.longestInstruction, section.start + section.size - start);
  const bytes = image.read(start, size);
  if (bytes === null) return null;
  const transfers: Departure[] = [];
  let isFirstAct = true;
  for (let at = 0, count = 0; count < MAX_INSTRUCTIONS && decoder.decode(bytes, at, size); count++) {
    const { flow, distance } = decoder;
    const address = start + at;
    at += decoder.length;
    if (flow === Flow.Call || flow === Flow.Jump)
      transfers.push({ address, target: start + at + distance, isFirstAct });
    if (flow === Flow.IndirectCall || flow === Flow.IndirectJump) transfers.push({ address, target: null, isFirstAct });
    if (flow !== Flow.Next && flow !== Flow.Call && flow !== Flow.IndirectCall) break;
    isFirstAct &&= isa.isLoad(decoder);
  }
  return transfers;
}
