// The library's public types. They are a subset of the JSON that `list` and `attach` print, and import nothing,
// so that no internal type becomes part of the contract by accident.

/** Where the metadata is. With none of these, the running kernel's is looked for in the usual places. */
export interface MetadataOptions {
  /** A folder that btfgen wrote, a file in it, a carrier module, or a store's URL or folder (`--btf`). */
  readonly btf?: string;
  /** Lets a store be read over plain HTTP, where anyone on the way can choose what is probed (`--allow-http`). */
  readonly allowHttp?: boolean;
  /** A vmlinux with DWARF, whose metadata is generated once and cached (`-k`). */
  readonly kernel?: string;
  /** A user-space program or library (`-x`). */
  readonly binary?: string;
  /** The process in which a `libname:` pattern finds its library (`-p`). `attach` then counts only that process. */
  readonly pid?: number;
}

export interface SelectOptions {
  /** The name in each pattern is a regular expression (`-r`). */
  readonly regex?: boolean;
  /** Adds the calls inlined into the functions, to this depth, or to any if true (`--inside`). Never implied. */
  readonly inside?: number | boolean;
  /** Adds the real calls that the functions make, each counted where it is made (`--calls`). Never implied. */
  readonly calls?: boolean;
  /** Keeps only the sites whose host or inline parent matches one of these patterns (`--in`). */
  readonly within?: readonly string[];
  /** Leaves out the functions that match one of these patterns (`--exclude`). */
  readonly exclude?: string | readonly string[];
}

export interface Metadata {
  /** Takes the patterns of the command line, and rejects if any one of them matches nothing. */
  select(patterns: string | readonly string[], options?: SelectOptions): Promise<Selection>;
  /** One answer for each `SYMBOL+OFFSET[/SIZE] [MODULE]` or link-time address (`inlinetrace locate WHERE...`). */
  locate(where: string | readonly string[]): Promise<Location[]>;
  /** The text with an inline chain below each frame of its stack traces (`inlinetrace locate` as a filter). */
  annotate(text: string): Promise<{ text: string; locations: Location[]; notes: Note[] }>;
}

/** A place in code. */
export interface Place {
  readonly module: string;
  readonly section: string;
  /** The link-time address in hex; in a module, the offset into `section`. */
  readonly address: string;
  readonly symbol: string | null;
  readonly offset: number | null;
  /** Innermost first, each function with the line that it has reached. */
  readonly frames: readonly Omit<Frame, 'column'>[];
}

/** With no single answer, the place's fields are null and `problem` says why. */
export type Location = { readonly [Field in keyof Place]: Place[Field] | null } & {
  readonly query: string;
  readonly problem: Note | null;
  /** The answers for each of several symbols of that name. */
  readonly candidates?: readonly Place[];
};

/** Branch on `code`; `text` is for people and may change. */
export interface Note {
  readonly code: string;
  readonly text: string;
  /** Of a gap or caveat that arose in a run: the seconds into the run at which it last ceased to apply. */
  readonly endedAt?: number;
}

/** One function of an inline chain, and the place in it that calls the next one inwards. */
export interface Frame {
  readonly name: string;
  readonly file: string | null;
  readonly line: number | null;
  readonly column: number | null;
}

/** One place where a function is entered. What the metadata does not know is null. */
export interface Site {
  readonly kind: 'inline' | 'outline';
  /** A copy of a source line, from a pattern `file.c:LINE`, or a call instruction, with the option `calls`. */
  readonly role?: 'line' | 'call';
  /** Of a call instruction. `symbol` is the callee's, if that is known. */
  readonly call?: { readonly symbol: string | null; readonly tail: boolean; readonly indirect: boolean };
  /** `vmlinux`, a module's name or a program's. */
  readonly module: string;
  readonly section: string;
  /** The link-time address in hex; in a module, the offset into `section`. */
  readonly address: string;
  /** The symbol whose code holds the site, and the offset into it. */
  readonly symbol: string | null;
  readonly offset: number | null;
  /** From the inline parent out to the host. */
  readonly frames: readonly Frame[] | null;
  readonly params: readonly { readonly name: string; readonly type: string; readonly location: string | null }[];
  /** Known reasons why the hits here may differ from the source's calls. */
  readonly caveats: readonly Note[];
  /** Why the kernel refuses a probe here: predicted in a selection, real in counts. */
  readonly refused: Note | null;
  /** In init code, which has been freed. */
  readonly unreachable: boolean;
  /** In the plan and the counts of a run with `latency`, `$duration` or `$retval`. */
  readonly timing?: {
    /** Why the calls here have no duration. */
    readonly untimed: Note | null;
    /** Why they have no `$retval`. */
    readonly resultUnavailable: Note | null;
  };
}

export interface SelectedFunction {
  readonly name: string;
  readonly declared: { readonly file: string; readonly line: number } | null;
  /** With fewer selected sites than there are, a count is not the function's total. */
  readonly scope: { readonly selected: number; readonly total: number };
  readonly sites: readonly Site[];
}

