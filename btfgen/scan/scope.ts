// The inline tree of one compilation unit: what the DWARF scan hands to the planner, and what it gets back.
//
// Every address here is a code offset: the distance from `CodeImage.base`. That fits a small integer,
// which a kernel address does not.

import type { Writes } from '../../src/arch/instruction-set';
import type { LineRows } from '../../src/dwarf/line-rows';
import type { UnitFlow } from './results';

export const NO_ADDRESS = -1;
/** Stands for the last of the source states that share an address: the one in force when its instruction runs. */
export const LAST_VIEW = 0x7fffffff;

/** A source function as one unit describes it. Compare `functionIndex`, since a unit may describe a function twice. */
export interface Origin {
  readonly functionIndex: number;
  readonly name: string;
  /** Files are numbers that compare equal for equal paths, here and in `LineRows`; 0 is unknown. */
  readonly file: number;
  readonly line: number;
  readonly column: number;
  /** Whether it is described without types and parameters, as by `-g1`. */
  readonly minimal: boolean;
}

/** An out-of-line body (`parent` is null) or an inline instance. */
export interface Scope {
  readonly origin: Origin;
  readonly parent: Scope | null;
  /** Pairs of begin and end, in DWARF's order, empty ranges included. */
  readonly ranges: readonly number[];
  /** `DW_AT_entry_pc`, else `DW_AT_low_pc`, else the first range's start, else `NO_ADDRESS`. */
  readonly entry: number;
  /** False throughout a unit whose `DW_AT_entry_pc` come from no markers. */
  hasEntryPc: boolean;
  /** `DW_AT_GNU_entry_view`, else 0. */
  readonly entryView: number;
  readonly callFile: number;
  readonly callLine: number;
  readonly callColumn: number;
  /** Where the scan keeps this scope's argument locations; -1 in a scope that DWARF does not describe. */
  readonly argumentsAt: number;
  /** In a copy of a body that DWARF does not describe: this scope in the original. */
  readonly copyOf?: Scope;
  /** Filled by the planner: one for each entry. Those in `leftOut` scopes are ignored. */
  sites: SitePlan[];
  /** Set by the planner when the scope is no site: a short code, which the summary counts. */
  leftOut: string | null;
}

/** The `leftOut` code of a function's own tail. Inlined back, it adds no frame to the chains of the sites inside it. */
export const SPLIT_TAIL = 'split-tail';

export interface PlannedProbe {
  readonly address: number;
  readonly weight: number;
  /**
   * Where the arguments are looked up. At `entry`, the site's own view applies. `before`: this probe runs before the
   * entry is reached; `after`: it runs later, when the function may have changed its parameters.
   */
  readonly position: 'entry' | 'before' | 'after';
  /**
   * For a probe away from the entry: what may be written between the two. A location of the entry that uses none of it
   * holds at the probe too.
   */
  readonly changed: Writes;
}

export interface SitePlan {
  readonly address: number;
  readonly view: number;
  /** Null for the usual plan: one probe of weight 1 at `address`. */
  readonly probes: readonly PlannedProbe[] | null;
  /** Codes of src/sites/notes.ts. */
  readonly caveats: readonly string[];
  /** The functions whose calls run this code too. */
  readonly sharedWith?: readonly string[];
  readonly refusal: string | null;
  readonly unreachable: boolean;
}

/** What DWARF tells about the source of a function. It is looked up only when the planner asks. */
export interface SourceFacts {
  /** The lines of its labels, which GCC describes even where it has optimised them away. */
  labelsOf(origin: Origin): readonly number[];
  hasResult(origin: Origin): boolean;
}

export interface UnitScopes {
  /** One array for each out-of-line body: the body first, then its instances, parents before children. */
  readonly bodies: Scope[][];
  readonly rows: LineRows;
  /** `DW_AT_producer`. */
  readonly producer: string;
  readonly facts: SourceFacts;
}

export interface Planner {
  /** Gives every scope its `sites` or its `leftOut`. It may append scopes to a body, for copies that DWARF omits. */
  plan(unit: UnitScopes): void;
  /** From now on it keeps each body's flow, if it analyses any. The function takes out what has been kept. */
  keepFlow?(): (() => UnitFlow) | null;
}
