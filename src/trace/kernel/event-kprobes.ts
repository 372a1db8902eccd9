// The quick way to attach kprobes: many points appended to one dynamic event, with one perf event and one BPF link.
// Closing that link disarms them all at once, where a link for each would take a few RCU grace periods each.

import { setTimeout as sleep } from 'node:timers/promises';
import { onlineCpus } from '../../host/cpus';
import { descriptorsOf, type LinkedEvent, openLinkedEvent } from '../links';
import type { EventGroup } from './event-group';
import { type Gatekeeper, type KprobeContext, type KprobePoint, type KprobeSet, submitEach } from './kprobes';

/** The kernel arms a whole event in one call that no signal interrupts, and each event costs grace periods to close. */
const MAX_POINTS_PER_EVENT = 256;

const PERF_TYPE_TRACEPOINT = 2;
/** Far longer than the two handlers of one hit take. */
const HANDOVER_MILLISECONDS = 5;

export class EventKprobes<P extends KprobePoint> implements KprobeSet<P> {
  /** In the kernel's order, which is how its profile is matched to them. */
  points: readonly P[] = [];
  event: string;
  private armed: LinkedEvent | null = null;

  private constructor(
    private readonly context: KprobeContext,
    private readonly group: EventGroup,
    private readonly gatekeeper: Gatekeeper<P>,
  ) {
    this.event = group.newEvent();
  }

  static async register<P extends KprobePoint>(
    context: KprobeContext,
    group: EventGroup,
    points: readonly P[],
    gatekeeper: Gatekeeper<P>,
  ): Promise<EventKprobes<P>> {
    const set = new EventKprobes(context, group, gatekeeper);
    set.points = await set.fill(set.event, points);
    return set;
  }

  /** As many events as it takes for a signal to be answered between one's arming and the next's. */
  static async registerInShares<P extends KprobePoint>(
    context: KprobeContext,
    group: EventGroup,
    points: readonly P[],
    gatekeeper: Gatekeeper<P>,
  ): Promise<EventKprobes<P>[]> {
    context.disarmer.hasManyProbes ||= points.length > MAX_POINTS_PER_EVENT;
    const sets: EventKprobes<P>[] = [];
    // Reapers would otherwise take their turn between one event and the next.
    const resumeReapers = group.pauseReapers();
    try {
      for (let first = 0; first < points.length; first += MAX_POINTS_PER_EVENT) {
        const set = new EventKprobes(context, group, gatekeeper);
        const share = points.slice(first, first + MAX_POINTS_PER_EVENT);
        set.points = await set.fill(set.event, share, {
          ...context,
          progress: (step, done = 0) => context.progress(step, first + done, points.length),
        });
        sets.push(set);
      }
      return sets;
    } catch (error) {
      await Promise.allSettled(sets.map((set) => set.close()));
      throw error;
    } finally {
      resumeReapers();
    }
  }

  async arm(): Promise<void> {
    if (this.armed !== null || this.points.length === 0) return;
    await this.context.progress('Arming probes');
    const batch = this.context.routes.newBatch();
    for (const point of this.points) this.context.routes.direct(point, batch);
    this.armed = this.link(this.event, batch);
  }

  async disarm(): Promise<void> {
    const { armed } = this;
    this.armed = null;
    if (armed !== null) await this.context.disarmer.close(descriptorsOf([armed]));
  }

  async drop(points: ReadonlySet<P>, urgent: boolean): Promise<ReadonlySet<number>> {
    const kept = this.points.filter((point) => !points.has(point));
    if (kept.length === this.points.length) return new Set();
    if (kept.length === 0) {
      await this.close();
      return new Set();
    }
    // The kernel lets no point leave an event that is open.
    if (this.armed !== null && !urgent) return this.rebuild(kept);
    const wasArmed = this.armed !== null;
    await this.disarm();
    for (const point of this.points.filter((each) => points.has(each))) {
      await this.context.progress('Removing probes');
      this.group.removePoint(this.event, this.context.anchors.of(point.address));
      this.context.routes.release(point);
      this.points = this.points.filter((each) => each !== point);
    }
    if (!wasArmed) return new Set();
    await this.arm();
    return new Set(kept.map((point) => point.slot));
  }

  async close(): Promise<void> {
    const { points } = this;
    this.points = [];
    for (const point of points) this.context.routes.release(point);
    await this.disarm();
    if (points.length > 0) this.group.removeEvent(this.event);
  }

  private async fill(event: string, points: readonly P[], context = this.context): Promise<P[]> {
    const resumeReapers = this.group.pauseReapers();
    try {
      return await submitEach(context, points, this.gatekeeper, (point) =>
        this.group.addPoint(event, this.context.anchors.of(point.address)),
      );
    } catch (error) {
      this.group.removeEvent(event);
      throw error;
    } finally {
      resumeReapers();
    }
  }

  /** Opening the perf event arms the points. The program then runs on every CPU, whichever the event is bound to. */
  private link(event: string, batch: number): LinkedEvent {
    const request = {
      type: PERF_TYPE_TRACEPOINT,
      config: this.group.tracepointId(event),
      pid: -1,
      cpu: onlineCpus()[0],
    };
    return openLinkedEvent(request, { object: this.context.object, name: 'it_kprobe' }, batch);
  }

  /** Arms a second event beside the first and then moves each route over, so that the points that stay miss nothing. */
  private async rebuild(kept: readonly P[]): Promise<ReadonlySet<number>> {
    const { routes, slots } = this.context;
    const event = this.group.newEvent();
    const accepted = await this.fill(event, kept);
    const batch = routes.newBatch();
    const linked = accepted.length > 0 ? this.link(event, batch) : null;

    // A hit runs both events' handlers in turn, and a move between the two counts it twice or not at all.
    const before = accepted.map((point) => slots.seen(point.slot));
    await sleep(HANDOVER_MILLISECONDS);
    for (const point of accepted) routes.direct(point, batch);
    await sleep(HANDOVER_MILLISECONDS);
    const staying = new Set(accepted);
    const disturbed = [
      ...accepted.filter((point, index) => slots.seen(point.slot) !== before[index]),
      ...kept.filter((point) => !staying.has(point)),
    ];

    this.points = this.points.filter((point) => !staying.has(point));
    await this.close();
    this.event = event;
    this.points = accepted;
    this.armed = linked;
    return new Set(disturbed.map((point) => point.slot));
  }
}
