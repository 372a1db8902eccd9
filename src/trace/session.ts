// One run, from a selection to its counts: plan, load, attach, start, stop. It prints nothing, handles no signal and
// keeps no process-wide state, so several can be open in one process.

import { InlinetraceError, messageOf } from '../base/error';
import type { Progress } from '../base/progress';
import { assembleProfile, type ProfileHeading } from '../counts/assemble';
import type { HitEvent, Observations } from '../counts/observations';
import type { Profile } from '../counts/profile';
import { explainFailure } from '../host/diagnose/attach-errors';
import { runningKernel } from '../host/kernel';
import type { SelectedFunction, Selection } from '../select/selection';
import type { Site } from '../sites/model';
import { attachSites } from './attachment';
import { chooseTarget, imagesOf } from './choose-target';
import { RunClock } from './clock';
import { EventPump } from './event-pump';
import { type Filters, TaskFilter, type WaitingCommand } from './filters';
import { Ledger, type Tap } from './ledger';
import { type LoadedProgram, loadProgram } from './load';
import { type Measure, sitesToCount } from './measure';
import { Monitor } from './monitor';
import { GAP, REMARK } from './notes';
import type { Observer } from './observe/observer';
import { Pacer } from './pacer';
import {
  checkProbeLimit,
  DEFAULT_MAX_PROBES,
  MAX_BREAKPOINTS,
  type PlannedSite,
  planSite,
  submittedPlaces,
} from './plan';
import { type Batch, SPARE_SLOTS, type Target } from './target';
import { Upkeep } from './upkeep';

export interface SessionOptions {
  readonly filters?: Filters;
  /** Counts only this command and its descendants. The caller releases it after `start`. */
  readonly command?: WaitingCommand;
  readonly maxProbes?: number;
  /** In percent of all CPUs' time; 100 turns the guard off. */
  readonly maxOverhead?: number;
  /** False forbids hardware breakpoints. */
  readonly breakpoints?: boolean;
  readonly observer?: Observer;
  readonly measures?: readonly Measure[];
  /** Of `open`. */
  readonly progress?: Progress;
  /** Cancels `open`, which then throws the signal's reason. */
  readonly signal?: AbortSignal;
}

interface Reading {
  readonly facts: ProfileHeading;
  readonly observations: Observations | null;
}

/** The most that `add` can grow a run by: the counters are allocated for every CPU at the start. */
const ROOM_FOR_ADDED_PROBES = 5000;
const TICK_MILLISECONDS = 1000;
const DEPARTURE_MILLISECONDS = 200;

export class Session {
  /** When counting began, in seconds since 1970. */
  began = 0;
  /** Resolves when there is nothing more to count (the traced task has gone, or the last event came). Rejects on a failure. */
  readonly ended: Promise<void>;
  private end: () => void = () => {};
  private fail: (error: unknown) => void = () => {};
  private readonly ledger = new Ledger();
  private readonly monitor: Monitor;
  private readonly upkeep: Upkeep;
  private onModules: (modules: readonly string[]) => void = () => {};
  private readonly pump: EventPump | null;
  private readonly kernel = runningKernel().release;
  private readonly stopping = new AbortController();
  private readonly timers: NodeJS.Timeout[] = [];
  private batches: Batch[] = [];
  private started = false;
  /** Whatever changes the probes waits its turn here. */
  private queue: Promise<unknown> = Promise.resolve();
  private isTicking = false;
  private stopped: Promise<void> | null = null;
  /** Kept once the counters are gone. */
  private lastReading: Reading | null = null;
  private closed: Promise<void> | null = null;

