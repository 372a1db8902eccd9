// What the user's patterns chose: the input of `list` and of the tracer.

import type { Note, Site, SourceFunction } from '../sites/model';

export interface Query {
  readonly patterns: readonly string[];
  /** Whether the name in each pattern, `within` and `exclude` included, is a regular expression. */
  readonly regex?: boolean;
  /** The depth of inlined calls to add. `implied` means 1 for one exact name that is never inlined, else 0. */
  readonly inside?: number | 'implied';
  /** Adds the real calls in the selected code. `implied` does if `inside` is implied, and the metadata allows. */
  readonly calls?: boolean | 'implied';
  /** Keeps only the sites that lie in a function that matches one of these patterns. */
  readonly within?: readonly string[];
  /** Leaves out the functions that match one of these patterns. */
  readonly exclude?: readonly string[];
  /** Refuses early what is sure to need more probes. The tracer makes the exact check. */
  readonly maxProbes?: number;
  /**
   * For a reader that takes one function after the other. Where the query allows it, a function's sites are then decoded
   * when they are asked for, and dropped at the next function's turn: those of a whole kernel take a gigabyte.
   */
  readonly streamed?: boolean;
}

export interface SelectedFunction {
  readonly function: SourceFunction;
  readonly sites: readonly Site[];
  /** All its sites in the images that were searched. Under `--inside` or `--in`, `sites` is a subset. */
  readonly totalSites: number;
  /** `name`: a pattern named it exactly; `pattern`: a glob or regex matched; `inside`: it is inlined into such a one. */
  readonly chosenBy: 'name' | 'pattern' | 'inside';
  /** Doubts about the function as a whole. Any of them makes its count approximate. */
  readonly caveats: readonly Note[];
  /** Why it may have sites that are not here (a loaded module has no metadata). Any makes its count a lower bound. */
  readonly gaps: readonly Note[];
}

export interface Selection {
  readonly patterns: readonly string[];
  readonly functions: readonly SelectedFunction[];
  /** How deep calls inlined into the chosen functions were added: 0 for none, Infinity for any depth. */
  readonly insideDepth: number;
  /** Whether `attach` added the depth by itself, because the one function named is never inlined. */
  readonly insideImplied: boolean;
  /** What the user should know about the selection as a whole. */
  readonly notes: readonly Note[];
}
