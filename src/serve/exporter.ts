// The probes of the configuration in force, and the change from one configuration to the next.

import { isDeepStrictEqual } from 'node:util';
import type { ProbeConfig, ServeConfig } from './config';
import { discardLaunch, type Launch, launchProbe, ServedProbe, type ServeHooks } from './probe';
import { SeriesBook } from './series';

const RETRY_CHECK_MILLISECONDS = 1000;
/** The counters of this many probes that have left the configuration wait for them to come back. */
const SPARE_BOOKS = 16;

export class Exporter {
  probes: readonly ServedProbe[] = [];
  /** By the probe's name and labels, the one used last at the end. */
  private readonly books = new Map<string, SeriesBook>();
  private queue: Promise<unknown> = Promise.resolve();
  private turnsWaiting = 0;
  private readonly timer = setInterval(() => this.retryWhatIsDue(), RETRY_CHECK_MILLISECONDS).unref();

  constructor(private readonly hooks: ServeHooks) {}

  /** All or nothing: every new probe is attached before any old one goes. One that has not changed keeps counting. */
  apply(config: ServeConfig): Promise<void> {
    return this.inTurn(async () => {
      const running = new Map(this.probes.map((probe) => [probe.config.name, probe]));
      const launches = await this.launchChanged(config.probes, running);
      const next = config.probes.map((each) => {
        const book = this.bookOf(each);
        return { probe: running.get(each.name) ?? new ServedProbe(book, this.hooks), book, launch: launches.get(each) };
      });
      const leaving = this.probes.filter((old) => !next.some(({ probe }) => probe === old));
      this.probes = next.map(({ probe }) => probe);
      for (const key of [...this.books.keys()].slice(0, -(next.length + SPARE_BOOKS))) this.books.delete(key);
      await Promise.all([
        ...leaving.map((probe) => probe.switchTo(null)),
        ...next.map(({ probe, book, launch }) => launch && probe.switchTo(launch, book)),
      ]);
      for (const { probe, launch } of next) {
        const { pid, tid } = probe.config.request;
        if (!launch && (probe.isUp ? probe.feed.hasLastingGap : (pid ?? tid) === undefined)) await probe.retry();
      }
    });
  }

  /** Disarms every probe until `resume`. */
  async suspend(): Promise<boolean> {
    await this.inTurn(() => Promise.all(this.probes.map((probe) => probe.run?.suspend())));
    return true;
  }

  async resume(): Promise<void> {
    await Promise.all(this.probes.map((probe) => probe.run?.resume()));
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await this.inTurn(() => Promise.all(this.probes.map((probe) => probe.switchTo(null))));
  }

  private async launchChanged(
    configs: readonly ProbeConfig[],
    running: ReadonlyMap<string, ServedProbe>,
  ): Promise<Map<ProbeConfig, Launch>> {
    const launches = new Map<ProbeConfig, Launch>();
    const measured = ({ request, labels }: ProbeConfig): unknown => [request, labels];
    try {
      for (const config of configs) {
        const old = running.get(config.name);
        old?.read();
        if (old === undefined || !isDeepStrictEqual(measured(old.config), measured(config)))
          launches.set(config, await launchProbe(config, this.hooks));
      }
      return launches;
    } catch (error) {
      await Promise.all([...launches.values()].map(discardLaunch));
      throw error;
    }
  }

  /** Series go on for as long as their labels mean the same. */
  private bookOf(config: ProbeConfig): SeriesBook {
    const key = JSON.stringify([config.name, config.labels.map(([label]) => label)]);
    const book = this.books.get(key) ?? new SeriesBook(config);
    book.config = config;
    this.books.delete(key);
    this.books.set(key, book);
    return book;
  }

  private retryWhatIsDue(): void {
    const due = this.turnsWaiting === 0 ? this.probes.find((probe) => probe.wantsRetry) : undefined;
    if (due !== undefined) void this.inTurn(() => due.retry());
  }

  private inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    this.turnsWaiting++;
    const turn = this.queue.then(work).finally(() => this.turnsWaiting--);
    this.queue = turn.catch(() => {});
    return turn;
  }
}