  private constructor(
    private readonly selection: Selection,
    private readonly options: SessionOptions,
    private readonly target: Target,
    private readonly filter: TaskFilter,
    private readonly program: LoadedProgram,
    private readonly clock: RunClock,
    private readonly pacer: Pacer,
  ) {
    this.ended = new Promise((resolve, reject) => {
      this.end = resolve;
      this.fail = reject;
    });
    this.ended.catch(() => {});
    this.monitor = new Monitor(
      target,
      program.slots,
      this.ledger,
      options.maxOverhead ?? target.defaultMaxOverhead,
      () => filter.mayHaveMissedTasks(program.object, program.slots),
    );
    this.upkeep = new Upkeep(target, program.slots, this.ledger, this.monitor, {
      adopt: (batches) => {
        this.batches = [...this.batches.filter(({ points }) => points.length > 0), ...batches];
      },
      relocate: (tap) => options.observer?.relocate(tap.point.slot) && this.bind(tap),
      seconds: () => clock.seconds,
    });
    this.pump = options.observer?.sendsEvents ? new EventPump(options.observer, this.end, this.fail) : null;
  }

  /** Attaches every site that can be. Nothing counts before `start`. If it throws, it leaves nothing behind. */
  static async open(selection: Selection, options: SessionOptions = {}): Promise<Session> {
    const { command = null, observer = null, measures = [], maxProbes = DEFAULT_MAX_PROBES } = options;
    const clock = new RunClock();
    const pacer = new Pacer(options.signal ?? null);
    pacer.listener = options.progress ?? null;
    const filter = new TaskFilter(options.filters ?? {}, command);
    const target = chooseTarget(selection, { pid: filter.processId, isCommand: command !== null });
    const sites = sitesToCount(selection, measures);
    const exits = observer?.timers?.exitsOf(sitesToCount(selection, [])) ?? [];
    const planned = await clock.time('plan', () =>
      [...sites, ...exits].map((site) => planSite(site, observer?.looksAtAllHits ?? false)),
    );
    target.verify([...new Set([...imagesOf(selection), ...exits.map(({ image }) => image)])]);
    if (observer?.borrowedKernel) target.verify([observer.borrowedKernel]);
    const probes = submittedPlaces(planned).size;
    checkProbeLimit(probes, sites.length, maxProbes);
    const named =
      options.breakpoints === false ? [] : selection.functions.filter(({ chosenBy }) => chosenBy === 'name');
    // Each named function may take slots for breakpoints, and keeps them for a while even if it gets none.
    const slotCapacity =
      Math.min(maxProbes, probes + ROOM_FOR_ADDED_PROBES) + SPARE_SLOTS + MAX_BREAKPOINTS * named.length;

    let session: Session | null = null;
    let doing = 'load the BPF program';
    try {
      await pacer.progress('Loading the BPF program');
      const settings = { target, filter, observer, measures, slotCapacity, breakpoints: named.length > 0 };
      const program = await clock.time('load', () => loadProgram(settings));
      const opening = new Session(selection, options, target, filter, program, clock, pacer);
      session = opening;
      doing = 'attach the probes';
      filter.open(program.object, program.slots);
      await clock.time('canary', () => target.open({ ...program, progress: pacer.progress }));
      await clock.time('attach', () => opening.attach(planned, named));
      for (const measure of measures) await measure.open?.(program, target);
      session.tellMeasures();
      for (const note of [...target.notes, ...(observer?.notes ?? [])]) session.monitor.remark(note);
      pacer.listener = null;
      pacer.signal = session.stopping.signal;
      return session;
    } catch (error) {
      await (session ?? target).close();
      await observer?.close();
      throw options.signal?.aborted ? options.signal.reason : explainFailure(error, doing);
    }
  }

  /** Starts every count at once. */
  start(): void {
    if (this.started || this.stopping.signal.aborted) return;
    this.started = true;
    this.options.observer?.activate();
    this.began = Date.now() / 1000;
    this.pump?.start();
    this.timers.push(setInterval(() => this.tick(), TICK_MILLISECONDS).unref());
    if (this.filter.mayDepart)
      this.timers.push(setInterval(() => this.checkDeparture(), DEPARTURE_MILLISECONDS).unref());
    this.run();
  }