/** Plain data, but `attach` takes only the very object that `select` returned. */
export interface Selection {
  readonly functions: readonly SelectedFunction[];
  readonly notes: readonly Note[];
}

export interface AttachOptions {
  /** Each filter is applied in the kernel, to the current task. */
  readonly pid?: number;
  readonly tid?: number;
  readonly cpus?: readonly number[];
  readonly comm?: string;
  readonly cgroup?: string;
  /** A selection that needs more probes is rejected, never cut (`--max-probes`). */
  readonly maxProbes?: number;
  /** In percent of all CPUs' time; past it the hottest probes are taken out (`--max-overhead`). */
  readonly maxOverhead?: number;
  /** False forbids hardware breakpoints (`--no-breakpoints`). */
  readonly breakpoints?: boolean;
  /** Expressions to group the hits by (`--by`). */
  readonly by?: string | readonly string[];
  /** An integer expression, for a log2 histogram (`--hist`). */
  readonly hist?: string;
  /** Only the hits for which this expression is true are counted (`--where`). */
  readonly where?: string;
  /** Times each call from its entry to its exit (`--latency`). */
  readonly latency?: boolean;
  /** Kernel stacks (`-K`). */
  readonly stacks?: boolean;
  /** Programs' stacks, by their frame pointers (`-U`). */
  readonly userStacks?: boolean;
  /** Room in the kernel for groups, buckets and stacks (`--max-groups`). */
  readonly maxGroups?: number;
  /** Counts every source line and instruction of the functions, and lists all that is inlined into them (`--lines`). */
  readonly lines?: boolean;
  /** Also samples, for each function's `cost` (`--cost`). */
  readonly cost?: boolean;
  /** Samples a second on each CPU (`-F`). */
  readonly frequency?: number;
  /** What to sample (`--sample-event`). */
  readonly sampleEvent?: Sampling['event'];
  /** Records each hit, for `Trace.events` (`--events`). */
  readonly events?: boolean;
  /** Ends the run after this many events, and implies `events` (`--max-events`). */
  readonly maxEvents?: number;
  /** A program and its arguments. It is run, and counted with its descendants until it exits (`-- COMMAND`). */
  readonly command?: readonly string[];
  /** With `command`, counts the whole system while it runs (`-a`). */
  readonly all?: boolean;
  /** Ends the run after this many seconds (`-d`). */
  readonly duration?: number;
  /**
   * Makes `done` and `stop` reject, with the code `incomplete`, if the result has a gap (`--strict`). With `'exact'`, also
   * if a caveat bears on a count (`--strict=exact`).
   */
  readonly strict?: boolean | 'exact';
  /** Ends the run. While the probes are still being attached, it makes `attach` reject with the signal's reason. */
  readonly signal?: AbortSignal;
}

/** A selection with the probes and refusals that a run would have. */
export interface Plan extends Selection {
  readonly plan: { readonly probes: number; readonly filters: readonly string[] };
}

/** Inclusive decimal bounds. Both are null for the hits whose value could not be read. */
export interface Bucket {
  readonly low: string | null;
  readonly high: string | null;
  readonly hits: number;
}

/** `calls`, `unfinished` and `untimed` add up to the hits. Times include the probes' own. */
export interface Latency {
  /** Those whose entry and exit were both seen. The times and the histogram are of these alone. */
  readonly calls: number;
  readonly unfinished: number;
  readonly untimed: number;
  /** Null without calls. */
  readonly meanNanoseconds: number | null;
  readonly totalNanoseconds: number;
  /** The probes' part of the mean. */
  readonly probeNanoseconds: number | null;
  /** Why the mean may mislead. */
  readonly caveats: readonly Note[];
  readonly histogram: readonly Bucket[];
}

export interface Group {
  /** Each `by` expression's value as text; null where it could not be read. */
  readonly key: Readonly<Record<string, string | null>>;
  readonly hits: number;
  readonly histogram?: readonly Bucket[];
  readonly latency?: Latency;
}

export interface StackFrame {
  readonly name: string;
  readonly module: string | null;
  /** Into the symbol `name`; null for an inline frame. */
  readonly offset: number | null;
  readonly file: string | null;
  readonly line: number | null;
}

/** One hit, as `--events --json` prints it. */
export interface HitEvent {
  /** Seconds into the run. */
  readonly time: number;
  /** The same moment in seconds since 1970. */
  readonly unixTime?: number;
  readonly cpu: number;
  readonly pid: number;
  readonly tid: number;
  readonly comm: string;
  readonly function: string;
  readonly site: Pick<Site, 'kind' | 'module' | 'address' | 'symbol' | 'offset' | 'frames'>;
  readonly args: readonly { readonly name: string; readonly type: string; readonly value: string | null }[];
  /** In a run that follows calls to their exits: nanoseconds, or null at a site that is untimed. */
  readonly duration?: number | null;
  /** In such a run, unless the function returns nothing. Null if it is unavailable. */
  readonly retval?: string | null;
  readonly stack: readonly StackFrame[] | null;
}

export interface CountedSite extends Site {
  /** Null, never 0, when the site is refused or unreachable. */
  readonly hits: number | null;
  readonly latency?: Latency;
}

