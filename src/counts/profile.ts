// The one model of a result. The tracer keeps its books in it, and it is the JSON of `list` and `attach` field for
// field, so a saved result loses nothing. Every other format and the TUI are views of it. docs/output.md is its reference.

import type { Note, RealCall, SiteRole } from '../sites/model';
import type { SampledPaths } from './call-paths';
import type { CodeBodyCounts, LineFigures } from './code/model';
import type { CallFate, SiteTiming, StackFrame, Value, Verdicts } from './observations';
import type { CallCost, Sampling } from './sampling';

/** Rises only when a field changes its meaning or goes away. Readers ignore the fields that they do not know. */
export const SCHEMA = 1;

export const ACCURACIES = ['exact', 'lower-bound', 'approximate'] as const;
export type Accuracy = (typeof ACCURACIES)[number];

export const MECHANISMS = ['kprobe', 'breakpoint', 'uprobe'] as const;
export type ProbeMechanism = (typeof MECHANISMS)[number];

export interface Declaration {
  readonly file: string;
  readonly line: number;
}

/** One function of an inline chain, and the place in it that calls the next one inwards. */
export interface ChainFrame {
  readonly name: string;
  readonly file: string | null;
  readonly line: number | null;
  readonly column: number | null;
}

export interface ListedProbe {
  readonly address: string;
  /** Only when it is not the site's own section. */
  readonly section?: string;
  readonly weight: number;
  readonly via: ProbeMechanism;
}

export interface ListedSite {
  /** Unique within one result; events refer to it. */
  readonly id: string;
  readonly kind: 'inline' | 'outline';
  readonly role?: SiteRole;
  readonly call?: RealCall;
  readonly module: string;
  readonly section: string;
  readonly address: string;
  readonly symbol: string | null;
  /** The host's name in the source; only when `symbol` is mangled. */
  readonly hostName?: string;
  readonly offset: number | null;
  readonly frames: readonly ChainFrame[] | null;
  readonly probes: readonly ListedProbe[];
  readonly params: readonly { readonly name: string; readonly type: string; readonly location: string | null }[];
  readonly caveats: readonly Note[];
  readonly refused: Note | null;
  readonly unreachable: boolean;
  /** From `list -v`, and where a run pairs entries with exits. */
  readonly timing?: SiteTiming;
}

export interface ListedFunction {
  readonly name: string;
  readonly declared: Declaration | null;
  readonly signature: string | null;
  readonly chosenBy: 'name' | 'pattern' | 'inside';
  readonly scope: { readonly selected: number; readonly total: number };
  /** Doubts about the function as a whole, and known reasons why some of its sites are missing. */
  readonly caveats: readonly Note[];
  readonly gaps: readonly Note[];
  readonly sites: readonly ListedSite[];
}

/** What `list --json` prints. */
export interface Listing {
  readonly schema: typeof SCHEMA;
  readonly patterns: readonly string[];
  /** Null without `--inside`; a null depth is any depth. */
  readonly inside: { readonly depth: number | null; readonly implied: boolean } | null;
  readonly notes: readonly Note[];
  readonly functions: readonly ListedFunction[];
  /** With `--lines`. */
  readonly code?: readonly CodeBodyCounts[];
}

export type GroupKey = Readonly<Record<string, Value>>;

/** Inclusive decimal bounds. Both are null for the hits whose value could not be read. */
export interface Bucket {
  readonly low: string | null;
  readonly high: string | null;
  readonly hits: number;
}

/** Calls, unfinished and untimed add up to the hits. Every time is in nanoseconds, and includes the probes' own. */
export interface Latency {
  readonly calls: number;
  readonly unfinished: number;
  readonly untimed: number;
  /** Null without calls. */
  readonly meanNanoseconds: number | null;
  readonly totalNanoseconds: number;
  /** The probes' part of the mean. */
  readonly probeNanoseconds: number | null;
  readonly caveats: readonly Note[];
  /** The bounds are null for the calls that found no room in a tally. */
  readonly histogram: readonly Bucket[];
}

export interface Group {
  readonly key: GroupKey;
  readonly hits: number;
  /** With `--hist` as well as `--by`. */
  readonly histogram?: readonly Bucket[];
  readonly latency?: Latency;
}

export interface Stack {
  /** Innermost first; null when the stack could not be taken. */
  readonly frames: readonly StackFrame[] | null;
  readonly hits: number;
}

/** The hits of one site that agree in group, bucket and stack. */
export interface SiteTally extends CallFate {
  readonly key: GroupKey;
  readonly bucket: { readonly low: string; readonly high: string } | null;
  readonly stack: readonly StackFrame[] | null;
  readonly hits: number;
}

export interface ProfileSite extends ListedSite {
  readonly probes: readonly (ListedProbe & { readonly hits: number | null })[];
  /** Null when the site is refused or unreachable. */
  readonly hits: number | null;
  /** Known reasons why hits are missing. */
  readonly gaps: readonly Note[];
  /** Seconds into the result's duration at which counting began here. */
  readonly startedAt: number;
  readonly verdicts?: Verdicts;
  readonly tallies?: readonly SiteTally[];
  /** Hits that are in no tally, because the kernel's map was full. */
  readonly untallied?: number;
  /** These two under `--latency`. */
  readonly untalliedNanoseconds?: number;
  readonly latency?: Latency;
}

export interface ProfileFunction extends ListedFunction, Partial<LineFigures> {
  readonly hits: number;
  readonly accuracy: Accuracy;
  /** The part of `hits` that a probe on the function's own symbol does not see. */
  readonly missedBySymbol: number;
  readonly verdicts?: Verdicts;
  readonly groups?: readonly Group[];
  readonly histogram?: readonly Bucket[];
  readonly stacks?: readonly Stack[];
  readonly latency?: Latency;
  readonly untallied?: number;
  readonly cost?: CallCost;
  readonly sites: readonly ProfileSite[];
}

/** What `--dry-run` prints: a listing with the probes, mechanisms and refusals that the run would have. */
export interface PlannedRun extends Listing {
  readonly plan: { readonly probes: number; readonly filters: readonly string[] };
}

/** What a run asked for beyond plain counts. */
export interface Observed {
  readonly by: readonly string[];
  readonly hist: string | null;
  readonly where: string | null;
  readonly stacks: boolean;
  /** Only if it was asked for. */
  readonly latency?: boolean;
}

/** What `attach --json` prints. */
export interface Profile extends Listing {
  readonly kernel: string;
  readonly program: string | null;
  /** Seconds into the run at which these counts begin: above 0 for a later interval, and after a reset. */
  readonly start: number;
  readonly duration: number;
  /** When they end, in seconds since 1970. */
  readonly unixTime?: number;
  readonly phases: Readonly<Record<string, number>>;
  readonly lostHits: number | null;
  readonly overhead: { readonly percent: number; readonly nanosecondsPerHit: number } | null;
  readonly filters: readonly string[];
  readonly observed: Observed | null;
  /** `skipped` came after `--max-events` was reached. */
  readonly events: { readonly delivered: number; readonly lost: number; readonly skipped: number } | null;
  readonly functions: readonly ProfileFunction[];
  /** Of `top` and of `--cost`. */
  readonly sampling?: Sampling;
  /** Of `top`, whose JSON lists the functions of these stacks: see `documentOf`. */
  readonly paths?: SampledPaths;
}
