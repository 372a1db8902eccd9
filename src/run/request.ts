// The one request for a run. Flags, the library's options and a configuration file all become this.

import { InlinetraceError } from '../base/error';
import { SAMPLING_EVENTS, type SamplingEvent } from '../counts/sampling';
import type { Filters } from '../trace/filters';
import type { ObserveRequest } from '../trace/observe/request';

export { DEFAULT_MAX_GROUPS } from '../trace/observe/request';

/** Where the metadata is. With none of these, the running kernel's is looked for. */
export interface SourceRequest {
  readonly btf?: string;
  /** Lets a store be read over plain HTTP. */
  readonly allowHttp?: boolean;
  readonly kernel?: string;
  readonly binary?: string;
  /** The process in which `libname:` finds a library. */
  readonly pid?: number;
}

export interface QueryRequest {
  readonly patterns: readonly string[];
  readonly regex?: boolean;
  /** The depth of inlined calls to add. In a plain count without it, one name that is never inlined implies 1. */
  readonly inside?: number;
  readonly within?: readonly string[];
  readonly exclude?: readonly string[];
  /** Adds the real calls that the selected code makes. */
  readonly calls?: boolean;
}

export interface SamplingSettings {
  /** Samples a second on each CPU. */
  readonly frequency?: number;
  readonly sampleEvent?: SamplingEvent;
}

/** How the selected sites are measured. */
export interface RunSettings extends Filters, ObserveRequest, SamplingSettings {
  /** Also samples, for the CPU time of a call. */
  readonly cost?: boolean;
  /** Runs this program and counts it with its descendants, until it exits. */
  readonly command?: readonly string[];
  /** With `command`, counts the whole system while it runs. */
  readonly all?: boolean;
  /** In seconds. */
  readonly duration?: number;
  readonly maxProbes?: number;
  /** In percent of the CPUs' time; 100 turns the guard off. */
  readonly maxOverhead?: number;
  /** False forbids hardware breakpoints. */
  readonly breakpoints?: boolean;
  /** Counts every source line and instruction of the selected functions. */
  readonly lines?: boolean;
  /** A result with a gap is a failure. With `exact`, so is one with a caveat that bears on a count. */
  readonly strict?: boolean | 'exact';
}

export interface RunRequest extends SourceRequest, QueryRequest, RunSettings {
  /** Samples all code and counts none. The patterns, which may be none, only say which functions to list. */
  readonly top?: boolean;
}

/** A prime, so that the samples do not keep step with the kernel's tick or with a program's timer. */
export const DEFAULT_FREQUENCY = 997;
export const HIGHEST_FREQUENCY = 100_000;

export const SHORTEST_SECONDS = 0.001;
/** A timer cannot be set for more than 2^31 ms. */
export const LONGEST_SECONDS = 24 * 24 * 3600;

export type OptionRule = readonly [holds: (value: unknown) => boolean, requirement: string];

const isText = (value: unknown): boolean => typeof value === 'string';
const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && Number(value) >= 0;
const isListOf = (holds: (value: unknown) => boolean) => (value: unknown) => Array.isArray(value) && value.every(holds);

const TEXT: OptionRule = [isText, 'a string'];
const TEXTS: OptionRule = [isListOf(isText), 'a list of strings'];
const COUNT: OptionRule = [isCount, 'a whole number'];
const SWITCH: OptionRule = [(value) => typeof value === 'boolean', 'true or false'];
const SECONDS: OptionRule = [
  (value) => typeof value === 'number' && value >= SHORTEST_SECONDS && value <= LONGEST_SECONDS,
  `a number of seconds from ${SHORTEST_SECONDS} to ${LONGEST_SECONDS}`,
];

export const SOURCE_RULES: Record<keyof SourceRequest, OptionRule> = {
  btf: TEXT,
  allowHttp: SWITCH,
  kernel: TEXT,
  binary: TEXT,
  pid: COUNT,
};

export const QUERY_RULES: Record<keyof QueryRequest, OptionRule> = {
  patterns: TEXTS,
  regex: SWITCH,
  inside: [(value) => value === Infinity || isCount(value), 'a depth, or true'],
  within: TEXTS,
  exclude: TEXTS,
  calls: SWITCH,
};