  /** Everything since `start`, for the sites of `selection`. It makes no map system call. */
  read(selection: Selection = this.selection): Profile {
    const { facts, observations } = this.lastReading ?? this.takeReading();
    const { entries } = this.ledger;
    return this.measures.reduce(
      (profile, measure) => measure.annotate(profile, ({ key }) => entries.get(key)?.record),
      assembleProfile(selection, facts, entries, observations),
    );
  }

  /** Under `--events`. The last ones arrive before `stop` resolves. */
  onEvents(listener: (events: readonly HitEvent[]) => void): void {
    this.pump?.listen(listener);
  }

  /** Counts more sites from now on, in a batch of their own. An error leaves the run as it was. */
  add(sites: readonly Site[], progress?: Progress): Promise<void> {
    return this.inTurn('attach the probes', () => this.attachMore(sites, progress));
  }

  /** The listener should answer for each module with `coverModule`. Until then it is a gap. */
  onModulesLoaded(listener: (modules: readonly string[]) => void): void {
    this.onModules = listener;
  }

  /**
   * Counts `sites`, which are all that the run wants in a module that was loaded; those that it had in an earlier
   * loading go on from their counts. The gap of the sites that `staysOpen` does not end.
   */
  coverModule(module: string, sites: readonly Site[], staysOpen: (site: Site) => boolean): Promise<void> {
    return this.inTurn('attach the probes', async () => {
      this.target.forgetModule?.(module);
      const wasAbsent = ({ key }: Site): boolean =>
        this.ledger.entries.get(key)?.record.refused?.code === 'module-absent';
      if (sites.some(wasAbsent)) await this.detach(this.withExits(sites.filter(wasAbsent)));
      const out = this.upkeep.outOf(module);
      if (out.length > 0) await this.unsteadily(() => this.upkeep.putBack(out));
      if (sites.some(({ key }) => !this.ledger.entries.has(key))) await this.attachMore(sites);
      this.monitor.settleModule(module, sites, staysOpen);
    });
  }

  remarkModuleFailure(module: string, error: unknown): void {
    if (!this.stopping.signal.aborted) this.monitor.remark(REMARK.moduleFailed(module, messageOf(error)));
  }

  /** Takes sites out of the run, and out of its counts. */
  remove(sites: readonly Site[]): Promise<void> {
    return this.inTurn('detach the probes', () => this.unsteadily(() => this.detach(this.withExits(sites))));
  }

  /** Stops every count at once and leaves the probes armed: for a caller that will `stop` soon. */
  pause(): void {
    this.program.slots.write('running', 0);
    this.clock.pause();
    this.options.observer?.setSteady(false);
  }

  /** Stops counting and disarms every probe, until `resume`. Every count then has a gap. */
  suspend(): Promise<void> {
    if (this.clock.running) this.monitor.record({ note: GAP.suspended, affects: () => true, isPassing: true });
    this.pause();
    return this.inTurn('disarm the probes', async () => {
      this.pause();
      await Promise.all(this.batches.map((batch) => batch.disarm()));
    });
  }

  resume(): Promise<void> {
    return this.inTurn('arm the probes', async () => {
      for (const batch of this.batches) await batch.arm();
      if (this.started && !this.stopping.signal.aborted) this.run();
    });
  }

  /** Stops every count at once, disarms the probes, and gives the final counts. */
  async stop(): Promise<Profile> {
    this.stopped ??= this.finish();
    await this.stopped;
    return this.read();
  }

  /** Frees everything. The kernel's slow removal of the disarmed probes goes on in another process. */
  close(): Promise<void> {
    this.closed ??= this.release();
    return this.closed;
  }

  private run(): void {
    if (this.clock.running) return;
    this.monitor.discardLosses();
    this.monitor.begin(this.ledger.liveTaps());
    this.clock.run();
    this.options.observer?.setSteady(true);
    this.program.slots.write('running', 1);
  }

  private withExits(sites: readonly Site[]): Site[] {
    return [...sites, ...(this.options.observer?.timers?.exitsOf(sites) ?? [])];
  }

