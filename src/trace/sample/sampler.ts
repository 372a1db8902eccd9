// Sampling as a measure of a run: the stacks of `top`, and the cost of a call for whatever is counted.

import type { Profile } from '../../counts/profile';
import type { SampleCounts, SamplingEvent } from '../../counts/sampling';
import { formatCpuList, onlineCpus } from '../../host/cpus';
import { hiddenKallsymsError, requireBpfProgram } from '../../host/diagnose/attach-errors';
import { findKernelSymbols } from '../../host/kallsyms';
import type { Pattern } from '../../select/pattern';
import type { ImageSet } from '../../sites/image-set';
import type { ImageMetadata, Note } from '../../sites/model';
import { addon, type BpfObject, SAMPLING_OBJECT_PATH } from '../addon';
import { configureUserStacks, MISSING_CODE } from '../addresses/user-stack';
import { requireFeature } from '../features';
import type { Filters } from '../filters';
import type { SiteAccount } from '../ledger';
import { closeDescriptors, descriptorsOf, type LinkedEvent, openLinkedEvent } from '../links';
import type { LoadedProgram } from '../load';
import type { Measure } from '../measure';
import { CostMeter } from './cost-meter';
import { chooseEvent, type EventChoice, highestSampleRate } from './events';
import { PathBuilder } from './path-builder';
import { StackResolver } from './stacks';
import { type RawStack, SAMPLE_SETTINGS, SampleTables } from './tables';

export interface SamplerSettings extends Pick<Filters, 'cpus' | 'pid' | 'tid'> {
  readonly hz: number;
  /** By default cycles, if the machine has them. */
  readonly event: SamplingEvent | undefined;
  readonly kernel: ImageSet | null;
  /** Null where no program's frames matter. */
  readonly programs: readonly ImageMetadata[] | null;
  /** The functions to list, or with none all of them. Null keeps no stacks. */
  readonly patterns: readonly Pattern[] | null;
  /** The functions not to list. */
  readonly excluded?: readonly Pattern[];
}

/** Those of bpf/filters.h. */
const SHARED_MAPS = ['it_control', 'it_cpus', 'it_tasks', 'it_cgroup'];
const CHECK_MILLISECONDS = 100;
/** Resolving as the run goes on leaves little for its end, and finds processes and modules while they are there. */
const CHECKS_PER_DRAIN = 10;
const DRAIN_FULLNESS = 0.2;
/** The first stacks take long to resolve, and the end of the run, a signal or a key must not wait for them all. */
const SLICE_MILLISECONDS = 50;

interface Opened {
  readonly choice: EventChoice;
  readonly tables: SampleTables;
  readonly meter: CostMeter;
}

export class Sampler implements Measure {
  private readonly resolver: StackResolver;
  private readonly paths: PathBuilder | null;
  private readonly cpus: readonly number[];
  private readonly events: LinkedEvent[] = [];
  private readonly counts: Record<keyof SampleCounts, number> = {
    samples: 0,
    lost: 0,
    idle: 0,
    untallied: 0,
    cutShort: 0,
  };
  private readonly remarks: Note[] = [];
  private object: BpfObject | null = null;
  private state: Opened | null = null;
  private timer: NodeJS.Timeout | undefined;
  private isOver = false;
  /** Taken from the kernel, and not yet resolved. */
  private waiting: RawStack[] = [];

  constructor(private readonly settings: SamplerSettings) {
    this.resolver = new StackResolver(settings.kernel, settings.programs);
    this.paths = settings.patterns && new PathBuilder(settings.patterns, settings.excluded);
    this.cpus = [...new Set(settings.cpus ?? onlineCpus())];
  }

  configure(object: BpfObject): void {
    requireFeature('cookies');
    object.setConstant('counts_masked_hits', Uint8Array.of(1));
  }

  open(program: LoadedProgram): void {
    const { event, hz, pid, tid } = this.settings;
    // The probes' samples are told from the function's by the kernel's symbols.
    if (this.paths === null && !findKernelSymbols(['_text']).get('_text')) throw hiddenKallsymsError();
    const choice = chooseEvent(event, hz, this.cpus);
    const object = this.load(program, choice);
    const { maps } = this.resolver.user;
    if (this.settings.programs !== null) maps.open(pid ?? tid);
    for (const [place, cpu] of this.cpus.entries()) {
      this.events.push(openLinkedEvent({ ...choice.request, pid: -1, cpu }, { object, name: 'it_sample' }, place));
    }
    this.state = { choice, tables: new SampleTables(object, this.cpus.length), meter: new CostMeter(program.slots) };
    this.setEnabled(true);
    const { tables } = this.state;
    let checks = 0;
    this.timer = setInterval(() => {
      const isDue = ++checks % CHECKS_PER_DRAIN === 0 || tables.fullness() > DRAIN_FULLNESS;
      if (!isDue || this.waiting.length > 0) return maps.poll();
      this.takeStacks();
      this.resolveInSlices();
    }, CHECK_MILLISECONDS).unref();
  }

