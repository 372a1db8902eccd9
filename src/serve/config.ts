// The exporter's configuration: each probe becomes the same request that flags and the library's options do.

import { dirname, resolve } from 'node:path';
import { InlinetraceError } from '../base/error';
import { compareText, printable } from '../base/text';
import { parseList, parseOne } from '../expr/syntax';
import {
  checkOptions,
  checkRequest,
  checkSource,
  type OptionRule,
  QUERY_RULES,
  RUN_RULES,
  type RunRequest,
  SOURCE_RULES,
  type SourceRequest,
} from '../run/request';
import { parsePattern, qualifierOf } from '../select/pattern';
import { readYamlFile, type YamlFile, type YamlPath } from './yaml-file';

export const DEFAULT_LISTEN = '127.0.0.1:9763';
const DEFAULT_MAX_SERIES = 1000;
/** Fewer than for `attach`, since every scrape reads them all. */
const DEFAULT_PROBE_GROUPS = 4096;
/** A prime, and low enough to sample all day. */
const DEFAULT_PROFILE_FREQUENCY = 97;
/** The kernel links at most 64 programs to one tracepoint, and a reload runs old and new probes side by side. */
const MOST_PROBES = 32;
/** The exporter's own labels, and those that Prometheus adds. */
const TAKEN_LABELS = ['probe', 'function', 'overflow', 'le', 'quantile', 'job', 'instance'];

export interface ListenAddress {
  readonly host: string;
  readonly port: number;
}

export interface ProbeConfig {
  readonly name: string;
  /** `FILE:LINE`, for messages. */
  readonly place: string;
  readonly request: RunRequest;
  /** Each label's name, and the text of its `by` expression. */
  readonly labels: readonly (readonly [label: string, expression: string])[];
  readonly maxSeries: number;
  /** In seconds. */
  readonly forgetAfter: number | undefined;
}

export interface ServeConfig {
  readonly listen: ListenAddress;
  /** What the profile URL samples; null if it is turned off. */
  readonly profile: (SourceRequest & { readonly frequency: number }) | null;
  readonly probes: readonly ProbeConfig[];
}

type Mapping = Readonly<Record<string, unknown>>;
type Rules = Readonly<Record<string, OptionRule>>;

const isMapping = (value: unknown): value is Mapping => value?.constructor === Object;
const isWholeFrom1To = (most: number) => (value: unknown) =>
  Number.isInteger(value) && Number(value) >= 1 && Number(value) <= most;

function only(rules: Rules, names: string): Rules {
  return Object.fromEntries(Object.entries(rules).filter(([name]) => names.split(' ').includes(name)));
}

const FILE_RULES: Rules = {
  probes: [(value) => Array.isArray(value) && value.length <= MOST_PROBES, `a list of up to ${MOST_PROBES} probes`],
  listen: [(value) => typeof value === 'string' || typeof value === 'number', 'HOST:PORT'],
  pprof: [(value) => typeof value === 'boolean' || isWholeFrom1To(1000)(value), 'false, or 1 to 1000 samples a second'],
  ...only(SOURCE_RULES, 'btf allowHttp kernel'),
};

const PROBE_RULES: Rules = {
  name: [(value) => typeof value === 'string' && value !== '' && printable(value) === value, 'a line of text'],
  ...only(QUERY_RULES, 'patterns regex inside within exclude'),
  ...SOURCE_RULES,
  ...only(RUN_RULES, 'tid cpus comm cgroup where hist latency maxGroups maxProbes maxOverhead breakpoints'),
  by: [
    (value) => RUN_RULES.by[0](isMapping(value) ? Object.values(value) : value),
    'a list of expressions, or a mapping from labels to expressions',
  ],
  maxSeries: [isWholeFrom1To(100_000), 'a whole number from 1 to 100000'],
  forgetAfter: RUN_RULES.duration,
};

/** A bare port is on loopback. Every interface has to be asked for by its address. */
export function parseListenAddress(text: string): ListenAddress {
  const [, bracketed, plain, port] = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]*)):)?(\d+)$/i.exec(text) ?? [];
  if (Number(port) <= 0xffff) return { host: bracketed ?? (plain || '127.0.0.1'), port: Number(port) };
  throw new InlinetraceError('usage', `'${text}' is not HOST:PORT, such as ${DEFAULT_LISTEN} or [::]:9763.`);
}

/** Puts the place before the message of an error that is the user's to mend. */
export function errorAt(place: string, error: unknown): unknown {
  return error instanceof InlinetraceError ? new InlinetraceError(error.code, `${place}: ${error.message}`) : error;
}

function refuse(problem: string): never {
  throw new InlinetraceError('usage', problem);
}

class ConfigReader {
  private readonly yaml: YamlFile;

  constructor(private readonly file: string) {
    this.yaml = readYamlFile(file);
  }

