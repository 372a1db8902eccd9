// The kernel and its modules as a target: kprobes, and hardware breakpoints where those are refused.

import type { KernelCode, ProbeForm } from '../../arch/running-code';
import { hiddenKallsymsError } from '../../host/diagnose/attach-errors';
import { findKernelSymbols } from '../../host/kallsyms';
import { runningKernel } from '../../host/kernel';
import type { ImageMetadata, Note, Probe, Site } from '../../sites/model';
import type { BpfObject } from '../addon';
import { HOST_CODE } from '../host-code';
import { GAP, REFUSED, REMARK } from '../notes';
import type { Attachment, Batch, Incident, Losses, Point, Target, TargetContext } from '../target';
import { Anchors } from './anchors';
import { BreakpointBatch } from './breakpoints';
import { CANARY_SYMBOLS, Canary } from './canary';
import { Disarmer } from './disarmer';
import { EventGroup } from './event-group';
import { EventKprobes } from './event-kprobes';
import { RunningImages, verifyImages } from './images';
import type { Gatekeeper, KprobeContext, KprobePoint, KprobeSet } from './kprobes';
import { KprobeLosses } from './losses';
import { KernelMemory } from './memory';
import { Refusals } from './refusals';
import { Routes, routeTableShape } from './routes';
import { SafetyCheck } from './safety';
import { SingleKprobes } from './single-kprobes';
import { Surroundings } from './surroundings';

function registerKprobes<P extends KprobePoint>(
  context: KprobeContext,
  group: EventGroup | null,
  points: readonly P[],
  gatekeeper: Gatekeeper<P>,
): Promise<KprobeSet<P>> {
  return group === null
    ? SingleKprobes.register(context, points, gatekeeper)
    : EventKprobes.register(context, group, points, gatekeeper);
}

/** What exists once the program is loaded. */
interface Opened {
  readonly context: KprobeContext;
  readonly memory: KernelMemory;
  readonly code: KernelCode;
  readonly canary: Canary;
  readonly images: RunningImages;
  readonly safety: SafetyCheck;
  readonly newSafetyCheck: () => SafetyCheck;
  readonly refusals: Refusals;
  readonly losses: KprobeLosses;
  readonly surroundings: Surroundings;
}

export class KernelTarget implements Target {
  readonly program = null;
  readonly defaultMaxOverhead = 20;
  readonly notes: Note[] = [];
  private group: EventGroup | null = null;
  private state: Opened | null = null;
  private kprobeSets: KprobeSet<Point>[] = [];
  private breakpointBatches: BreakpointBatch[] = [];
  private hasStrays = false;

  verify(images: readonly ImageMetadata[]): void {
    verifyImages(images);
  }

  configure(object: BpfObject, slotCapacity: number, breakpoints: boolean): void {
    object.setMaxEntries('it_routes', routeTableShape(slotCapacity).places);
    object.setConstant('route_shift', new Uint8Array(Uint32Array.of(routeTableShape(slotCapacity).shift).buffer));
    object.enableProgram('it_kprobe');
    object.enableProgram('it_peek');
    if (breakpoints) object.enableProgram('it_breakpoint');
  }

  async open(targetContext: TargetContext): Promise<void> {
    const { object, slots } = targetContext;
    const symbols = findKernelSymbols(['_text', ...Object.values(CANARY_SYMBOLS)]);
    const text = symbols.get('_text');
    if (!text) throw hiddenKallsymsError();
    const routes = new Routes(object.mmap('it_routes'), routeTableShape(slots.capacity).shift);
    const context = {
      ...targetContext,
      routes,
      anchors: new Anchors(text),
      disarmer: new Disarmer(targetContext.progress),
    };
    const memory = new KernelMemory(object, slots);
    const code = HOST_CODE.kernelCode(memory.read);
    const group = EventGroup.open();
    this.group = group;
    if (group === null) this.notes.push(REMARK.perSiteKprobes);
    const quietContext = { ...context, progress: async (): Promise<void> => {} };
    const canary = await Canary.open(context, code, symbols, (points, gatekeeper) =>
      registerKprobes(quietContext, group, points, gatekeeper),
    );
    const images = new RunningImages(text);
    const refusals = new Refusals(code, images);
    const losses = new KprobeLosses(context, group);
    const newSafetyCheck = (): SafetyCheck => new SafetyCheck(memory, code);
    const checks = { safety: newSafetyCheck(), newSafetyCheck };
    this.state = {
      context,
      memory,
      code,
      canary,
      images,
      ...checks,
      refusals,
      losses,
      surroundings: new Surroundings(images),
    };
  }

