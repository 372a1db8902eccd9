// One probe's counters. They are only ever added to, period by period, so they outlast the runs that feed them.

import { sumOf } from '../base/collections';
import type { Bucket, Group, ListedFunction, Profile, ProfileFunction } from '../counts/profile';
import { UNAVAILABLE } from '../report/wording';
import type { ProbeConfig } from './config';

export type Labels = Readonly<Record<string, string>>;

type Counted = Pick<Group, 'hits' | 'histogram' | 'latency'>;

function addBuckets(sums: Map<string, number>, buckets: readonly Bucket[] | undefined, sign: number): void {
  for (const { high, hits } of buckets ?? []) if (high !== null) sums.set(high, (sums.get(high) ?? 0) + sign * hits);
}

/** Everything that is counted under one set of labels. */
export class CounterSet {
  hits = 0;
  calls = 0;
  unfinished = 0;
  untimed = 0;
  nanoseconds = 0;
  /** Both by the greatest value of each bucket. */
  readonly durations = new Map<string, number>();
  readonly values = new Map<string, number>();
  /** In seconds. */
  lastHitAt = 0;

  constructor(readonly labels: Labels) {}

  add({ hits, histogram, latency }: Counted, sign = 1): void {
    this.hits += sign * hits;
    addBuckets(this.values, histogram, sign);
    if (latency === undefined) return;
    this.calls += sign * latency.calls;
    this.unfinished += sign * latency.unfinished;
    this.untimed += sign * latency.untimed;
    this.nanoseconds += sign * latency.totalNanoseconds;
    addBuckets(this.durations, latency.histogram, sign);
  }
}

export function identityOfFunction({ name, declared }: ListedFunction): string {
  return `${name}@${declared?.file}:${declared?.line}`;
}

export class SeriesBook {
  lostHits: number | null = null;
  overheadSeconds = 0;
  /** By the function's identity. A label never changes, even if a module brings a namesake. */
  private readonly functionLabels = new Map<string, string>();
  /** By the function's label: without `by`, all its hits; with it, those that have no series of their own. */
  private readonly rests = new Map<string, CounterSet>();
  private readonly groups = new Map<string, CounterSet>();

  constructor(public config: ProbeConfig) {}

  get seriesUsed(): number {
    return this.groups.size;
  }

  /** Static functions that share a name are told apart by their place. */
  labelOf(listed: ListedFunction): string {
    return this.functionLabels.get(identityOfFunction(listed)) ?? listed.name;
  }

  /** `labels` are those of the period's own run, which a reload may have replaced. `now` is in seconds. */
  add(period: Profile, labels: ProbeConfig['labels'], now: number): void {
    this.nameFunctions(period.functions);
    const { forgetAfter = Infinity } = this.config;
    for (const counted of period.functions) this.addFunction(counted, labels, now);
    for (const [key, { lastHitAt }] of this.groups) if (now - lastHitAt > forgetAfter) this.groups.delete(key);
    if (period.lostHits !== null) this.lostHits = (this.lostHits ?? 0) + period.lostHits;
  }

  /** A function with no counted site has no series: its 0 would be no measurement. */
  seriesOf(functions: readonly ProfileFunction[]): CounterSet[] {
    const counted = functions.filter(({ sites }) => sites.some(({ hits }) => hits !== null));
    const shown = new Set(counted.map((each) => this.labelOf(each)));
    return [...this.rests.values(), ...this.groups.values()].filter(({ labels }) => shown.has(labels.function));
  }

  private nameFunctions(functions: readonly ListedFunction[]): void {
    const unnamed = functions.filter((each) => !this.functionLabels.has(identityOfFunction(each)));
    if (unnamed.length === 0) return;
    const uses = new Map<string, number>();
    for (const { name } of functions) uses.set(name, (uses.get(name) ?? 0) + 1);
    for (const each of unnamed) {
      const identity = identityOfFunction(each);
      this.functionLabels.set(identity, uses.get(each.name) === 1 || each.declared === null ? each.name : identity);
    }
  }

  private addFunction(counted: ProfileFunction, labels: ProbeConfig['labels'], now: number): void {
    const { name, maxSeries } = this.config;
    const own = { probe: name, function: this.labelOf(counted) };
    const rest = this.rests.get(own.function) ?? new CounterSet(labels.length > 0 ? { ...own, overflow: 'true' } : own);
    this.rests.set(own.function, rest);
    const { groups } = counted;
    // A function's hits may be ahead of its groups by a hit that is under way, which the next period gives its group.
    const hits = groups === undefined ? counted.hits : sumOf(groups, (group) => group.hits) + (counted.untallied ?? 0);
    rest.add({ ...counted, hits });
    for (const group of groups ?? []) {
      const values = labels.map(([label, expression]) => [label, group.key[expression] ?? UNAVAILABLE]);
      const key = JSON.stringify([own.function, values]);
      let series = this.groups.get(key);
      if (series === undefined) {
        if (this.groups.size >= maxSeries) continue;
        series = new CounterSet({ ...own, ...Object.fromEntries(values) });
        this.groups.set(key, series);
      }
      series.add(group);
      series.lastHitAt = now;
      rest.add(group, -1);
    }
  }
}
