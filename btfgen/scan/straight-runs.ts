// The calls that code makes before it decides anything. A function that only passes control on shows in them.

import { Decoder, Flow, MAX_INSTRUCTION_LENGTH } from '../../src/arch/x86/decoder';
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
const MOVE_TO_OPERAND = 0x89;
const LOADS: ReadonlySet<number> = new Set([0x8b, 0x8d]);
const REGISTER_OPERAND = 0xc0;

const decoder = new Decoder();

/** From `start` to the first branch, jump or return. Null for code that cannot be decoded here. */
export function transfersFrom(image: CodeImage, start: number): Departure[] | null {
  const section = image.sectionAt(start);
  if (image.architecture !== 'x86-64' || section === null) return null;
  const size = Math.min(MAX_INSTRUCTIONS * MAX_INSTRUCTION_LENGTH, section.start + section.size - start);
  const bytes = image.read(start, size);
  if (bytes === null) return null;
  const transfers: Departure[] = [];
  let isFirstAct = true;
  for (let at = 0, count = 0; count < MAX_INSTRUCTIONS && decoder.decode(bytes, at, size); count++) {
    const { flow, opcode, modrm, distance } = decoder;
    const address = start + at;
    at += decoder.length;
    if (flow === Flow.Call || flow === Flow.Jump)
      transfers.push({ address, target: start + at + distance, isFirstAct });
    if (flow === Flow.IndirectCall || flow === Flow.IndirectJump) transfers.push({ address, target: null, isFirstAct });
    if (flow !== Flow.Next && flow !== Flow.Call && flow !== Flow.IndirectCall) break;
    isFirstAct &&= LOADS.has(opcode) || (opcode === MOVE_TO_OPERAND && modrm >= REGISTER_OPERAND);
  }
  return transfers;
}