/** All copies of one source line. What is unknown is null, never 0. */
export interface CountedLine {
  readonly file: string | null;
  readonly line: number | null;
  readonly hits: number | null;
  readonly instructions: number | null;
  /** A code for why `hits` may differ from the source's executions. */
  readonly doubt?: string;
}

export interface CountedFunction extends SelectedFunction {
  /** The sum over the sites that were counted. Read it together with `accuracy`. */
  readonly hits: number;
  readonly accuracy: 'exact' | 'lower-bound' | 'approximate';
  readonly sites: readonly CountedSite[];
  /** Each of these is there if the option that it answers was given. */
  readonly groups?: readonly Group[];
  readonly histogram?: readonly Bucket[];
  readonly stacks?: readonly { readonly frames: readonly StackFrame[] | null; readonly hits: number }[];
  readonly latency?: Latency;
  readonly verdicts?: { readonly matched: number; readonly rejected: number; readonly unjudged: number };
  /** `total` includes what is inlined into it. What is unknown is null, and `lineNotes` say why, or what is in doubt. */
  readonly instructions?: { readonly self: number | null; readonly total: number | null };
  readonly lines?: readonly CountedLine[];
  readonly lineNotes?: readonly Note[];
  readonly cost?: Cost;
  /** Hits that are in no group, bucket or stack, for want of room. */
  readonly untallied?: number;
}

/** Written out as JSON, this is a saved result that `inlinetrace report` and `diff` open. */
export interface Counts {
  /** Seconds of counting. */
  readonly duration: number;
  /** When these counts end, in seconds since 1970. */
  readonly unixTime?: number;
  /** Null when the kernel cannot tell. */
  readonly lostHits: number | null;
  /** With `events`. `lost` ones found no room, in the kernel or behind a slow reader. */
  readonly events?: { readonly delivered: number; readonly lost: number; readonly skipped: number } | null;
  /** With `cost`. */
  readonly sampling?: Sampling;
  readonly functions: readonly CountedFunction[];
  readonly notes: readonly Note[];
}

export interface Trace {
  /** The counts since `attach` resolved; after `stop`, the final ones. */
  read(): Counts;
  /** Stops counting, has the probes removed, and gives the final counts. It may be called again. */
  stop(): Promise<Counts>;
  /** The final counts, once the command, the process or the duration has ended, or the run was stopped. */
  readonly done: Promise<Counts>;
  /** The command's, as a shell gives it; null unless its exit has ended the run. */
  readonly exitStatus: number | null;
  /** Each hit from the start of the run to its end. It needs the option `events`. */
  events(): AsyncIterableIterator<HitEvent>;
  /** What was counted in each period of so many seconds, until the run ends. They add up to the final counts. */
  intervals(seconds: number): AsyncIterableIterator<Counts>;
}

export interface Sampling {
  readonly event: 'cycles' | 'cpu-clock';
  /** A sample stands for 1/hz of a second of one CPU. */
  readonly hz: number;
  /** Taken while a CPU was busy with a task that passes the filters. Shares are of this. */
  readonly samples: number;
  /** Fell due and never came. */
  readonly lost: number;
  /** Of `samples`, those whose stack found the kernel's map full. */
  readonly untallied: number;
}

/** The CPU time of one call, callees included, with 95% bounds. All three are null when `note` says why. */
export interface Cost {
  readonly samples: number;
  readonly nanoseconds: number | null;
  readonly low: number | null;
  readonly high: number | null;
  /** Of all samples, from 0 to 1. */
  readonly share: number | null;
  readonly note: Note | null;
}

export interface TopOptions
  extends MetadataOptions,
    Pick<
      AttachOptions,
      | 'tid'
      | 'cpus'
      | 'comm'
      | 'cgroup'
      | 'command'
      | 'all'
      | 'duration'
      | 'strict'
      | 'frequency'
      | 'sampleEvent'
      | 'signal'
    > {
  /** Lists only these functions. Shares are still of all samples. */
  readonly patterns?: string | readonly string[];
  /** Does not list these. Their samples stay in the shares and the stacks. */
  readonly exclude?: string | readonly string[];
  readonly regex?: boolean;
}

export interface SampledFunction {
  /** For code without metadata, its symbol, or in brackets its file. */
  readonly name: string;
  readonly declared: { readonly file: string; readonly line: number } | null;
  /** In its own code; and with all that it calls or has inlined. */
  readonly samples: { readonly self: number; readonly total: number };
}

/** Written out as JSON, this is a saved result that `inlinetrace report` and `diff` open. */
export interface TimeShares {
  readonly duration: number;
  readonly sampling: Sampling;
  /** By `samples.self`, the largest first. */
  readonly functions: readonly SampledFunction[];
  readonly notes: readonly Note[];
}

/** Like a `Trace`, with samples in place of counts. */
export interface Profiler {
  read(): TimeShares;
  stop(): Promise<TimeShares>;
  readonly done: Promise<TimeShares>;
  readonly exitStatus: number | null;
  intervals(seconds: number): AsyncIterableIterator<TimeShares>;
}
