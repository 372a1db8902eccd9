// Runs the TUI: joins the view to the terminal and to a live run, and sees to it that however it ends, the terminal is
// restored and the last view is printed.

import { sumOf } from '../base/collections';
import { InlinetraceError } from '../base/error';
import { type Progress, progressText } from '../base/progress';
import { plural } from '../base/text';
import type { SampledCode } from '../counts/call-paths';
import type { LiveRun } from '../counts/live-run';
import type { Profile } from '../counts/profile';
import { sitesOf, type TreeNode } from '../report/call-tree';
import { eventHeading } from '../report/events';
import { handleInput, type Request } from './controls';
import type { SourceReader } from './detail';
import { Feed } from './feed';
import type { Input } from './input';
import { lastViewText } from './last-view';
import { Terminal } from './terminal';
import { View } from './view';

/** What the TUI needs from the file system. */
export interface Files {
  readonly readSource: SourceReader;
  exists(path: string): boolean;
  /** In the format that the name suggests, which it gives back. */
  save(profile: Profile, path: string): Promise<string>;
}

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;
/** The first figures come sooner than the rest, so that the table is of use at once. */
const FIRST_REFRESH_MILLISECONDS = 250;
const PROGRESS_MILLISECONDS = 80;
const MESSAGE_MILLISECONDS = 5000;

/** Reading a site's count costs about 2 µs, so beyond this a refresh every second would take over 1% of a core. */
const MANY_SITES = 5000;

function defaultRefreshSeconds({ selection }: LiveRun): number {
  return sumOf(selection.functions, (entry) => entry.sites.length) > MANY_SITES ? 2 : 1;
}

function defaultFileName(): string {
  const local = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000);
  return `inlinetrace-${local.toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-')}.json`;
}

class App {
  /** Settles when the user leaves, or something has failed. */
  readonly closed: Promise<void>;
  /** The attach or detach that is under way. */
  task: Promise<void> = Promise.resolve();
  private readonly terminal: Terminal;
  private readonly view: View;
  private close: () => void = () => {};
  private fail: (error: unknown) => void = () => {};
  private isFinished = false;
  private progressDrawnAt = 0;
  /** The existing file that the user has been asked about once. */
  private doubtedPath: string | null = null;

  constructor(
    profile: Profile,
    private readonly feed: Feed | null,
    private readonly files: Files,
  ) {
    this.closed = new Promise((resolve, reject) => {
      [this.close, this.fail] = [resolve, reject];
    });
    this.terminal = new Terminal({
      onInput: (inputs) => this.onInput(inputs),
      onResize: () => this.draw(),
      onHangUp: this.close,
    });
    this.view = new View(profile, feed !== null, this.terminal.glyphs, files.readSource);
    this.view.eventHeading = eventHeading(feed?.timeOfDay ?? false);
    for (const signal of ENDING_SIGNALS) process.on(signal, this.close);
    // The monitor runs before the handler that prints the error, which the alternate screen would swallow.
    process.on('SIGCONT', this.resume).on('uncaughtExceptionMonitor', this.abandon).on('exit', this.abandon);
    this.terminal.enter();
    this.draw();
  }

  refresh(): void {
    if (this.feed !== null && !this.view.paused) {
      this.view.outline.update(this.feed.profile());
      this.view.events = this.feed.eventLines();
    }
    this.draw();
  }

  showProgress(text: string): void {
    this.view.progress = text;
    this.draw();
  }

  /** Leaves the screen and prints the view, by default with the counts that were last shown. */
  finish(profile: Profile = this.view.outline.profile): void {
    if (this.isFinished) return;
    this.isFinished = true;
    this.terminal.leave();
    for (const signal of ENDING_SIGNALS) process.off(signal, this.close);
    process.off('SIGCONT', this.resume).off('uncaughtExceptionMonitor', this.abandon).off('exit', this.abandon);
    // The last second's rate and its trend say little afterwards, so they give way to the mean.
    this.view.outline.isLive = false;
    this.view.outline.update(profile);
    process.stdout.write(lastViewText(this.view));
  }

  private readonly abandon = (): void => this.finish();

  private readonly resume = (): void => {
    // The shell has had the terminal meanwhile, also if the stop did not come through Ctrl-Z.
    this.terminal.leave();
    this.terminal.enter();
    this.draw();
  };

  private draw(): void {
    this.view.size = this.terminal.size();
    this.terminal.draw(this.view.frame());
  }

  private onInput(inputs: readonly Input[]): void {
    for (const input of inputs) {
      const request = handleInput(this.view, input);
      if (request !== null) this.perform(request);
    }
    this.draw();
  }

  private perform(request: Request): void {
    const { view, feed } = this;
    if (request.kind === 'quit') this.close();
    else if (request.kind === 'redraw') this.terminal.invalidate();
    else if (request.kind === 'suspend') this.suspend();
    else if (request.kind === 'ask-file') view.prompt = { purpose: 'save', text: defaultFileName() };
    else if (request.kind === 'save') void this.attempt(() => this.save(request.path));
    else if (request.kind === 'inside' || request.kind === 'calls') {
      const toggle = request.kind === 'inside' ? this.toggleInside : this.toggleCalls;
      if (feed !== null && view.progress === null)
        this.task = this.attempt(() => toggle.call(this, feed, request.node).finally(() => this.settle(feed)));
    } else if (request.kind === 'count' || request.kind === 'stop-counting') {
      if (feed !== null && view.progress === null)
        this.task = this.attempt(() => this.setCounted(feed.run, request.code, request.kind === 'count'));
    } else if (request.kind === 'reset') {
      feed?.reset();
      view.paused = false;
      this.refresh();
    } else if (feed !== null) view.outline.update(feed.profile());
  }

