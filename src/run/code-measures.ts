// What `--lines` and `--calls` add to a plain count.

import type { Selection } from '../select/selection';
import { TargetNaming } from '../trace/call-targets';
import { LinesMeasure } from '../trace/lines';
import { type Measure, sitesToCount } from '../trace/measure';
import type { Observer } from '../trace/observe/observer';
import { OwnValues } from '../trace/observe/own-values';
import type { Choice } from './choose';
import type { RunRequest } from './request';

/** `mayGrow`: callees may be opened during the run, and bring indirect calls of their own. */
export function codeMeasures(
  request: RunRequest,
  { images, selection: chosen }: Choice,
  mayGrow: boolean,
): { selection: Selection; measures: Measure[]; observer: Observer | undefined } {
  const values = new OwnValues();
  const lines = request.lines ? new LinesMeasure(chosen, images, values) : null;
  const selection = lines?.selection ?? chosen;
  const hasPointers = selection.functions.some(({ sites }) => sites.some(({ call }) => call?.indirect));
  const targets = request.calls && (hasPointers || mayGrow) ? new TargetNaming(values) : null;
  const measures = [values, targets ?? [], lines ?? []].flat();
  return { selection, measures, observer: values.observerFor(selection, sitesToCount(selection, measures)) };
}