  read(flags: SourceRequest): ServeConfig {
    const { value } = this.yaml;
    const top = this.mapping([], value, FILE_RULES, 'The file must be a mapping, with a list under `probes:`.');
    const { listen = DEFAULT_LISTEN, pprof = true, probes, ...written } = top;
    const source = {
      ...((flags.btf ?? flags.kernel) ? { allowHttp: written.allowHttp as boolean } : written),
      ...flags,
    };
    this.at(['kernel'], () => checkSource(source));
    if (!Array.isArray(probes)) return this.at([], () => refuse('There is no `probes:` list.'));
    const configs = probes.map((probe, index) => this.probe(['probes', index], probe, source));
    for (const [index, { name }] of configs.entries()) {
      if (configs.findIndex((other) => other.name === name) < index)
        this.at(['probes', index, 'name'], () => refuse(`An earlier probe is named ${name} too.`));
    }
    return {
      listen: this.at(['listen'], () => parseListenAddress(String(listen))),
      profile: pprof ? { ...source, frequency: pprof === true ? DEFAULT_PROFILE_FREQUENCY : Number(pprof) } : null,
      probes: configs,
    };
  }

  private at<Result>(path: YamlPath, read: () => Result): Result {
    try {
      return read();
    } catch (error) {
      throw errorAt(this.yaml.placeOf(path), error);
    }
  }

  /** Checked, in the library's forms, and with paths that do not depend on the working folder. */
  private mapping(path: YamlPath, value: unknown, rules: Rules, requirement: string): Mapping {
    if (!isMapping(value)) return this.at(path, () => refuse(requirement));
    const entries = Object.entries(value).map(([key, written]) => {
      let each = written;
      if (typeof each === 'string' && ['patterns', 'within', 'exclude', 'by'].includes(key)) each = [each];
      if (typeof each === 'boolean' && key === 'inside') each = each ? Infinity : 0;
      if (typeof each === 'string' && ['btf', 'kernel', 'binary'].includes(key) && !each.includes('://'))
        each = resolve(dirname(this.file), each);
      this.at([...path, key], () => {
        const holds = Object.hasOwn(rules, key) ? rules[key][0] : () => false;
        if (typeof each === 'string' && each !== '' && !holds(each) && holds(Number(each)))
          refuse(`${key} is a number. Drop the quotes around it.`);
        checkOptions({ [key]: each }, rules);
      });
      return [key, each];
    });
    return Object.fromEntries(entries);
  }

  private probe(path: YamlPath, value: unknown, shared: SourceRequest): ProbeConfig {
    const requirement = 'A probe must be a mapping with `name:` and at least one of `patterns:`.';
    const { name, by = [], maxSeries, forgetAfter, ...options } = this.mapping(path, value, PROBE_RULES, requirement);
    const own = options as Partial<RunRequest>;
    const { patterns = [], regex, where, hist } = own;
    if (typeof name !== 'string' || patterns.length === 0) return this.at(path, () => refuse(requirement));
    for (const key of ['patterns', 'within', 'exclude'] as const)
      for (const [index, text] of (own[key] ?? []).entries())
        this.at([...path, key, index], () => (key === 'patterns' ? qualifierOf : parsePattern)(text, regex));
    for (const [flag, text] of Object.entries({ where, hist }))
      if (text !== undefined) this.at([...path, flag], () => parseOne({ flag: `${flag}:`, text }));
    const labels = this.labels([...path, 'by'], by as string[] | Record<string, string>);
    const source = (own.btf ?? own.kernel) ? { allowHttp: shared.allowHttp } : shared;
    const request = {
      ...(own.binary === undefined ? source : { ...source, kernel: undefined }),
      inside: 0,
      maxGroups: DEFAULT_PROBE_GROUPS,
      ...own,
      patterns,
      by: labels.map(([, expression]) => expression),
    };
    this.at(path, () => checkRequest(request));
    const limits = {
      maxSeries: Number(maxSeries ?? DEFAULT_MAX_SERIES),
      forgetAfter: forgetAfter as number | undefined,
    };
    return { name, place: this.yaml.placeOf(path), request, labels, ...limits };
  }

  private labels(path: YamlPath, by: string[] | Record<string, string>): ProbeConfig['labels'] {
    const labels = new Map<string, string>();
    const add = (label: string, expression: string): void => {
      const isValid = /^(?!__)[a-z_]\w*$/i.test(label);
      if (!isValid || TAKEN_LABELS.includes(label) || labels.has(label)) {
        const problem = isValid ? `The label ${label} is taken` : `'${label}' cannot be a label`;
        refuse(`${problem}. Give this one a name of your own, as in by: {my_name: '${expression}'}.`);
      }
      labels.set(label, expression);
    };
    for (const [key, text] of Object.entries(by)) {
      this.at([...path, key], () => {
        const source = { flag: 'by:', text };
        if (!Array.isArray(by)) add(key, parseOne(source).text);
        else
          for (const each of parseList(source))
            add(each.name?.text ?? each.text.match(/\w+/g)?.join('_').replace(/^_+/, '') ?? '', each.text);
      });
    }
    return [...labels].sort(([left], [right]) => compareText(left, right));
  }
}

/** Needs neither root nor metadata. `flags` take the place of the file's own `btf` and `kernel`. */
export function readServeConfig(file: string, flags: SourceRequest = {}): ServeConfig {
  return new ConfigReader(file).read(flags);
}