  locate(site: Site, probe: Probe): bigint | Note {
    const { context, memory, code, images, surroundings } = this.opened;
    if (site.host !== null && surroundings.isLivepatched(site)) return REFUSED.livepatched(site.host.symbol);
    const address = images.runtimeAddress(site.image, probe.section, probe.address);
    if (typeof address !== 'bigint') return address;
    const isCode = memory.read(address, 1).length > 0 && context.anchors.reach(address);
    return isCode ? code.probedAddress(address) : REFUSED.notText;
  }

  runtimeBase(image: ImageMetadata, section: string | null): bigint | null {
    return this.opened.images.baseOf(image, section);
  }

  async attach(points: readonly Point[]): Promise<Attachment> {
    const { context, safety, refusals } = this.opened;
    const unsafe = await safety.refusalsOf(points, context);
    const safe = points.filter((point) => !unsafe.has(point));
    // What a rebuilt batch met earlier is no answer to this call.
    refusals.take();
    const sets =
      this.group === null
        ? [await SingleKprobes.register(context, safe, refusals)]
        : await EventKprobes.registerInShares(context, this.group, safe, refusals);
    this.kprobeSets.push(...sets);
    return { batches: sets.map((set) => this.batchOf(set)), refused: new Map([...unsafe, ...refusals.take()]) };
  }

  attachBreakpoints(points: readonly Point[]): Batch | Note {
    const { context, code, canary } = this.opened;
    const { release } = runningKernel();
    const [text] = points.flatMap(({ address }) => code.breakpointHazard(address, release) ?? []);
    if (text !== undefined) return { code: 'unsafe', text };
    const batch = BreakpointBatch.open(context, points, canary.nanosecondsPerHit('trap'));
    if (batch instanceof BreakpointBatch) this.breakpointBatches.push(batch);
    return batch;
  }

  takeLosses(final: boolean): Losses {
    this.kprobeSets = this.kprobeSets.filter(({ points }) => points.length > 0);
    const listed = this.kprobeSets.filter((set) => set instanceof EventKprobes) as EventKprobes<Point>[];
    const unlisted = this.group === null ? this.kprobeSets.flatMap(({ points }) => points) : [];
    const { hits, complete, slots } = this.opened.losses.take(listed, unlisted);
    const atBreakpoints = final ? this.breakpointBatches.flatMap((batch) => [...batch.finalLosses()]) : [];
    return {
      hits: atBreakpoints.reduce((total, [, lost]) => total + lost, hits),
      complete,
      slots: new Set([...slots, ...atBreakpoints.filter(([, lost]) => lost > 0).map(([slot]) => slot)]),
    };
  }

  takeIncidents(final: boolean): Incident[] {
    const { context, canary, surroundings } = this.opened;
    this.breakpointBatches = this.breakpointBatches.filter(({ points }) => points.length > 0);
    const stoppedCpus = this.breakpointBatches.flatMap((batch) => batch.takeStoppedCpus());
    const incidents = surroundings.takeIncidents(stoppedCpus, (site) =>
      this.breakpointBatches.some(({ points }) =>
        points.some((point) => point.site.function.key === site.function.key),
      ),
    );
    if (!this.hasStrays && context.slots.read('strays') > 0) {
      this.hasStrays = true;
      incidents.push({ note: GAP.strays, affects: () => true });
    }
    if (!(final ? canary.fires() : canary.looksArmed()))
      incidents.push({ note: GAP.disarmed, affects: () => true, isPassing: true });
    return incidents;
  }

  forgetModule(name: string): void {
    const { opened } = this;
    opened.images.forget(name);
    // It remembers symbols and verdicts by address, and other code may be at those now.
    this.state = { ...opened, safety: opened.newSafetyCheck() };
  }

  async close(): Promise<void> {
    await this.state?.canary.close();
    this.group?.close();
  }

  private get opened(): Opened {
    if (this.state === null) throw new Error('the kernel target is not open');
    return this.state;
  }

  private batchOf(set: KprobeSet<Point>): Batch {
    const { code, canary } = this.opened;
    // A trap may still become a jump, but the other forms last.
    const settled = new WeakMap<Point, ProbeForm>();
    return {
      via: 'kprobe',
      get points() {
        return set.points;
      },
      arm: () => set.arm(),
      disarm: () => set.disarm(),
      drop: (points, urgent) => set.drop(points, urgent),
      close: () => set.close(),
      nanosecondsPerHit(point) {
        const form = settled.get(point) ?? code.formOfProbe(point.address);
        if (form !== 'trap') settled.set(point, form);
        return canary.nanosecondsPerHit(form);
      },
    };
  }
}
