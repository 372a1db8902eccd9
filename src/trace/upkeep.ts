// Puts back the probes that have been out: those that cost too much, and those of a module that was unloaded.
// A tap keeps its slot meanwhile, so its count goes on from where it was.

import type { Note } from '../sites/model';
import { type Ledger, pointsByBatch, type Tap, withCounterweights } from './ledger';
import type { Monitor } from './monitor';
import type { Slots } from './slots';
import type { Batch, Incident, Point, Target } from './target';

/** A probe that is still too hot costs two seconds of overhead for each return, so the waits double. */
const FIRST_WAIT_SECONDS = 30;
const LONGEST_WAIT_SECONDS = 3600;

export interface UpkeepHooks {
  /** The batches are armed, and are the caller's to close. */
  adopt(batches: readonly Batch[]): void;
  /** The tap's code may be at another address than before. */
  relocate(tap: Tap): void;
  seconds(): number;
}

export class Upkeep {
  /** The taps that the overhead guard took out. */
  private readonly resting = new Map<Tap, { readonly gap: Note; readonly until: number }>();
  private readonly waits = new WeakMap<Tap, { readonly seconds: number; readonly since: number }>();

  constructor(
    private readonly target: Target,
    private readonly slots: Slots,
    private readonly ledger: Ledger,
    private readonly monitor: Monitor,
    private readonly hooks: UpkeepHooks,
  ) {}

  /** Those that went together come back together. */
  rest(taps: readonly Tap[], gap: Note): void {
    const now = this.hooks.seconds();
    let seconds = FIRST_WAIT_SECONDS;
    for (const tap of taps) {
      const last = this.waits.get(tap);
      if (last !== undefined && now - last.since < last.seconds + LONGEST_WAIT_SECONDS)
        seconds = Math.max(seconds, Math.min(2 * last.seconds, LONGEST_WAIT_SECONDS));
    }
    for (const tap of taps) {
      this.waits.set(tap, { seconds, since: now });
      this.resting.set(tap, { gap, until: now + seconds });
    }
  }

  rested(): Tap[] {
    const now = this.hooks.seconds();
    for (const tap of this.resting.keys()) if (tap.users.size === 0) this.resting.delete(tap);
    return [...this.resting].flatMap(([tap, { until }]) => (until <= now ? tap : []));
  }

  /** The taps whose code has gone with these incidents. */
  orphanedBy(incidents: readonly Incident[]): Tap[] {
    const unloads = incidents.filter(({ module }) => module?.isLoaded === false);
    return unloads.length === 0 ? [] : this.tapsWhere(({ site }) => unloads.some(({ affects }) => affects(site)));
  }

  outOf(module: string): Tap[] {
    return this.tapsWhere(({ site }) => site.image.info.name === module).filter(({ cut }) => cut);
  }

  /** Their addresses must leave the batches, or a batch that is made again would submit them. */
  async retire(taps: readonly Tap[]): Promise<void> {
    const live = taps.filter(({ cut }) => !cut);
    for (const tap of live) {
      this.slots.setCounting(tap.point.slot, false);
      tap.cut = true;
    }
    this.endRest(taps);
    await this.monitor.drop(live, false, this.hooks.seconds());
  }

  /** Each passes the same checks as at first. One that fails them stays out, with those that it is counted with. */
  async putBack(taps: readonly Tap[]): Promise<void> {
    const moved = new Map<Point, Tap>();
    for (const tap of taps) {
      const address = this.target.locate(tap.point.site, tap.point.probe);
      if (typeof address === 'bigint') moved.set({ ...tap.point, address }, tap);
    }
    const batches = await this.attach(moved);
    const placed = new Set<Tap>();
    for (const batch of batches) {
      for (const point of batch.points) {
        const tap = moved.get(point);
        if (tap !== undefined) placed.add(Object.assign(tap, { point, batch }));
      }
    }
    try {
      for (const tap of placed) this.hooks.relocate(tap);
      const failed = withCounterweights(taps.filter((tap) => !placed.has(tap)));
      for (const [batch, points] of pointsByBatch([...failed].filter((tap) => placed.delete(tap))))
        await batch.drop(points, false);
      for (const batch of batches) await batch.arm();
    } catch (error) {
      await Promise.allSettled(batches.map((batch) => batch.close()));
      throw error;
    }
    this.hooks.adopt(batches);
    this.monitor.begin(placed);
    for (const tap of placed) {
      tap.cut = false;
      this.slots.setCounting(tap.point.slot, true);
    }
    this.endRest([...placed]);
  }

  /** Those of the taps that are still out wait again, for longer. */
  postpone(taps: readonly Tap[]): void {
    for (const tap of taps) {
      const gap = this.resting.get(tap)?.gap;
      if (gap !== undefined) this.rest([tap], gap);
    }
  }

  private async attach(moved: ReadonlyMap<Point, Tap>): Promise<readonly Batch[]> {
    const all = [...moved.keys()];
    const byBreakpoint = all.filter((point) => moved.get(point)?.batch.via === 'breakpoint');
    const others = all.filter((point) => !byBreakpoint.includes(point));
    const { batches = [] } = others.length === 0 ? {} : await this.target.attach(others);
    const breakpoints = byBreakpoint.length === 0 ? undefined : this.target.attachBreakpoints?.(byBreakpoint);
    return breakpoints === undefined || 'code' in breakpoints ? batches : [...batches, breakpoints];
  }

  private endRest(taps: readonly Tap[]): void {
    const ended = taps.flatMap((tap) => {
      const gap = this.resting.get(tap)?.gap;
      this.resting.delete(tap);
      return gap === undefined ? [] : [...tap.users].map((entry) => ({ entry, gap }));
    });
    for (const { entry, gap } of ended) {
      if (!entry.terms.some(({ tap }) => this.resting.get(tap)?.gap === gap))
        this.ledger.endGap([entry], gap, this.hooks.seconds());
    }
  }

  private tapsWhere(isWanted: (point: Point) => boolean): Tap[] {
    return [...this.ledger.taps.values()].filter(({ point }) => isWanted(point));
  }
}
