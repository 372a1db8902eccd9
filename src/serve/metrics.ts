// Lays the probes' series and the exporter's health out as Prometheus metrics. docs/serve.md is their reference.

import { readdirSync } from 'node:fs';
import { type Metric, Registry } from 'prom-client';
import { sumOf } from '../base/collections';
import { ACCURACIES } from '../counts/profile';
import { VERSION } from '../host/version';
import type { ServedProbe } from './probe';
import type { CounterSet, Labels } from './series';

export const METRICS_CONTENT_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

/** From 256 ns to 34 s. Every series has them all, so that any can be summed. */
const DURATION_BOUNDS = Array.from({ length: 28 }, (_, index) => 2 ** (index + 8));

const FAMILIES = {
  inlinetrace_hits_total: ['counter', 'Entries into a function, over all its copies.'],
  inlinetrace_latency_seconds: ['histogram', "Wall time from entry to exit, the probes' own included."],
  inlinetrace_unfinished_calls_total: ['counter', 'Hits whose exit was not seen.'],
  inlinetrace_untimed_calls_total: ['counter', 'Hits at copies that cannot be timed.'],
  inlinetrace_value: ['histogram', 'The values of the hist expression.'],
  inlinetrace_probe_up: ['gauge', 'Whether the probe is counting.'],
  inlinetrace_accuracy: ['gauge', "1 for the worst accuracy of the function's count in the last minute."],
  inlinetrace_gap: ['gauge', '1 for each reason why hits of the last minute may be missing.'],
  inlinetrace_counted_sites: ['gauge', 'Copies of the function that have probes.'],
  inlinetrace_refused_sites: ['gauge', 'Copies of the function that cannot be probed.'],
  inlinetrace_cut_sites: ['gauge', 'Copies whose probes are out at present, as when they cost too much.'],
  inlinetrace_lost_hits_total: ['counter', 'Hits that the kernel dropped. Absent where it does not tell.'],
  inlinetrace_overhead_seconds_total: ['counter', 'Estimated CPU time that the hits have cost.'],
  inlinetrace_series: ['gauge', 'Combinations of function and by values that have a series.'],
  inlinetrace_series_limit: ['gauge', 'The maxSeries of the probe.'],
  inlinetrace_config_last_reload_successful: ['gauge', 'Whether the last file that was read is in force.'],
  inlinetrace_config_reloads_total: ['counter', 'Reloads that have ended, well or not.'],
  inlinetrace_build_info: ['gauge', 'The version of inlinetrace.'],
  process_cpu_seconds_total: ['counter', "The exporter's user and system CPU time."],
  process_resident_memory_bytes: ['gauge', "The exporter's resident memory."],
  process_open_fds: ['gauge', "The exporter's open descriptors."],
} as const;

type Family = keyof typeof FAMILIES;

export interface ReloadState {
  readonly count: number;
  readonly succeeded: boolean;
}

/** What the metrics need of a probe. */
export type ExposedProbe = Pick<ServedProbe, 'config' | 'feed' | 'isUp' | 'health'>;

/** The client's own histogram takes one value at a time and ours come in buckets, so it is given finished samples. */
class Samples {
  private readonly families = new Map<Family, { metricName: string; labels: Labels; value: number }[]>();

  add(family: Family, labels: Labels, value: number, suffix = ''): void {
    const samples = this.families.get(family) ?? [];
    this.families.set(family, samples);
    samples.push({ metricName: family + suffix, labels, value });
  }

  /** `buckets` are by their greatest value. A bound is in their unit, and is shown divided by `scale`. */
  addHistogram(
    family: Family,
    labels: Labels,
    buckets: ReadonlyMap<string, number>,
    { bounds, scale, count }: { bounds: readonly number[]; scale: number; count: number },
  ): void {
    const filled = [...buckets].map(([high, hits]) => ({ high: Number(high), hits }));
    for (const bound of bounds) {
      const below = sumOf(filled, ({ high, hits }) => (high <= bound ? hits : 0));
      this.add(family, { ...labels, le: String(bound / scale) }, below, '_bucket');
    }
    this.add(family, { ...labels, le: '+Inf' }, count, '_bucket');
    this.add(family, labels, count, '_count');
  }

