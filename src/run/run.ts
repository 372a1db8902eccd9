// A run from its start to its result: when it ends, what it hands out, and whether it has succeeded.

import { InlinetraceError } from '../base/error';
import type { Progress } from '../base/progress';
import { codeKey, type SampledCode } from '../counts/call-paths';
import { listedSite } from '../counts/listing';
import type { EventListener, LiveRun } from '../counts/live-run';
import type { Profile } from '../counts/profile';
import { extendSelection, sitesByKey, withFunctions } from '../select/extend';
import { countSites, selectByKey } from '../select/select';
import type { SelectedFunction, Selection } from '../select/selection';
import type { ImageSet } from '../sites/image-set';
import { functionKey, type Site, type SourceFunction } from '../sites/model';
import { LaunchedCommand } from '../trace/launcher';
import { Session } from '../trace/session';
import { lateModuleChooser } from './late-modules';
import type { PreparedRun } from './prepare';
import { LONGEST_SECONDS } from './request';
import { requireComplete } from './strict';

export { mustOutlastReapers } from '../trace/reaper';

const STDOUT = 1;

export interface RunHooks {
  /** Cancels attaching, which then throws the signal's reason; later, it ends the run. */
  readonly signal?: AbortSignal;
  /** Of attaching. */
  readonly progress?: Progress;
  /** The descriptor that the command gets as its stdout. */
  readonly commandOutput?: number;
}

export class Run implements LiveRun {
  readonly ended: Promise<void>;
  selection: Selection;
  /** As a shell gives it; null unless it was the command's exit that ended the run. */
  commandStatus: number | null = null;
  private end: () => void = () => {};
  private failure: { readonly error: unknown } | null = null;
  private readonly result: Promise<Profile>;
  private completed: Promise<Profile> | null = null;
  private readonly keepAlive = setInterval(() => {}, LONGEST_SECONDS * 1000).unref();
  private readonly added = new Set<Site>();
  /** The sampled functions that are being counted, by `codeKey`. */
  private readonly counted = new Map<string, SelectedFunction>();
  /** Every site that was ever attached: an event may arrive after its site was taken out. */
  private readonly sites: Map<string, Site>;
  private untakenEvents = 0;
  /** What the patterns have chosen, in later modules too. */
  private chosen: Selection;
  private following: Promise<void> = Promise.resolve();

  /** Attaches, and starts counting. If it throws, it leaves nothing behind. */
  static async start(prepared: PreparedRun, { signal, progress, commandOutput = STDOUT }: RunHooks = {}): Promise<Run> {
    const { request, selection, observer, measures } = prepared;
    const { maxProbes, maxOverhead, breakpoints } = request;
    signal?.throwIfAborted();
    const command = request.command === undefined ? null : await LaunchedCommand.start(request.command, commandOutput);
    let session: Session | undefined;
    try {
      const counted = { filters: request, command: request.all ? undefined : (command ?? undefined) };
      const guards = { maxProbes, maxOverhead, breakpoints };
      session = await Session.open(selection, { ...counted, ...guards, observer, measures, progress, signal });
      signal?.throwIfAborted();
      session.start();
      command?.release();
      await command?.running;
      const run = new Run(prepared, session, command, signal);
      session.onModulesLoaded((modules) => run.followModules(modules));
      return run;
    } catch (error) {
      command?.terminate();
      await session?.close();
      throw error;
    }
  }

  constructor(
    private readonly prepared: PreparedRun,
    private readonly session: Session,
    private readonly command: LaunchedCommand | null = null,
    signal?: AbortSignal,
  ) {
    this.chosen = prepared.selection;
    this.selection = prepared.selection;
    this.sites = sitesByKey(this.selection);
    const { duration } = prepared.request;
    const asked = new Promise<null>((resolve) => {
      this.end = () => resolve(null);
    });
    const timer = duration === undefined ? undefined : setTimeout(this.end, duration * 1000);
    if (signal?.aborted) this.end();
    signal?.addEventListener('abort', this.end);
    this.ended = Promise.race([command?.exited ?? asked, session.ended.then(() => null), asked])
      .then((status) => {
        this.commandStatus = status;
      })
      .finally(() => {
        session.pause();
        clearTimeout(timer);
        signal?.removeEventListener('abort', this.end);
      });
    this.result = this.finish();
    this.result.catch((error: unknown) => this.fail(error));
  }

  get images(): ImageSet {
    return this.prepared.images;
  }

  get pairsCalls(): boolean {
    return Boolean(this.prepared.observer?.timers);
  }

  /** Keeps the process alive until the run is over. By itself a run does that only for a duration or a command. */
  hold(): void {
    this.keepAlive.ref();
  }

  read(): Profile {
    if (this.failure !== null) throw this.failure.error;
    const profile = this.session.read(this.selection);
    const { events, phases } = profile;
    const untaken = this.untakenEvents;
    return {
      ...profile,
      phases: { select: this.prepared.secondsToSelect, ...phases },
      events: events && { ...events, delivered: events.delivered - untaken, lost: events.lost + untaken },
    };
  }

