// The one place that knows every kind of target.

import { InlinetraceError } from '../base/error';
import type { ImageMetadata } from '../sites/model';
import type { Selection } from '../sites/selection';
import { KernelTarget } from './kernel/target';
import type { Target } from './target';

export interface TargetScope {
  /** The process to which counting is confined: that of `-p` or `-t`, or the waiting launcher of `-- COMMAND`. */
  readonly pid: number | null;
  /** Whether `pid` is a command that has yet to call exec, and whose descendants count too. */
  readonly isCommand: boolean;
}

export function imagesOf(selection: Selection): ImageMetadata[] {
  return [...new Set(selection.functions.flatMap(({ sites }) => sites.map(({ image }) => image)))];
}

/** Makes no system call that needs privilege. */
export function chooseTarget(selection: Selection, _scope: TargetScope): Target {
  if (imagesOf(selection).some(({ info }) => info.kind === 'program')) {
    throw new InlinetraceError('unsupported', 'attach cannot probe a program. `inlinetrace list -x` shows its sites.');
  }
  return new KernelTarget();
}
