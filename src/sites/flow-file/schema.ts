// The numbers of the `.flow` format, which docs/flow.proto defines.

import type { CompanionFormat } from '../companion';
import type { RefusalCode } from '../notes';

export const FLOW_FORMAT: CompanionFormat = { name: 'flow', version: 1 };

export const enum FlowField {
  unwinds = 16,
  pieces,
  bodies,
}

export const FLOW_PIECE = {
  start: { field: 1, delta: true },
  size: { field: 2, delta: false },
  body: { field: 3, delta: true },
} as const;

export const enum BodyFlag {
  Unreachable = 1,
  UnknownTable = 2,
  MayDropResult = 4,
}

/** The first byte of an instruction's record. */
export const enum Lead {
  Size = 0x0f,
  Stops = 0x10,
  Jumps = 0x20,
  Transfers = 0x40,
  /** Its marks differ from those of the last instruction that agrees in the three flags above. */
  NewMarks = 0x80,
}
export const LEAD_SHAPES = 8;
export const shapeOfLead = (lead: number): number => (lead >> 4) & (LEAD_SHAPES - 1);

/** Marks are traits, and above them the number of a refusal. */
export const STORED_TRAITS = 0xfff;
export const REFUSAL_SHIFT = 12;
/** Numbered from 1. */
export const STORED_REFUSALS: readonly RefusalCode[] = [
  'instruction',
  'jump-label',
  'static-call',
  'bug-trap',
  'notrace',
  'blacklist',
];

/** Numbered from 0. A transfer's byte has the callee's kind in its upper half. */
export const TRANSFER_KINDS = ['call', 'tail-call', 'return', 'table-jump', 'unknown-jump'] as const;
export const CALLEE_KINDS = ['direct', 'imported', 'patched', 'indirect'] as const;
export const TARGET_STEPS = ['register', 'constant', 'address', 'load', 'add', 'mul'] as const;