export const RUN_RULES: Record<keyof RunSettings, OptionRule> = {
  pid: COUNT,
  tid: COUNT,
  cpus: [isListOf(isCount), 'a list of whole numbers'],
  comm: TEXT,
  cgroup: TEXT,
  by: TEXTS,
  hist: TEXT,
  where: TEXT,
  events: SWITCH,
  maxEvents: COUNT,
  stacks: SWITCH,
  userStacks: SWITCH,
  maxGroups: COUNT,
  command: TEXTS,
  all: SWITCH,
  duration: SECONDS,
  maxProbes: COUNT,
  maxOverhead: [(value) => typeof value === 'number' && value > 0, 'a percentage above 0'],
  breakpoints: SWITCH,
  latency: SWITCH,
  lines: SWITCH,
  strict: [(value) => typeof value === 'boolean' || value === 'exact', "true, false or 'exact'"],
  cost: SWITCH,
  frequency: [
    (value) => isCount(value) && Number(value) > 0 && Number(value) <= HIGHEST_FREQUENCY,
    `a whole number from 1 to ${HIGHEST_FREQUENCY}`,
  ],
  sampleEvent: [(value) => SAMPLING_EVENTS.some((event) => event === value), SAMPLING_EVENTS.join(' or ')],
};

const TOP_SETTINGS = 'pid tid cpus comm cgroup command all duration strict frequency sampleEvent'.split(' ');

export const TOP_RULES: Readonly<Record<string, OptionRule>> = {
  ...SOURCE_RULES,
  patterns: QUERY_RULES.patterns,
  regex: QUERY_RULES.regex,
  exclude: QUERY_RULES.exclude,
  ...Object.fromEntries(Object.entries(RUN_RULES).filter(([name]) => TOP_SETTINGS.includes(name))),
};

function demand(holds: boolean, requirement: string): void {
  if (!holds) throw new InlinetraceError('usage', requirement);
}

/** For options that no compiler has checked. A misspelt filter must not quietly count the whole system. */
export function checkOptions(options: object, rules: Readonly<Record<string, OptionRule>>): void {
  for (const [name, value] of Object.entries(options)) {
    demand(
      Object.hasOwn(rules, name),
      `There is no option '${name}'. The options are ${Object.keys(rules).join(', ')}.`,
    );
    const [holds, requirement] = rules[name];
    demand(value === undefined || holds(value), `${name} must be ${requirement}.`);
  }
}

export function checkInterval(seconds: number): void {
  checkOptions({ 'The interval': seconds ?? null }, { 'The interval': SECONDS });
}

export function checkSource({ btf, kernel, binary }: SourceRequest): void {
  demand(kernel === undefined || (btf ?? binary) === undefined, 'kernel cannot be given together with btf or binary.');
}

/** Throws if the parts of a request do not go together. */
export function checkRequest(request: RunRequest): void {
  const { patterns, command, all, pid, tid } = request;
  const hasTask = pid !== undefined || tid !== undefined;
  checkSource(request);
  demand(patterns.length > 0 || request.top === true, 'No pattern was given. Name a function before the --.');
  demand(
    request.top === true || request.cost === true || (request.frequency ?? request.sampleEvent) === undefined,
    '-F and --sample-event say how to sample, which only --cost does. Add --cost, or drop them.',
  );
  demand(
    !request.cost || request.where === undefined,
    '--where leaves out calls and cannot leave out their samples, so --cost would be wrong. Drop one of them.',
  );
  const readsExit = [...(request.by ?? []), request.hist ?? ''].some((text) => /\$(duration|retval)\b/.test(text));
  demand(
    !request.cost || !(request.lines || request.latency || readsExit),
    '--lines, --latency, $duration and $retval put probes inside a call, which would slow what --cost measures. Make two runs.',
  );
  demand(
    !request.lines || !request.exclude?.length,
    '--lines counts all the code of a function, so --exclude cannot leave a part out. Drop one of them.',
  );
  demand(command?.length !== 0, 'No command follows the --. Give one, or drop the --.');
  demand(
    command === undefined || !hasTask,
    'COMMAND and -p or -t each choose the tasks to count. Give one of them; -d sets how long to count a process.',
  );
  demand(!all || !hasTask, '-a counts the whole system, and -p or -t a part of it. Give one of them.');
  demand(
    !request.lines || !observesHits(request),
    '--lines works most counts out from others, and cannot look at single hits. For that, attach one line as file.c:LINE.',
  );
}

export function wantsEvents({ events, maxEvents }: RunSettings): boolean {
  return events === true || maxEvents !== undefined;
}

/** Whether each hit has to be looked at, and not only counted. */
export function observesHits(options: RunSettings): boolean {
  const { by = [], hist, where, stacks, userStacks, latency } = options;
  const hasExpression = by.length > 0 || hist !== undefined || where !== undefined;
  return hasExpression || stacks === true || userStacks === true || latency === true || wantsEvents(options);
}
