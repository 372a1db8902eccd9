// What `--by`, `--hist`, `--where`, `--events` and `-K` gather, already turned into text.

import type { Note } from '../sites/model';

/** A value as text, or null when it could not be read. */
export type Value = string | null;

export interface StackFrame {
  readonly name: string;
  readonly module: string | null;
  /** Into the symbol `name`; null for an inline frame. */
  readonly offset: number | null;
  readonly file: string | null;
  readonly line: number | null;
}

/** Ends a stack that has further callers, which could not be found. */
export const CUT_SHORT: StackFrame = { name: '[cut short]', module: null, offset: null, file: null, line: null };

/** Stands for one or more callers between two that were found. */
export const MISSING_FRAMES: StackFrame = { ...CUT_SHORT, name: '[missing frames]' };

/** A name in brackets is a mark, or code of which nothing is known. */
export function isInlineFrame({ name, offset }: StackFrame): boolean {
  return offset === null && !name.startsWith('[');
}

/** Whether and how one site's calls are timed. */
export interface SiteTiming {
  /** Why they are not. */
  readonly untimed: Note | null;
  /** Why `$retval` is unavailable here. */
  readonly resultUnavailable: Note | null;
  readonly exits: number;
  /** Those between the entry and the exits, and how many of them are the caller's. */
  readonly instructions: number;
  readonly callersInstructions: number;
  /** Known reasons why the durations may mislead. */
  readonly caveats: readonly Note[];
  /** The part of each duration that is the probes' own; null until they have been hit. */
  readonly probeNanoseconds: number | null;
}

/** What tells the tallies of timed calls apart. */
export interface CallFate {
  /** Under `--latency`: the inclusive bounds of the calls' durations, and their sum. */
  readonly duration?: { readonly low: string; readonly high: string; readonly nanoseconds: number };
  /** These calls were not seen to end, so none of their values is known. */
  readonly unfinished?: boolean;
}

/** The hits of one site that agree in every `--by` value, the histogram bucket and the stack. */
export interface Tally extends CallFate {
  readonly siteKey: string;
  /** One for each of `Observations.by`. */
  readonly values: readonly Value[];
  /** Inclusive decimal bounds; null without `--hist`, or when the value could not be read. */
  readonly bucket: { readonly low: string; readonly high: string } | null;
  /** Innermost first, from the site's own function; null without `-K`, or when the stack could not be taken. */
  readonly stack: readonly StackFrame[] | null;
  readonly hits: number;
}

/** What became of one site's executions under `--where`. */
export interface Verdicts {
  readonly matched: number;
  readonly rejected: number;
  /** A value that the condition needed could not be read. */
  readonly unjudged: number;
}

export interface Observations {
  readonly by: readonly string[];
  readonly hist: string | null;
  readonly where: string | null;
  readonly stacks: boolean;
  readonly latency: boolean;
  readonly tallies: readonly Tally[];
  /** By `Site.key`; only where entries are paired with exits. */
  readonly timings?: ReadonlyMap<string, { readonly timing: SiteTiming; readonly untalliedNanoseconds: number }>;
  /** By `Site.key`; empty without `--where`. A site's hits are then its `matched`. */
  readonly verdicts: ReadonlyMap<string, Verdicts>;
  /** By `Site.key`: hits that are in no tally because the kernel's map was full. */
  readonly untallied: ReadonlyMap<string, number>;
  /** Null without `--events`. They add up to the hits that are not unfinished; `skipped` ones came after `--max-events` was reached. */
  readonly events: { readonly delivered: number; readonly lost: number; readonly skipped: number } | null;
}

/** One hit under `--events`. */
export interface HitEvent {
  /** Seconds into the run. */
  readonly time: number;
  readonly cpu: number;
  readonly pid: number;
  readonly tid: number;
  readonly comm: string;
  readonly siteKey: string;
  readonly args: readonly { readonly name: string; readonly type: string; readonly value: Value }[];
  /** These two only in the record of a whole call. In nanoseconds; null at a site that is untimed. */
  readonly duration?: number | null;
  /** Absent if the function returns nothing. */
  readonly retval?: Value;
  readonly stack: readonly StackFrame[] | null;
}
