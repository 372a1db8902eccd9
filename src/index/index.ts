// The library: types and thin calls into src/run. Whatever is exported here is kept for good.

import { InlinetraceError } from '../base/error';
import { buildListing } from '../counts/listing';
import type { Profile } from '../counts/profile';
import { documentOf } from '../counts/shares';
import { eventRecord } from '../report/events';
import { openChooser } from '../run/choose';
import type { Locator } from '../run/locate';
import type { QueryRequest, RunRequest, SourceRequest } from '../run/request';
import {
  checkInterval,
  checkOptions,
  checkSource,
  QUERY_RULES,
  RUN_RULES,
  SOURCE_RULES,
  TOP_RULES,
  wantsEvents,
} from '../run/request';
import type { Run } from '../run/run';
import { EventQueue, intervalsOf } from '../run/streams';
import type {
  AttachOptions,
  Metadata,
  MetadataOptions,
  Plan,
  Profiler,
  Selection,
  TimeShares,
  TopOptions,
  Trace,
} from './types';

export { type ErrorCode, InlinetraceError } from '../base/error';
export type * from './types';

/** How each selection was made, kept apart so that a selection stays plain data. */
const origins = new WeakMap<Selection, SourceRequest & QueryRequest>();

function listOf(value: string | readonly string[] | undefined): string[] {
  return [value ?? []].flat();
}

/** Opens the metadata of a kernel or a program, generating it first if only DWARF is at hand. Needs no root. */
export async function openMetadata(options: MetadataOptions = {}): Promise<Metadata> {
  const source = { ...options };
  checkOptions(source, SOURCE_RULES);
  checkSource(source);
  const choose = await openChooser(source);
  let locator: Locator | undefined;
  const locating = async () => {
    const run = await import('../run/locate');
    locator ??= new run.Locator(source);
    return { ...run, locator };
  };
  return {
    async locate(where) {
      checkOptions({ where: listOf(where) }, { where: QUERY_RULES.patterns });
      const { locateAll, locator } = await locating();
      return locateAll(locator, listOf(where));
    },
    async annotate(text) {
      checkOptions({ text: text ?? null }, { text: SOURCE_RULES.btf });
      const { annotateText, locator } = await locating();
      return annotateText(locator, text);
    },
    async select(patterns, { inside = false, within, exclude, ...rest } = {}) {
      const depth = typeof inside === 'boolean' ? (inside ? Infinity : 0) : inside;
      const query = {
        ...rest,
        patterns: listOf(patterns),
        within: listOf(within),
        exclude: listOf(exclude),
        inside: depth,
      };
      checkOptions(query, QUERY_RULES);
      const selection = buildListing(await choose(query));
      origins.set(selection, { ...source, ...query });
      return selection;
    },
  };
}

function checkSignal(signal: unknown): void {
  if (signal !== undefined && !(signal instanceof AbortSignal)) {
    throw new InlinetraceError('usage', 'signal must be an AbortSignal.');
  }
}

function requestOf(selection: Selection, { signal, by, ...rest }: AttachOptions): RunRequest {
  const origin = origins.get(selection);
  if (origin === undefined) {
    throw new InlinetraceError('usage', 'attach takes the object that select returned, not a copy.');
  }
  checkSignal(signal);
  const options = { ...rest, by: listOf(by) };
  checkOptions(options, RUN_RULES);
  return { ...origin, ...options, pid: options.pid ?? origin.pid };
}

/** What `attach` would probe, as `--dry-run` shows it. Needs no root, and rejects where `attach` would before probing. */
export async function plan(selection: Selection, options: AttachOptions = {}): Promise<Plan> {
  const [{ prepareRun }, { planRun }] = await Promise.all([import('../run/prepare'), import('../run/dry-run')]);
  const { planned, check } = planRun(await prepareRun(requestOf(selection, options), { isDryRun: true }));
  check();
  return planned;
}

/** What `attach` and `top` both hand out, with each result as `view` shows it. */
function controlsOf<Result>(run: Run, view: (profile: Profile) => Result) {
  const done = run.complete().then(view);
  // A caller that never asks for the result must not be ended by its rejection.
  done.catch(() => {});
  return {
    read: () => view(run.read()),
    stop: () =>
      run.stop().then(
        () => done,
        () => done,
      ),
    get done() {
      run.hold();
      return done;
    },
    get exitStatus() {
      return run.commandStatus;
    },
    intervals(seconds: number) {
      checkInterval(seconds);
      return (async function* () {
        for await (const period of intervalsOf(run, seconds)) yield view(period);
      })();
    },
  };
}

async function startRun(request: RunRequest, signal: AbortSignal | undefined): Promise<Run> {
  const [{ prepareRun }, { Run }] = await Promise.all([import('../run/prepare'), import('../run/run')]);
  return Run.start(await prepareRun(request), { signal });
}

/** Probes the selected sites and starts counting. Needs root. If it rejects, it leaves nothing behind. */
export async function attach(selection: Selection, options: AttachOptions = {}): Promise<Trace> {
  const request = requestOf(selection, options);
  const run = await startRun(request, options.signal);
  const queue = wantsEvents(request) ? new EventQueue(run) : null;
  return Object.assign(
    controlsOf(run, (profile) => profile),
    {
      async *events() {
        if (queue === null)
          throw new InlinetraceError('usage', 'This run records no events. Attach with events: true.');
        run.hold();
        for await (const event of queue.events()) yield eventRecord(event);
      },
    },
  );
}

/** Starts sampling where the CPU time goes. Needs root. If it rejects, it leaves nothing behind. */
export async function top({ signal, patterns, exclude, ...rest }: TopOptions = {}): Promise<Profiler> {
  const options = { ...rest, patterns: listOf(patterns), exclude: listOf(exclude) };
  checkSignal(signal);
  checkOptions(options, TOP_RULES);
  return controlsOf(await startRun({ ...options, top: true }, signal), (profile) => documentOf(profile) as TimeShares);
}