  /** In raw mode the terminal does not turn Ctrl-Z into a signal for the job, so we do. */
  private suspend(): void {
    this.terminal.leave();
    process.kill(0, 'SIGTSTP');
    // Without a handler the stop is over by now, or was ignored for want of job control, and no SIGCONT may come.
    if (process.listenerCount('SIGTSTP') === 0) this.terminal.enter();
  }

  /** What the user can act on goes to the status line, and the run goes on. Any other error ends it. */
  private async attempt(action: () => Promise<string | null>): Promise<void> {
    try {
      const text = await action();
      if (text !== null) this.announce(text);
    } catch (error) {
      if (error instanceof InlinetraceError) this.view.message = { text: error.message, style: 'error' };
      else this.fail(error);
    }
    this.draw();
  }

  /** Good news makes way for the key hints by itself; an error stays until the next key. */
  private announce(text: string): void {
    const message = { text, style: 'accent' } as const;
    this.view.message = message;
    setTimeout(() => {
      if (this.view.message !== message) return;
      this.view.message = null;
      this.draw();
    }, MESSAGE_MILLISECONDS).unref();
  }

  private async save(path: string): Promise<string | null> {
    if (this.files.exists(path) && this.doubtedPath !== path) {
      this.doubtedPath = path;
      this.view.prompt = { purpose: 'save', text: path };
      this.view.message = { text: 'It exists: Enter replaces it.', style: 'warning' };
      return null;
    }
    this.doubtedPath = null;
    return `Saved ${path} as ${await this.files.save(this.view.outline.profile, path)}.`;
  }

  private readonly progress: Progress = (step, done, total) => {
    if (performance.now() - this.progressDrawnAt < PROGRESS_MILLISECONDS) return;
    this.progressDrawnAt = performance.now();
    this.showProgress(progressText(step, done, total));
  };

  private async setCounted(run: LiveRun, code: SampledCode, isCounted: boolean): Promise<string> {
    try {
      this.showProgress(isCounted ? `Finding the copies of ${code.name}...` : 'Detaching...');
      if (isCounted)
        return `Counting ${code.name} at ${plural(await run.count(code, this.progress), 'site')}; x stops that.`;
      return (await run.stopCounting(code))
        ? `Stopped counting ${code.name}.`
        : `${code.name} is not being counted; c starts that.`;
    } finally {
      this.view.progress = null;
      this.view.paused = false;
      if (!this.isFinished) this.refresh();
    }
  }

  private async toggleInside(feed: Feed, node: TreeNode): Promise<string> {
    const { view } = this;
    const subject = node.function?.name ?? node.label;
    if (feed.batches.has(node.id)) {
      this.showProgress('Detaching...');
      return `Detached ${plural(await feed.detach(node.id), 'site')} inside ${subject}.`;
    }
    this.showProgress(`Finding the calls inlined into ${subject}...`);
    const siteIds = node.tracks.map(({ site }) => site.id);
    const { found, added } = await feed.attach(node.id, siteIds, this.progress);
    if (found === 0) return `No call is known to be inlined into ${subject} here.`;
    view.outline.show(node, 'inlined', true);
    if (node.kind === 'function') view.outline.show(node, 'sites', false);
    view.outline.arrange({ asTree: true });
    if (added === 0) return `The calls inlined into ${subject} are attached already. Try i on one of them.`;
    return `Attached ${plural(added, 'site')} inside ${subject}; i detaches them.`;
  }

  private async toggleCalls(feed: Feed, node: TreeNode): Promise<string> {
    const { outline } = this.view;
    const [name, sites] = [node.function?.name ?? node.label, sitesOf(node)];
    this.showProgress(`Finding the calls in ${name}...`);
    const before = feed.callees.opened();
    const text = await feed.callees.toggle(name, sites, this.progress);
    const opened = feed.callees.opened();
    if (sites[0]?.call && opened.size < before.size) await feed.detach(node.id);
    outline.show(node, 'inlined', true);
    if (node.kind === 'function') outline.show(node, 'sites', false);
    outline.arrange({ asTree: true, opened });
    return text;
  }

  /** After sites were attached or detached, or that has failed. */
  private settle(feed: Feed): void {
    const { view } = this;
    view.progress = null;
    view.paused = false;
    view.attachedRows = new Set(feed.batches.keys());
    if (!this.isFinished) this.refresh();
  }
}

export async function showSaved(profile: Profile, files: Files): Promise<void> {
  const app = new App(profile, null, files);
  try {
    await app.closed;
  } finally {
    app.finish();
  }
}

/** Shows a run until it ends or the user leaves, stops it, and prints what it counted since the last reset. */
export async function showLive(
  run: LiveRun,
  files: Files,
  refreshSeconds: number | null,
  timeOfDay = false,
): Promise<void> {
  const feed = new Feed(run, timeOfDay);
  const app = new App(feed.profile(), feed, files);
  const timers = [
    setTimeout(() => app.refresh(), FIRST_REFRESH_MILLISECONDS),
    setInterval(() => app.refresh(), (refreshSeconds ?? defaultRefreshSeconds(run)) * 1000),
  ];
  try {
    const ending = Promise.race([run.ended, app.closed]);
    await Promise.allSettled([ending]);
    for (const timer of timers) clearInterval(timer);
    await app.task;
    app.showProgress('Stopping...');
    app.finish(feed.profile(await run.stop()));
    await ending;
  } finally {
    app.finish();
  }
}
