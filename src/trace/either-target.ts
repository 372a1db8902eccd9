// The target of a run that starts with no sites, and may be given some later: in the kernel, in programs or in both.
// Each is opened only then, so that until then the run places no probe, not even a canary.

import type { ImageMetadata, Note, Probe, Site } from '../sites/model';
import type { BpfObject } from './addon';
import type { Attachment, Incident, Losses, Point, Target, TargetContext } from './target';

export class EitherTarget implements Target {
  readonly program = null;
  readonly defaultMaxOverhead: number;
  private context: TargetContext | null = null;
  private readonly openings = new Map<Target, Promise<void>>();
  private readonly opened: Target[] = [];

  constructor(
    private readonly kernel: Target,
    private readonly programs: Target,
  ) {
    this.defaultMaxOverhead = kernel.defaultMaxOverhead;
  }

  get notes(): readonly Note[] {
    return this.opened.flatMap(({ notes }) => notes);
  }

  verify(images: readonly ImageMetadata[]): void {
    for (const target of new Set(images.map((image) => this.targetOf(image)))) {
      target.verify(images.filter((image) => this.targetOf(image) === target));
    }
  }

  configure(object: BpfObject, slotCapacity: number): void {
    for (const target of [this.kernel, this.programs]) target.configure(object, slotCapacity, false);
  }

  async open(context: TargetContext): Promise<void> {
    this.context = context;
  }

  async admit(images: readonly ImageMetadata[]): Promise<void> {
    const { context } = this;
    if (context === null) throw new Error('the target is not open');
    for (const target of new Set(images.map((image) => this.targetOf(image)))) {
      const opening = this.openings.get(target) ?? target.open(context).then(() => void this.opened.push(target));
      this.openings.set(target, opening);
      await opening;
    }
  }

  /** The kernel's addresses have their top bit set and those of programs do not, so the two never meet. */
  locate(site: Site, probe: Probe): bigint | Note {
    return this.targetOf(site.image).locate(site, probe);
  }

  runtimeBase(image: ImageMetadata, section: string | null): bigint | null {
    return this.targetOf(image).runtimeBase(image, section);
  }

  attach(points: readonly Point[]): Promise<Attachment> {
    const [target, other] = new Set(points.map(({ site }) => this.targetOf(site.image)));
    if (other !== undefined) throw new Error('sites of the kernel and of a program were added at once');
    return target.attach(points);
  }

  takeLosses(final: boolean): Losses {
    return this.opened
      .map((target) => target.takeLosses(final))
      .reduce(
        (sum, { hits, complete, slots }) => ({
          hits: sum.hits + hits,
          complete: sum.complete && complete,
          slots: new Set([...sum.slots, ...slots]),
        }),
        { hits: 0, complete: true, slots: new Set() },
      );
  }

  takeIncidents(final: boolean): Incident[] {
    return this.opened.flatMap((target) =>
      target.takeIncidents(final).map(({ note, affects }) => ({
        note,
        affects: (site: Site) => this.targetOf(site.image) === target && affects(site),
      })),
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.kernel.close(), this.programs.close()]);
  }

  private targetOf({ info }: ImageMetadata): Target {
    return info.kind === 'program' ? this.programs : this.kernel;
  }
}
