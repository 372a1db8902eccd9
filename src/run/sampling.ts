// Builds the sampler that a request asks for: that of `top`, or that of `--cost`.

import { InlinetraceError } from '../base/error';
import { hiddenKallsymsError } from '../host/diagnose/attach-errors';
import { findKernelSymbols } from '../host/kallsyms';
import { parseLinePattern, parsePattern } from '../select/pattern';
import type { Note } from '../sites/model';
import { imagesOf } from '../trace/choose-target';
import type { Measure } from '../trace/measure';
import { requireCostMetadata } from '../trace/sample/probed-code';
import { Sampler } from '../trace/sample/sampler';
import type { Choice, ChoiceContext } from './choose';
import { DEFAULT_FREQUENCY, type RunRequest } from './request';
import { openSampledImages } from './sampled-images';

function commonSettings({ frequency = DEFAULT_FREQUENCY, cpus, pid, tid }: RunRequest) {
  return { hz: frequency, cpus, pid, tid };
}

function hiddenKernelNotes(): Note[] {
  if (findKernelSymbols(['_text']).get('_text')) return [];
  return [
    { code: 'hidden-addresses', text: `The kernel's code is shown as [unknown]. ${hiddenKallsymsError().message}` },
  ];
}

/** The run starts with no sites: its patterns only say which functions to list. */
export async function chooseForTop(
  request: RunRequest,
  onProgress: ChoiceContext['onProgress'],
): Promise<Choice & { measures: Measure[] }> {
  const line = request.patterns.find((text) => parseLinePattern(text) !== null);
  if (line !== undefined) {
    throw new InlinetraceError(
      'usage',
      `top lists functions, and ${line} is a line. Name its function to see its lines.`,
    );
  }
  const patterns = request.patterns.map((text) => parsePattern(text, request.regex));
  const excluded = request.exclude?.map((text) => parsePattern(text, request.regex));
  const { kernel, programs, images } = await openSampledImages(request, patterns, onProgress);
  const selection = {
    patterns: request.patterns,
    functions: [],
    insideDepth: 0,
    insideImplied: false,
    notes: [...images.notes(), ...hiddenKernelNotes()],
  };
  const settings = { ...commonSettings(request), event: request.sampleEvent, kernel, programs, patterns, excluded };
  return { images, selection, measures: [new Sampler(settings)] };
}

/** A cycle is no fixed time, so the cost of a call is taken by the clock unless the request says otherwise. */
export function costSampler(request: RunRequest, { images, selection }: Choice): Measure {
  if (selection.functions.every(({ sites }) => sites[0]?.role === 'line'))
    throw new InlinetraceError('usage', '--cost takes functions, and a line has no calls. Name its function to top.');
  const probed = imagesOf(selection);
  for (const image of probed) requireCostMetadata(image);
  const programs = probed.filter(({ info }) => info.kind === 'program');
  return new Sampler({
    ...commonSettings(request),
    event: request.sampleEvent ?? 'cpu-clock',
    kernel: programs.length === 0 ? images : null,
    programs: programs.length === 0 ? null : programs,
    patterns: null,
  });
}
