// The way to attach kprobes without tracefs: a perf event and a BPF link for each point, as libbpf does it.
// They die with their descriptors, but the kernel takes about a tenth of a second over each.

import { InlinetraceError } from '../../base/error';
import { onlineCpus } from '../../host/cpus';
import { tryReadText } from '../../host/files';
import { descriptorsOf, type LinkedEvent, openLinkedEvent } from '../links';
import { closeInBackground } from '../reaper';
import { type Gatekeeper, type KprobeContext, type KprobePoint, type KprobeSet, submitEach } from './kprobes';

const PMU_TYPE_PATH = '/sys/bus/event_source/devices/kprobe/type';

export class SingleKprobes<P extends KprobePoint> implements KprobeSet<P> {
  private readonly armed = new Map<P, LinkedEvent>();

  private constructor(
    private readonly context: KprobeContext,
    private readonly gatekeeper: Gatekeeper<P>,
    public points: readonly P[],
  ) {}

  /** The set comes armed, since only arming shows what the kernel refuses. */
  static async register<P extends KprobePoint>(
    context: KprobeContext,
    points: readonly P[],
    gatekeeper: Gatekeeper<P>,
  ): Promise<SingleKprobes<P>> {
    const set = new SingleKprobes(context, gatekeeper, points);
    try {
      await set.arm();
    } catch (error) {
      await set.close();
      throw error;
    }
    return set;
  }

  async arm(): Promise<void> {
    if (this.armed.size > 0) return;
    const { object, routes, anchors } = this.context;
    const type = Number(tryReadText(PMU_TYPE_PATH) ?? Number.NaN);
    if (!Number.isInteger(type)) {
      throw new InlinetraceError(
        'kernel',
        'Kprobes can be made neither through tracefs nor through perf. The kernel needs CONFIG_KPROBE_EVENTS, and /sys mounted.',
      );
    }
    const program = { object, name: 'it_kprobe' };
    const batch = routes.newBatch();
    const cpu = onlineCpus()[0];
    await submitEach(this.context, this.points, this.gatekeeper, (point) => {
      routes.direct(point, batch);
      const { symbol, offset } = anchors.of(point.address);
      const request = { type, config1: symbol, config2: offset, pid: -1, cpu };
      this.armed.set(point, openLinkedEvent(request, program, batch));
    });
    await this.drop(new Set(this.points.filter((point) => !this.armed.has(point))));
  }

  async disarm(): Promise<void> {
    this.unlink(this.points);
  }

  async drop(points: ReadonlySet<P>): Promise<ReadonlySet<number>> {
    const leaving = this.points.filter((point) => points.has(point));
    this.unlink(leaving);
    for (const point of leaving) this.context.routes.release(point);
    this.points = this.points.filter((point) => !points.has(point));
    return new Set();
  }

  async close(): Promise<void> {
    await this.drop(new Set(this.points));
  }

  private unlink(points: readonly P[]): void {
    const events: LinkedEvent[] = [];
    for (const point of points) {
      const linked = this.armed.get(point);
      if (linked === undefined) continue;
      this.context.routes.mute(point);
      this.armed.delete(point);
      events.push(linked);
    }
    void closeInBackground(descriptorsOf(events));
  }
}
