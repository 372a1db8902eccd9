// The exporter as a whole: a configuration file, the probes that it asks for, and the server that shows them.

import { once, setMaxListeners } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../base/error';
import { plural } from '../base/text';
import type { ListenAddress, ServeConfig } from './config';
import { Exporter } from './exporter';
import { keepHeapSmall } from './heap';
import { type Endpoints, listenHttp, urlOfServer } from './http';
import { type ReloadState, renderMetrics } from './metrics';
import type { ServeHooks } from './probe';
import { takeProfile } from './profiles';

export class Service {
  readonly exporter: Exporter;
  private config: ServeConfig;
  private readonly address: ListenAddress;
  private reloads: ReloadState = { count: 0, succeeded: true };
  /** The start and then each reload, one after the other. */
  private changes: Promise<void> = Promise.resolve();
  private isReloadWaiting = false;
  private readonly collectGarbage = keepHeapSmall();

  constructor(
    private readonly readConfig: () => ServeConfig,
    private readonly hooks: ServeHooks,
  ) {
    this.config = readConfig();
    this.address = this.config.listen;
    // Every run listens to it.
    setMaxListeners(0, hooks.signal);
    this.exporter = new Exporter(hooks);
  }

  /** Until the hooks' signal. It rejects if the first configuration cannot be put in force. */
  async run(): Promise<void> {
    const { signal, log } = this.hooks;
    const listening = listenHttp(this.address, {
      // An early scrape waits, so that it never shows a probe as missing.
      metrics: () => started.then(() => this.metrics()),
      profile: (seconds, gone) => this.profile(seconds, gone),
    });
    const started: Promise<void> = listening.then(() => this.exporter.apply(this.config));
    this.changes = started.catch(() => {});
    const server = await listening;
    try {
      await started;
      this.collectGarbage();
      log(`Serving ${plural(this.config.probes.length, 'probe')} at ${urlOfServer(server)}/metrics`);
      if (!signal.aborted) await once(signal, 'abort');
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      server.close().closeAllConnections();
      await this.changes;
      await this.exporter.close();
    }
  }

  /** Reads the file again. If anything is wrong with it, the configuration in force goes on. */
  reload(): void {
    if (this.isReloadWaiting) return;
    this.isReloadWaiting = true;
    this.changes = this.changes.then(async () => {
      this.isReloadWaiting = false;
      if (this.hooks.signal.aborted) return;
      const problem = await this.applyAnew().then(() => null, messageOf);
      this.reloads = { count: this.reloads.count + 1, succeeded: problem === null };
      this.collectGarbage();
      const kept = `Not reloaded; the earlier configuration goes on. ${problem}`;
      this.hooks.log(problem === null ? `Reloaded: ${plural(this.config.probes.length, 'probe')}.` : kept);
    });
  }

  private async applyAnew(): Promise<void> {
    const config = this.readConfig();
    await this.exporter.apply(config);
    this.config = config;
    if (!isDeepStrictEqual(config.listen, this.address)) this.hooks.log('The new listen address needs a restart.');
  }

  private metrics(): Promise<string> {
    const { probes } = this.exporter;
    for (const probe of probes) probe.read();
    return renderMetrics(probes, this.reloads);
  }

  private profile(seconds: number, gone: AbortSignal): ReturnType<Endpoints['profile']> {
    const { profile } = this.config;
    return profile && takeProfile({ ...profile, top: true, patterns: [], duration: seconds }, gone);
  }
}