  render(): Promise<string> {
    const registry = new Registry();
    for (const [name, values] of this.families) {
      const [type, help] = FAMILIES[name];
      registry.registerMetric({ name, get: () => ({ name, type, help, values }) } as unknown as Metric);
    }
    return registry.metrics();
  }
}

function addLatency(
  samples: Samples,
  { labels, durations, calls, nanoseconds, unfinished, untimed }: CounterSet,
): void {
  const shape = { bounds: DURATION_BOUNDS, scale: 1e9, count: calls };
  samples.addHistogram('inlinetrace_latency_seconds', labels, durations, shape);
  samples.add('inlinetrace_latency_seconds', labels, nanoseconds / 1e9, '_sum');
  samples.add('inlinetrace_unfinished_calls_total', labels, unfinished);
  samples.add('inlinetrace_untimed_calls_total', labels, untimed);
}

function addCounts(samples: Samples, { config, feed }: ExposedProbe): void {
  const all = feed.book.seriesOf(feed.latest?.functions ?? []);
  const highs = new Set(all.flatMap(({ values }) => [...values.keys()].map(Number)));
  const bounds = [...highs].sort((left, right) => left - right);
  for (const series of all) {
    const { labels, hits, values } = series;
    samples.add('inlinetrace_hits_total', labels, hits);
    if (config.request.latency) addLatency(samples, series);
    if (config.request.hist === undefined) continue;
    const count = sumOf([...values.values()], (each) => each);
    samples.addHistogram('inlinetrace_value', labels, values, { bounds, scale: 1, count });
  }
}

function addHealth(samples: Samples, served: ExposedProbe): void {
  const { config, feed, isUp } = served;
  const { book } = feed;
  const probe = { probe: config.name };
  samples.add('inlinetrace_probe_up', probe, Number(isUp));
  for (const health of served.health()) {
    const labels = { ...probe, function: health.label };
    for (const accuracy of ACCURACIES)
      samples.add('inlinetrace_accuracy', { ...labels, accuracy }, Number(accuracy === health.accuracy));
    for (const code of health.gaps) samples.add('inlinetrace_gap', { ...labels, code }, 1);
    samples.add('inlinetrace_counted_sites', labels, health.countedSites);
    samples.add('inlinetrace_refused_sites', labels, health.refusedSites);
  }
  samples.add('inlinetrace_cut_sites', probe, feed.cutSites);
  if (book.lostHits !== null) samples.add('inlinetrace_lost_hits_total', probe, book.lostHits);
  samples.add('inlinetrace_overhead_seconds_total', probe, book.overheadSeconds);
  samples.add('inlinetrace_series', probe, book.seriesUsed);
  samples.add('inlinetrace_series_limit', probe, config.maxSeries);
}

export function renderMetrics(probes: readonly ExposedProbe[], reloads: ReloadState): Promise<string> {
  const samples = new Samples();
  for (const probe of probes) addCounts(samples, probe);
  for (const probe of probes) addHealth(samples, probe);
  const { user, system } = process.cpuUsage();
  samples.add('inlinetrace_config_last_reload_successful', {}, Number(reloads.succeeded));
  samples.add('inlinetrace_config_reloads_total', {}, reloads.count);
  samples.add('inlinetrace_build_info', { version: VERSION }, 1);
  samples.add('process_cpu_seconds_total', {}, (user + system) / 1e6);
  samples.add('process_resident_memory_bytes', {}, process.memoryUsage.rss());
  samples.add('process_open_fds', {}, readdirSync('/proc/self/fd').length - 1);
  return samples.render();
}
