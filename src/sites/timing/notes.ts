// Why a copy cannot be timed, why its result cannot be read, and why its durations may mislead.

import { plural } from '../../base/text';
import type { Note } from '../model';

export const UNTIMED = {
  noMetadata: (text: string): Note => ({ code: 'no-metadata', text }),
  notAnalysed: {
    code: 'flow-not-analysed',
    text: "the host's control flow was not analysed, so its exits are unknown",
  },
  noFunction: { code: 'no-function', text: 'it is not the entry of a function, and has no exit' },
  noCode: {
    code: 'no-code',
    text: 'no instruction after the entry is known to be its own, so there is nothing to time',
  },
  entry: {
    code: 'entry-probe',
    text: 'no probe fires exactly once at the start of each call: the entry heads a loop, or takes no probe beside a call',
  },
  exit: { code: 'exit-probe', text: 'an exit takes no probe, and no instruction near it can stand in' },
  unknownJump: { code: 'indirect-jump', text: 'it has a jump whose targets are unknown' },
  indirectTail: {
    code: 'tail-call',
    text: 'it ends in a tail call through a pointer, and so returns from unknown code',
  },
  tail: (callee: string, why: string): Note => ({
    code: 'tail-call',
    text: `it ends in a tail call to ${callee}, ${why}`,
  }),
  stack: {
    code: 'stack',
    text: 'the stack pointer moves by an unknown amount, so an exit cannot be matched to its entry',
  },
  tooManyExits: (most: number): Note => ({ code: 'many-exits', text: `its exits would take more than ${most} probes` }),
  exitRefused: ({ text }: Note): Note => ({ code: 'exit-probe', text: `the probe on an exit was refused: ${text}` }),
} as const;

export const NO_RESULT = {
  void: { code: 'void', text: 'the function returns nothing' },
  untyped: { code: 'type', text: 'the metadata does not say what the function returns' },
  inlined: { code: 'inlined', text: 'an inlined copy has its result in no known place, and often never computes it' },
  clone: { code: 'clone', text: 'the compiler may have dropped the result from this clone' },
  local: { code: 'local', text: 'LLVM may drop the result of a local function, and leaves no sign of it' },
  type: (type: string): Note => ({ code: 'type', text: `a result of type ${type} is not an integer or a pointer` }),
} as const;

export const TIMING_DOUBT = {
  callersCode: (instructions: number, all: number, slow: boolean): Note => ({
    code: 'callers-code',
    text:
      `of the ${plural(all, 'instruction')} that are timed, ${instructions} are the caller's` +
      (slow ? ', with a call or a loop among them' : ''),
  }),
  sharedCode: {
    code: 'shared-code',
    text: 'it runs on into the code of another copy, which is timed too, but may be the start of the next call',
  },
  probeTime: {
    code: 'probe-time',
    text: "the mean is within a few times of the probes' own time, so much of it is theirs",
  },
} as const;
