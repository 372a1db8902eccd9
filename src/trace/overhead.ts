// Estimates what the probes cost, from their hit rates and the measured price of a hit, and says when it is too much.

/** A limit of this many percent can never be passed. */
export const NO_OVERHEAD_LIMIT = 100;
/** One busy interval may be a burst. */
const INTERVALS_OVER_LIMIT = 2;
/** Above this, and twice the limit, the machine is in trouble: act at once. */
const URGENT_PERCENT = 60;
/** Cutting to a little under the limit saves cutting again a second later. */
const TARGET_SHARE_OF_LIMIT = 0.8;

/** What one probe cost in an interval. */
export interface Load<T> {
  readonly probe: T;
  /** Filtered hits included: they cost nearly as much. */
  readonly hits: number;
  readonly nanoseconds: number;
}

export interface Relief<T> {
  /** The hottest probes, and no more of them than it takes. */
  readonly probes: readonly T[];
  readonly urgent: boolean;
}

export class OverheadMeter<T> {
  private hits = 0;
  private nanoseconds = 0;
  private cpuNanoseconds = 0;
  private intervalsOver = 0;

  /** In percent of all CPUs' time. */
  constructor(readonly limit: number) {}

  /** Books an interval in which the CPUs together had `cpuSeconds`, and says what to take out, if anything. */
  record(loads: readonly Load<T>[], cpuSeconds: number): Relief<T> | null {
    const available = cpuSeconds * 1e9;
    let spent = loads.reduce((total, { nanoseconds }) => total + nanoseconds, 0);
    this.hits += loads.reduce((total, { hits }) => total + hits, 0);
    this.nanoseconds += spent;
    this.cpuNanoseconds += available;

    const percent = available > 0 ? (100 * spent) / available : 0;
    this.intervalsOver = this.limit < NO_OVERHEAD_LIMIT && percent > this.limit ? this.intervalsOver + 1 : 0;
    const urgent = percent > Math.max(URGENT_PERCENT, 2 * this.limit);
    if (this.intervalsOver < (urgent ? 1 : INTERVALS_OVER_LIMIT)) return null;
    this.intervalsOver = 0;
    const allowed = (available * this.limit * TARGET_SHARE_OF_LIMIT) / 100;
    const probes: T[] = [];
    for (const load of loads.toSorted((left, right) => right.nanoseconds - left.nanoseconds)) {
      if (spent <= allowed || load.nanoseconds === 0) break;
      probes.push(load.probe);
      spent -= load.nanoseconds;
    }
    return { probes, urgent };
  }

  /** Over the whole run. `idleCost` is the price of a hit to show while there has been none. */
  summary(idleCost: number): { percent: number; nanosecondsPerHit: number } {
    return {
      percent: this.cpuNanoseconds > 0 ? Math.min(100, (100 * this.nanoseconds) / this.cpuNanoseconds) : 0,
      nanosecondsPerHit: this.hits > 0 ? this.nanoseconds / this.hits : idleCost,
    };
  }
}
