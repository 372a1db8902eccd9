// The one place that knows every kind of target.

import type { Selection } from '../select/selection';
import type { ImageMetadata } from '../sites/model';
import { EitherTarget } from './either-target';
import { KernelTarget } from './kernel/target';
import type { TargetScope } from './program/target';
import type { Target } from './target';

export function imagesOf(selection: Selection): ImageMetadata[] {
  return [...new Set(selection.functions.flatMap(({ sites }) => sites.map(({ image }) => image)))];
}

/** Makes no system call that needs privilege. */
export function chooseTarget(selection: Selection, scope: TargetScope): Target {
  const images = imagesOf(selection);
  const isOpenEnded = selection.functions.length === 0;
  if (!isOpenEnded && !images.some(({ info }) => info.kind === 'program')) return new KernelTarget();
  // Loaded only now, so that a run on the kernel does not pay for it at its start.
  const { ProgramTarget } = require('./program/target') as typeof import('./program/target');
  const programs = new ProgramTarget(images, scope);
  return isOpenEnded ? new EitherTarget(new KernelTarget(), programs) : programs;
}
