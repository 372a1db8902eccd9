// Estimates what the probes cost, from their hit rates and the measured price of a hit, and says when it is too much.

import { sumOf } from '../base/collections';

/** A limit of this many percent can never be passed. */
export const NO_OVERHEAD_LIMIT = 100;
/** One busy interval may be a burst. */
const INTERVALS_OVER_LIMIT = 2;
/** Above this, and twice the limit, the machine is in trouble: act at once. */
const URGENT_PERCENT = 60;
/** Cutting to a little under the limit saves cutting again a second later. */
const TARGET_SHARE_OF_LIMIT = 0.8;

/** On a large machine one CPU can be lost entirely at under 1% of all, and with it the queue or thread that it serves. */
const ONE_CPU_PERCENT = 50;

/** What one probe cost in an interval. */
export interface Load<T> {
  readonly probe: T;
  /** Filtered hits included: they cost nearly as much. */
  readonly hitsByCpu: readonly number[];
  readonly nanosecondsPerHit: number;
}

export interface Relief<T> {
  /** The hottest probes, and no more of them than it takes. */
  readonly probes: readonly T[];
  readonly urgent: boolean;
  /** The limit that was passed, in words. */
  readonly limit: string;
}

/** Some of the machine's time, and how much of it each probe took. */
interface Budget<T> {
  readonly name: string;
  readonly limit: number;
  readonly percentOf: (load: Load<T>) => number;
}

export class OverheadMeter<T> {
  private hits = 0;
  private nanoseconds = 0;
  private cpuNanoseconds = 0;
  private intervalsOver = 0;

  /** In percent of all CPUs' time. */
  constructor(private readonly limit: number) {}

  /** Books an interval of `seconds` on each of `cpus`, and says what to take out, if anything. */
  record(loads: readonly Load<T>[], seconds: number, cpus: number): Relief<T> | null {
    const hitsOf = ({ hitsByCpu }: Load<T>): number => sumOf(hitsByCpu, (hits) => hits);
    this.hits += sumOf(loads, hitsOf);
    this.nanoseconds += sumOf(loads, (load) => hitsOf(load) * load.nanosecondsPerHit);
    this.cpuNanoseconds += seconds * cpus * 1e9;
    if (this.limit >= NO_OVERHEAD_LIMIT || seconds <= 0) return null;

    const percentOfOneCpu = (load: Load<T>, hits: number): number => (hits * load.nanosecondsPerHit) / (seconds * 1e7);
    const budgets: Budget<T>[] = [
      { name: 'all CPUs', limit: this.limit, percentOf: (load) => percentOfOneCpu(load, hitsOf(load)) / cpus },
      ...(loads[0]?.hitsByCpu ?? []).map((_, cpu) => ({
        name: `CPU ${cpu}`,
        limit: Math.max(ONE_CPU_PERCENT, this.limit),
        percentOf: (load: Load<T>) => percentOfOneCpu(load, load.hitsByCpu[cpu]),
      })),
    ];
    const exceeded = budgets.filter(({ limit, percentOf }) => sumOf(loads, percentOf) > limit);
    this.intervalsOver = exceeded.length > 0 ? this.intervalsOver + 1 : 0;
    const urgent = sumOf(loads, budgets[0].percentOf) > Math.max(URGENT_PERCENT, 2 * this.limit);
    if (this.intervalsOver < (urgent ? 1 : INTERVALS_OVER_LIMIT)) return null;
    this.intervalsOver = 0;

    const cut = new Set<Load<T>>();
    for (const { limit, percentOf } of exceeded) {
      const kept = loads.filter((load) => !cut.has(load)).sort((left, right) => percentOf(right) - percentOf(left));
      let spent = sumOf(kept, percentOf);
      for (const load of kept) {
        if (spent <= limit * TARGET_SHARE_OF_LIMIT || percentOf(load) === 0) break;
        cut.add(load);
        spent -= percentOf(load);
      }
    }
    return {
      probes: [...cut].map(({ probe }) => probe),
      urgent,
      limit: `${exceeded[0].limit}% of ${exceeded[0].name}`,
    };
  }

  /** Over the whole run. `idleCost` is the price of a hit to show while there has been none. */
  summary(idleCost: number): { percent: number; nanosecondsPerHit: number } {
    return {
      percent: this.cpuNanoseconds > 0 ? Math.min(100, (100 * this.nanoseconds) / this.cpuNanoseconds) : 0,
      nanosecondsPerHit: this.hits > 0 ? this.nanoseconds / this.hits : idleCost,
    };
  }
}