  /** For work that may make probes miss hits. */
  private async unsteadily(work: () => Promise<void>): Promise<void> {
    this.options.observer?.setSteady(false);
    try {
      await work();
    } finally {
      this.options.observer?.setSteady(this.clock.running);
    }
  }

  private calibrate(): void {
    this.options.observer?.timers?.calibrate(this.program.slots, this.monitor.observing);
  }

  private inTurn(doing: string, work: () => Promise<void>): Promise<void> {
    const turn = this.queue
      .then(() => this.stopping.signal.throwIfAborted())
      .then(work)
      .catch((error: unknown) => Promise.reject(explainFailure(error, doing)));
    this.queue = turn.catch(() => {});
    return turn;
  }

  private async attachMore(sites: readonly Site[], progress?: Progress): Promise<void> {
    const fresh = [...new Map(this.withExits(sites).map((site) => [site.key, site])).values()].filter(
      ({ key }) => !this.ledger.entries.has(key),
    );
    const planned = fresh.map((site) => planSite(site, this.options.observer?.looksAtAllHits ?? false));
    const probes = this.ledger.taps.size + submittedPlaces(planned).size;
    checkProbeLimit(probes, this.ledger.entries.size + fresh.length, this.options.maxProbes ?? DEFAULT_MAX_PROBES);
    const images = [...new Set(fresh.map(({ image }) => image))];
    this.target.verify(images);
    this.pacer.listener = progress ?? null;
    try {
      await this.target.admit?.(images);
      await this.attach(planned, []);
      for (const note of this.target.notes) this.monitor.remark(note);
      this.tellMeasures();
    } finally {
      this.pacer.listener = null;
    }
  }

  private async attach(planned: readonly PlannedSite[], rescuable: readonly SelectedFunction[]): Promise<void> {
    const { slots } = this.program;
    const { entries, batches, notes } = await attachSites(this.target, slots, planned, rescuable);
    const taps = new Set(entries.flatMap(({ terms }) => terms.map(({ tap }) => tap)));
    this.batches.push(...batches);
    // Before the new taps are in the books, so that what they have lost while not counting marks none of them.
    if (this.clock.running) this.monitor.collectLosses(false);
    this.ledger.add(entries);
    this.options.observer?.timers?.admit(entries);
    try {
      for (const tap of taps) this.bind(tap);
    } catch (error) {
      await this.detach(entries.map(({ site }) => site));
      throw error;
    }
    this.monitor.begin(taps);
    this.monitor.recallLastingIncidents();
    const { seconds } = this.clock;
    for (const entry of entries) entry.record = { ...entry.record, startedAt: seconds };
    for (const tap of taps) tap.baseline = slots.counted(tap.point.slot);
    for (const tap of taps) slots.setCounting(tap.point.slot, true);
    for (const note of notes) this.monitor.remark(note);
  }

  private async detach(sites: readonly Site[]): Promise<void> {
    const changed = [...this.ledger.remove(sites)];
    const unused = changed.filter(({ users }) => users.size === 0);
    for (const { point } of unused) this.program.slots.setCounting(point.slot, false);
    for (const tap of changed) this.bind(tap);
    this.tellMeasures();
    if (this.clock.running) this.monitor.collectLosses(false);
    await this.monitor.drop(unused, false, this.clock.seconds);
    for (const { point } of unused) this.program.slots.release(point.slot);
    const emptied = this.batches.filter(({ points }) => points.length === 0);
    this.batches = this.batches.filter((batch) => !emptied.includes(batch));
    await Promise.all(emptied.map((batch) => batch.close()));
  }

  private bind(tap: Tap): void {
    this.options.observer?.bind(
      tap.point.slot,
      [...tap.users].flatMap(({ site, terms }) =>
        terms.filter((term) => term.tap === tap).map(({ probe }) => ({ site, probe })),
      ),
    );
  }

  private tellMeasures(): void {
    for (const measure of this.measures) measure.follow?.([...this.ledger.entries.values()]);
  }

