// A program and its libraries as one set of images.

import { InlinetraceError } from '../base/error';
import type { ImageMetadata, Note } from '../sites/model';
import { qualifierMatcher } from '../sites/pattern';
import { someOf } from '../sites/select-miss';
import type { ImageSet } from '../sites/selection';

/** Whether `libc`, `libc.so` or `libc.so.6` was written for the file `libc.so.6`. */
export function namesFile(qualifier: string, file: string): boolean {
  const matches = qualifierMatcher(qualifier);
  return [file, file.replace(/\.so\b.*/, '.so'), file.replace(/\.so\b.*/, '')].some(matches);
}

export class ProgramImages implements ImageSet {
  /** `libraries` are searched only by a pattern that names them. */
  constructor(
    private readonly programs: readonly ImageMetadata[],
    private readonly libraries: readonly ImageMetadata[] = [],
    private readonly remarks: readonly Note[] = [],
  ) {}

  searched(): readonly ImageMetadata[] {
    return this.programs;
  }

  named(qualifier: string): readonly ImageMetadata[] {
    const all = [...this.programs, ...this.libraries];
    const images = all.filter(({ info }) => namesFile(qualifier, info.name));
    if (images.length > 0) return images;
    const names = someOf(all.map(({ info }) => info.name));
    throw new InlinetraceError('not-found', `There is no '${qualifier}' here, only ${names}. Give its file with -x.`);
  }

  dormant(): Iterable<ImageMetadata> {
    return [];
  }

  uncovered(): readonly string[] {
    return [];
  }

  notes(): readonly Note[] {
    return this.remarks;
  }
}
