// What `--lines` adds to a result: the blocks of the selected code, their probes' own counts, and which lines they are
// made of. Every other figure follows from these, so intervals subtract and add exactly.

import type { LineDoubt } from '../../select/code/line-starts';
import type { Note } from '../../sites/model';

export interface BlockProbe {
  readonly address: string;
  readonly section: string;
  /** It is on the branch before the block, and counts only the hits that go this way. */
  readonly way?: 'taken' | 'passed';
  /** Null if it was refused, and in a plan. */
  readonly hits: number | null;
  /** Its refusal, or why its count may be off. */
  readonly notes: readonly Note[];
}

export interface CodeBlock {
  readonly address: string;
  /** Blocks are named by their place in the host's list. */
  readonly next: readonly number[];
  /** Whether control comes from, or goes to, code that is not in the list. */
  readonly entered: boolean;
  readonly leaves: boolean;
  readonly calls: boolean;
  /** It ends in a jump that could not be followed. */
  readonly jumpsUnseen?: boolean;
  /** Null if its count has to follow from the others. */
  readonly probe: BlockProbe | null;
}

/** One copy of a function. */
export interface CodeCopy {
  readonly name: string;
  readonly declared: { readonly file: string; readonly line: number } | null;
  /** The line that it is inlined at, which comes before its own. Null for an outermost copy. */
  readonly caller: number | null;
}

/** One line of one copy. */
export interface CodeLine {
  readonly copy: number;
  readonly file: string | null;
  readonly line: number | null;
  /** A block for each of its own instructions. */
  readonly code: readonly number[];
  /** The blocks whose executions add up to the line's. */
  readonly starts: readonly number[];
  readonly doubt?: LineDoubt;
}

/** A site with no probes, whose hits are a weighted sum of blocks. */
export interface CodeEntry {
  readonly site: string;
  readonly terms: readonly { readonly block: number; readonly weight: number }[];
}

/** The selected code in one body. */
export interface CodeBodyCounts {
  readonly module: string;
  readonly symbol: string | null;
  readonly address: string;
  readonly via: 'kprobe' | 'uprobe';
  /** Why none of it can be counted. */
  readonly refused: Note | null;
  readonly caveats: readonly Note[];
  readonly blocks: readonly CodeBlock[];
  readonly copies: readonly CodeCopy[];
  readonly lines: readonly CodeLine[];
  readonly entries: readonly CodeEntry[];
}

/** All copies of one line together. What is unknown is null. */
export interface LineCount {
  readonly file: string | null;
  readonly line: number | null;
  readonly hits: number | null;
  /** Of its own code. */
  readonly instructions: number | null;
  /** Of the calls that are inlined at it, if there are any. */
  readonly inlined?: number | null;
  /** Why `hits` may not be how often the source ran. */
  readonly doubt?: LineDoubt | 'unbalanced';
}

export interface InstructionCount {
  readonly self: number | null;
  /** With all that is inlined into it. */
  readonly total: number | null;
}

export interface LineFigures {
  readonly instructions: InstructionCount;
  /** In source order. */
  readonly lines: readonly LineCount[];
  /** Why instruction counts are unknown or approximate. With none, they are exact. */
  readonly lineNotes: readonly Note[];
}
