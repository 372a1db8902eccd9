// Hardware breakpoints, which count an instruction without patching it: a perf event for each point and CPU.
// The kernel applies its kprobe blacklist to them too.

import { errnoOf } from '../../base/error';
import { onlineCpus } from '../../host/cpus';
import type { Note } from '../../sites/model';
import { addon } from '../addon';
import { HOST_CODE } from '../host-code';
import { closeDescriptors, descriptorsOf, type LinkedEvent, openLinkedEvent, readEvent } from '../links';
import type { Batch, Point, TargetContext } from '../target';

const PERF_TYPE_BREAKPOINT = 5;
const HW_BREAKPOINT_X = 4n;
/** An execution breakpoint must claim the size of a long. */
const BREAKPOINT_LENGTH = 8n;

const CAUSES: Readonly<Record<string, string>> = {
  ENOSPC: 'the debug registers are in use, by a debugger or another tracer',
  EINVAL: 'the kernel allows none at that address',
  EACCES: 'they need CAP_SYS_ADMIN',
  EPERM: 'they need CAP_SYS_ADMIN',
};

const REPEATED: Note = {
  code: 'breakpoint-repeats',
  text: 'this CPU takes a hardware breakpoint again if an interrupt comes while it is handled, so the count may be a little high',
};

interface Breakpoint extends LinkedEvent {
  readonly point: Point;
  readonly cpu: number;
  stopped: boolean;
}

export class BreakpointBatch implements Batch {
  readonly via = 'breakpoint';
  readonly caveat = HOST_CODE.repeatsBreakpoints ? REPEATED : undefined;
  private armed: Breakpoint[] = [];
  /** By slot: what the program had seen when the present events were opened. */
  private readonly seenBefore = new Map<number, number>();

  private constructor(
    private readonly context: TargetContext,
    public points: readonly Point[],
    private readonly cost: number | null,
  ) {}

  static open(context: TargetContext, points: readonly Point[], cost: number | null): BreakpointBatch | Note {
    const batch = new BreakpointBatch(context, points, cost);
    try {
      batch.openEvents();
      return batch;
    } catch (error) {
      void batch.close();
      const errno = errnoOf(error);
      if (errno === null) throw error;
      return { code: errno, text: CAUSES[errno] ?? `the kernel refused them (${errno})` };
    }
  }

  async arm(): Promise<void> {
    if (this.armed.length === 0) this.openEvents();
  }

  async disarm(): Promise<void> {
    await closeDescriptors(descriptorsOf(this.armed.splice(0)));
  }

  async drop(points: ReadonlySet<Point>): Promise<ReadonlySet<number>> {
    const leaving = this.armed.filter(({ point }) => points.has(point));
    this.armed = this.armed.filter(({ point }) => !points.has(point));
    this.points = this.points.filter((point) => !points.has(point));
    await closeDescriptors(descriptorsOf(leaving));
    return new Set();
  }

  nanosecondsPerHit(): number | null {
    return this.cost;
  }

  async close(): Promise<void> {
    await this.drop(new Set(this.points));
  }

  /** The CPUs whose events have stopped. They stop for good when a CPU goes offline, however briefly. */
  takeStoppedCpus(): number[] {
    const stopped = new Set<number>();
    for (const breakpoint of this.armed) {
      if (breakpoint.stopped) continue;
      const earlier = readEvent(breakpoint).nanosecondsEnabled;
      if (readEvent(breakpoint).nanosecondsEnabled > earlier) continue;
      breakpoint.stopped = true;
      stopped.add(breakpoint.cpu);
    }
    return [...stopped].sort((left, right) => left - right);
  }

  /** Stops the events for good. By slot: the hits that perf counted and the program never saw. */
  finalLosses(): Map<number, number> {
    for (const { event } of this.armed) addon().enablePerfEvent(event, false);
    const fired = new Map<number, number>();
    for (const breakpoint of this.armed) {
      const { slot } = breakpoint.point;
      fired.set(slot, (fired.get(slot) ?? 0) + readEvent(breakpoint).count);
    }
    const seen = (slot: number): number => this.context.slots.seen(slot) - (this.seenBefore.get(slot) ?? 0);
    return new Map(Array.from(fired, ([slot, count]) => [slot, Math.max(0, count - seen(slot))]));
  }

  private openEvents(): void {
    const program = { object: this.context.object, name: 'it_breakpoint' };
    const cpus = onlineCpus();
    for (const point of this.points) {
      this.seenBefore.set(point.slot, this.context.slots.seen(point.slot));
      const request = {
        type: PERF_TYPE_BREAKPOINT,
        breakpointType: HW_BREAKPOINT_X,
        config1: point.address,
        config2: BREAKPOINT_LENGTH,
        pid: -1,
      };
      for (const cpu of cpus) {
        const linked = openLinkedEvent({ ...request, cpu }, program, point.slot);
        this.armed.push({ ...linked, point, cpu, stopped: false });
        addon().enablePerfEvent(linked.event, true);
      }
    }
  }
}
