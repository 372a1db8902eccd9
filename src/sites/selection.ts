// What the user's patterns chose: the input of `list` and of the tracer.

import type { Note, Site, SourceFunction } from './model';

export interface SelectedFunction {
  readonly function: SourceFunction;
  readonly sites: readonly Site[];
  /** All its sites in the images that were searched. Under `--inside` or `--in`, `sites` is a subset. */
  readonly totalSites: number;
  /** `name`: a pattern named it exactly; `pattern`: a glob or regex matched; `inside`: it is inlined into such a one. */
  readonly chosenBy: 'name' | 'pattern' | 'inside';
  /** Doubts about the function as a whole, such as a loaded module that may hold copies and has no metadata. */
  readonly caveats: readonly Note[];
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