  private get measures(): readonly Measure[] {
    return this.options.measures ?? [];
  }

  private takeReading(): Reading {
    const { observer } = this.options;
    const { slots } = this.program;
    this.ledger.recount(
      ({ point, baseline }, site) => observer?.matched(point.slot, site) ?? slots.counted(point.slot) - baseline,
    );
    const { lostHits, overhead, notes } = this.monitor;
    const { seconds: duration, unixTime, phases } = this.clock;
    const traced = { kernel: this.kernel, program: this.target.program, filters: this.filter.describe() };
    return {
      facts: { ...traced, duration, unixTime, phases: { ...phases }, lostHits, overhead, notes },
      observations: observer?.looksAtAllHits ? observer.read() : null,
    };
  }

  private tick(): void {
    if (this.isTicking) return;
    this.isTicking = true;
    this.inTurn('watch the probes', async () => {
      if (!this.clock.running) return;
      this.monitor.collectLosses(false);
      const incidents = this.monitor.collectIncidents(false, this.clock.seconds);
      this.ledger.endPassing(this.clock.seconds);
      const orphans = this.upkeep.orphanedBy(incidents);
      if (orphans.length > 0) await this.unsteadily(() => this.upkeep.retire(orphans));
      const loaded = incidents.flatMap(({ module }) => (module?.isLoaded ? module.name : []));
      if (loaded.length > 0) this.onModules(loaded);
      if (this.options.observer?.sweepGroups()) this.monitor.remark(REMARK.groupsForgotten);
      await this.guardOverhead();
    })
      .catch((error: unknown) => this.stopping.signal.aborted || this.fail(error))
      .finally(() => {
        this.isTicking = false;
      });
  }

  private async guardOverhead(): Promise<void> {
    const relief = this.monitor.measure(this.clock.seconds);
    this.calibrate();
    if (relief !== null) {
      return this.unsteadily(async () => {
        const { taps, gap } = await this.monitor.relieve(relief, this.clock.seconds);
        this.upkeep.rest(taps, gap);
      });
    }
    const rested = this.upkeep.rested();
    if (rested.length === 0) return;
    // A probe that cannot come back keeps its gap, and is no reason to end the others' counts.
    await this.unsteadily(() => this.upkeep.putBack(rested)).catch(() => {});
    this.upkeep.postpone(rested);
  }

  private checkDeparture(): void {
    const departed = this.filter.departed();
    if (departed === null) return;
    this.monitor.remark(REMARK.departed(departed));
    this.end();
  }

  /** Stops counting now, and resolves when nothing else is changing the probes. */
  private async quiesce(): Promise<void> {
    this.pause();
    this.stopping.abort(new InlinetraceError('usage', 'The run has ended.'));
    for (const timer of this.timers) clearInterval(timer);
    this.pump?.stop();
    await this.queue;
  }

  private async finish(): Promise<void> {
    if (this.closed !== null) return;
    await this.quiesce();
    await this.clock.time('disarm', async () => {
      if (this.started) {
        this.monitor.measure(this.clock.seconds);
        this.calibrate();
        this.monitor.collectIncidents(true, this.clock.seconds);
        this.monitor.collectLosses(true);
      }
      // This also waits for the hits that other CPUs were in the middle of.
      await Promise.all(this.batches.map((batch) => batch.disarm()));
    });
    this.pump?.flush();
    this.options.observer?.finish();
    for (const measure of this.measures) await measure.finish?.();
    this.lastReading = this.takeReading();
  }

  private async release(): Promise<void> {
    await (this.stopped?.catch(() => {}) ?? this.quiesce());
    try {
      this.lastReading ??= this.takeReading();
      await Promise.all(this.batches.map((batch) => batch.close()));
    } finally {
      await Promise.all([this.target.close(), this.filter.close(), ...this.measures.map((each) => each.close?.())]);
      await this.options.observer?.close();
      this.program.object.close();
      this.end();
    }
  }
}