  follow(accounts: readonly SiteAccount[]): void {
    this.drain();
    this.state?.meter.follow(accounts);
  }

  finish(): void {
    this.setEnabled(false);
    this.drain();
    this.isOver = true;
    const online = onlineCpus();
    const changed = [...new Set([...this.cpus, ...(this.settings.cpus ?? online)])].filter(
      (cpu) => !online.includes(cpu) || !this.cpus.includes(cpu),
    );
    if (changed.length > 0) {
      const text = `CPU ${formatCpuList(changed.sort((left, right) => left - right))} came or went during the run, and was not sampled throughout.`;
      this.remarks.push({ code: 'cpus-changed', text });
    }
    if (highestSampleRate() < this.settings.hz) {
      const text =
        'The kernel lowered kernel.perf_event_max_sample_rate below -F during the run, and has dropped samples.';
      this.remarks.push({ code: 'throttled', text });
    }
  }

  async close(): Promise<void> {
    this.isOver = true;
    clearInterval(this.timer);
    await Promise.all([closeDescriptors(descriptorsOf(this.events.splice(0))), this.resolver.user.maps.close()]);
    this.object?.close();
  }

  annotate(profile: Profile): Profile {
    if (this.state === null) return profile;
    this.drain();
    const { choice, meter } = this.state;
    const sampling = { event: choice.event, hz: this.settings.hz, ...this.counts };
    return {
      ...profile,
      sampling,
      notes: [...profile.notes, ...this.notes(choice)],
      functions: meter.annotate(profile, sampling),
      ...(this.paths && { paths: this.paths.read() }),
    };
  }

  private load(program: LoadedProgram, { event, request }: EventChoice): BpfObject {
    requireBpfProgram(SAMPLING_OBJECT_PATH);
    const object = new (addon().BpfObject)(SAMPLING_OBJECT_PATH);
    this.object = object;
    const settings = Buffer.alloc(SAMPLE_SETTINGS.size);
    settings.writeBigUInt64LE(request.period, SAMPLE_SETTINGS.period);
    settings.writeUInt32LE(Number(event === 'cpu-clock'), SAMPLE_SETTINGS.is_clock);
    settings.writeUInt32LE(process.pid, SAMPLE_SETTINGS.unwalked_pid);
    configureUserStacks(object);
    object.setConstant('sampling', settings);
    object.setConstant('settings', program.settings);
    for (const map of SHARED_MAPS) object.shareMap(map, program.object);
    SampleTables.configure(object, this.cpus.length);
    object.enableProgram('it_sample');
    object.load();
    return object;
  }

  private setEnabled(isEnabled: boolean): void {
    for (const { event } of this.events) addon().enablePerfEvent(event, isEnabled);
  }

  private drain(): void {
    this.resolveWaiting(Number.POSITIVE_INFINITY);
    this.takeStacks();
    this.resolveWaiting(Number.POSITIVE_INFINITY);
  }

  private resolveInSlices(): void {
    this.resolveWaiting(performance.now() + SLICE_MILLISECONDS);
    if (this.waiting.length > 0 && !this.isOver) setImmediate(() => this.resolveInSlices());
  }

  private takeStacks(): void {
    if (this.state === null || this.isOver) return;
    const { counts, paths, resolver } = this;
    const { tables, meter } = this.state;
    const { stacks, untallied, missed } = tables.drain();
    meter.catchUp(untallied);
    counts.samples += untallied;
    counts.untallied += untallied;
    counts.lost += missed;
    paths?.addUnder('[not tallied: map full]', untallied);
    if (stacks.length > 0) resolver.catchUp();
    this.waiting = stacks.reverse();
  }

  private resolveWaiting(until: number): void {
    if (this.state === null || this.isOver) return;
    const { counts, paths, resolver, waiting } = this;
    const { meter } = this.state;
    const next = (): RawStack | undefined => (performance.now() < until ? waiting.pop() : undefined);
    for (let raw = next(); raw !== undefined; raw = next()) {
      const stack = resolver.resolve(raw);
      // A tick that an idle CPU has slept through is missing from no function.
      if (stack.isIdle) {
        counts.idle += stack.samples + stack.missed;
        continue;
      }
      counts.samples += stack.samples;
      counts.lost += stack.missed;
      if (meter.take(stack)) paths?.addUnder('[probes]', stack.samples);
      else if (paths?.add(stack) === false || [...stack.kernel, ...stack.user].includes(MISSING_CODE))
        counts.cutShort += stack.samples;
    }
  }

  private notes({ gigahertz }: EventChoice): Note[] {
    const notes = [...this.resolver.lookup.notes(), ...(this.paths?.notes() ?? []), ...this.remarks];
    if (gigahertz !== null) {
      const text = `Times are cycles at ${gigahertz.toFixed(2)} GHz, the clock rate at the start; --sample-event cpu-clock measures time itself.`;
      notes.push({ code: 'cycles-as-time', text });
    }
    return [...notes, ...this.resolver.user.notes()];
  }
}
