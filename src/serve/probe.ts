// One probe of the configuration: its run, which is replaced when it fails or changes, and the series that go on.

import { InlinetraceError, messageOf } from '../base/error';
import { loadedModules } from '../host/kernel';
import { choose } from '../run/choose';
import { prepareRun } from '../run/prepare';
import { Run } from '../run/run';
import { errorAt, type ProbeConfig } from './config';
import { SeriesFeed } from './feed';
import type { SeriesBook } from './series';

const RETRY_SECONDS = 30;

export interface ServeHooks {
  /** Ends the exporter, and cancels any attaching. */
  readonly signal: AbortSignal;
  log(message: string): void;
}

/** A run that counts, or the reason why there is none yet. */
export type Launch = Run | { readonly waiting: string; readonly modules: string };

const seconds = (): number => performance.now() / 1000;
const modulesNow = (): string => loadedModules().join();

/** Whether the patterns are right, and name a module that is not loaded. */
async function awaitsModule({ request }: ProbeConfig, error: unknown): Promise<boolean> {
  if (!(error instanceof InlinetraceError && error.code === 'not-found')) return false;
  const choice = await choose(request, { maxProbes: request.maxProbes }).catch(() => null);
  const loaded = loadedModules();
  const images = choice?.selection.functions.flatMap(({ sites }) => sites.map(({ image }) => image.info)) ?? [];
  return images.some(({ kind, name }) => kind === 'module' && !loaded.includes(name));
}

export async function launchProbe(config: ProbeConfig, { signal }: ServeHooks): Promise<Launch> {
  const modules = modulesNow();
  try {
    return await Run.start(await prepareRun(config.request), { signal });
  } catch (error) {
    if (await awaitsModule(config, error)) return { waiting: messageOf(error), modules };
    throw errorAt(`${config.place}: ${config.name}`, error);
  }
}

export async function discardLaunch(launch: Launch | null): Promise<void> {
  if (launch instanceof Run) await Promise.allSettled([launch.stop(), launch.complete()]);
}

export class ServedProbe {
  feed: SeriesFeed;
  run: Run | null = null;
  private isDue: () => boolean = () => false;
  /** The notes of the present run that have been logged. */
  private told = new Set<string>();
  private lastFailure = '';

  constructor(
    book: SeriesBook,
    private readonly hooks: ServeHooks,
  ) {
    this.feed = new SeriesFeed(book);
  }

  get config(): ProbeConfig {
    return this.feed.book.config;
  }

  get isUp(): boolean {
    return this.run !== null;
  }

  get wantsRetry(): boolean {
    return this.run === null && this.isDue();
  }

  /** Brings the series up to date. */
  read(): void {
    if (this.run === null) return;
    const reading = this.run.read();
    this.feed.take(reading, seconds());
    const texts = new Set(reading.notes.map(({ text }) => text));
    for (const text of texts) if (!this.told.has(text)) this.log(text);
    this.told = texts;
  }

  health(): ReturnType<SeriesFeed['health']> {
    return this.isUp ? this.feed.health(seconds()) : [];
  }

  /** Ends the present run, and counts from `launch` into `book`. With no launch, the probe stays down. */
  async switchTo(launch: Launch | null, book: SeriesBook = this.feed.book): Promise<void> {
    const { run: old, feed: oldFeed } = this;
    this.run = null;
    this.isDue = () => false;
    const final = old?.stop().catch(() => null);
    await old?.ended.catch(() => {});
    if (launch instanceof Run || book !== oldFeed.book) this.feed = new SeriesFeed(book);
    if (launch instanceof Run) {
      this.follow(launch);
      if (old !== null) this.feed.skipTo(launch.read(), seconds());
      this.read();
    } else if (launch !== null) {
      this.fail(`waiting for a module. ${launch.waiting}`);
      this.isDue = () => modulesNow() !== launch.modules;
    }
    const last = await final;
    if (last) oldFeed.take(last, seconds());
    await discardLaunch(old);
  }

  /** Starts a new run of the same configuration. If that cannot count, any present one goes on. */
  async retry(): Promise<void> {
    try {
      const launch = await launchProbe(this.config, this.hooks);
      if (launch instanceof Run || !this.isUp) await this.switchTo(launch);
    } catch (error) {
      if (this.hooks.signal.aborted) return;
      if (this.isUp) this.log(`goes on as it was. ${messageOf(error)}`);
      else this.failForNow(error);
    }
  }

  private follow(run: Run): void {
    this.run = run;
    this.lastFailure = '';
    const ended = async (error?: unknown): Promise<void> => {
      if (this.run !== run || this.hooks.signal.aborted) return;
      const switching = this.switchTo(null);
      // Its number may soon be another task's, so a task that has gone is not looked for again.
      if (error === undefined) this.fail('the task that it counted has exited.');
      else this.failForNow(error);
      await switching;
    };
    // A run that could not arm its probes again ends like any other, and only a reading tells of that.
    void run.ended.then(() => this.run === run && run.read()).then(() => ended(), ended);
  }

  private failForNow(error: unknown): void {
    const due = seconds() + RETRY_SECONDS;
    this.isDue = () => seconds() >= due;
    this.fail(`${messageOf(error)} It is tried again every ${RETRY_SECONDS} s.`);
  }

  private fail(reason: string): void {
    if (reason !== this.lastFailure) this.log(reason);
    this.lastFailure = reason;
  }

  private log(message: string): void {
    this.hooks.log(`${this.config.name}: ${message}`);
  }
}