  onEvents(listener: EventListener): void {
    this.session.onEvents((events) => {
      const placed = events.map((event) => {
        const site = this.sites.get(event.siteKey);
        if (site === undefined) throw new Error(`an event came from the unknown site ${event.siteKey}`);
        return {
          ...event,
          unixTime: this.session.began + event.time,
          function: site.function.name,
          site: listedSite(site),
        };
      });
      if (!listener(placed)) this.untakenEvents += events.length;
    });
  }

  async add(sites: readonly Site[], progress?: Progress): Promise<void> {
    for (const site of sites) this.sites.set(site.key, site);
    await this.session.add(sites, progress);
    for (const site of sites) this.added.add(site);
    this.reselect();
  }

  remove(sites: readonly Site[]): Promise<void> {
    for (const site of sites) this.added.delete(site);
    this.reselect();
    return this.session.remove(sites);
  }

  async count(code: SampledCode, progress?: Progress): Promise<number> {
    const { name, declared, space } = code;
    const chosen =
      this.counted.get(codeKey(code)) ??
      selectByKey(this.prepared.images, name, functionKey(name, declared), space === 'program');
    if (!chosen?.sites.length) {
      throw new InlinetraceError(
        'not-found',
        `${name} cannot be counted: no metadata has a function of that name there.`,
      );
    }
    await this.session.add(chosen.sites, progress);
    this.counted.set(codeKey(code), chosen);
    this.reselect();
    return chosen.sites.length;
  }

  async stopCounting(code: SampledCode): Promise<boolean> {
    const chosen = this.counted.get(codeKey(code));
    if (chosen === undefined) return false;
    this.counted.delete(codeKey(code));
    this.reselect();
    await this.session.remove(chosen.sites);
    return true;
  }

  readonly countSites = (sourceFunction: SourceFunction): number =>
    countSites(this.prepared.images.searched(), sourceFunction);

  /** Disarms every probe until `resume`, and says whether it could. Every count then has a gap. */
  suspend(): Promise<boolean> {
    return this.session.suspend().then(
      () => true,
      () => false,
    );
  }

  async resume(): Promise<void> {
    await this.session.resume().catch((error: unknown) => this.fail(error));
  }

  stop(): Promise<Profile> {
    this.end();
    return this.result;
  }

  /**
   * Waits for the end, frees everything, and gives the final counts. It rejects if the run has failed, or is strict
   * and has a gap; a command's own failure comes before that.
   */
  complete(): Promise<Profile> {
    this.completed ??= this.result
      .finally(() => {
        this.command?.terminate();
        return this.session.close().finally(() => clearInterval(this.keepAlive));
      })
      .then((profile) => {
        const { strict } = this.prepared.request;
        if (strict && !this.commandStatus) requireComplete(profile, strict);
        return profile;
      });
    return this.completed;
  }

  private followModules(modules: readonly string[]): void {
    const { request } = this.prepared;
    // Lines and calls are planned for the first selection as a whole, so under them a later module stays a gap.
    if (this.chosen.functions.length === 0 || request.lines || request.calls) return;
    const chooseIn = lateModuleChooser(request, this.chosen.insideDepth);
    for (const module of modules) {
      this.following = this.following
        .then(async () => this.cover(module, await chooseIn(module)))
        .catch((error: unknown) => this.session.remarkModuleFailure(module, error));
    }
  }

  /** `found` is null if the module has no metadata. */
  private async cover(module: string, found: readonly SelectedFunction[] | null): Promise<void> {
    if (found === null) return;
    const own = (site: Site): Site => {
      const { buildId } = site.image.info;
      const isOtherBuild = (this.sites.get(site.key) ?? site).image.info.buildId !== buildId;
      const key = isOtherBuild ? `${buildId}/${site.key}` : site.key;
      if (!this.sites.has(key)) this.sites.set(key, { ...site, key });
      return this.sites.get(key) ?? site;
    };
    const functions = found.map((entry) => ({ ...entry, sites: entry.sites.map(own) }));
    const sites = functions.flatMap((entry) => entry.sites);
    // What was added by hand is not followed into the module.
    await this.session.coverModule(module, sites, (site) => sites.length > 0 && this.added.has(site));
    if (sites.length === 0) return;
    this.chosen = withFunctions(this.chosen, functions);
    this.reselect();
  }

  private reselect(): void {
    const selection = this.chosen;
    const functions = [...selection.functions, ...this.counted.values()];
    this.selection = extendSelection({ ...selection, functions }, this.added, this.countSites);
  }

  private fail(error: unknown): void {
    this.failure ??= { error };
    this.end();
  }

  private async finish(): Promise<Profile> {
    await this.ended.finally(() => this.session.stop());
    return this.read();
  }
}
