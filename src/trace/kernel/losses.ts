// Works out which kprobes have lost hits. The kernel loses them in two places, and counts them in two ways.
//
// A kprobe that is hit inside another's handler is not run, and kprobe_profile says so for each point. A kprobe that
// is hit inside another BPF program or a map system call runs but skips our program. That is counted only for the
// program as a whole, so it is laid at the door of each point whose handler may have run more often than the program.

import type { KprobeTally } from '../../host/tracefs';
import { kernelHas } from '../features';
import type { Losses, Point, TargetContext } from '../target';
import type { EventGroup } from './event-group';
import type { EventKprobes } from './event-kprobes';

const PROFILE_ATTEMPTS = 3;

interface Reading extends KprobeTally {
  readonly event: string;
  readonly seen: number;
}

export class KprobeLosses {
  private readonly readings = new WeakMap<Point, Reading>();
  private skipped = 0;

  constructor(
    private readonly context: TargetContext,
    private readonly group: EventGroup | null,
  ) {}

  /** What was lost since the last call. `unlisted` are the points that kprobe_profile does not show. */
  take(sets: readonly EventKprobes<Point>[], unlisted: readonly Point[]): Losses {
    const { object, slots } = this.context;
    const seenBefore = sets.map(({ points }) => points.map(({ slot }) => slots.seen(slot)));
    const profile = this.readProfile(sets);
    const skipped = object.programMisses('it_kprobe') - this.skipped;
    this.skipped += skipped;

    let hits = skipped;
    let complete = kernelHas('missCounts') && unlisted.length === 0;
    const losers = new Set(skipped > 0 ? unlisted.map(({ slot }) => slot) : []);
    for (const [setIndex, { event, points }] of sets.entries()) {
      const tallies = profile.get(event) ?? [];
      const readable = tallies.length === points.length;
      complete &&= readable;
      for (const [index, point] of points.entries()) {
        if (!readable) {
          if (skipped > 0) losers.add(point.slot);
          continue;
        }
        const last = this.readings.get(point);
        const before = last?.event === event ? last : { hits: 0, missed: 0, seen: last?.seen ?? 0 };
        const now = tallies[index];
        const mayHaveSkipped = now.hits - before.hits > seenBefore[setIndex][index] - before.seen;
        hits += now.missed - before.missed;
        if (now.missed > before.missed || (skipped > 0 && mayHaveSkipped)) losers.add(point.slot);
        this.readings.set(point, { ...now, event, seen: slots.seen(point.slot) });
      }
    }
    return { hits, complete, slots: losers };
  }

  /** The file skips lines if somebody removes a kprobe while it is being read. */
  private readProfile(sets: readonly EventKprobes<Point>[]): Map<string, KprobeTally[]> {
    let profile = new Map<string, KprobeTally[]>();
    const isWhole = (): boolean =>
      sets.every(({ event, points }) => (profile.get(event) ?? []).length === points.length);
    for (let attempt = 0; this.group !== null && attempt < PROFILE_ATTEMPTS && !isWhole(); attempt++) {
      profile = this.group.profile();
    }
    return profile;
  }
}
