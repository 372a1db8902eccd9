// Takes a request as far as it can go without touching the kernel: checked, selected, its expressions compiled.

import { preflight } from '../host/diagnose/attach-errors';
import { qualifierOf } from '../select/pattern';
import type { Measure } from '../trace/measure';
import type { Observer } from '../trace/observe/observer';
import { DEFAULT_MAX_PROBES } from '../trace/plan';
import { type Choice, type ChoiceContext, choose } from './choose';
import { checkRequest, observesHits, type RunRequest } from './request';

/** `libc:malloc` or `./tool:main`. The catalog decides; this only spares a program the checks that kprobes need. */
const LIBRARY_QUALIFIER = /^lib|\//;

export interface PreparedRun extends Choice {
  readonly request: RunRequest;
  readonly observer: Observer | undefined;
  readonly measures: readonly Measure[];
  readonly secondsToSelect: number;
}

export interface PrepareHooks extends Pick<ChoiceContext, 'onProgress'> {
  /** For a plan that is only shown, and so needs no root. */
  readonly isDryRun?: boolean;
  /** The result's format. Those that people read show real calls and decoded ports unasked; a program's input stays as it was. */
  readonly format?: string;
}

async function prepareTop(request: RunRequest, onProgress: PrepareHooks['onProgress']): Promise<PreparedRun> {
  // Sampling needs no kprobes, and so no more than a program's probes do.
  preflight('program');
  const began = performance.now();
  const chosen = await (await import('./sampling')).chooseForTop(request, onProgress);
  return { ...chosen, request, observer: undefined, secondsToSelect: (performance.now() - began) / 1000 };
}

export async function prepareRun(
  request: RunRequest,
  { onProgress, isDryRun, format }: PrepareHooks = {},
): Promise<PreparedRun> {
  checkRequest(request);
  const { binary, patterns, command, pid, tid, maxProbes = DEFAULT_MAX_PROBES } = request;
  if (request.top) return prepareTop(request, onProgress);
  const isProgram =
    binary !== undefined ||
    patterns.some((pattern) => LIBRARY_QUALIFIER.test(qualifierOf(pattern, request.regex) ?? ''));
  if (!isDryRun) preflight(isProgram ? 'program' : 'kernel');

  const began = performance.now();
  const observes = observesHits(request);
  const forPeople = format === 'tui' || format === 'text';
  const context = {
    live: true,
    command,
    maxProbes,
    inside: observes || request.cost ? 0 : ('implied' as const),
    calls: forPeople && !request.strict && ('implied' as const),
    onProgress,
  };
  const inside = request.lines ? request.inside || Infinity : request.inside;
  const { images, selection: chosen } = await choose({ ...request, inside, pid: pid ?? tid }, context);
  const { selection, ...ofCode } =
    request.lines || (request.calls && !observes)
      ? (await import('./code-measures')).codeMeasures(request, { images, selection: chosen }, format === 'tui')
      : { selection: chosen, measures: [], observer: undefined };
  const user = request.userStacks
    ? await (await import('./sampled-images')).userStackSettings(request, selection, onProgress)
    : null;
  const observer = observes
    ? new (await import('../trace/observe/observer')).Observer({ ...request, forPeople }, selection, images, user)
    : ofCode.observer;
  const measures: Measure[] = [observer?.stacks ?? [], ofCode.measures].flat();
  if (request.cost) measures.push((await import('./sampling')).costSampler(request, { images, selection }));
  return { request, images, selection, observer, measures, secondsToSelect: (performance.now() - began) / 1000 };
}
